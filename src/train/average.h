/* ema_alpha: a moving average of the convolutions' parameters. It starts halfway through a run, and replaces them
 * 1000 iterations before the end, which leaves batch norm's statistics the time to follow. */
#ifndef DC_TRAIN_AVERAGE_H
#define DC_TRAIN_AVERAGE_H

#include <darkconv/engine.h>

/* 0 if the cfg keeps no average. */
size_t dc_average_floats(const dc_network *network);

/* Call it after each iteration's update. `average` starts as NaNs. */
void dc_average_follow(dc_engine *engine, int iteration, float *average);

#endif
