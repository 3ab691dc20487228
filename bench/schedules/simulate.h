/* How a training step's convolutions would share out among more cores than this machine has. */
#ifndef DC_BENCH_SCHEDULES_SIMULATE_H
#define DC_BENCH_SCHEDULES_SIMULATE_H

/* Prints one line for each of several numbers of cores. A batch of 0 is the cfg's. Returns the exit status. */
int simulate(const char *cfg, int batch);

#endif
