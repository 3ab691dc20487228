#include "plugin/alexeyab/update.h"

#include "plugin/optimiser.h"

#include <limits.h>

/* An `update` pointer is not given its network, so the schedule rides in two fields that stock's CPU path neither
 * reads nor frees. */
#define IMAGES_SEEN(l) ((l)->update_layer)
#define FROZEN_ITERATIONS(l) ((l)->t)

enum { FOREVER = INT_MAX };

static long long larger(long long a, long long b) { return a > b ? a : b; }

void dc_schedule_attach(network *net) {
    long long stopped = 0; /* by this layer or a later one */
    for (int i = net->n - 1; i >= 0; i--) {
        layer *l = &net->layers[i];
        stopped = larger(stopped, l->stopbackward == 1 ? FOREVER : l->stopbackward);
        long long burn_in = (long long)l->burnin_update * net->burn_in - 1;
        long long frozen = larger(larger(stopped, l->dont_update), burn_in);
        FROZEN_ITERATIONS(l) = l->onlyforward || l->train_only_bn || frozen > FOREVER ? FOREVER : (int)frozen;
        IMAGES_SEEN(l) = (layer *)net->seen;
    }
}

bool dc_has_schedule(const network *net) { return net->n > 0 && IMAGES_SEEN(&net->layers[0]); }

void dc_schedule_inherit(layer *inner, const layer *parent) {
    FROZEN_ITERATIONS(inner) = FROZEN_ITERATIONS(parent);
    IMAGES_SEEN(inner) = IMAGES_SEEN(parent);
    inner->learning_rate_scale = parent->learning_rate_scale;
    inner->onlyforward = parent->onlyforward;
    inner->clip = parent->clip;
}

bool dc_never_learns(const layer *l) { return FROZEN_ITERATIONS(l) == FOREVER; }

void dc_schedule_thaw(const network *net) {
    for (layer *l = net->layers; l < net->layers + net->n; l++)
        if (l->stopbackward > 1 && *net->seen > (uint64_t)l->stopbackward * net->batch * net->subdivisions)
            l->stopbackward = 0;
}

/* grad_centr=1: each filter's gradient loses its mean. */
static void centre_gradient(float *updates, size_t filters, size_t per_filter) {
    for (float *filter = updates; filter < updates + filters * per_filter; filter += per_filter) {
        double sum = 0;
        for (size_t i = 0; i < per_filter; i++) sum += filter[i];
        for (size_t i = 0; i < per_filter; i++) filter[i] -= (float)(sum / (double)per_filter);
    }
}

void dc_update_parameters(const layer *l, size_t weight_count, size_t filter_count, dc_sgd sgd) {
    dc_parameters parameters = DC_PARAMETERS(l, weight_count, filter_count);
    const uint64_t *seen = (const uint64_t *)IMAGES_SEEN(l);
    long long iteration = seen ? (long long)(*seen / sgd.batch) : 0;
    if (FROZEN_ITERATIONS(l) && iteration <= FROZEN_ITERATIONS(l)) {
        dc_optimiser_skip(&parameters);
        return;
    }
    if (l->grad_centr && l->batch_normalize && l->weight_updates)
        centre_gradient(l->weight_updates, filter_count, weight_count / filter_count);
    sgd.rate *= l->learning_rate_scale;
    dc_optimiser optimiser = {.sgd = sgd,
                              .adam = l->adam,
                              .beta1 = l->B1,
                              .beta2 = l->B2,
                              .epsilon = l->eps,
                              .step = iteration,
                              .clip = l->clip};
    dc_optimiser_step(&optimiser, &parameters);
}
