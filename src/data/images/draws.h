/* Random choices with Darknet's distributions, each made from as many numbers as Darknet takes from rand(). */
#ifndef DC_DATA_IMAGES_DRAWS_H
#define DC_DATA_IMAGES_DRAWS_H

#include <stdbool.h>
#include <stdint.h>

typedef struct dc_draws {
    int (*next)(void *state); /* from 0 to 2^31 - 1 */
    void *state;
} dc_draws;

/* A state for each number under a seed, unrelated to that of any other. */
uint64_t dc_draws_seed(uint64_t seed, uint64_t number);
dc_draws dc_seeded_draws(uint64_t *state);

bool dc_draw_coin(dc_draws draws);
/* The bounds are included, and may come in either order. */
int dc_draw_integer(dc_draws draws, int low, int high);
float dc_draw_uniform(dc_draws draws, float low, float high);
/* Uniform between 1 and `most`, and half of the time the inverse of that. */
float dc_draw_factor(dc_draws draws, float most);

#endif
