#include "layers/pixel_pool.h"

#include "layers/split.h"

/* A pass along the rows and then one down the columns make 2 * size comparisons for each output instead of size^2,
 * but write and read one more map. */
static bool is_separated(const dc_pool *pool) { return pool->size >= 4 && pool->size > 2 * pool->stride_y; }

/* The result of the pass along the rows. */
static dc_map row_maxima(const dc_pool *pool, const dc_map *y, float *scratch) {
    dc_map between = *y;
    between.data = scratch;
    between.height = pool->height;
    between.pitch = dc_padded(y->channels);
    return between;
}

static ptrdiff_t winner_bytes(const dc_map *y) { return dc_map_pixels(y) * dc_winner_pitch(y); }

ptrdiff_t dc_pixel_maxpool_winner_floats(const dc_pool *pool, const dc_map *y) {
    dc_map between = row_maxima(pool, y, NULL);
    return (winner_bytes(y) + (is_separated(pool) ? winner_bytes(&between) : 0)) / (ptrdiff_t)sizeof(float);
}

ptrdiff_t dc_pixel_maxpool_scratch_floats(const dc_pool *pool, const dc_map *y) {
    dc_map between = row_maxima(pool, y, NULL);
    return is_separated(pool) ? dc_map_pixels(&between) * between.pitch : 0;
}

/* Fills in one pass or two, in the forward order, and returns how many. */
static int passes_for(const dc_pool *pool, dc_pool_pass whole, float *scratch, dc_pool_pass passes[2]) {
    const dc_pool_axis single = {.size = 1, .stride = 1};
    whole.rows = (dc_pool_axis){.size = pool->size, .stride = pool->stride_y, .pad_before = pool->padding / 2};
    whole.columns = (dc_pool_axis){.size = pool->size, .stride = pool->stride_x, .pad_before = pool->padding / 2};
    passes[0] = passes[1] = whole;
    if (!is_separated(pool)) return 1;
    passes[0].rows = single;
    passes[0].y = row_maxima(pool, &whole.y, scratch);
    if (whole.winners) passes[0].winners += winner_bytes(&whole.y);
    passes[1].columns = single;
    passes[1].x = passes[0].y;
    passes[1].mode = DC_OVERWRITE;
    return 2;
}

static void split_rows(const dc_pool_pass *pass, const dc_map *written, dc_range_fn *run) {
    size_t rows = (size_t)(written->batch * written->height);
    size_t comparisons = (size_t)(dc_map_values(&pass->y) * pass->rows.size * pass->columns.size);
    dc_split(rows, comparisons / rows, run, pass);
}

void dc_pixel_maxpool_forward(const dc_pool *pool, const dc_map *x, const dc_map *y, uint8_t *winners, float *scratch) {
    dc_pool_pass passes[2];
    int count = passes_for(pool, (dc_pool_pass){.x = *x, .y = *y, .winners = winners}, scratch, passes);
    for (int i = 0; i < count; i++) split_rows(&passes[i], &passes[i].y, dc_pixel_pools()->forward);
}

void dc_pixel_maxpool_backward(const dc_pool *pool, const dc_map *dy, uint8_t *winners, const dc_map *dx, dc_write mode,
                               float *scratch) {
    dc_pool_pass passes[2];
    int count = passes_for(pool, (dc_pool_pass){.x = *dx, .y = *dy, .winners = winners, .mode = mode}, scratch, passes);
    for (int i = count - 1; i >= 0; i--) split_rows(&passes[i], &passes[i].x, dc_pixel_pools()->backward);
}
