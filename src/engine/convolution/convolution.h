/* The [convolutional] layer on channels-last maps. Its second input, if it has one, is a folded shortcut's source.
 *
 * A thin layer takes over two sweeps from the layer before it, which then stores only z: it activates z as it reads it,
 * and takes the first step of that layer's backward pass as it writes dx. Outside training, a depthwise layer may
 * take over all of a 1x1 layer's arithmetic. */
#ifndef DC_ENGINE_CONVOLUTION_CONVOLUTION_H
#define DC_ENGINE_CONVOLUTION_CONVOLUTION_H

#include "engine/op.h"

extern const dc_op_kind dc_convolution_op;

/* Whether it would rather read this input planar, as it does an image's few channels. It then makes no dx. */
bool dc_convolution_reads_planar(const dc_description *layer, dc_shape input);

/* What `reader`, the only one, can take over from `producer`. */
dc_left_work dc_convolution_takes_over(const dc_op *producer, const dc_op *reader);

const char *dc_convolution_method(const dc_op *op, dc_pass pass);

#endif
