/* What follows the products: bias, batch norm, activation and a folded shortcut, and their gradients. */
#ifndef DC_CONV_NHWC_FINISH_H
#define DC_CONV_NHWC_FINISH_H

#include "conv/nhwc/nhwc.h"
#include "simd/activation_formulas.h"

#define dc_activate_patch DC_ISA(dc_activate_patch)
#define dc_deactivate_patch DC_ISA(dc_deactivate_patch)
#define dc_denormalise_patch DC_ISA(dc_denormalise_patch)
#define dc_finish_patch DC_ISA(dc_finish_patch)
void dc_activate_patch(const dc_finish *finish, const dc_map *z, const dc_map *y, dc_patch patch);
void dc_deactivate_patch(const dc_unfinish *step, dc_patch patch, double *sums);
void dc_denormalise_patch(const dc_unfinish *step, dc_patch patch);

/* Applies `finish` to results just written to y. `part` picks the sums. */
void dc_finish_patch(const dc_finish *finish, const dc_map *y, dc_patch patch, ptrdiff_t part);

/* A map that starts at one of its pixels. */
static inline dc_map dc_from_pixel(dc_map map, ptrdiff_t pixel) {
    if (map.data) map.data += pixel * map.pitch;
    return map;
}

/* These two put some pixels' results in other memory, `pitch` apart. */
static inline void dc_activate_into(const dc_finish *finish, const dc_map *z, dc_range pixels, float *to,
                                    ptrdiff_t pitch) {
    dc_map from = dc_from_pixel(*z, pixels.first);
    dc_activate_patch(finish, &from, &(dc_map){.data = to, .pitch = pitch},
                      (dc_patch){0, pixels.count, 1, {0, z->channels}});
}

static inline void dc_denormalise_into(const dc_unfinish *step, dc_range pixels, float *to, ptrdiff_t pitch) {
    dc_unfinish part = *step;
    part.z = dc_from_pixel(step->z, pixels.first);
    part.g = dc_from_pixel(step->g, pixels.first);
    part.dz = (dc_map){.data = to, .pitch = pitch};
    dc_denormalise_patch(&part, (dc_patch){0, pixels.count, 1, {0, step->z.channels}});
}

/* Applies the first step of the layer before to some pixels of dx, if the stream has it. */
static inline void dc_deactivate_input(const dc_nhwc_stream *stream, dc_range pixels, ptrdiff_t part) {
    ptrdiff_t channels = stream->dx.x.channels;
    if (!stream->input) return;
    dc_deactivate_patch(stream->input, (dc_patch){pixels.first, pixels.count, 1, {0, channels}},
                        stream->input_sums + part * 2 * dc_lined(channels));
}

/* The activations that are cheap enough to apply while results are still in registers. */
static inline bool dc_finishes_in_registers(const dc_finish *finish) {
    dc_activation a = finish->activation;
    return finish->scale && (a == DC_LINEAR || a == DC_LEAKY || a == DC_RELU || a == DC_RELU6);
}

/* These take fewer operations where no slope is wanted. */
DC_INLINE dc_vec dc_activation_value(dc_activation activation, dc_vec z) {
    if (activation == DC_RELU) return dc_vmax(dc_vzero(), z);
    if (activation == DC_RELU6) return dc_vmax(dc_vzero(), dc_vmin(dc_vsplat(6), z));
    if (activation == DC_SWISH) return z / (1.F + dc_vexp(-z));
    return activation == DC_LEAKY ? dc_vmax(z * 0.1F, z) : dc_activation_at(activation, z).value;
}

/* Results in registers: `width` vectors for each of `rows` pixels. `channels` counts from the first, with padding. */
typedef struct dc_vectors {
    dc_vec *v;
    int rows, width;
    ptrdiff_t channels;
} dc_vectors;

DC_INLINE ptrdiff_t dc_channels_left(dc_vectors t, int j) {
    return j + 1 < t.width ? DC_LANES : t.channels - j * DC_LANES;
}

DC_INLINE void dc_add_to_vectors(dc_vectors t, const float *from, ptrdiff_t pitch) {
    DC_UNROLL
    for (int i = 0; i < t.rows; i++, from += pitch) {
        DC_ONE_POINTER(from);
        DC_UNROLL
        for (int j = 0; j < t.width; j++)
            t.v[i * t.width + j] += dc_vload_padded(from + j * DC_LANES, dc_channels_left(t, j));
    }
}

DC_INLINE void dc_store_vectors(dc_vectors t, float *to, ptrdiff_t pitch) {
    DC_UNROLL
    for (int i = 0; i < t.rows; i++, to += pitch) {
        DC_ONE_POINTER(to);
        DC_UNROLL
        for (int j = 0; j < t.width; j++)
            dc_vstore_padded(to + j * DC_LANES, t.v[i * t.width + j], dc_channels_left(t, j));
    }
}

DC_INLINE void dc_activate_vectors(dc_vectors t, dc_activation activation) {
    DC_UNROLL
    for (int i = 0; i < t.rows * t.width; i++) t.v[i] = dc_activation_value(activation, t.v[i]);
}

/* Applies such a finish to results that start at this pixel and channel. */
DC_INLINE void dc_finish_vectors(const dc_finish *f, dc_vectors t, ptrdiff_t pixel, ptrdiff_t channel) {
    DC_UNROLL
    for (int j = 0; j < t.width; j++) {
        dc_vec scale = dc_vload(f->scale + channel + j * DC_LANES), shift = dc_vload(f->shift + channel + j * DC_LANES);
        DC_UNROLL
        for (int i = 0; i < t.rows; i++) t.v[i * t.width + j] = t.v[i * t.width + j] * scale + shift;
    }
    const dc_map *addend = &f->addend;
    if (addend->data && f->adds_first)
        dc_add_to_vectors(t, addend->data + pixel * addend->pitch + channel, addend->pitch);
    if (f->activation == DC_LEAKY)
        dc_activate_vectors(t, DC_LEAKY);
    else if (f->activation == DC_RELU)
        dc_activate_vectors(t, DC_RELU);
    else if (f->activation == DC_RELU6)
        dc_activate_vectors(t, DC_RELU6);
    if (addend->data && !f->adds_first)
        dc_add_to_vectors(t, addend->data + pixel * addend->pitch + channel, addend->pitch);
}

#endif
