/* [maxpool], [local_avgpool] and [avgpool]. */
#include "engine/ops/kinds.h"
#include "layers/pixel_blocks.h"
#include "layers/pixel_pool.h"
#include "layers/pool.h"

static dc_pool pool_of(const dc_op *op) {
    const dc_map *x = dc_x(op);
    const dc_window *window = &op->layer->window;
    return (dc_pool){.planes = dc_planes_in(x),
                     .height = (int)x->height,
                     .width = (int)x->width,
                     .size = window->size,
                     .stride_y = window->antialiasing ? 1 : window->stride_h,
                     .stride_x = window->antialiasing ? 1 : window->stride_w,
                     .padding = window->padding};
}

static dc_status check_size(dc_op *op, dc_op_needs *needs) {
    dc_pool pool = pool_of(op);
    if (dc_pool_out_height(&pool) == op->y.height && dc_pool_out_width(&pool) == op->y.width) return DC_OK;
    return dc_refuse_op(needs, "its window does not give its output's size: check size, stride and padding");
}

static float *winners_of(const dc_op *op) { return op->has_backward ? op->kept : NULL; }

static bool maxpool_takes_channels_last(const dc_op *op) { return op->layer->window.size <= DC_LARGEST_PIXEL_POOL; }

static dc_status maxpool_plan(dc_op *op, dc_op_needs *needs) {
    if (dc_is_planar(&op->y)) {
        needs->kept = op->has_backward ? dc_map_values(&op->y) : 0;
    } else {
        dc_pool pool = pool_of(op);
        needs->kept = op->has_backward ? dc_pixel_maxpool_winner_floats(&pool, &op->y) : 0;
        needs->forward_scratch = dc_pixel_maxpool_scratch_floats(&pool, &op->y);
        needs->backward_scratch = op->has_backward ? needs->forward_scratch : 0;
    }
    return check_size(op, needs);
}

static dc_status maxpool_forward(const dc_op *op) {
    dc_pool pool = pool_of(op);
    if (dc_is_planar(&op->y))
        dc_maxpool_forward(&pool, dc_x(op)->data, op->y.data, winners_of(op));
    else
        dc_pixel_maxpool_forward(&pool, dc_x(op), &op->y, (uint8_t *)winners_of(op), op->scratch);
    return DC_OK;
}

static dc_status maxpool_backward(const dc_op *op) {
    const dc_op_input *input = &op->inputs[0];
    dc_pool pool = pool_of(op);
    if (!input->dx.data) return DC_OK;
    if (dc_is_planar(&op->y))
        dc_maxpool_backward(&pool, op->dy.data, op->kept, input->dx.data, input->mode);
    else
        dc_pixel_maxpool_backward(&pool, &op->dy, (uint8_t *)op->kept, &input->dx, input->mode, op->scratch);
    return DC_OK;
}

const dc_op_kind dc_maxpool_op = {.name = "maxpool",
                                  .takes_channels_last = maxpool_takes_channels_last,
                                  .plan = maxpool_plan,
                                  .forward = maxpool_forward,
                                  .backward = maxpool_backward};

static dc_depth_pool depth_pool_of(const dc_op *op) {
    return (dc_depth_pool){.images = (size_t)op->y.batch,
                           .channels = (size_t)dc_x(op)->channels,
                           .out_channels = (size_t)op->y.channels,
                           .pixels = (size_t)dc_map_area(&op->y)};
}

static dc_status depthpool_plan(dc_op *op, dc_op_needs *needs) {
    needs->kept = op->has_backward ? dc_map_values(&op->y) : 0;
    return dc_same_area(dc_x(op), &op->y) ? DC_OK : dc_refuse_op(needs, "maxpool_depth must keep its input's size");
}

static dc_status depthpool_forward(const dc_op *op) {
    dc_depth_pool pool = depth_pool_of(op);
    dc_depthpool_forward(&pool, dc_x(op)->data, op->y.data, winners_of(op));
    return DC_OK;
}

static dc_status depthpool_backward(const dc_op *op) {
    const dc_op_input *input = &op->inputs[0];
    dc_depth_pool pool = depth_pool_of(op);
    if (input->dx.data) dc_depthpool_backward(&pool, op->dy.data, op->kept, input->dx.data, input->mode);
    return DC_OK;
}

const dc_op_kind dc_depthpool_op = {
    .name = "maxpool_depth", .plan = depthpool_plan, .forward = depthpool_forward, .backward = depthpool_backward};

static dc_status local_avgpool_forward(const dc_op *op) {
    dc_pool pool = pool_of(op);
    dc_meanpool_forward(&pool, dc_x(op)->data, op->y.data);
    return DC_OK;
}

static dc_status local_avgpool_backward(const dc_op *op) {
    const dc_op_input *input = &op->inputs[0];
    dc_pool pool = pool_of(op);
    if (input->dx.data) dc_meanpool_backward(&pool, op->dy.data, input->dx.data, input->mode);
    return DC_OK;
}

const dc_op_kind dc_local_avgpool_op = {
    .name = "local_avgpool", .plan = check_size, .forward = local_avgpool_forward, .backward = local_avgpool_backward};

static dc_status avgpool_plan(dc_op *op, dc_op_needs *needs) {
    if (!dc_is_planar(&op->y)) needs->forward_scratch = dc_image_sums_floats(dc_x(op));
    return DC_OK;
}

static void sum_block(const void *data, dc_pixel_block block) {
    const dc_op *op = data;
    float *sums = dc_image_sums_of(op->scratch, dc_x(op), block);
    dc_pixel_loops()->sum(block, sums, dc_pixels_of(dc_x(op), block), (dc_pixels){0});
}

static dc_status avgpool_forward(const dc_op *op) {
    const dc_map *x = dc_x(op);
    if (dc_is_planar(x)) {
        dc_avgpool_forward(dc_planes_in(x), (size_t)dc_map_area(x), x->data, op->y.data);
        return DC_OK;
    }
    dc_image_sums_clear(op->scratch, x);
    dc_split_pixels(x, sum_block, op);
    dc_image_sums_write(op->scratch, x, 1 / (float)dc_map_area(x), &op->y, DC_OVERWRITE);
    return DC_OK;
}

static void spread_block(const void *data, dc_pixel_block block) {
    const dc_op *op = data;
    const dc_op_input *input = &op->inputs[0];
    dc_pixel_loops()->scale(block, dc_pixels_of(&input->dx, block), dc_repeated_pixel(&op->dy, block),
                            1 / (float)dc_map_area(&input->x), input->mode);
}

static dc_status avgpool_backward(const dc_op *op) {
    const dc_op_input *input = &op->inputs[0];
    const dc_map *x = &input->x;
    if (!input->dx.data) return DC_OK;
    if (dc_is_planar(x))
        dc_avgpool_backward(dc_planes_in(x), (size_t)dc_map_area(x), op->dy.data, input->dx.data, input->mode);
    else
        dc_split_pixels(x, spread_block, op);
    return DC_OK;
}

const dc_op_kind dc_avgpool_op = {.name = "avgpool",
                                  .takes_channels_last = dc_always_channels_last,
                                  .plan = avgpool_plan,
                                  .forward = avgpool_forward,
                                  .backward = avgpool_backward};
