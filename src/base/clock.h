/* Time for measuring intervals. */
#ifndef DC_BASE_CLOCK_H
#define DC_BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

enum { DC_MICROSECOND = 1000, DC_MILLISECOND = 1000 * DC_MICROSECOND, DC_SECOND = 1000 * DC_MILLISECOND };

static inline int64_t dc_nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * DC_SECOND + now.tv_nsec;
}

#endif
