/* Driving real Darknet, either host, from a Check test. */
#ifndef DC_TESTS_PLUGIN_HARNESS_H
#define DC_TESTS_PLUGIN_HARNESS_H

#include "plugin/demo/either_darknet.h"
#include "support/support.h"

#include <stdbool.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array))) /* NOLINT(bugprone-sizeof-expression) */

/* Until it fuses batch norm, an old copy of AlexeyAB's Darknet has an epsilon of 1e-6 where the plugin has 1e-5. */
#if defined(DC_HOST_alexeyab) && !defined(DC_HAS_show_details)
#define MISSING_EPSILON 9e-6F
#else
#define MISSING_EPSILON 0.0F
#endif

/* Pieces of cfgs. With these settings an update is rate * gradient / batch. */
#define NET_WITH(keys) "[net]\n" keys "subdivisions=1\nwidth=9\nheight=8\nchannels=4\nmax_batches=100\n"
#define PLAIN_SGD "learning_rate=1\nmomentum=0\ndecay=0\n"
#define NET NET_WITH("batch=2\n" PLAIN_SGD)
#define CONV(keys) "[convolutional]\nfilters=4\n" keys "\n"
#define SAME(activation, keys) CONV("size=3\npad=1\nactivation=" activation "\n" keys)
#define BN "batch_normalize=1\n"
#define COST "[cost]\ntype=sse\n"

/* A test case whose tests each run in a fresh folder, with Darknet's output going to the file "log" there.
 * Set TEST_VERBOSE to see it instead. */
TCase *quiet_case(Suite *suite, const char *name);

void write_file(const char *path, const void *bytes, size_t size);
/* The whole file with a null after it, to free(). `size` may be null. */
char *read_whole(const char *path, size_t *size);
void assert_logged(const char *text);

/* Runs `action` in a process of its own, and returns its wait status. Call it before any OpenMP work. */
int in_child(void (*action)(void));

/* A network ready to train, with random parameters and statistics; the same each time for one text. */
network *load_text(const char *cfg);
/* `count` values in [-1, 1), to free(). */
float *random_values(size_t count, unsigned seed);
size_t input_count(const network *net);
size_t output_count(const network *net);

/* One training step, or one prediction, on fixed random data. */
void train_once(network *net);
float *predict_once(network *net); /* a copy, to free() */

/* False under DARKCONV_OUTPUTS=heads, where a test may not read an inner layer. */
bool all_outputs_are_visible(void);

/* The same network as load_text() gives, with stock's forward passes for its convolutions. */
network *load_with_stock_forward(const char *cfg);

double relative_error(const float *actual, const float *expected, size_t count);

/* gradients.c. The network needs PLAIN_SGD and COST. Asserts that a training step moves each array of parameters, in
 * recurrent layers too, as finite differences say that it should; the parameters are then put back. */
void assert_step_follows_gradient(network *net);

#endif
