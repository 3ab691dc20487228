#include "base/waiter.h"

#include "base/clock.h"
#include "base/integers.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    LOOKS_PER_CLOCK_READING = 32,
    LONGEST_SPIN = 400 * DC_MICROSECOND, /* several times what it takes to wake a thread */
    MOST_TIMEOUTS = 4,                   /* after so many in a row, spin only once in each RETRY_PERIOD */
    RETRY_PERIOD = 10 * DC_MILLISECOND,
    LOST_CORE = 500 * DC_MICROSECOND, /* longer than an interrupt, and shorter than another thread's time slice */
    SHORTEST_BACK_OFF = 4 * DC_MILLISECOND,
    LONGEST_BACK_OFF = 256 * DC_MILLISECOND,
    STILL_CROWDED = 50 * DC_MILLISECOND, /* losing the core again this soon doubles the back-off */
};

/* Looks for about a microsecond. */
static bool changes_soon(const atomic_int *word, int value) {
    for (int look = 0; look < LOOKS_PER_CLOCK_READING; look++) {
        if (atomic_load_explicit(word, memory_order_acquire) != value) return true;
#if defined(__x86_64__)
        __builtin_ia32_pause();
#elif defined(__aarch64__)
        __asm__ volatile("isb");
#endif
    }
    return false;
}

/* Another thread wants this core, so spinning on it takes time from real work. sched_yield is no answer: it does not
 * yield to another container or login session. */
static void back_off(dc_waiter *waiter, int64_t now) {
    bool again = now < waiter->no_spin_until + STILL_CROWDED;
    int64_t doubled = dc_min(2 * waiter->back_off, LONGEST_BACK_OFF);
    waiter->back_off = dc_max(again ? doubled : 0, SHORTEST_BACK_OFF);
    waiter->no_spin_until = now + waiter->back_off;
}

/* Returns whether the word changed. */
static bool spin(dc_waiter *waiter, const atomic_int *word, int value) {
    if (changes_soon(word, value)) return true;
    int64_t start = dc_nanoseconds();
    if (start < waiter->no_spin_until || !waiter->may_spin) return false;
    int64_t now = start;
    while (now - start < LONGEST_SPIN) {
        bool changed = changes_soon(word, value);
        int64_t before = now;
        now = dc_nanoseconds();
        if (now - before > LOST_CORE) {
            back_off(waiter, now);
            return changed;
        }
        if (changed) {
            waiter->timeouts = 0;
            return true;
        }
    }
    if (waiter->timeouts < MOST_TIMEOUTS) waiter->timeouts++;
    if (waiter->timeouts == MOST_TIMEOUTS) waiter->no_spin_until = now + RETRY_PERIOD;
    return false;
}

void dc_wait_while(dc_waiter *waiter, const atomic_int *word, int value, dc_sleep_flag *asleep) {
    while (!spin(waiter, word, value)) {
        atomic_store(asleep, 1);
        if (atomic_load(word) == value) syscall(SYS_futex, asleep, FUTEX_WAIT_PRIVATE, 1, NULL, NULL, 0);
        atomic_store(asleep, 0);
    }
}

void dc_wake(dc_sleep_flag *asleep) {
    if (atomic_load(asleep) && atomic_exchange(asleep, 0))
        syscall(SYS_futex, asleep, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}
