#include "engine/convolution.h"

const dc_op_kind dc_convolution_op = {.name = "convolution"};

bool dc_convolution_reads_planar(const dc_description *layer, dc_shape input) {
    return input.c < DC_CHANNEL_STEP && layer->window.groups == 1;
}
