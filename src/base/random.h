/* Seeded random numbers, the same on every machine. */
#ifndef DC_BASE_RANDOM_H
#define DC_BASE_RANDOM_H

#include <stdint.h>

/* Uniform in [0, 1). */
double dc_random(uint64_t *state);
/* Both ends included. */
int dc_random_between(uint64_t *state, int low, int high);

/* MurmurHash3's finaliser. Hashing a counter, unlike stepping a generator, vectorises and can start anywhere. */
static inline uint32_t dc_scramble(uint32_t x) {
    x = (x ^ x >> 16) * 0x85ebca6bU;
    x = (x ^ x >> 13) * 0xc2b2ae35U;
    return x ^ x >> 16;
}

#endif
