#include "layers/harness.h"

#include <math.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <unistd.h>

static void discard_output(void) {
    if (getenv("DARKCONV_TEST_VERBOSE")) return;
    ck_assert(freopen("/dev/null", "w", stdout));
    stderr = stdout; /* Descriptor 2 stays open for the sanitizers' reports. */
}

TCase *darknet_case(Suite *suite, const char *name) {
    TCase *tests = tcase_create(name);
    tcase_add_checked_fixture(tests, discard_output, NULL);
    suite_add_tcase(suite, tests);
    return tests;
}

static size_t filters_of(const layer *l) {
    if (l->type == CONNECTED || l->type == LOCAL) return (size_t)l->outputs;
    return l->type == CONVOLUTIONAL || l->type == BATCHNORM ? (size_t)l->out_c : 0;
}

static size_t weights_of(const layer *l) {
    if (l->type == CONNECTED || l->type == LOCAL) return (size_t)l->outputs * l->c * l->size * l->size;
    return (size_t)l->nweights;
}

parameter *network_parameters(const network *net) {
    parameter *list = calloc(3 * (size_t)net->n + 1, sizeof *list), *next = list;
    for (int i = 0; i < net->n; i++) {
        const layer *l = &net->layers[i];
        if (l->share_layer) continue;
        if (l->weights) *next++ = (parameter){i, "weights", l->weights, weights_of(l)};
        if (filters_of(l)) *next++ = (parameter){i, "biases", l->biases, filters_of(l)};
        if (l->scales) *next++ = (parameter){i, "scales", l->scales, filters_of(l)};
    }
    return list;
}

/* Sized so that values neither die out nor blow up through a deep network. */
static void randomise(const layer *l) {
    size_t filters = filters_of(l);
    if (l->weights && filters) {
        float bound = sqrtf(3.F * (float)filters / (float)weights_of(l));
        random_fill(l->weights, weights_of(l), -bound, bound);
    } else if (l->weights) {
        random_fill(l->weights, weights_of(l), -0.3F, 1.2F);
    }
    random_fill(l->biases, filters, -0.3F, 0.3F);
    if (!l->rolling_mean) return;
    random_fill(l->scales, filters, 0.7F, 1.3F);
    random_fill(l->rolling_mean, filters, -0.2F, 0.2F);
    random_fill(l->rolling_variance, filters, 0.7F, 1.3F);
}

network network_from_file(int batch, const char *path) {
    network net = parse_network_cfg_custom((char *)path, batch, 0);
    for (int i = 0; i < net.n; i++) randomise(&net.layers[i]);
    return net;
}

network network_from(int batch, const char *format, ...) {
    char path[64];
    int file = memfd_create("network.cfg", 0);
    va_list arguments;
    va_start(arguments, format);
    ck_assert_int_gt(vdprintf(file, format, arguments), 0);
    va_end(arguments);
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    network net = network_from_file(batch, path);
    close(file);
    return net;
}
