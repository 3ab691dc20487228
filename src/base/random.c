#include "base/random.h"

double dc_random(uint64_t *state) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    uint64_t mixed = (*state ^ *state >> 31) * 0x9e3779b97f4a7c15U;
    return (double)(mixed >> 11) * 0x1p-53;
}

int dc_random_between(uint64_t *state, int low, int high) { return low + (int)(dc_random(state) * (high - low + 1)); }
