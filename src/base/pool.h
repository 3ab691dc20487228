/* The threads behind base/parallel.h. Each calling thread has a pool of its own, which ends with it. */
#ifndef DC_BASE_POOL_H
#define DC_BASE_POOL_H

#include "base/parallel.h"

#include <stdbool.h>

/* Runs work(context, 0) on the calling thread and offers each other share to its own thread. The caller runs any share
 * that its thread has not begun by then. All shares run with the caller's floating-point mode. */
void dc_pool_run(int shares, dc_work *work, const void *context);

/* Whether the calling thread is inside dc_pool_run's work. */
bool dc_pool_is_working(void);

#endif
