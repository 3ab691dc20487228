/* Prints the default number of threads, and how many CPUs the main thread and a worker may run on.
 * usage: show_threads [before | after N]
 * With a word, it opens libgomp as a Python script would, before or after its first pass. N goes to
 * omp_set_num_threads. */
#include "base/parallel.h"

#include <dlfcn.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static sem_t worker_began;
static pid_t worker_thread;

static void find_worker(const void *context, ptrdiff_t worker) {
    (void)context;
    if (worker == 0) {
        sem_wait(&worker_began);
    } else {
        worker_thread = gettid();
        sem_post(&worker_began);
    }
}

static int cpus_of(pid_t thread) {
    cpu_set_t cpus;
    return sched_getaffinity(thread, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : -1;
}

int main(int argc, char **argv) {
    if (argc == 2 && strcmp(argv[1], "before") == 0) dlopen("libgomp.so.1", RTLD_NOW);
    sem_init(&worker_began, 0, 0);
    dc_each_worker(2, find_worker, NULL);
    if (argc == 3) {
        void (*set_threads)(int) = dlsym(dlopen("libgomp.so.1", RTLD_NOW), "omp_set_num_threads");
        set_threads((int)strtol(argv[2], NULL, 10));
    }
    printf("threads %d, main %d, worker %d\n", dc_default_threads(), cpus_of(0), cpus_of(worker_thread));
    return 0;
}
