/* What the timed C programs share. timing.py times the peers in the same way. */
#ifndef DC_BENCH_TIMING_H
#define DC_BENCH_TIMING_H

#include <stdbool.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>

static inline double clock_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

/* Until there have been three runs and BENCH_SECONDS. */
static inline bool needs_more_runs(int runs, double first_start_ms) {
    const char *seconds = getenv("BENCH_SECONDS");
    return runs < 3 || clock_ms() - first_start_ms < 1e3 * (seconds ? strtod(seconds, NULL) : 3);
}

static inline long peak_mb(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss >> 10;
}

static inline float *random_images(size_t floats) {
    float *images = malloc(floats * sizeof *images);
    for (size_t i = 0; i < floats; i++) images[i] = (float)rand() / (float)RAND_MAX;
    return images;
}

/* One box in each image for a detector; otherwise the first class. */
static inline float *simple_truth(int batch, size_t floats_each, bool detector) {
    float *truth = calloc(batch * floats_each, sizeof *truth);
    for (int image = 0; image < batch; image++)
        for (int i = 0; i < (detector ? 4 : 1); i++) truth[image * floats_each + i] = detector ? 0.4F : 1;
    return truth;
}

#endif
