#include "block/random.h"

#include <stdbool.h>

double dc_random(uint64_t *state) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    uint64_t mixed = (*state ^ *state >> 31) * 0x9e3779b97f4a7c15U;
    return (double)(mixed >> 11) * 0x1p-53;
}

int dc_random_between(uint64_t *state, int low, int high) { return low + (int)(dc_random(state) * (high - low + 1)); }

#define PICK(low, high) dc_random_between(state, low, high)

dc_conv_shape dc_random_shape(uint64_t *state, dc_algorithm algorithm) {
    for (;;) {
        bool thin = algorithm == DC_ALGORITHM_DIRECT, wide = PICK(0, 3) == 0, square = PICK(0, 2) > 0;
        dc_conv_shape s = {.batch = PICK(1, 4), .dilation = PICK(0, 3) ? 1 : PICK(2, 3)};
        s.groups = thin ? PICK(1, 40) : PICK(0, 2) ? 1 : PICK(2, 4);
        int most = thin ? PICK(1, 4) : wide ? 20 : 100;
        s.channels = s.groups * PICK(1, most), s.filters = s.groups * PICK(1, most);
        s.height = PICK(1, wide ? 40 : 16), s.width = PICK(1, wide ? 150 : 20);
        s.size_y = PICK(0, 2) ? PICK(1, 5) : 1, s.size_x = square ? s.size_y : PICK(1, 7);
        s.stride_y = PICK(0, 1) ? 1 : PICK(1, 4), s.stride_x = square ? s.stride_y : PICK(1, 3);
        if (algorithm == DC_ALGORITHM_WINOGRAD)
            s.size_y = s.size_x = 3, s.dilation = 1, s.stride_y = s.stride_x = PICK(1, 2);
        s.padding_y = PICK(0, 1) ? s.size_y / 2 * s.dilation : PICK(0, 4);
        s.padding_x = square ? s.padding_y : PICK(0, 4);
        double products = (double)s.batch * s.filters * dc_conv_out_height(&s) * dc_conv_out_width(&s) * s.channels /
                          s.groups * s.size_y * s.size_x;
        if (products > 0 && products < 4e6) return s;
    }
}
