#include "base/parallel.h"

#include "base/float_mode.h"
#include "base/integers.h"
#include "base/pool.h"
#include "base/thread_settings.h"

#include <stdatomic.h>

static _Thread_local int chosen_threads;

int dc_default_threads(void) {
    if (dc_pool_is_working()) return 1;
    return (int)dc_min(chosen_threads ? chosen_threads : dc_wanted_threads(), DC_MOST_THREADS);
}

int dc_use_threads(int threads) {
    int before = chosen_threads;
    chosen_threads = threads;
    return before;
}

void dc_each_worker(int workers, dc_work *work, const void *context) {
    dc_float_mode before = dc_flush_denormals();
    if (workers > 1 && !dc_pool_is_working() && !dc_in_openmp_team())
        dc_pool_run(workers, work, context);
    else
        for (int worker = 0; worker < workers; worker++) work(context, worker);
    dc_set_float_mode(before);
}

/* The tasks from `front` up to `end` that are left. The owner takes from the front and helpers from the back, so each
 * stays with neighbouring tasks; whoever lowers `left` has the right to one. */
typedef struct share {
    _Alignas(128) atomic_ptrdiff_t left;
    atomic_ptrdiff_t end;
    ptrdiff_t front;
} share;

struct dc_queue {
    share *shares; /* null where each worker has one task, which is its own number */
    int workers, own, visited;
};

/* With many workers, looking at every other one would cost more than the wait. */
enum { MOST_VISITS = 8 };

static share *current(const dc_queue *q) { return &q->shares[(q->own + q->visited) % q->workers]; }

ptrdiff_t dc_take(dc_queue *q) {
    if (!q->shares) return q->visited++ ? -1 : q->own;
    for (; q->visited < q->workers && q->visited < MOST_VISITS; q->visited++) {
        share *s = current(q);
        if (atomic_load_explicit(&s->left, memory_order_relaxed) <= 0 || atomic_fetch_sub(&s->left, 1) <= 0) continue;
        return q->visited == 0 ? s->front++ : atomic_fetch_sub(&s->end, 1) - 1;
    }
    return -1;
}

ptrdiff_t dc_peek(const dc_queue *q) {
    if (!q->shares) return q->visited ? -1 : q->own;
    share *s = current(q);
    if (atomic_load_explicit(&s->left, memory_order_relaxed) <= 0) return -1;
    return q->visited == 0 ? s->front : atomic_load_explicit(&s->end, memory_order_relaxed) - 1;
}

typedef struct team {
    share *shares;
    int workers;
    dc_worker *worker;
    const void *context;
} team;

static void start_worker(const void *context, ptrdiff_t index) {
    const team *t = context;
    t->worker(t->context, (int)index, &(dc_queue){t->shares, t->workers, (int)index, 0});
}

void dc_share_out(int workers, ptrdiff_t tasks, dc_worker *worker, const void *context) {
    share shares[DC_MOST_THREADS];
    for (int i = 0; tasks != workers && i < workers; i++) {
        shares[i].front = tasks * i / workers;
        atomic_init(&shares[i].end, tasks * (i + 1) / workers);
        atomic_init(&shares[i].left, tasks * (i + 1) / workers - shares[i].front);
    }
    dc_each_worker(workers, start_worker, &(team){tasks == workers ? NULL : shares, workers, worker, context});
}

typedef struct loop {
    dc_work *work;
    const void *context;
    ptrdiff_t count, runs;
} loop;

static void run_loop(const void *context, int worker, dc_queue *queue) {
    (void)worker;
    const loop *l = context;
    for (ptrdiff_t run; (run = dc_take(queue)) >= 0;)
        for (ptrdiff_t i = l->count * run / l->runs, end = l->count * (run + 1) / l->runs; i < end; i++)
            l->work(l->context, i);
}

void dc_parallel(int threads, ptrdiff_t count, dc_work *work, const void *context) {
    ptrdiff_t most = threads == 1 ? 1 : 8 * threads; /* taking a run costs an atomic operation */
    loop l = {work, context, count, count < most ? count : most};
    dc_share_out((int)dc_max(dc_min(threads, count), 1), l.runs, run_loop, &l);
}
