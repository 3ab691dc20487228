/* One thread waiting for another. It spins while that has been paying, and otherwise sleeps. */
#ifndef DC_BASE_WAITER_H
#define DC_BASE_WAITER_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* What a thread has learnt from its earlier waits. Start it zeroed. Times are in nanoseconds. */
typedef struct dc_waiter {
    bool may_spin;         /* the owner's to set */
    int timeouts;          /* spins in a row that ran out */
    int64_t no_spin_until; /* on the monotonic clock */
    int64_t back_off;      /* how long spinning was last given up for, after losing the core */
} dc_waiter;

/* Set while the waiting thread sleeps. Start it zeroed. */
typedef atomic_int dc_sleep_flag;

/* Returns once *word differs from `value`. Whoever changes the word then calls dc_wake on the same flag. */
void dc_wait_while(dc_waiter *waiter, const atomic_int *word, int value, dc_sleep_flag *asleep);

/* The change must be sequentially consistent, or have such a fence after it. Costs one load if nobody sleeps. */
void dc_wake(dc_sleep_flag *asleep);

#endif
