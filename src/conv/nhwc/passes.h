/* The loops around the kernels. */
#ifndef DC_CONV_NHWC_PASSES_H
#define DC_CONV_NHWC_PASSES_H

#include "conv/nhwc/product.h"
#include "simd/vec.h"

#define dc_pack_weights DC_ISA(dc_pack_weights)
#define dc_run_results DC_ISA(dc_run_results)
#define dc_run_weight_gradient DC_ISA(dc_run_weight_gradient)
#define dc_pack_depthwise DC_ISA(dc_pack_depthwise)
#define dc_stream_depthwise DC_ISA(dc_stream_depthwise)
#define dc_run_depthwise DC_ISA(dc_run_depthwise)

/* results.c: the forward pass and the input gradient. */
void dc_pack_weights(const dc_nhwc_product *p);
void dc_run_results(const dc_nhwc_product *p);

/* With a stream, it also makes the input gradient, whose product and packed weights are `dx`'s. Else both are null. */
void dc_run_weight_gradient(const dc_nhwc_product *p, const dc_nhwc_stream *stream, const dc_nhwc_product *dx);

void dc_pack_depthwise(const dc_nhwc_call *call);
void dc_run_depthwise(const dc_nhwc_call *call);
void dc_stream_depthwise(const dc_nhwc_stream *stream);

#endif
