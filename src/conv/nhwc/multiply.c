#include "conv/nhwc/multiply.h"

#include "conv/nhwc/finish.h"
#include "conv/tile_step.h"

enum { MOST_ROWS = 8, MOST_VECTORS = DC_REGISTERS == 32 ? 4 : 3 };

/* `count` tiles, one below the other from row `first`. The first steps of each prefetch a line. Sums start from zero
 * and meet c at the end, which keeps the rounding error of a long product down. */
DC_INLINE void tiles(int rows, int vectors, bool transposed, const dc_panel_product *p, ptrdiff_t first,
                     ptrdiff_t count) {
    const ptrdiff_t a_row = transposed ? 1 : p->a_row, a_depth = transposed ? p->a_depth : 1, b_row = p->b_row;
    const float *const *ahead = p->prefetcher->next;
    for (ptrdiff_t row = first; count > 0; count--, row += rows) {
        dc_vec sum[MOST_ROWS * MOST_VECTORS];
        DC_UNROLL
        for (int i = 0; i < rows * vectors; i++) sum[i] = dc_vzero();
        const float *a = p->a + row * a_row, *b = p->b, *end = a + p->depth * a_depth;
        const float *const *fetched = ahead + dc_min(p->prefetcher->per_tile, p->prefetcher->end - ahead);
        for (; ahead != fetched; ahead++, a += a_depth, b += b_row) {
            dc_vprefetch(*ahead);
            dc_tile_step(rows, vectors, sum, a, a_row, b);
        }
        for (; a != end; a += a_depth, b += b_row) dc_tile_step(rows, vectors, sum, a, a_row, b);

        dc_vectors tile = {sum, rows, vectors, p->columns};
        float *c = p->c + row * p->c_row;
        if (p->mode == DC_ACCUMULATE) dc_add_to_vectors(tile, c, p->c_row);
        if (p->finish) dc_finish_vectors(p->finish, tile, p->pixel + row, p->channel);
        dc_store_vectors(tile, c, p->c_row);
    }
    p->prefetcher->next = ahead;
}

typedef void kernel(const dc_panel_product *p, ptrdiff_t first, ptrdiff_t count);

/* As dc_tile_rows() has it. */
// clang-format off
#define UP_TO_4(X, vectors) X(1, vectors) X(2, vectors) X(3, vectors) X(4, vectors)
#define UP_TO_6(X, vectors) UP_TO_4(X, vectors) X(5, vectors) X(6, vectors)
#define UP_TO_8(X, vectors) UP_TO_6(X, vectors) X(7, vectors) X(8, vectors)
#if DC_REGISTERS == 32
#define EACH_TILE(X) UP_TO_8(X, 1) UP_TO_8(X, 2) UP_TO_8(X, 3) UP_TO_6(X, 4)
#else
#define EACH_TILE(X) UP_TO_8(X, 1) UP_TO_6(X, 2) UP_TO_4(X, 3)
#endif
// clang-format on

#define DEFINE(rows, vectors)                                                                                          \
    static void tiles_##rows##x##vectors(const dc_panel_product *p, ptrdiff_t first, ptrdiff_t count) {                \
        tiles(rows, vectors, false, p, first, count);                                                                  \
    }                                                                                                                  \
    static void transposed_##rows##x##vectors(const dc_panel_product *p, ptrdiff_t first, ptrdiff_t count) {           \
        tiles(rows, vectors, true, p, first, count);                                                                   \
    }
EACH_TILE(DEFINE)

#define LIST(rows, vectors) [vectors][rows] = {tiles_##rows##x##vectors, transposed_##rows##x##vectors},
static kernel *const kernels[MOST_VECTORS + 1][MOST_ROWS + 1][2] = {EACH_TILE(LIST)};

/* The rows go in the fewest tiles, which differ in height by at most one. */
static void multiply_vectors(const dc_panel_product *p) {
    unsigned vectors = ((unsigned)p->columns + DC_LANES - 1) / DC_LANES, rows = (unsigned)p->rows;
    unsigned most = (unsigned)dc_tile_rows(vectors, DC_REGISTERS);
    unsigned count = (rows + most - 1) / most, height = rows / count, taller = rows % count;
    bool transposed = p->a_depth != 1;
    if (taller) kernels[vectors][height + 1][transposed](p, 0, taller);
    kernels[vectors][height][transposed](p, (ptrdiff_t)taller * (height + 1), count - taller);
}

void dc_multiply_panel(const dc_panel_product *product) {
    if (product->columns <= MOST_VECTORS * DC_LANES) {
        multiply_vectors(product);
        return;
    }
    /* Only with a single lane is a panel wider than a tile. */
    for (ptrdiff_t column = 0; column < product->columns; column += 2 * DC_LANES) {
        dc_panel_product part = *product;
        part.b += column;
        part.c += column;
        part.channel += column;
        part.columns = dc_min(2 * DC_LANES, product->columns - column);
        multiply_vectors(&part);
    }
}

void dc_multiply_rows(const dc_nhwc_product *p, dc_matrices source, dc_matrices result, ptrdiff_t rows,
                      const dc_ahead *ahead) {
    const dc_nhwc_schedule *s = p->schedule;
    const dc_finish *finish = &p->call->finish;
    ptrdiff_t tile_count = p->panels * dc_ceil_div(rows, dc_panel_rows(s->panel, DC_LANES, DC_REGISTERS));
    dc_prefetcher prefetcher = dc_prefetcher_for(ahead, tile_count, p->depth);
    dc_panel_product m = {.a = source.data,
                          .b = p->call->packed,
                          .a_row = source.row_step,
                          .a_depth = 1,
                          .b_row = s->panel,
                          .c_row = result.row_step,
                          .rows = rows,
                          .depth = p->depth,
                          .mode = p->call->mode,
                          .finish = dc_finishes_in_registers(finish) ? finish : NULL,
                          .prefetcher = &prefetcher};
    dc_panel_cursor panel = dc_panel_at(p, 0);
    for (ptrdiff_t i = 0; i < p->panels; i++, dc_next_panel(p, &panel), m.b += s->depth * s->panel) {
        m.c = result.data + panel.channel;
        m.channel = panel.channel;
        m.columns = panel.columns;
        dc_multiply_panel(&m);
    }
    dc_map made = {.data = result.data, .pitch = result.row_step};
    if (finish->scale && !m.finish)
        dc_activate_patch(finish, &made, &made, (dc_patch){0, rows, 1, {0, p->result.channels}});
}
