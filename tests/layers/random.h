/* Seeded values for the tests. The stream is apart from rand(), which Darknet uses. */
#ifndef DC_TESTS_LAYERS_RANDOM_H
#define DC_TESTS_LAYERS_RANDOM_H

#include <stdbool.h>
#include <stddef.h>

/* Each thread has its own stream. */
void random_seed(unsigned seed);
float random_between(float low, float high);
int random_int(int low, int high); /* both included */
static inline bool one_in(int n) { return random_int(1, n) == 1; }

void random_fill(float *values, size_t count, float low, float high);
/* In [-1, 1]; the caller frees them. */
float *random_values(size_t count);

/* |actual - expected| / |expected| in the L2 norm; infinite if either holds a NaN. */
double relative_error(const float *actual, const float *expected, size_t count);

#endif
