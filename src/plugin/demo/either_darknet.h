/* The calls that a program makes on Darknet, spelt once for both hosts. For the demonstration and the tests. */
#ifndef DC_PLUGIN_DEMO_EITHER_DARKNET_H
#define DC_PLUGIN_DEMO_EITHER_DARKNET_H

#include "darknet_fields.h"

#include <darknet.h>

#ifdef DC_HOST_alexeyab
/* Exported, but not in its public header. */
float train_network_datum(network net, float *x, float *y);
void update_network(network net);
int resize_network(network *net, int w, int h);
void set_batch_network(network *net, int batch); /* NOLINT(readability-redundant-declaration): since 2021 */
void load_weights(network *net, char *path);
void save_weights(network net, char *path);

static inline float *darknet_predict(network *net, float *x) { return network_predict(*net, x); }
static inline void darknet_save(network *net, const char *path) { save_weights(*net, (char *)path); }

/* One mini-batch, with its update. Returns the loss. */
static inline float darknet_train(network *net, float *x, float *truth) {
    float loss = train_network_datum(*net, x, truth);
    if (*net->seen / net->batch % net->subdivisions != 0) return loss;
    ++*net->cur_iteration;
    update_network(*net);
    return loss;
}

static inline void darknet_free(network *net) {
    free_network(*net);
    free(net);
}
#else
static inline float *darknet_predict(network *net, float *x) { return network_predict(net, x); }
static inline void darknet_save(network *net, const char *path) { save_weights(net, (char *)path); }

static inline float darknet_train(network *net, float *x, float *truth) {
    memcpy(net->input, x, (size_t)net->batch * net->inputs * sizeof *x);
    memcpy(net->truth, truth, (size_t)net->batch * net->truths * sizeof *truth);
    return train_network_datum(net);
}

/* This host's free_network() forgets these. */
static inline void darknet_free(network *net) {
    void *forgotten[] = {net->workspace, net->seen, net->t, net->cost, net->steps, net->scales};
    for (size_t i = 0; i < sizeof forgotten / sizeof *forgotten; i++) free(forgotten[i]);
    free_network(net);
}
#endif

/* Ready to train. `weights` may be null. */
static inline network *darknet_load(const char *cfg, const char *weights) {
    return load_network((char *)cfg, (char *)weights, 0);
}

#endif
