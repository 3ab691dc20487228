/* The kinds of operation that layers are made of. */
#ifndef DC_ENGINE_OPS_OPS_H
#define DC_ENGINE_OPS_OPS_H

#include "engine/op.h"

/* The kind that does a layer's main work; null if there is none. A [route] and an [empty] need none. For an antialiased
 * layer it runs at stride 1, and its y has the size before the blur. The kind for a [convolutional] is planar: the
 * planner has its own for channels-last. */
const dc_op_kind *dc_op_kind_of(const dc_description *layer);

/* What may follow it in the same layer, in this order: a channel_norm; assisted excitation, which works in place and
 * only in training; the antialiasing blur. */
extern const dc_op_kind dc_channel_norm_op, dc_excitation_op, dc_blur_op;

#endif
