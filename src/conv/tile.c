#include "conv/tile.h"

#include "conv/tile_step.h"

enum { MOST_ROWS = 8, WIDE_ROWS = 6 };

typedef struct strides {
    ptrdiff_t depth, a_row, a_depth, b_line, c_line;
    dc_write mode;
} strides;

/* The first `fetches` steps each prefetch a line. Sums start from zero and meet c at the end, which keeps the
 * rounding error of a long product down. */
DC_INLINE void tile(int rows, int vectors, const strides *s, const float *a, const float *b, float *c,
                    const float *const *ahead, ptrdiff_t fetches) {
    dc_vec sum[MOST_ROWS * DC_TILE_VECTORS];
    DC_UNROLL
    for (int i = 0; i < rows * vectors; i++) sum[i] = dc_vzero();
    ptrdiff_t a_row = s->a_row, a_depth = s->a_depth, b_line = s->b_line;
    for (const float *const *end = ahead + fetches; ahead != end; ahead++, a += a_depth, b += b_line) {
        dc_vprefetch(*ahead);
        dc_tile_step(rows, vectors, sum, a, a_row, b);
    }
    for (ptrdiff_t k = s->depth - fetches; k > 0; k--, a += a_depth, b += b_line)
        dc_tile_step(rows, vectors, sum, a, a_row, b);

    ptrdiff_t c_line = s->c_line;
    if (s->mode == DC_ACCUMULATE) {
        DC_UNROLL
        for (int i = 0; i < rows * vectors; i++) sum[i] += dc_vload(c + i / vectors * c_line + i % vectors * DC_LANES);
    }
    DC_UNROLL
    for (int i = 0; i < rows * vectors; i++) dc_vstore(c + i / vectors * c_line + i % vectors * DC_LANES, sum[i]);
}

typedef void kernel(const strides *s, const float *a, const float *b, float *c, const float *const *ahead,
                    ptrdiff_t fetches);

// clang-format off
#define WIDE(X, vectors) X(1, vectors) X(2, vectors) X(3, vectors) X(4, vectors) X(5, vectors) X(6, vectors)
#define NARROW(X, vectors) WIDE(X, vectors) X(7, vectors) X(8, vectors)
#if DC_TILE_VECTORS == 4
#define EACH_TILE(X) NARROW(X, 1) NARROW(X, 2) NARROW(X, 3) WIDE(X, 4)
#else
#define EACH_TILE(X) NARROW(X, 1) WIDE(X, 2)
#endif
// clang-format on

#define DEFINE(rows, vectors)                                                                                          \
    static void tile_##rows##x##vectors(const strides *s, const float *a, const float *b, float *c,                    \
                                        const float *const *ahead, ptrdiff_t fetches) {                                \
        tile(rows, vectors, s, a, b, c, ahead, fetches);                                                               \
    }
EACH_TILE(DEFINE)

#define LIST(rows, vectors) [vectors][rows] = tile_##rows##x##vectors,
static kernel *const kernels[DC_TILE_VECTORS + 1][MOST_ROWS + 1] = {EACH_TILE(LIST)};

/* A length cut into the fewest parts of at most `most`, the first `longer` of them one longer than the rest. */
typedef struct cut {
    ptrdiff_t parts, size, longer;
} cut;

static cut cut_of(ptrdiff_t length, ptrdiff_t most) {
    ptrdiff_t parts = (length + most - 1) / most;
    return (cut){parts, length / parts, length % parts};
}

void dc_multiply(const dc_product *product, const ptrdiff_t size[DC_DIMENSIONS], const dc_view views[DC_OPERANDS],
                 dc_write mode, const dc_ahead *ahead) {
    dc_view a = views[DC_A], b = views[DC_B], c = views[DC_C];
    strides s = {.depth = size[DC_DEPTH],
                 .a_row = product->a_transposed ? 1 : a.line,
                 .a_depth = product->a_transposed ? a.line : 1,
                 .b_line = b.line,
                 .c_line = c.line,
                 .mode = mode};
    cut across = cut_of(dc_ceil_div(size[DC_COLUMNS], DC_LANES), DC_TILE_VECTORS);
    cut down = cut_of(size[DC_ROWS], across.size + (across.longer > 0) == DC_TILE_VECTORS ? WIDE_ROWS : MOST_ROWS);
    ptrdiff_t share = dc_min(s.depth, dc_ceil_div(ahead->count, product->points * across.parts * down.parts));
    const float *const *next = ahead->lines, *const *end = next + ahead->count;

    /* A panel of b stays in L1 while the rows of a pass by. */
    for (ptrdiff_t p = 0; p < product->points; p++, a.data += a.point, b.data += b.point, c.data += c.point)
        for (ptrdiff_t j = 0, column = 0; j < across.parts; j++) {
            ptrdiff_t vectors = across.size + (j < across.longer);
            for (ptrdiff_t i = 0, row = 0; i < down.parts; i++) {
                ptrdiff_t rows = down.size + (i < down.longer), fetches = dc_min(share, end - next);
                kernels[vectors][rows](&s, a.data + row * s.a_row, b.data + column, c.data + row * c.line + column,
                                       next, fetches);
                row += rows, next += fetches;
            }
            column += vectors * DC_LANES;
        }
}
