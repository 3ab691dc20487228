/* A pass as matrix products: for each group and point, C[rows, columns] = A[rows, depth] B[depth, columns].
 *
 * None of the three matrices exists in full. An algorithm supplies movers that make a block of A or B from a tensor,
 * or turn a block of C into one; the blocking, prefetching and threading around them are written once, here.
 *
 * - A task is one block of C. Tasks are numbered along the rows or along the columns first.
 * - A worker packs a block of A or B when it needs it, and either keeps only the last block, or has it *kept* for as
 *   long as its tasks come back to it. Or else the operand is *shared*: all the workers pack it together beforehand.
 * - The dimension that grows with the batch is taken a *slab* at a time, which bounds a kept or shared operand.
 * - Where C is small, the depth is cut into *slices*, whose results are added in a fixed order. */
#ifndef DC_CONV_PRODUCT_H
#define DC_CONV_PRODUCT_H

#include "conv/ahead.h"
#include "conv/method.h"

enum { DC_A, DC_B, DC_C, DC_OPERANDS };

/* A packed block: value (point p, line i, lane j) is data[p * point + i * line + j]. */
typedef struct dc_view {
    float *data;
    ptrdiff_t point, line;
} dc_view;

/* The part of a matrix that a block holds. */
typedef struct dc_submatrix {
    ptrdiff_t group;
    dc_range lines, lanes;
} dc_submatrix;

typedef struct dc_operand dc_operand;

typedef struct dc_mover {
    /* A mover that packs fills whole vectors, with zeros past the box. */
    void (*move)(const dc_operand *operand, const dc_submatrix *box, dc_view view);
    /* Lists the tensor's cache lines that move() would use. */
    void (*touch)(const dc_operand *operand, const dc_submatrix *box, dc_ahead *ahead);
    /* For the planner: cycles per packed vector, and more for each line and each vector-wide column of a box. */
    float vector_cycles, line_cycles, column_cycles;
} dc_mover;

/* A tensor and the way that it maps to a matrix. */
struct dc_operand {
    const dc_mover *mover;
    const dc_geometry *geometry;
    float *data;
    ptrdiff_t channels; /* images: per group */
    dc_axis y, x;       /* images: the cells run over x, then y, then the batch */
    dc_taps tap_y, tap_x;
    int transform;
    dc_write mode;
    const dc_epilogue *epilogue;
    ptrdiff_t floats; /* the tensor's size */
};

typedef struct dc_product {
    ptrdiff_t groups, points, size[DC_DIMENSIONS];
    int batched; /* the dimension that grows with the batch */
    bool a_transposed;
    dc_operand operands[DC_OPERANDS];
    ptrdiff_t lanes, tile_vectors; /* of the instruction set */
} dc_product;

/* Which dimension an operand's lines and lanes run along. */
static inline int dc_lines_of(const dc_product *p, int operand) {
    return operand == DC_B || (operand == DC_A && p->a_transposed) ? DC_DEPTH : DC_ROWS;
}
static inline int dc_lanes_of(const dc_product *p, int operand) {
    return operand != DC_A ? DC_COLUMNS : p->a_transposed ? DC_ROWS : DC_DEPTH;
}

/* The dimension of C that A or B runs along. */
static inline int dc_outer_of(int operand) { return operand == DC_A ? DC_ROWS : DC_COLUMNS; }

/* Blocks start at multiples of this. */
static inline ptrdiff_t dc_unit_of(const dc_product *p, int dimension) {
    return dimension == DC_COLUMNS || dimension == dc_lanes_of(p, DC_A) ? p->lanes : 1;
}

static inline ptrdiff_t dc_slab_size(const dc_product *p, const dc_schedule *s, int dimension) {
    return dimension == p->batched ? s->slab : p->size[dimension];
}

static inline ptrdiff_t dc_block_count(const dc_product *p, const dc_schedule *s, int dimension) {
    return dc_max(dc_ceil_div(dc_slab_size(p, s, dimension), s->block[dimension]), 1);
}

/* Whether successive tasks use the same blocks of A or B. */
static inline bool dc_stays(const dc_schedule *s, int operand) { return (operand == DC_A) != s->rows_fastest; }

/* Where a schedule's buffers lie in scratch, in floats. */
typedef struct dc_layout {
    struct {
        ptrdiff_t point, line, floats; /* of one block */
        ptrdiff_t slots;               /* blocks that there is room for */
        ptrdiff_t tags;                /* in a worker's share: which block each of its slots holds */
        ptrdiff_t offset;              /* from the start if shared, else within a worker's share */
    } blocks[DC_OPERANDS];
    ptrdiff_t partials; /* one copy of the result for each slice after the first */
    ptrdiff_t workers, worker_floats, total;
} dc_layout;

dc_layout dc_layout_of(const dc_product *product, const dc_schedule *schedule);

/* The schedule with the lowest estimated time. It also serves any product that is no larger. */
dc_schedule dc_schedule_product(const dc_product *product, const dc_machine *machine);

#ifdef DC_VEC_HEADER
#include "simd/vec.h"
#define dc_product_run DC_ISA(dc_product_run)
void dc_product_run(const dc_product *product, const dc_schedule *schedule, float *scratch);
#endif

#endif
