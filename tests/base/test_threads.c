#include "base/float_mode.h"
#include "base/parallel.h"
#include "support/support.h"

#include <dirent.h>
#include <float.h>
#include <omp.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TEAM = 4, TASKS = 1000 };

static void count_call(const void *context, ptrdiff_t index) { ((int *)context)[index]++; }

static bool each_runs_once(int threads, int count) {
    int calls[TASKS] = {0}, workers[DC_MOST_THREADS] = {0};
    dc_parallel(threads, count, count_call, calls);
    dc_each_worker(threads, count_call, workers);
    bool right = true;
    for (int i = 0; i < TASKS; i++) right &= calls[i] == (i < count);
    for (int i = 0; i < DC_MOST_THREADS; i++) right &= workers[i] == (i < threads);
    return right;
}

/* What each worker saw. Worker 0 holds the caller until the others have begun, so that it takes over none. */
typedef struct sightings {
    sem_t begun;
    pid_t thread[TEAM];
    bool blocks_interrupt[TEAM], blocks_fault[TEAM];
    float half_of_least[TEAM];
} sightings;

static float half_of_least_normal(void) {
    volatile float least = FLT_MIN;
    return least / 2;
}

static void look_around(const void *context, ptrdiff_t worker) {
    sightings *seen = (sightings *)context;
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    seen->thread[worker] = gettid();
    seen->blocks_interrupt[worker] = sigismember(&mask, SIGINT);
    seen->blocks_fault[worker] = sigismember(&mask, SIGSEGV);
    seen->half_of_least[worker] = half_of_least_normal();
    if (worker > 0) sem_post(&seen->begun);
    for (int i = 1; worker == 0 && i < TEAM; i++) sem_wait(&seen->begun);
}

static void run_on_every_thread(sightings *seen) {
    sem_init(&seen->begun, 0, 0);
    dc_each_worker(TEAM, look_around, seen);
    sem_destroy(&seen->begun);
}

static int count_threads(void) {
    DIR *tasks = opendir("/proc/self/task");
    ck_assert_ptr_nonnull(tasks);
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(tasks));) count += entry->d_name[0] != '.';
    closedir(tasks);
    return count;
}

START_TEST(every_task_runs_once_in_teams_of_any_size) {
    if (_i) unsetenv("OMP_WAIT_POLICY");
    bool right = each_runs_once(DC_MOST_THREADS, TASKS);
    for (int round = 0; round < 2000; round++) right &= each_runs_once(1 + round % 7, round * 37 % TASKS);
    ck_assert(right);
}
END_TEST

START_TEST(a_worker_keeps_its_thread) {
    sightings first, second;
    run_on_every_thread(&first);
    ck_assert(each_runs_once(2, TASKS));
    run_on_every_thread(&second);
    ck_assert_int_eq(first.thread[0], gettid());
    for (int i = 1; i < TEAM; i++) {
        ck_assert_int_eq(first.thread[i], second.thread[i]);
        ck_assert_int_ne(first.thread[i], first.thread[i - 1]);
    }
}
END_TEST

START_TEST(workers_leave_signals_to_the_program) {
    sightings seen;
    run_on_every_thread(&seen);
    for (int i = 0; i < TEAM; i++) {
        ck_assert_int_eq(seen.blocks_interrupt[i], i > 0);
        ck_assert(!seen.blocks_fault[i]);
    }
}
END_TEST

START_TEST(denormals_are_flushed_only_during_the_work) {
    sightings seen;
    run_on_every_thread(&seen);
    for (int i = 0; i < TEAM; i++) ck_assert_int_eq(seen.half_of_least[i] == 0, DC_FLUSH_DENORMALS != 0);
    ck_assert(half_of_least_normal() > 0);
}
END_TEST

static sem_t held, released;

static void hold_thread(int signal) {
    (void)signal;
    sem_post(&held);
    sem_wait(&released); /* NOLINT(bugprone-signal-handler): the thread was idle */
}

/* A handler for one of the few signals that a worker takes stands in for a thread that gets no CPU. */
START_TEST(the_caller_does_not_wait_for_a_thread_that_has_not_begun) {
    sightings seen;
    run_on_every_thread(&seen);
    sem_init(&held, 0, 0);
    sem_init(&released, 0, 0);
    sigaction(SIGILL, &(struct sigaction){.sa_handler = hold_thread}, NULL);
    ck_assert_int_eq(syscall(SYS_tgkill, getpid(), seen.thread[1], SIGILL), 0);
    sem_wait(&held);
    ck_assert(each_runs_once(TEAM, TASKS));
    sem_post(&released);
    run_on_every_thread(&seen);
}
END_TEST

START_TEST(a_forked_child_gets_threads_of_its_own) {
    sightings seen;
    run_on_every_thread(&seen);
    pid_t child = fork();
    if (child == 0) {
        run_on_every_thread(&seen);
        _exit(seen.thread[1] != gettid() && each_runs_once(TEAM, TASKS) ? 0 : 1);
    }
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
    run_on_every_thread(&seen);
}
END_TEST

static void note_thread(const void *context, ptrdiff_t index) { ((pid_t *)context)[index] = gettid(); }

static bool runs_on_this_thread_alone(void) {
    pid_t threads[TEAM] = {0};
    dc_each_worker(TEAM, note_thread, threads);
    bool alone = true;
    for (int i = 0; i < TEAM; i++) alone &= threads[i] == gettid();
    return alone;
}

static void call_again(const void *context, ptrdiff_t index) {
    ((bool *)context)[index] = runs_on_this_thread_alone() && each_runs_once(3, TASKS) && dc_default_threads() == 1;
}

START_TEST(a_nested_call_runs_serially) {
    int before = count_threads();
    bool right[TEAM] = {false};
    dc_each_worker(TEAM, call_again, right);
    for (int i = 0; i < TEAM; i++) ck_assert(right[i]);
    ck_assert_int_eq(count_threads(), before + TEAM - 1);
}
END_TEST

START_TEST(a_call_from_an_openmp_team_starts_no_threads) {
    int before = count_threads();
    atomic_int alone = 0;
#pragma omp parallel num_threads(2)
    alone += runs_on_this_thread_alone();
    ck_assert_int_eq(alone, 2);
    ck_assert_int_eq(count_threads(), before + 1);
}
END_TEST

static pthread_barrier_t both_callers;

static void meet_other_caller(const void *context, ptrdiff_t worker) {
    (void)context;
    if (worker == 0) pthread_barrier_wait(&both_callers);
}

static void *call_from_thread(void *seen) {
    dc_each_worker(TEAM, meet_other_caller, NULL);
    run_on_every_thread(seen);
    return NULL;
}

START_TEST(callers_run_at_once_and_take_their_workers_with_them) {
    int before = count_threads();
    pthread_barrier_init(&both_callers, NULL, 2);
    pthread_t callers[2];
    sightings seen[2];
    for (int i = 0; i < 2; i++) ck_assert_int_eq(pthread_create(&callers[i], NULL, call_from_thread, &seen[i]), 0);
    for (int i = 0; i < 2; i++) pthread_join(callers[i], NULL);
    ck_assert_int_ne(seen[0].thread[1], seen[1].thread[1]);
    /* The kernel lists a thread for a moment after it has been joined. */
    for (int tries = 0; tries < 1000 && count_threads() > before; tries++) usleep(10000);
    ck_assert_int_eq(count_threads(), before);
}
END_TEST

START_TEST(the_count_follows_openmp_and_dc_use_threads) {
    int unusual = omp_get_num_procs() == 7 ? 9 : 7;
    omp_set_num_threads(unusual);
    ck_assert_int_eq(dc_default_threads(), unusual);
    ck_assert_int_eq(dc_use_threads(3), 0);
    ck_assert_int_eq(dc_default_threads(), 3);
    ck_assert_int_eq(dc_use_threads(0), 3);
    omp_set_num_threads(100000);
    ck_assert_int_eq(dc_default_threads(), DC_MOST_THREADS);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("threads");
    TCase *cases = tcase_create("pool");
    tcase_set_timeout(cases, 120);
    tcase_add_loop_test(cases, every_task_runs_once_in_teams_of_any_size, 0, 2);
    tcase_add_test(cases, a_worker_keeps_its_thread);
    tcase_add_test(cases, workers_leave_signals_to_the_program);
    tcase_add_test(cases, denormals_are_flushed_only_during_the_work);
    tcase_add_test(cases, the_caller_does_not_wait_for_a_thread_that_has_not_begun);
    tcase_add_test(cases, a_forked_child_gets_threads_of_its_own);
    tcase_add_test(cases, a_nested_call_runs_serially);
    tcase_add_test(cases, a_call_from_an_openmp_team_starts_no_threads);
    tcase_add_test(cases, callers_run_at_once_and_take_their_workers_with_them);
    tcase_add_test(cases, the_count_follows_openmp_and_dc_use_threads);
    suite_add_tcase(suite, cases);
    return suite;
}
