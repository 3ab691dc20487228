#include "block/kernels.h"
#include "simd/isa.h"

DC_ISA_TABLE(dc_block_kernels, dc_block_loops);

const dc_block_kernels *dc_block_kernels_for(dc_isa isa) {
    return dc_block_loops[isa == DC_ISA_AUTO ? dc_isa_default() : isa];
}

void dc_each_piece(size_t count, dc_work *work, const void *context) {
    dc_parallel(count < DC_THREADED_FLOATS ? 1 : dc_default_threads(), dc_ceil_div((ptrdiff_t)count, DC_PIECE_FLOATS),
                work, context);
}
