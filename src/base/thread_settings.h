/* What the user has asked of threads. People set this through OpenMP, so we follow its settings, though not one of our
 * threads is OpenMP's. */
#ifndef DC_BASE_THREAD_SETTINGS_H
#define DC_BASE_THREAD_SETTINGS_H

#include <pthread.h>
#include <stdbool.h>

/* What omp_set_num_threads() or OMP_NUM_THREADS says. Without either, the CPUs that the process may use, within its
 * cgroup's quota. */
int dc_wanted_threads(void);

/* From now on, omp_set_num_threads() changes nothing: for a host that calls it for reasons of its own. */
void dc_ignore_openmp_setting(void);

/* False under OMP_WAIT_POLICY=passive, and for more threads than the process has CPUs. */
bool dc_may_spin(int threads);

/* Whether the calling thread is one of a team of the program's own OpenMP threads. */
bool dc_in_openmp_team(void);

/* Under OMP_PROC_BIND or OMP_PLACES, OpenMP binds the main thread to one place, and every thread that it starts
 * inherits that. This lets a thread run on all the places. */
void dc_use_all_places(pthread_t thread);

#endif
