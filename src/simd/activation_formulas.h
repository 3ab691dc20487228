/* Each activation and its derivative, written once for every instruction set and for CUDA.
 * Pass a constant activation (see DC_EACH_ACTIVATION) and the switch folds away. */
#ifndef DC_SIMD_ACTIVATION_FORMULAS_H
#define DC_SIMD_ACTIVATION_FORMULAS_H

#include "simd/vec.h"
#include <darkconv/block.h>

// clang-format off
#define DC_EACH_ACTIVATION(X)                                                                                          \
    X(DC_LINEAR) X(DC_LEAKY) X(DC_RELU) X(DC_RELU6) X(DC_MISH) X(DC_HARD_MISH) X(DC_SWISH) X(DC_LOGISTIC) X(DC_LOGGY)  \
    X(DC_TANH) X(DC_GELU) X(DC_ELU) X(DC_SELU) X(DC_RELIE) X(DC_RAMP) X(DC_PLSE) X(DC_STAIR) X(DC_HARDTAN) X(DC_LHTAN)
// clang-format on

typedef struct dc_activated {
    dc_vec value, slope;
} dc_activated;

DC_INLINE dc_activated dc_activated_of(dc_vec value, dc_vec slope) {
    dc_activated result = {value, slope};
    return result;
}

/* Slope `below` up to 0 and `above` after it. */
DC_INLINE dc_activated dc_hinge(dc_vec z, float below, float above) {
    dc_vec slope = dc_vif_less(dc_vzero(), z, dc_vsplat(above), dc_vsplat(below));
    return dc_activated_of(z * slope, slope);
}

/* offset + inside * z between low and high, going on with slope `outside`. */
DC_INLINE dc_activated dc_band(dc_vec z, float low, float high, float inside, float outside, float offset) {
    dc_vec held = dc_vmax(dc_vsplat(low), dc_vmin(dc_vsplat(high), z)), out = dc_vsplat(outside);
    dc_vec slope = dc_vif_less(dc_vsplat(low), z, dc_vif_less(z, dc_vsplat(high), dc_vsplat(inside), out), out);
    dc_vec value = held * inside + offset;
    return dc_activated_of(outside == 0 ? value : value + (z - held) * outside, slope);
}

/* offset + height * logistic(steepness * z) */
DC_INLINE dc_activated dc_sigmoid(dc_vec z, float steepness, float height, float offset) {
    dc_vec e = dc_vexp(z * -steepness), s = 1.F / (1.F + e);
    return dc_activated_of(s * height + offset, s * (e * s) * (height * steepness));
}

/* z * logistic(u), where u depends on z with derivative du. */
DC_INLINE dc_activated dc_gated(dc_vec z, dc_vec u, dc_vec du) {
    dc_activated gate = dc_sigmoid(u, 1, 1, 0);
    return dc_activated_of(z * gate.value, gate.value + z * gate.slope * du);
}

/* above * z from 0 on, below * (e^z - 1) before. */
DC_INLINE dc_activated dc_exponential(dc_vec z, float below, float above) {
    dc_vec e = dc_vexp(z) * below;
    return dc_activated_of(dc_vif_less(z, dc_vzero(), e - below, z * above),
                           dc_vif_less(z, dc_vzero(), e, dc_vsplat(above)));
}

/* tanh(log(1 + e)) = n / (n + 2) with n = e (e + 2). Past z = 20 it is 1 in float32, and n would soon overflow. */
DC_INLINE dc_activated dc_mish(dc_vec z) {
    dc_vec held = dc_vmin(dc_vsplat(20), z), e = dc_vexp(held), n = e * (e + 2.F), r = 1.F / (n + 2.F), gate = n * r;
    return dc_activated_of(z * gate, gate + held * 4.F * (e * r) * ((e + 1.F) * r));
}

DC_INLINE dc_activated dc_hard_mish(dc_vec z) {
    dc_vec gate = dc_vmax(dc_vzero(), dc_vmin(dc_vsplat(1), z * 0.5F + 1.F));
    return dc_activated_of(z * gate, dc_vif_less(dc_vsplat(-2), z, dc_vmin(dc_vsplat(1), z + 1.F), dc_vzero()));
}

/* Flat from each even number to the next odd one, then rising by 1. */
DC_INLINE dc_activated dc_stair(dc_vec z) {
    dc_vec step = dc_vfloor(z * 0.5F), rise = z - step * 2.F - 1.F;
    return dc_activated_of(step + dc_vmax(dc_vzero(), rise), dc_vif_less(dc_vzero(), rise, dc_vsplat(1), dc_vzero()));
}

DC_INLINE dc_activated dc_activation_at(dc_activation activation, dc_vec z) {
    switch (activation) {
    case DC_LEAKY: return dc_hinge(z, 0.1F, 1);
    case DC_RELU: return dc_hinge(z, 0, 1);
    case DC_RELIE: return dc_hinge(z, 0.01F, 1);
    case DC_RAMP: return dc_hinge(z, 0.1F, 1.1F);
    case DC_RELU6: return dc_band(z, 0, 6, 1, 0, 0);
    case DC_HARDTAN: return dc_band(z, -1, 1, 1, 0, 0);
    case DC_LHTAN: return dc_band(z, 0, 1, 1, 0.001F, 0);
    case DC_PLSE: return dc_band(z, -4, 4, 0.125F, 0.01F, 0.5F);
    case DC_LOGISTIC: return dc_sigmoid(z, 1, 1, 0);
    case DC_LOGGY: return dc_sigmoid(z, 1, 2, -1);
    case DC_TANH: return dc_sigmoid(z, 2, 2, -1);
    case DC_SWISH: return dc_gated(z, z, dc_vsplat(1));
    /* (1 + tanh(u)) / 2 = logistic(2 u), with Darknet's u = 0.797885 z + 0.035677 z^3 */
    case DC_GELU: return dc_gated(z, z * (z * z * 0.071354F + 1.59577F), z * z * 0.214062F + 1.59577F);
    case DC_ELU: return dc_exponential(z, 1, 1);
    case DC_SELU: return dc_exponential(z, 1.0507F * 1.6732F, 1.0507F);
    case DC_MISH: return dc_mish(z);
    case DC_HARD_MISH: return dc_hard_mish(z);
    case DC_STAIR: return dc_stair(z);
    default: return dc_activated_of(z, dc_vsplat(1));
    }
}

#endif
