/* The [convolutional] layer on channels-last maps. Its second input, if it has one, is a folded shortcut's source. */
#ifndef DC_ENGINE_CONVOLUTION_H
#define DC_ENGINE_CONVOLUTION_H

#include "engine/op.h"

extern const dc_op_kind dc_convolution_op;

/* Whether it would rather read this input planar, as it does an image's few channels. It then makes no dx. */
bool dc_convolution_reads_planar(const dc_description *layer, dc_shape input);

/* Whether `reader`, the only one, can apply the batch norm and activation of `producer` as it reads. */
bool dc_convolution_can_activate(const dc_op *producer, const dc_op *reader);

const char *dc_convolution_method(const dc_op *op, dc_pass pass);

#endif
