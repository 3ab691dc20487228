/* Of equal values the first in reading order wins. The backward pass gathers: each input looks at the windows that
 * cover it, so no two threads write to one place. */
#include "layers/pixel_pool.h"
#include "layers/vectors.h"

#include <float.h>
#include <string.h>

/* Vectors of one pixel that share a walk through its window. */
enum { GROUP = 4 };

#if DC_LANES == 1
DC_INLINE void store_winners(uint8_t *p, dc_vec winners) { *p = (uint8_t)winners; }
DC_INLINE dc_vec where_won(const uint8_t *p, int place, dc_vec gradient) { return *p == place ? gradient : 0; }
#else
typedef int32_t words __attribute__((vector_size(sizeof(dc_vec))));
typedef int16_t halves __attribute__((vector_size(sizeof(dc_vec) / 2)));
typedef uint8_t bytes __attribute__((vector_size(DC_LANES)));

DC_INLINE void store_winners(uint8_t *p, dc_vec winners) {
    halves narrower = __builtin_convertvector(__builtin_convertvector(winners, words), halves);
    bytes packed = __builtin_convertvector(narrower, bytes);
    memcpy(p, &packed, sizeof packed);
}

DC_INLINE dc_vec where_won(const uint8_t *p, int place, dc_vec gradient) {
    words winners = {0};
    DC_UNROLL
    for (int lane = 0; lane < DC_LANES; lane++) winners[lane] = p[lane];
    return (dc_vec)((words)gradient & (winners == place));
}
#endif

/* The pixels that one pixel of the other map meets: part of its window or, backwards, the windows that cover it. */
typedef struct meeting {
    int rows, columns;
    ptrdiff_t first;   /* the first one's number in the batch */
    int place;         /* of the first meeting, in the window */
    int row_places;    /* from one row of meetings to the next */
    int column_places; /* from one column to the next */
} meeting;

DC_INLINE void max_vectors(const dc_pool_pass *pass, meeting m, ptrdiff_t pixel, ptrdiff_t c, int vectors,
                           bool records) {
    ptrdiff_t left = pass->y.channels - c;
    dc_vec best[GROUP];
    dc_vec winner[GROUP];
    DC_UNROLL
    for (int v = 0; v < vectors; v++) {
        best[v] = dc_vsplat(-FLT_MAX);
        winner[v] = dc_vsplat(DC_NO_PIXEL_WINNER);
    }
    for (int i = 0; i < m.rows; i++) {
        for (int j = 0; j < m.columns; j++) {
            const float *x = pass->x.data + (m.first + i * pass->x.width + j) * pass->x.pitch + c;
            dc_vec place = dc_vsplat((float)(m.place + i * m.row_places + j));
            DC_UNROLL
            for (ptrdiff_t v = 0; v < vectors; v++) {
                dc_vec value = dc_vload_padded(x + v * DC_LANES, left - v * DC_LANES);
                if (records) winner[v] = dc_vif_less(best[v], value, place, winner[v]);
                best[v] = dc_vmax(value, best[v]);
            }
        }
    }
    DC_UNROLL
    for (ptrdiff_t v = 0; v < vectors; v++) {
        dc_vstore_padded(pass->y.data + pixel * pass->y.pitch + c + v * DC_LANES, best[v], left - v * DC_LANES);
        if (records) store_winners(pass->winners + pixel * dc_winner_pitch(&pass->y) + c + v * DC_LANES, winner[v]);
    }
}

DC_INLINE void gather_vectors(const dc_pool_pass *pass, meeting m, ptrdiff_t pixel, ptrdiff_t c, int vectors) {
    ptrdiff_t left = pass->y.channels - c;
    float *dx = pass->x.data + pixel * pass->x.pitch + c;
    dc_vec sums[GROUP];
    DC_UNROLL
    for (ptrdiff_t v = 0; v < vectors; v++)
        sums[v] = pass->mode == DC_ACCUMULATE ? dc_vload_padded(dx + v * DC_LANES, left - v * DC_LANES) : dc_vzero();
    for (int i = 0; i < m.rows; i++) {
        for (int j = 0; j < m.columns; j++) {
            ptrdiff_t output = m.first + i * pass->y.width + j;
            const float *dy = pass->y.data + output * pass->y.pitch + c;
            const uint8_t *winners = pass->winners + output * dc_winner_pitch(&pass->y) + c;
            int place = m.place + i * m.row_places + j * m.column_places;
            DC_UNROLL
            for (ptrdiff_t v = 0; v < vectors; v++)
                sums[v] +=
                    where_won(winners + v * DC_LANES, place, dc_vload_padded(dy + v * DC_LANES, left - v * DC_LANES));
        }
    }
    DC_UNROLL
    for (ptrdiff_t v = 0; v < vectors; v++) dc_vstore_padded(dx + v * DC_LANES, sums[v], left - v * DC_LANES);
}

typedef enum task { INFER, RECORD, GATHER } task;

DC_INLINE void run_vectors(task t, const dc_pool_pass *pass, meeting m, ptrdiff_t pixel, ptrdiff_t c, int vectors) {
    if (t == GATHER)
        gather_vectors(pass, m, pixel, c, vectors);
    else
        max_vectors(pass, m, pixel, c, vectors, t == RECORD);
}

DC_INLINE void run_pixel(task t, const dc_pool_pass *pass, meeting m, ptrdiff_t pixel) {
    const ptrdiff_t group_channels = (ptrdiff_t)GROUP * DC_LANES;
    ptrdiff_t c = 0;
    for (; c + group_channels - DC_LANES < pass->y.channels; c += group_channels)
        run_vectors(t, pass, m, pixel, c, GROUP);
    switch ((pass->y.channels - c + DC_LANES - 1) / DC_LANES) {
    case 1: run_vectors(t, pass, m, pixel, c, 1); break;
    case 2: run_vectors(t, pass, m, pixel, c, 2); break;
    case 3: run_vectors(t, pass, m, pixel, c, 3); break;
    default: break;
    }
}

/* Along one axis: the positions [first, first + count) of the other map, and the first one's place in the window. */
typedef struct reach {
    ptrdiff_t first;
    int count, place;
} reach;

DC_INLINE reach inputs_of(dc_pool_axis axis, ptrdiff_t output, ptrdiff_t inputs) {
    ptrdiff_t corner = output * axis.stride - axis.pad_before;
    ptrdiff_t first = dc_max(corner, 0);
    return (reach){
        .first = first, .count = (int)(dc_min(corner + axis.size, inputs) - first), .place = (int)(first - corner)};
}

/* The usual strides need no division, which would cost more than a thin pixel's work. */
DC_INLINE ptrdiff_t strides_in(ptrdiff_t length, int stride) {
    return stride <= 2 ? length >> (stride - 1) : length / stride;
}

DC_INLINE reach outputs_of(dc_pool_axis axis, ptrdiff_t input, ptrdiff_t outputs) {
    ptrdiff_t padded = input + axis.pad_before;
    ptrdiff_t first = strides_in(dc_max(padded - axis.size + axis.stride, 0), axis.stride);
    ptrdiff_t end = dc_min(strides_in(padded, axis.stride) + 1, outputs);
    return (reach){.first = first, .count = (int)(end - first), .place = (int)(padded - first * axis.stride)};
}

/* Windows of 2x2 that tile the input. With their counts constant, the loops over a window unroll. */
static bool tiles_2x2(const dc_pool_pass *pass) {
    return pass->rows.size == 2 && pass->columns.size == 2 && pass->rows.stride == 2 && pass->columns.stride == 2 &&
           pass->rows.pad_before == 0 && pass->columns.pad_before == 0 && pass->x.height == 2 * pass->y.height &&
           pass->x.width == 2 * pass->y.width;
}

DC_INLINE void forward_rows(task t, const dc_pool_pass *pass, ptrdiff_t first, ptrdiff_t end, bool tiled) {
    for (ptrdiff_t row = first; row < end; row++) {
        reach rows = inputs_of(pass->rows, row % pass->y.height, pass->x.height);
        ptrdiff_t top = (row / pass->y.height * pass->x.height + rows.first) * pass->x.width;
        for (ptrdiff_t column = 0; column < pass->y.width; column++) {
            reach columns = inputs_of(pass->columns, column, pass->x.width);
            meeting m = {.rows = rows.count,
                         .columns = columns.count,
                         .first = top + columns.first,
                         .place = rows.place * pass->columns.size + columns.place,
                         .row_places = pass->columns.size};
            if (tiled) m = (meeting){.rows = 2, .columns = 2, .first = top + 2 * column, .row_places = 2};
            run_pixel(t, pass, m, row * pass->y.width + column);
        }
    }
}

static void gather_rows(const dc_pool_pass *shared, ptrdiff_t first, ptrdiff_t end) {
    const dc_pool_pass pass = *shared; /* A copy that stores cannot alias. */
    for (ptrdiff_t row = first; row < end; row++) {
        reach rows = outputs_of(pass.rows, row % pass.x.height, pass.y.height);
        ptrdiff_t top = (row / pass.x.height * pass.y.height + rows.first) * pass.y.width;
        for (ptrdiff_t column = 0; column < pass.x.width; column++) {
            reach columns = outputs_of(pass.columns, column, pass.y.width);
            meeting m = {.rows = rows.count,
                         .columns = columns.count,
                         .first = top + columns.first,
                         .place = rows.place * pass.columns.size + columns.place,
                         .row_places = -pass.rows.stride * pass.columns.size,
                         .column_places = -pass.columns.stride};
            run_pixel(GATHER, &pass, m, row * pass.x.width + column);
        }
    }
}

/* Each input has one window, which it shares with its neighbour in the row. */
DC_INLINE void gather_2x2_rows(const dc_pool_pass *shared, ptrdiff_t first, ptrdiff_t end, dc_write mode) {
    const dc_pool_pass pass = *shared;
    for (ptrdiff_t row = first; row < end; row++) {
        int place = (int)(row % 2 * 2);
        for (ptrdiff_t column = 0; column < pass.y.width; column++) {
            ptrdiff_t output = row / 2 * pass.y.width + column;
            const uint8_t *winners = pass.winners + output * dc_winner_pitch(&pass.y);
            float *pair = pass.x.data + (row * pass.x.width + 2 * column) * pass.x.pitch;
            DC_EACH_VECTOR(c, left, pass.y.channels) {
                dc_vec dy = dc_vload_padded(pass.y.data + output * pass.y.pitch + c, left);
                DC_UNROLL
                for (int side = 0; side < 2; side++) {
                    float *dx = pair + side * pass.x.pitch + c;
                    dc_vec share = where_won(winners + c, place + side, dy);
                    dc_vstore_padded(dx, mode == DC_ACCUMULATE ? share + dc_vload_padded(dx, left) : share, left);
                }
            }
        }
    }
}

static void forward(const void *data, size_t first, size_t end) {
    dc_pool_pass pass = *(const dc_pool_pass *)data; /* A copy that stores cannot alias. */
    if (pass.winners && tiles_2x2(&pass))
        forward_rows(RECORD, &pass, (ptrdiff_t)first, (ptrdiff_t)end, true);
    else if (pass.winners)
        forward_rows(RECORD, &pass, (ptrdiff_t)first, (ptrdiff_t)end, false);
    else if (tiles_2x2(&pass))
        forward_rows(INFER, &pass, (ptrdiff_t)first, (ptrdiff_t)end, true);
    else
        forward_rows(INFER, &pass, (ptrdiff_t)first, (ptrdiff_t)end, false);
}

static void backward(const void *data, size_t first, size_t end) {
    const dc_pool_pass *pass = data;
    if (!tiles_2x2(pass))
        gather_rows(pass, (ptrdiff_t)first, (ptrdiff_t)end);
    else if (pass->mode == DC_ACCUMULATE)
        gather_2x2_rows(pass, (ptrdiff_t)first, (ptrdiff_t)end, DC_ACCUMULATE);
    else
        gather_2x2_rows(pass, (ptrdiff_t)first, (ptrdiff_t)end, DC_OVERWRITE);
}

const dc_pixel_pool_kernels DC_ISA(dc_pixel_pool_table) = {.forward = forward, .backward = backward};
