#include "base/thread_settings.h"

#include "base/cgroup.h"
#include "base/integers.h"
#include "base/library.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

static struct {
    int (*omp_get_max_threads)(void); /* both null if the machine has no OpenMP library */
    int (*omp_in_parallel)(void);
    int openmp_default; /* what omp_get_max_threads gives while nobody has chosen */
    int our_default;
    int most_spinning; /* threads */
    cpu_set_t places;  /* empty unless OpenMP binds threads */
} settings;

/* Null unless the program itself links an OpenMP library. */
#define WEAK __attribute__((weak))
WEAK int omp_get_max_threads(void);
WEAK int omp_in_parallel(void);
WEAK int omp_get_num_procs(void);
WEAK int omp_get_num_places(void);
WEAK int omp_get_place_num_procs(int place);
WEAK void omp_get_place_proc_ids(int place, int *cpus);

#define FIND(libgomp, function) ((libgomp) ? (__typeof__(function) *)dlsym(libgomp, #function) : (function))

/* The same copy that the program has opened, or will. We do not link libgomp, because loading it under OMP_PROC_BIND
 * binds the thread to one core, and with it every process started from there. */
static void *open_libgomp(void) {
    cpu_set_t before;
    bool known = sched_getaffinity(0, sizeof before, &before) == 0;
    void *library = dc_open_library("libgomp.so.1");
    if (known) sched_setaffinity(0, sizeof before, &before);
    return library;
}

static void read_places(void *libgomp) {
    int (*count_places)(void) = FIND(libgomp, omp_get_num_places);
    int (*count_cpus)(int) = FIND(libgomp, omp_get_place_num_procs);
    void (*list_cpus)(int, int *) = FIND(libgomp, omp_get_place_proc_ids);
    if (!count_places || !count_cpus || !list_cpus) return;
    for (int place = 0; place < count_places(); place++) {
        int cpus[CPU_SETSIZE];
        int count = count_cpus(place);
        if (count > CPU_SETSIZE) continue;
        list_cpus(place, cpus);
        for (int i = 0; i < count; i++) CPU_SET(cpus[i], &settings.places);
    }
}

static int usable_cpus(void) {
    cpu_set_t cpus = settings.places;
    bool known = CPU_COUNT(&cpus) > 0 || sched_getaffinity(0, sizeof cpus, &cpus) == 0;
    long count = known ? CPU_COUNT(&cpus) : sysconf(_SC_NPROCESSORS_ONLN);
    return (int)dc_max(dc_min(count, dc_cgroup_cpus("")), 1);
}

static void read_settings(void) {
    void *libgomp = omp_get_max_threads ? NULL : open_libgomp();
    settings.omp_get_max_threads = FIND(libgomp, omp_get_max_threads);
    settings.omp_in_parallel = FIND(libgomp, omp_in_parallel);
    int (*count_processors)(void) = FIND(libgomp, omp_get_num_procs);
    settings.openmp_default = count_processors ? count_processors() : 0;
    read_places(libgomp);

    int cpus = usable_cpus();
    const char *count = getenv("OMP_NUM_THREADS");
    long asked = count ? strtol(count, NULL, 10) : 0;
    if (asked > 0) settings.openmp_default = 0;
    settings.our_default = asked > 0 ? (int)dc_min(asked, CPU_SETSIZE) : cpus;

    const char *policy = getenv("OMP_WAIT_POLICY");
    settings.most_spinning = policy && strcasecmp(policy, "passive") == 0 ? 0 : cpus;
}

static void need_settings(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_settings);
}

static atomic_bool openmp_is_ignored;

void dc_ignore_openmp_setting(void) { openmp_is_ignored = true; }

int dc_wanted_threads(void) {
    need_settings();
    if (!settings.omp_get_max_threads || openmp_is_ignored) return settings.our_default;
    int threads = settings.omp_get_max_threads();
    return threads == settings.openmp_default ? settings.our_default : threads;
}

bool dc_may_spin(int threads) {
    need_settings();
    return threads <= settings.most_spinning;
}

bool dc_in_openmp_team(void) {
    need_settings();
    return settings.omp_in_parallel && settings.omp_in_parallel();
}

void dc_use_all_places(pthread_t thread) {
    need_settings();
    if (CPU_COUNT(&settings.places) > 0) pthread_setaffinity_np(thread, sizeof settings.places, &settings.places);
}
