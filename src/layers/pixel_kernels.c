#include "layers/pixel_blocks.h"
#include "layers/vectors.h"
#include "simd/activation_formulas.h"

/* Steps through a block. `c` is a vector's first channel, and `left` counts the channels from there on. */
#define EACH_VECTOR(block)                                                                                             \
    for (ptrdiff_t pixel = 0; pixel < (block).count; pixel++) DC_EACH_VECTOR(c, left, (block).channels)
#define AT(pixels) ((pixels).data + pixel * (pixels).pitch + c)
#define LOAD(pixels) dc_vload_padded(AT(pixels), left)
#define STORE(pixels, value) dc_vstore_padded(AT(pixels), value, left)

static void scale(dc_pixel_block block, dc_pixels y, dc_pixels x, float factor, dc_write mode) {
    if (mode == DC_OVERWRITE) {
        EACH_VECTOR(block) STORE(y, LOAD(x) * factor);
    } else {
        EACH_VECTOR(block) STORE(y, LOAD(y) + LOAD(x) * factor);
    }
}

static void add(dc_pixel_block block, dc_pixels y, dc_pixels a, dc_pixels b) {
    EACH_VECTOR(block) STORE(y, LOAD(a) + LOAD(b));
}

static void multiply(dc_pixel_block block, dc_pixels y, dc_pixels a, dc_pixels b, dc_write mode) {
    if (mode == DC_OVERWRITE) {
        EACH_VECTOR(block) STORE(y, LOAD(a) * LOAD(b));
    } else {
        EACH_VECTOR(block) STORE(y, LOAD(y) + LOAD(a) * LOAD(b));
    }
}

static void activate(dc_pixel_block block, dc_activation activation, dc_pixels y, dc_pixels z) {
    switch (activation) {
#define CASE(name)                                                                                                     \
    case name: EACH_VECTOR(block) STORE(y, dc_activation_at(name, LOAD(z)).value); break;
        DC_EACH_ACTIVATION(CASE)
#undef CASE
    default: break;
    }
}

static void deactivate(dc_pixel_block block, dc_activation activation, dc_pixels dy, dc_pixels z) {
    switch (activation) {
#define CASE(name)                                                                                                     \
    case name: EACH_VECTOR(block) STORE(dy, LOAD(dy) * dc_activation_at(name, LOAD(z)).slope); break;
        DC_EACH_ACTIVATION(CASE)
#undef CASE
    default: break;
    }
}

/* Two running totals, of the even and the odd pixels, hide the latency of an addition. */
DC_INLINE void sum_pixels(dc_pixel_block block, float *sums, dc_pixels a, dc_pixels b, bool multiplies) {
    DC_EACH_VECTOR(c, left, block.channels) {
        dc_vec total = dc_vzero();
        dc_vec other_total = dc_vzero();
        for (ptrdiff_t pixel = 0; pixel < block.count; pixel++) {
            dc_vec grown = total + (multiplies ? LOAD(a) * LOAD(b) : LOAD(a));
            total = other_total;
            other_total = grown;
        }
        dc_vstore_padded(sums + c, dc_vload_padded(sums + c, left) + (total + other_total), left);
    }
}

static void sum(dc_pixel_block block, float *sums, dc_pixels a, dc_pixels b) {
    if (b.data)
        sum_pixels(block, sums, a, b, true);
    else
        sum_pixels(block, sums, a, b, false);
}

const dc_pixel_kernels DC_ISA(dc_pixel_table) = {
    .scale = scale, .add = add, .multiply = multiply, .activate = activate, .deactivate = deactivate, .sum = sum};
