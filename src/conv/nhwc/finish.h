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

/* The activations that are cheap enough to apply while results are still in registers. */
static inline bool dc_finishes_in_registers(const dc_finish *finish) {
    dc_activation a = finish->activation;
    return finish->scale && (a == DC_LINEAR || a == DC_LEAKY || a == DC_RELU || a == DC_RELU6);
}

/* The hinges take one operation fewer where no slope is wanted. */
DC_INLINE dc_vec dc_activation_value(dc_activation activation, dc_vec z) {
    if (activation == DC_RELU) return dc_vmax(dc_vzero(), z);
    if (activation == DC_RELU6) return dc_vmax(dc_vzero(), dc_vmin(dc_vsplat(6), z));
    return activation == DC_LEAKY ? dc_vmax(z * 0.1F, z) : dc_activation_at(activation, z).value;
}

/* Applies such a finish to `count` vectors. Vector i holds the channels from `channel` + i % `vectors` * DC_LANES on,
 * of pixel `pixel` + i / `vectors`; `left` channels remain from `channel`. */
DC_INLINE void dc_finish_vectors(const dc_finish *f, dc_vec *v, int count, int vectors, ptrdiff_t pixel,
                                 ptrdiff_t channel, ptrdiff_t left) {
    DC_UNROLL
    for (int j = 0; j < vectors; j++) {
        dc_vec scale = dc_vload(f->scale + channel + j * DC_LANES), shift = dc_vload(f->shift + channel + j * DC_LANES);
        DC_UNROLL
        for (int i = j; i < count; i += vectors) v[i] = v[i] * scale + shift;
    }
#define DC_ADD_ADDEND                                                                                                  \
    const float *addend = f->addend.data + pixel * f->addend.pitch + channel;                                          \
    DC_UNROLL                                                                                                          \
    for (int i = 0; i < count; i++)                                                                                    \
        v[i] += dc_vload_padded(addend + i / vectors * f->addend.pitch + i % vectors * DC_LANES,                       \
                                left - i % vectors * DC_LANES);
    if (f->addend.data && f->adds_first) {
        DC_ADD_ADDEND
    }
    if (f->activation == DC_LEAKY) {
        DC_UNROLL
        for (int i = 0; i < count; i++) v[i] = dc_activation_value(DC_LEAKY, v[i]);
    } else if (f->activation == DC_RELU) {
        DC_UNROLL
        for (int i = 0; i < count; i++) v[i] = dc_activation_value(DC_RELU, v[i]);
    } else if (f->activation == DC_RELU6) {
        DC_UNROLL
        for (int i = 0; i < count; i++) v[i] = dc_activation_value(DC_RELU6, v[i]);
    }
    if (f->addend.data && !f->adds_first) {
        DC_ADD_ADDEND
    }
}

#endif
