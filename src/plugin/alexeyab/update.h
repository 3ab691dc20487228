/* Updates that honour the keys which stock's CPU path ignores. */
#ifndef DC_PLUGIN_ALEXEYAB_UPDATE_H
#define DC_PLUGIN_ALEXEYAB_UPDATE_H

#include "plugin/alexeyab/host.h"

/* Works out from which iteration each layer learns: onlyforward, stopbackward, train_only_bn, dont_update and
 * burnin_update. Runs before the parts attach. */
void dc_schedule_attach(network *net);
bool dc_has_schedule(const network *net);

/* Gives a layer inside another its parent's schedule and rate. */
void dc_schedule_inherit(layer *inner, const layer *parent);

bool dc_never_learns(const layer *l);

/* Lifts each stopbackward=N once N iterations are done. Stock's CPU path never does. */
void dc_schedule_thaw(const network *net);

/* The body of an `update` pointer, for any layer with weights (weight_count, may be 0), biases and scales
 * (filter_count each). `sgd` holds that pointer's arguments. Applies learning_rate, adam, clip and the schedule. */
void dc_update_parameters(const layer *l, size_t weight_count, size_t filter_count, dc_sgd sgd);

#endif
