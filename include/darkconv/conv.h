/* Convolution in float32: forward, input gradient and weight gradient.
 *
 *   x: [batch, channels, height, width]
 *   w: [filters, channels / groups, size_y, size_x]
 *   y: [batch, filters, dc_conv_out_height(), dc_conv_out_width()]
 *
 * Tensors are dense, need no alignment and must not overlap. A plan is immutable and holds nothing derived from
 * the weights, so they may change between any two calls and any number of threads may use one plan at once.
 * Results repeat exactly for a given plan. */
#ifndef DARKCONV_CONV_H
#define DARKCONV_CONV_H

#include <darkconv/base.h>
#include <stddef.h>

DC_BEGIN_DECLS

/* Padding is real pixels on each side. Zero for groups, a stride or the dilation means 1. */
typedef struct dc_conv_shape {
    int batch, channels, height, width;
    int filters, groups;
    int size_y, size_x;
    int stride_y, stride_x;
    int padding_y, padding_x;
    int dilation;
} dc_conv_shape;

/* Overwriting never reads the destination. */
typedef enum dc_write { DC_OVERWRITE, DC_ACCUMULATE } dc_write;

typedef enum dc_pass { DC_FORWARD, DC_BACKWARD_INPUT, DC_BACKWARD_WEIGHTS, DC_PASS_COUNT } dc_pass;

typedef enum dc_algorithm {
    DC_ALGORITHM_AUTO,
    DC_ALGORITHM_GEMM,     /* any shape */
    DC_ALGORITHM_WINOGRAD, /* 3x3, no dilation */
    DC_ALGORITHM_DIRECT,   /* depthwise and other thin groups, up to 4096 weights each */
    DC_ALGORITHM_COUNT,
} dc_algorithm;

/* DC_ISA_AUTO is the best that the CPU has, or the one that the environment variable DARKCONV_ISA names. */
typedef enum dc_isa { DC_ISA_AUTO, DC_ISA_SCALAR, DC_ISA_NEON, DC_ISA_AVX2, DC_ISA_AVX512, DC_ISA_COUNT } dc_isa;

/* All zeros, or a null pointer, gives the defaults. */
typedef struct dc_options {
    dc_algorithm algorithm;
    dc_isa isa;
    int threads; /* 0: OpenMP's setting when the plan is made, or as many as the process may use */
} dc_options;

typedef struct dc_plan dc_plan;

/* 0 if the shape is invalid. */
DC_API int dc_conv_out_height(const dc_conv_shape *shape);
DC_API int dc_conv_out_width(const dc_conv_shape *shape);

/* DC_INVALID: a bad shape. DC_UNSUPPORTED: a forced algorithm or instruction set that does not apply, or a weight
 * tensor or single image of 2^31 values or more. */
DC_API dc_status dc_plan_create(const dc_conv_shape *shape, const dc_options *options, dc_plan **out);
DC_API void dc_plan_destroy(dc_plan *plan);

/* The plan's shape, with the defaults filled in. */
DC_API const dc_conv_shape *dc_plan_shape(const dc_plan *plan);
DC_API dc_algorithm dc_plan_algorithm(const dc_plan *plan, dc_pass pass);
DC_API dc_isa dc_plan_isa(const dc_plan *plan);
DC_API int dc_plan_threads(const dc_plan *plan);
DC_API size_t dc_plan_scratch_bytes(const dc_plan *plan, dc_pass pass);

/* Each calling thread has one scratch buffer, shared by all its plans and freed when it ends. Growing that buffer is
 * the only allocation that a pass makes and the only way that it fails: DC_NO_MEMORY, with nothing written. */
DC_API dc_status dc_forward(const dc_plan *plan, const float *x, const float *w, float *y, dc_write mode);
DC_API dc_status dc_backward_input(const dc_plan *plan, const float *dy, const float *w, float *dx, dc_write mode);
DC_API dc_status dc_backward_weights(const dc_plan *plan, const float *x, const float *dy, float *dw, dc_write mode);

/* Frees the calling thread's scratch buffer early. */
DC_API void dc_scratch_release(void);

DC_API const char *dc_algorithm_name(dc_algorithm algorithm);
DC_API const char *dc_isa_name(dc_isa isa);

DC_END_DECLS

#endif
