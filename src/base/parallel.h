/* How the CPU's passes use threads. Any number of threads may call these at once; a call from inside the work runs on
 * its own thread alone. The work runs with denormals flushed to zero. */
#ifndef DC_BASE_PARALLEL_H
#define DC_BASE_PARALLEL_H

#include <stddef.h>

enum { DC_MOST_THREADS = 256 };

/* What dc_use_threads() or else the user has asked for (base/thread_settings.h), up to DC_MOST_THREADS. 1 inside the
 * work of several workers. */
int dc_default_threads(void);

/* Sets what dc_default_threads() gives on the calling thread; 0 restores the default. Returns the setting before. */
int dc_use_threads(int threads);

typedef void dc_work(const void *context, ptrdiff_t index);

/* Runs work(context, worker) for each of 1 to DC_MOST_THREADS workers. A worker gets the same thread every time,
 * unless that thread is late: then the caller runs it, after worker 0. So one worker must never wait for another. */
void dc_each_worker(int workers, dc_work *work, const void *context);

/* Runs work(context, index) for every index below count, on 1 to DC_MOST_THREADS threads. */
void dc_parallel(int threads, ptrdiff_t count, dc_work *work, const void *context);

/* Tasks for workers that keep something from one task to the next. Each worker starts on a contiguous share, and then
 * helps the others with theirs, so that a slow or busy core holds up no one. */
typedef struct dc_queue dc_queue;
typedef void dc_worker(const void *context, int worker, dc_queue *queue);
void dc_share_out(int workers, ptrdiff_t tasks, dc_worker *worker, const void *context);

/* The next task, or -1 when none is left. */
ptrdiff_t dc_take(dc_queue *queue);
/* The task that dc_take will most likely give next, or -1. */
ptrdiff_t dc_peek(const dc_queue *queue);

#endif
