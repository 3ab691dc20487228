/* [sam] and [scale_channels]: the layer before is a gate, which multiplies the source. */
#include "engine/ops/kinds.h"
#include "layers/join.h"
#include "layers/pixel_blocks.h"

enum { GATE, SOURCE };

static dc_gating gating_of(const dc_op *op) {
    if (op->layer->type == DC_LAYER_SAM) return DC_GATE_VALUES;
    return op->layer->options.scale_channels.scale_wh ? DC_GATE_PIXELS : DC_GATE_CHANNELS;
}

/* ---- Planar. ---- */

static dc_term term_of(const dc_op_input *input) {
    return (dc_term){.x = input->x.data, .dx = input->dx.data, .mode = input->mode};
}

static dc_gated_product product_of(const dc_op *op) {
    dc_gated_product product = {.images = (size_t)op->y.batch,
                                .channels = (size_t)op->y.channels,
                                .pixels = (size_t)dc_map_area(&op->y),
                                .input = term_of(&op->inputs[SOURCE]),
                                .gate = term_of(&op->inputs[GATE]),
                                .gating = gating_of(op),
                                .activation = op->layer->activation};
    if (product.input.dx == product.gate.dx) { /* The kernel writes the source's gradient first. */
        product.input.mode = product.gate.mode;
        product.gate.mode = DC_ACCUMULATE;
    }
    return product;
}

/* ---- Channels-last. ---- */

static bool takes_channels_last(const dc_op *op) {
    const dc_map *gate = &op->inputs[GATE].x;
    if (gating_of(op) == DC_GATE_PIXELS || gate->channels != op->y.channels) return false;
    return gating_of(op) == DC_GATE_CHANNELS ? dc_map_area(gate) == 1 : dc_same_area(gate, &op->y);
}

/* Whether many pixels share one of the gate's. */
static bool repeats_gate(const dc_op *op) { return dc_map_area(&op->inputs[GATE].x) != dc_map_area(&op->y); }

static dc_pixels gate_of(const dc_op *op, dc_pixel_block block) {
    const dc_map *gate = &op->inputs[GATE].x;
    return repeats_gate(op) ? dc_repeated_pixel(gate, block) : dc_pixels_of(gate, block);
}

static void forward_block(const void *data, dc_pixel_block block) {
    const dc_op *op = data;
    const dc_pixel_kernels *loops = dc_pixel_loops();
    dc_pixels y = dc_pixels_of(&op->y, block);
    loops->multiply(block, y, dc_pixels_of(&op->inputs[SOURCE].x, block), gate_of(op, block), DC_OVERWRITE);
    if (op->layer->activation != DC_LINEAR) loops->activate(block, op->layer->activation, y, y);
}

static void backward_block(const void *data, dc_pixel_block block) {
    const dc_op *op = data;
    const dc_pixel_kernels *loops = dc_pixel_loops();
    const dc_op_input *gate = &op->inputs[GATE];
    const dc_op_input *source = &op->inputs[SOURCE];
    dc_pixels x = dc_pixels_of(&source->x, block);
    dc_pixels dy = dc_pixels_of(&op->dy, block);
    if (op->layer->activation != DC_LINEAR) {
        dc_pixel_buffer buffer;
        dc_pixels z = dc_pixels_in(&buffer, block);
        loops->multiply(block, z, x, gate_of(op, block), DC_OVERWRITE);
        loops->deactivate(block, op->layer->activation, dy, z);
    }
    if (gate->dx.data && repeats_gate(op))
        loops->sum(block, dc_image_sums_of(op->scratch, &op->y, block), dy, x);
    else if (gate->dx.data)
        loops->multiply(block, dc_pixels_of(&gate->dx, block), dy, x, gate->mode);
    if (source->dx.data) loops->multiply(block, dc_pixels_of(&source->dx, block), dy, gate_of(op, block), source->mode);
}

static void channels_last_backward(const dc_op *op) {
    const dc_op_input *gate = &op->inputs[GATE];
    bool sums = gate->dx.data && repeats_gate(op);
    if (sums) dc_image_sums_clear(op->scratch, &op->y);
    dc_split_pixels(&op->y, backward_block, op);
    if (sums) dc_image_sums_write(op->scratch, &op->y, 1, &gate->dx, gate->mode);
}

/* ---- Both. ---- */

static dc_status plan(dc_op *op, dc_op_needs *needs) {
    const size_t gate_floats[] = {[DC_GATE_VALUES] = dc_floats_per_image(&op->y),
                                  [DC_GATE_CHANNELS] = (size_t)op->y.channels,
                                  [DC_GATE_PIXELS] = (size_t)dc_map_area(&op->y)};
    if (op->input_count != 2 || dc_floats_per_image(&op->inputs[GATE].x) != gate_floats[gating_of(op)] ||
        dc_floats_in(&op->inputs[SOURCE].x) != dc_floats_in(&op->y))
        return dc_refuse_op(needs, "the shapes of the two layers that it multiplies do not match");
    needs->rereads_inputs = true;
    if (op->has_backward && !dc_is_planar(&op->y)) needs->backward_scratch = dc_image_sums_floats(&op->y);
    return DC_OK;
}

static dc_status forward(const dc_op *op) {
    dc_gated_product product = product_of(op);
    if (dc_is_planar(&op->y))
        dc_product_forward(&product, op->y.data);
    else
        dc_split_pixels(&op->y, forward_block, op);
    return DC_OK;
}

static dc_status backward(const dc_op *op) {
    dc_gated_product product = product_of(op);
    if (dc_is_planar(&op->y))
        dc_product_backward(&product, op->dy.data);
    else
        channels_last_backward(op);
    return DC_OK;
}

const dc_op_kind dc_product_op = {.name = "product",
                                  .takes_channels_last = takes_channels_last,
                                  .plan = plan,
                                  .forward = forward,
                                  .backward = backward};
