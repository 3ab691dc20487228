#include "layers/random.h"

#include <math.h>
#include <stdlib.h>

static _Thread_local unsigned short stream[3];

void random_seed(unsigned seed) {
    seed *= 2654435761U; /* Neighbouring seeds would start alike. */
    stream[0] = 0x330e, stream[1] = (unsigned short)seed, stream[2] = (unsigned short)(seed >> 16);
}

float random_between(float low, float high) { return low + (high - low) * (float)erand48(stream); }
int random_int(int low, int high) { return low + (int)(erand48(stream) * (high - low + 1)); }

void random_fill(float *values, size_t count, float low, float high) {
    for (size_t i = 0; i < count; i++) values[i] = random_between(low, high);
}

float *random_values(size_t count) {
    float *values = malloc(count * sizeof *values);
    random_fill(values, count, -1, 1);
    return values;
}

double relative_error(const float *actual, const float *expected, size_t count) {
    double error = 0, size = 0;
    for (size_t i = 0; i < count; i++) {
        error += pow((double)actual[i] - expected[i], 2);
        size += pow(expected[i], 2);
    }
    return isnan(error) ? INFINITY : error == 0 ? 0 : sqrt(error / size);
}
