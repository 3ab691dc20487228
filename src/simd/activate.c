#include "simd/activate.h"

#include "simd/activation_formulas.h"

DC_INLINE void span(dc_activation activation, dc_vec scale, dc_vec shift, const float *z, float *y, ptrdiff_t count) {
    ptrdiff_t i = 0;
    for (; i + DC_LANES <= count; i += DC_LANES)
        dc_vstore(y + i, dc_activation_at(activation, dc_vload(z + i) * scale + shift).value);
    if (i == count) return;
    dc_mask rest = dc_vmask(dc_lane_bits(0, count - i));
    dc_vstore_masked(y + i, rest, dc_activation_at(activation, dc_vload_masked(z + i, rest) * scale + shift).value);
}

void dc_activate_span(dc_activation activation, dc_vec scale, dc_vec shift, const float *z, float *y, ptrdiff_t count) {
    switch (activation) {
#define CASE(name)                                                                                                     \
    case name: span(name, scale, shift, z, y, count); break;
        DC_EACH_ACTIVATION(CASE)
    default: break;
    }
}
