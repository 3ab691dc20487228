#include "gpu/twins.h"

#include <dlfcn.h>
#include <math.h>
#include <unistd.h>

char *mixed_cfg(void) {
    FILE *file = fopen(DC_SOURCE_DIR "/tests/gpu/mixed.cfg", "r");
    ck_assert_ptr_nonnull(file);
    char *text = NULL;
    ck_assert_int_gt(getdelim(&text, &(size_t){0}, '\0', file), 0);
    fclose(file);
    return text;
}

network parse_text(const char *text, int batch) {
    char path[] = "/tmp/darkconv-gpu-XXXXXX";
    FILE *file = fdopen(mkstemp(path), "w");
    ck_assert_ptr_nonnull(file);
    fputs(text, file);
    fclose(file);
    network net = parse_network_cfg_custom(path, batch, 0);
    unlink(path);
    return net;
}

/* Past the plugin's hooks. */
static void *stock_function(const char *name) {
    void *function = dlsym(dlopen("libdarknet.so", RTLD_LAZY | RTLD_NOLOAD), name);
    ck_assert_msg(function, "Darknet has no %s", name);
    return function;
}

static void *stock_pass(const char *pass, const char *section) {
    char name[128];
    snprintf(name, sizeof name, "%s_%s_layer_gpu", pass, section);
    return stock_function(name);
}

static void resize_stock(network *net, int w, int h) {
    ((__typeof__(&resize_network))stock_function("resize_network"))(net, w, h);
}

static void hand_back(network *net) {
    static const char *const names[BLANK + 1] = {
        [CONVOLUTIONAL] = "convolutional",   [ROUTE] = "route", [AVGPOOL] = "avgpool",  [MAXPOOL] = "maxpool",
        [SCALE_CHANNELS] = "scale_channels", [YOLO] = "yolo",   [SHORTCUT] = "shortcut"};
    for (layer *l = net->layers; l < net->layers + net->n; l++) {
        if (!names[l->type]) continue;
        void *ours = (void *)l->backward_gpu, *ours_forward = (void *)l->forward_gpu;
        l->forward_gpu = stock_pass("forward", names[l->type]);
        l->backward_gpu = stock_pass("backward", names[l->type]);
        ck_assert_msg(ours != (void *)l->backward_gpu || ours_forward != (void *)l->forward_gpu,
                      "the plugin left [%s] to stock", names[l->type]);
        if (l->type == CONVOLUTIONAL) l->update_gpu = stock_pass("update", names[l->type]);
        l->extra = 0;             /* The plugin's note that this delta need not be zeroed. */
        l->dynamic_minibatch = 1; /* so that resizing makes stock's buffers again */
    }
    resize_stock(net, net->w, net->h);
}

static void randomise(float *host, float *device, size_t count, float low, float high) {
    for (size_t i = 0; i < count; i++) host[i] = uniform(low, high);
    push(device, host, count);
}

twins make_twins(const char *text, int batch) {
    twins t = {parse_text(text, batch), parse_text(text, batch)};
    hand_back(&t.stock);
    for (layer *l = t.stock.layers; l < t.stock.layers + t.stock.n; l++) {
        if (l->type != CONVOLUTIONAL) continue;
        float bound = sqrtf(3.F * (float)l->n / (float)l->nweights);
        randomise(l->weights, l->weights_gpu, l->nweights, -bound, bound);
        randomise(l->biases, l->biases_gpu, l->n, -0.3F, 0.3F);
        if (!l->batch_normalize) continue;
        randomise(l->scales, l->scales_gpu, l->n, 0.5F, 1.5F);
        randomise(l->rolling_mean, l->rolling_mean_gpu, l->n, -0.3F, 0.3F);
        randomise(l->rolling_variance, l->rolling_variance_gpu, l->n, 0.3F, 1);
    }
    copy_parameters(&t.stock, &t.ours);
    return t;
}

void resize_twins(twins *t, int w, int h) {
    resize_network(&t->ours, w, h);
    resize_stock(&t->stock, w, h);
}

static void copy_array(const float *from, float *to, float *host, size_t count) {
    if (!from) return;
    float *values = pull(from, count);
    push(to, memcpy(host, values, count * sizeof *values), count);
    free(values);
}

void copy_parameters(const network *from, const network *to) {
    for (int i = 0; i < from->n; i++) {
        const layer *a = &from->layers[i], *b = &to->layers[i];
        if (a->type != CONVOLUTIONAL) continue;
#define COPY(name, count) copy_array(a->name##_gpu, b->name##_gpu, b->name, a->count)
        COPY(weights, nweights), COPY(biases, n), COPY(scales, n), COPY(rolling_mean, n), COPY(rolling_variance, n);
        COPY(weight_updates, nweights), COPY(bias_updates, n), COPY(scale_updates, n);
#undef COPY
    }
}

float *random_truth(const network *net) {
    const layer *head = &net->layers[net->n - 1];
    float *truth = calloc((size_t)net->batch * head->truths, sizeof *truth);
    for (int image = 1; image < net->batch; image++) { /* The first is empty. */
        float *t = truth + (size_t)image * head->truths;
        for (int i = 0, count = (int)uniform(4, 13); i < count; i++, t += head->truth_size) {
            for (int k = 0; k < 4; k++) t[k] = k < 2 ? uniform(0.05F, 0.95F) : uniform(0.05F, 0.6F);
            if (i % 3 == 2) memcpy(t, t - head->truth_size, 3 * sizeof *t);
            t[4] = floorf(uniform(0, (float)head->classes));
        }
    }
    return truth;
}

double relative_error(const float *actual, const float *expected, size_t count) {
    double error = 0, size = 0;
    for (size_t i = 0; i < count; i++) error += pow(actual[i] - expected[i], 2), size += pow(expected[i], 2);
    return sqrt(error / size); /* NaN, which fails, if nothing was expected */
}

void expect_close(const char *what, int index, const float *ours, const float *stock, size_t count, double tolerance) {
    float *actual = pull(ours, count), *expected = pull(stock, count);
    double error = relative_error(actual, expected, count);
    ck_assert_msg(error <= tolerance, "layer %d: %s differs from stock's by %g", index, what, error);
    free(actual), free(expected);
}
