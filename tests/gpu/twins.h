/* One network twice in a real Darknet, with the plugin preloaded: once on our GPU passes, once on stock's. */
#ifndef DC_TEST_GPU_TWINS_H
#define DC_TEST_GPU_TWINS_H

#include "cuda/device.h"

#include <darknet.h>

network parse_network_cfg_custom(char *cfg, int batch, int time_steps);
float train_network_datum(network net, float *x, float *truth);
int resize_network(network *net, int w, int h);

typedef struct twins {
    network ours, stock;
} twins;

char *mixed_cfg(void); /* the text of mixed.cfg; the caller frees it */

/* A batch of 0 makes it for training. */
network parse_text(const char *text, int batch);

/* With the same random parameters. */
twins make_twins(const char *text, int batch);
void resize_twins(twins *t, int w, int h);
void copy_parameters(const network *from, const network *to);

/* Up to 12 objects in each image, some of them in one cell. The caller frees it. */
float *random_truth(const network *net);

double relative_error(const float *actual, const float *expected, size_t count);
void expect_close(const char *what, int index, const float *ours, const float *stock, size_t count, double tolerance);

#endif
