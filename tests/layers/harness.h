/* Drives AlexeyAB's Darknet from a Check test. A program made with darknet_test() has the plugin in force. */
#ifndef DC_TESTS_LAYERS_HARNESS_H
#define DC_TESTS_LAYERS_HARNESS_H

#include "layers/random.h"
#include "support/support.h"

#include <darknet.h>
#include <darknet_fields.h>

#ifdef DC_HAS_weights_normalizion
#define weights_normalization weights_normalizion
#endif

/* What libdarknet.so exports and darknet.h leaves out. */
network parse_network_cfg_custom(char *filename, int batch, int time_steps);
void forward_network(network net, network_state state);
float train_network_datum(network net, float *x, float *y);
void update_network(network net);
int resize_network(network *net, int w, int h);
void copy_weights_net(network net_train, network *net_map);

/* A case whose tests run with Darknet's chatter discarded, unless DARKCONV_TEST_VERBOSE is set. */
TCase *darknet_case(Suite *suite, const char *name);

/* Parses cfg text: for training with batch 0, else for inference. The parameters come from the random stream. */
__attribute__((format(printf, 2, 3))) network network_from(int batch, const char *format, ...);
network network_from_file(int batch, const char *path);

/* One array that a layer learns. */
typedef struct parameter {
    int layer;
    const char *name;
    float *values;
    size_t count;
} parameter;

/* Every such array of the feed-forward layers, each once, ended by one with no values. The caller frees the list. */
parameter *network_parameters(const network *net);

/* Takes one SGD step on a random batch, and compares what it did to each array of the layers from `first` on with
 * finite differences of the loss; the step must also repeat exactly. The network must end in a [cost] or a [softmax],
 * and have no momentum and no decay. Returns null, or a description of a mismatch. The parameters are left a small step
 * downhill. */
const char *sgd_step_mismatch(network net, int first);

#endif
