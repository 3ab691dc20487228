#include "block/kernels.h"

typedef struct job {
    const dc_block_kernels *kernels;
    const dc_sgd *sgd;
    float *values, *updates;
    size_t count;
} job;

static void update(const void *context, ptrdiff_t index) {
    const job *j = context;
    dc_piece piece = dc_nth_piece(j->count, index);
    j->kernels->sgd(j->sgd, j->values + piece.start, j->updates + piece.start, piece.count);
}

void dc_sgd_update(const dc_sgd *sgd, float *values, float *updates, size_t count) {
    dc_each_piece(count, update, &(job){dc_block_kernels_for(DC_ISA_AUTO), sgd, values, updates, count});
}
