/* The register-tile kernel: one panel of a product. */
#ifndef DC_CONV_NHWC_MULTIPLY_H
#define DC_CONV_NHWC_MULTIPLY_H

#include "conv/ahead.h"
#include "conv/nhwc/product.h"
#include "simd/transpose.h"

/* `count` addresses, `step` floats apart. It writes up to three more. */
static inline void dc_list_run(const float **list, const float *first, ptrdiff_t step, ptrdiff_t count) {
    typedef uintptr_t addresses __attribute__((vector_size(4 * sizeof(uintptr_t))));
    uintptr_t bytes = (uintptr_t)step * sizeof(float);
    addresses four = (uintptr_t)first + (addresses){0, bytes, 2 * bytes, 3 * bytes};
    for (ptrdiff_t i = 0; i < count; i += 4, four += 4 * bytes) memcpy(list + i, &four, sizeof four);
}

/* Adds the cache lines of a matrix to the list, as far as there is room. */
static inline void dc_list_lines(dc_ahead *ahead, dc_matrix m) {
    if (m.rows > 1 && m.pitch < m.columns + 2 * DC_LINE_FLOATS) m = (dc_matrix){m.data, 1, m.rows * m.pitch, 0};
    size_t lead =
        m.pitch & (DC_LINE_FLOATS - 1) ? DC_LINE_FLOATS / 2 : (uintptr_t)m.data / sizeof(float) % DC_LINE_FLOATS;
    ptrdiff_t lines = (ptrdiff_t)((m.columns + lead + DC_LINE_FLOATS - 1) / DC_LINE_FLOATS);
    bool by_rows = lines >= 8 || m.rows == 1;
    ptrdiff_t runs = by_rows ? m.rows : lines, run = by_rows ? lines : m.rows, count = ahead->count;
    for (ptrdiff_t i = 0; i < runs && count < DC_AHEAD_LINES; i++, m.data += by_rows ? m.pitch : DC_LINE_FLOATS) {
        run = dc_min(run, DC_AHEAD_LINES - count);
        dc_list_run(ahead->lines + count, m.data, by_rows ? DC_LINE_FLOATS : m.pitch, run);
        count += run;
    }
    ahead->count = count;
}

static inline dc_matrix dc_pixel_rows(const dc_map *map, dc_range pixels) {
    return (dc_matrix){map->data + pixels.first * map->pitch, pixels.count, map->channels, map->pitch};
}

/* Part `index` of a matrix's rows. */
static inline dc_matrix dc_share_of_rows(dc_matrix m, ptrdiff_t parts, ptrdiff_t index) {
    dc_range rows = dc_part((dc_range){0, m.rows}, 1, parts, index);
    return (dc_matrix){m.data + rows.first * m.pitch, rows.count, m.columns, m.pitch};
}

/* A list serves enough points to be worth the making, given the steps of the kernel's loop in each. */
static inline ptrdiff_t dc_points_in_a_list(const dc_nhwc_product *p, ptrdiff_t steps) {
    return dc_min(dc_ceil_div(1024, dc_max(steps, 1)), dc_min(p->points, 9));
}

/* What is left of a list, and how much of it each register tile asks for. */
typedef struct dc_prefetcher {
    const float *const *next, *const *end;
    ptrdiff_t per_tile;
} dc_prefetcher;

static inline dc_prefetcher dc_prefetcher_for(const dc_ahead *ahead, ptrdiff_t tiles, ptrdiff_t depth) {
    return (dc_prefetcher){ahead->lines, ahead->lines + ahead->count, dc_min(dc_ceil_div(ahead->count, tiles), depth)};
}

/* c[rows, columns] (+)= a[rows, depth] b[depth, columns]. One of a's two steps is 1. */
typedef struct dc_panel_product {
    const float *a, *b;
    float *c;
    ptrdiff_t a_row, a_depth, b_row, c_row;
    ptrdiff_t rows, depth, columns; /* the columns are a multiple of DC_CHANNEL_STEP, or of the lanes if fewer */
    dc_write mode;
    const dc_finish *finish;  /* one that dc_finishes_in_registers(), or null */
    ptrdiff_t pixel, channel; /* of c's first value, for the finish */
    dc_prefetcher *prefetcher;
} dc_panel_product;

#define dc_multiply_panel DC_ISA(dc_multiply_panel)
void dc_multiply_panel(const dc_panel_product *product);

/* A whole product on a few rows, for one whose weights are packed as one block. A finish must have no addend. */
#define dc_multiply_rows DC_ISA(dc_multiply_rows)
void dc_multiply_rows(const dc_nhwc_product *p, dc_matrices source, dc_matrices result, ptrdiff_t rows,
                      const dc_ahead *ahead);

#endif
