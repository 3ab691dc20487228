#include "data/images/draws.h"

#include "base/integers.h"
#include "base/random.h"

#include <math.h>

static uint64_t scramble(uint64_t x) {
    uint32_t low = dc_scramble((uint32_t)x + 0x9e3779b9U);
    uint32_t high = dc_scramble((uint32_t)(x >> 32) ^ low);
    return (uint64_t)high << 32 | dc_scramble(low + high);
}

uint64_t dc_draws_seed(uint64_t seed, uint64_t number) { return scramble(scramble(seed) + number); }

static int next_seeded(void *state) { return (int)(dc_random(state) * 0x1p31); }

dc_draws dc_seeded_draws(uint64_t *state) { return (dc_draws){.next = next_seeded, .state = state}; }

bool dc_draw_coin(dc_draws draws) { return draws.next(draws.state) % 2; }

int dc_draw_integer(dc_draws draws, int low, int high) {
    ptrdiff_t least = dc_min(low, high);
    return (int)(least + draws.next(draws.state) % (dc_max(low, high) - least + 1));
}

float dc_draw_uniform(dc_draws draws, float low, float high) {
    return (float)draws.next(draws.state) * 0x1p-31F * fabsf(high - low) + fminf(low, high);
}

float dc_draw_factor(dc_draws draws, float most) {
    float factor = dc_draw_uniform(draws, 1, most);
    return dc_draw_coin(draws) ? factor : 1 / factor;
}
