/* Pooling and resampling. A winner is the offset of a window's largest value from the window's corner, as a float;
 * of equal values the first in reading order wins, as in Darknet and PyTorch. */
#include "layers/kernels.h"
#include "layers/vectors.h"

#include <float.h>
#include <stdbool.h>

typedef struct contest {
    dc_vec best, winner;
} contest;

DC_INLINE contest no_winner(void) { return (contest){dc_vsplat(-FLT_MAX), dc_vsplat(DC_NO_WINNER)}; }

DC_INLINE contest challenge(contest held, dc_vec value, dc_vec place) {
    return (contest){dc_vmax(value, held.best), dc_vif_less(held.best, value, place, held.winner)};
}

/* A vector of one row that starts at `column`, with the lowest float wherever it lies outside the row. */
typedef struct clipped {
    dc_vec outside;
    dc_mask inside;
    ptrdiff_t column;
} clipped;

DC_INLINE clipped clip(ptrdiff_t column, int width) {
    unsigned bits = dc_lane_bits(-column, width - column);
    return (clipped){dc_vkeep(dc_vmask(~bits), dc_vsplat(-FLT_MAX)), dc_vmask(bits), column};
}

DC_INLINE dc_vec load_clipped(const float *row, clipped c) {
    return dc_vload_masked(row + c.column, c.inside) + c.outside;
}

DC_INLINE dc_vec load_strided(const float *row, ptrdiff_t column, int stride, int width) {
    float lanes[DC_LANES];
    for (int i = 0; i < DC_LANES; i++, column += stride)
        lanes[i] = column >= 0 && column < width ? row[column] : -FLT_MAX;
    return dc_vload(lanes);
}

/* For each of `rows` rows, the largest value in each of a vector of windows, the first of which starts at `column`. */
DC_INLINE void max_along_rows(const dc_pool *pool, const float *x, int rows, ptrdiff_t column, int stride, bool record,
                              contest *out) {
    int width = pool->width;
    for (int r = 0; r < rows; r++) out[r] = no_winner();
    for (int tap = 0; tap < pool->size; tap++) {
        clipped low = clip(column + tap, width), high = clip(column + tap + DC_LANES, width);
        const float *row = x;
        for (int r = 0; r < rows; r++, row += width) {
            dc_vec value[2];
            if (stride == 1)
                value[0] = load_clipped(row, low);
            else if (stride == 2)
                dc_vunzip(load_clipped(row, low), load_clipped(row, high), value);
            else
                value[0] = load_strided(row, column + tap, stride, width);
            contest next = challenge(out[r], value[0], dc_vsplat((float)tap));
            out[r].best = next.best;
            if (record) out[r].winner = next.winner;
        }
    }
}

/* Along the rows, then down the columns: 2 * size comparisons for each output instead of size^2. */
DC_INLINE void max_separably(const dc_pool *pool, const float *x, float *y, float *winners, int first, int end,
                             int stride, bool record) {
    int width = pool->width, out_width = dc_pool_out_width(pool);
    int top = dc_window_rows(pool, first).first, rows = dc_window_rows(pool, end - 1).end - top;
    contest along[rows > 0 ? rows : 1];
    DC_EACH_VECTOR(j, left, out_width) {
        max_along_rows(pool, x + (ptrdiff_t)top * width, rows, j * stride - pool->padding / 2, stride, record, along);
        for (int i = first; i < end; i++) {
            dc_pool_window window = dc_window_rows(pool, i);
            contest result = no_winner();
            for (int r = window.first - top; r < window.end - top; r++)
                /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): the band holds its windows */
                result = challenge(result, along[r].best, along[r].winner + (float)((top + r - window.corner) * width));
            dc_vstore_first(y + (ptrdiff_t)i * out_width + j, result.best, left);
            if (record) dc_vstore_first(winners + (ptrdiff_t)i * out_width + j, result.winner, left);
        }
    }
}

static void max_window(const dc_pool *pool, const float *x, float *y, float *winners, int first, int end) {
    dc_pool shape = *pool; /* A copy that vector stores cannot alias. */
    if (winners)
        max_separably(&shape, x, y, winners, first, end, shape.stride_x, true);
    else
        max_separably(&shape, x, y, NULL, first, end, shape.stride_x, false);
}

/* The even and the odd values of `count` pairs. */
DC_INLINE void load_pairs(const float *p, ptrdiff_t count, dc_vec out[2]) {
    dc_vunzip(dc_vload_first(p, 2 * count), dc_vload_first(p + DC_LANES, 2 * count - DC_LANES), out);
}

DC_INLINE void write_pairs(float *p, dc_vec even, dc_vec odd, ptrdiff_t count, dc_write mode) {
    dc_vec pairs[2];
    dc_vzip(even, odd, pairs);
    dc_vwrite(p, pairs[0], 2 * count, mode);
    if (2 * count > DC_LANES) dc_vwrite(p + DC_LANES, pairs[1], 2 * count - DC_LANES, mode);
}

static void max_2x2(const float *x, float *y, float *winners, size_t rows, size_t width) {
    dc_vec below = dc_vsplat(2 * (float)width);
    for (size_t at = 0; at < rows * width; at += width) {
        DC_EACH_VECTOR(j, left, width) {
            dc_vec upper[2], lower[2];
            load_pairs(x + 4 * at + 2 * j, left, upper);
            load_pairs(x + 4 * at + 2 * width + 2 * j, left, lower);
            contest result = challenge(challenge(no_winner(), upper[0], dc_vzero()), upper[1], dc_vsplat(1));
            result = challenge(challenge(result, lower[0], below), lower[1], below + 1.F);
            dc_vstore_first(y + at + j, result.best, left);
            if (winners) dc_vstore_first(winners + at + j, result.winner, left);
        }
    }
}

DC_INLINE dc_vec if_won(dc_vec winner, float place, dc_vec gradient) {
    dc_vec distance = winner - place;
    return dc_vif_less(distance * distance, dc_vsplat(0.5F), gradient, dc_vzero());
}

static void max_2x2_backward(const float *dy, const float *winners, float *dx, size_t rows, size_t width,
                             dc_write mode) {
    for (size_t r = 0; r < 2 * rows; r++) {
        size_t at = r / 2 * width;
        float place = r % 2 ? 2 * (float)width : 0;
        DC_EACH_VECTOR(j, left, width) {
            dc_vec gradient = dc_vload_first(dy + at + j, left), winner = dc_vload_first(winners + at + j, left);
            write_pairs(dx + 2 * (r * width + j), if_won(winner, place, gradient), if_won(winner, place + 1, gradient),
                        left, mode);
        }
    }
}

static void spread_2x2(const float *small, float *large, float factor, size_t rows, size_t width, dc_write mode) {
    for (size_t r = 0; r < 2 * rows; r++) {
        DC_EACH_VECTOR(j, left, width) {
            dc_vec value = dc_vload_first(small + r / 2 * width + j, left) * factor;
            write_pairs(large + 2 * (r * width + j), value, value, left, mode);
        }
    }
}

static void gather_2x2(const float *large, float *small, float factor, size_t rows, size_t width, dc_write mode) {
    for (size_t at = 0; at < rows * width; at += width) {
        DC_EACH_VECTOR(j, left, width) {
            dc_vec upper[2], lower[2];
            load_pairs(large + 4 * at + 2 * j, left, upper);
            load_pairs(large + 4 * at + 2 * width + 2 * j, left, lower);
            dc_vwrite(small + at + j, ((upper[0] + upper[1]) + (lower[0] + lower[1])) * factor, left, mode);
        }
    }
}

const dc_image_kernels DC_ISA(dc_image_table) = {.max_window = max_window,
                                                 .max_2x2 = max_2x2,
                                                 .max_2x2_backward = max_2x2_backward,
                                                 .spread_2x2 = spread_2x2,
                                                 .gather_2x2 = gather_2x2};
