#include "base/pool.h"

#include "base/clock.h"
#include "base/float_mode.h"
#include "base/thread_settings.h"
#include "base/waiter.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

/* The caller moves a worker from IDLE to OFFERED. Then either the worker moves on to RUNNING and back to IDLE, or the
 * caller withdraws the offer, back to IDLE. */
enum { IDLE, OFFERED, RUNNING, ENDING };

/* One cache line carries the offer there and the answer back. */
typedef struct worker {
    _Alignas(128) atomic_int state;
    dc_sleep_flag asleep, caller_asleep;
    atomic_bool may_spin;
    dc_float_mode float_mode;
    dc_work *work;
    const void *context;
    int share;
    atomic_int cpu; /* where it last began a share */
    pthread_t thread;
    int64_t last_moved;
} worker;

typedef struct pool {
    worker workers[DC_MOST_THREADS - 1]; /* workers[i] runs share i + 1 */
    int started;
    dc_waiter caller;
} pool;

static _Thread_local pool *own_pool;
static _Thread_local bool working;
static pthread_key_t caller_end;
static bool ends_are_watched;

static bool claim_offer(worker *w, int next_state) {
    int offered = OFFERED;
    return atomic_load_explicit(&w->state, memory_order_relaxed) == OFFERED &&
           atomic_compare_exchange_strong(&w->state, &offered, next_state);
}

static void *serve(void *argument) {
    worker *w = argument;
    dc_waiter waiter = {0};
    working = true;
    pthread_setname_np(pthread_self(), "darkconv");
    while (true) {
        waiter.may_spin = atomic_load_explicit(&w->may_spin, memory_order_relaxed);
        dc_wait_while(&waiter, &w->state, IDLE, &w->asleep);
        if (claim_offer(w, RUNNING)) {
            atomic_store_explicit(&w->cpu, sched_getcpu(), memory_order_relaxed);
            dc_set_float_mode(w->float_mode);
            w->work(w->context, w->share);
            atomic_store(&w->state, IDLE);
            dc_wake(&w->caller_asleep);
        } else if (atomic_load(&w->state) == ENDING) {
            return NULL;
        }
    }
}

static void free_own_pool(void) {
    free(own_pool);
    own_pool = NULL;
    pthread_setspecific(caller_end, NULL);
}

static void end_pool(void *argument) {
    pool *p = argument;
    for (int i = 0; i < p->started; i++) {
        atomic_store(&p->workers[i].state, ENDING);
        dc_wake(&p->workers[i].asleep);
    }
    for (int i = 0; i < p->started; i++) pthread_join(p->workers[i].thread, NULL);
    free_own_pool();
}

/* A forked child has none of its parent's workers, so it starts again without a pool. */
static void watch_ends(void) {
    ends_are_watched = pthread_key_create(&caller_end, end_pool) == 0 && pthread_atfork(NULL, NULL, free_own_pool) == 0;
}

static pool *create_pool(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_ends);
    pool *p = ends_are_watched ? aligned_alloc(_Alignof(pool), sizeof *p) : NULL;
    if (!p) return NULL;
    memset(p, 0, sizeof *p);
    if (pthread_setspecific(caller_end, p) == 0) return p;
    free(p);
    return NULL;
}

/* Linux tends to wake a thread on its waker's CPU, above all in a virtual machine, and two threads that take turns
 * there never look busy enough to be parted: on two idle cores, 60% of the shares ran on the caller's and the rest
 * were withdrawn. So that CPU is closed to the worker for the moment of waking. */
static void wake_on_another_cpu(worker *w, int caller_cpu) {
    int64_t now = dc_nanoseconds();
    cpu_set_t allowed;
    bool moved = false;
    if (now - w->last_moved > DC_MILLISECOND && pthread_getaffinity_np(w->thread, sizeof allowed, &allowed) == 0) {
        cpu_set_t others = allowed;
        CPU_CLR(caller_cpu, &others);
        moved = pthread_setaffinity_np(w->thread, sizeof others, &others) == 0;
        w->last_moved = now;
    }
    dc_wake(&w->asleep);
    if (moved) pthread_setaffinity_np(w->thread, sizeof allowed, &allowed);
}

/* Workers inherit a mask that leaves the program's signals to its own threads. Faults stay unblocked, since a blocked
 * one kills the process without running its crash handler. */
static void start_workers(pool *p, int wanted) {
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    for (; p->started < wanted; p->started++) {
        worker *w = &p->workers[p->started];
        w->share = p->started + 1;
        if (pthread_create(&w->thread, NULL, serve, w) != 0) break;
        dc_use_all_places(w->thread);
        wake_on_another_cpu(w, sched_getcpu());
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

/* Returns how many of the wanted workers there are: fewer if the system refuses memory or threads. */
static int find_workers(int wanted) {
    if (!own_pool) own_pool = create_pool();
    if (!own_pool) return 0;
    if (own_pool->started < wanted) start_workers(own_pool, wanted);
    return own_pool->started < wanted ? own_pool->started : wanted;
}

static void offer_shares(int count, dc_work *work, const void *context) {
    dc_float_mode float_mode = dc_get_float_mode();
    bool may_spin = dc_may_spin(count + 1);
    own_pool->caller.may_spin = may_spin;
    for (int i = 0; i < count; i++) {
        worker *w = &own_pool->workers[i];
        w->work = work;
        w->context = context;
        w->float_mode = float_mode;
        atomic_store_explicit(&w->may_spin, may_spin, memory_order_relaxed);
        atomic_store_explicit(&w->state, OFFERED, memory_order_release);
    }
    atomic_thread_fence(memory_order_seq_cst); /* one for all, so that the stores overlap */
    int cpu = sched_getcpu();
    for (int i = 0; i < count; i++) {
        worker *w = &own_pool->workers[i];
        if (atomic_load(&w->asleep) || atomic_load(&w->cpu) == cpu) wake_on_another_cpu(w, cpu);
    }
}

void dc_pool_run(int shares, dc_work *work, const void *context) {
    int count = find_workers(shares - 1);
    working = true;
    if (count > 0) offer_shares(count, work, context);
    work(context, 0);
    for (int share = count + 1; share < shares; share++) work(context, share);
    for (int i = count - 1; i >= 0; i--) /* the last to be woken is the least likely to start */
        if (claim_offer(&own_pool->workers[i], IDLE)) work(context, i + 1);
    for (int i = 0; i < count; i++) {
        worker *w = &own_pool->workers[i];
        dc_wait_while(&own_pool->caller, &w->state, RUNNING, &w->caller_asleep);
    }
    working = false;
}

bool dc_pool_is_working(void) { return working; }
