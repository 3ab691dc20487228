/* [dropout]. A value's fate is a hash of its planar index, so both passes and both layouts agree with no stored mask.
 */
#include "engine/ops/kinds.h"
#include "layers/kernels.h"
#include "layers/split.h"

typedef struct dropout_job {
    const dc_map *map;
    uint32_t seed;
    float probability;
} dropout_job;

static void drop_values(const void *data, size_t first, size_t end) {
    const dropout_job *job = data;
    dc_draws draws = {.seed = job->seed, .first = (uint32_t)first, .step = 1};
    dc_spans()->dropout(job->map->data + first, draws, job->probability, end - first);
}

static void drop_pixels(const void *data, size_t first, size_t end) {
    const dropout_job *job = data;
    const dc_map *map = job->map;
    size_t area = (size_t)dc_map_area(map);
    for (size_t pixel = first, count; pixel < end; pixel += count) {
        size_t planar_index = pixel / area * dc_floats_per_image(map) + pixel % area;
        dc_draws draws = {.seed = job->seed, .first = (uint32_t)planar_index, .step = (uint32_t)area};
        count = dc_smaller(end - pixel, area - pixel % area);
        dc_spans()->dropout_pixels(map, (dc_range){(ptrdiff_t)pixel, (ptrdiff_t)count}, draws, job->probability);
    }
}

static dc_status drop(const dc_op *op, const dc_map *map) {
    if (!op->graph->training || !map->data) return DC_OK;
    dropout_job job = {
        .map = map, .seed = (uint32_t)dc_op_seed(op), .probability = op->layer->options.dropout.probability};
    if (dc_is_planar(map))
        dc_split(dc_floats_in(map), 2, drop_values, &job);
    else
        dc_split((size_t)dc_map_pixels(map), 2 * (size_t)map->channels, drop_pixels, &job);
    return DC_OK;
}

static dc_status forward(const dc_op *op) { return drop(op, &op->y); }
static dc_status backward(const dc_op *op) { return drop(op, &op->dy); }

const dc_op_kind dc_dropout_op = {.name = "dropout",
                                  .takes_channels_last = dc_always_channels_last,
                                  .forward = forward,
                                  .backward = backward,
                                  .in_place = true};
