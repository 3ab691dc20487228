/* What changes over a training run, by Darknet's rules. Iterations count from 1. */
#ifndef DC_TRAIN_SCHEDULE_H
#define DC_TRAIN_SCHEDULE_H

#include <darkconv/network.h>

/* The seed matters only to policy=random. */
float dc_learning_rate(const dc_network *network, int iteration, uint64_t seed);

/* The network's input. Under random=, it changes every 10 iterations, and is largest in the first 10 and the last 100.
 */
dc_shape dc_training_size(const dc_network *network, int iteration, uint64_t seed);

#endif
