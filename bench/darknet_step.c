/* Times one network inside an already built libdarknet.so, stock or with the plugin preloaded.
 * usage: darknet_step list|train|infer FILE.cfg SIZE BATCH
 * SIZE is N or WxH. list prints the convolution blocks; train and infer print the best "total_ms conv_ms peak_MB".
 * A GPU build of Darknet is timed on the GPU. Only there are the convolutions timed apart; elsewhere conv_ms is 0. */
#include "timing.h"

#include <darknet.h>
#include <dlfcn.h>
#include <unistd.h>

network parse_network_cfg_custom(char *filename, int batch, int time_steps);
float train_network_datum(network net, float *x, float *y);
void update_network(network net);

typedef void (*pass_fn)(layer, network_state);
static pass_fn forward[4096], backward[4096];
static double conv_ms;
static int (*gpu_sync)(void);
static int split; /* Waiting for the GPU around each layer slows the step, so only every other run does. */

static double now_ms(void) {
    if (gpu_sync) gpu_sync();
    return clock_ms();
}

static void timed(pass_fn pass, const layer *l, const network_state *state) {
    double start = split ? now_ms() : 0;
    pass(*l, *state);
    if (split) conv_ms += now_ms() - start;
}
static void timed_forward(layer l, network_state s) { timed(forward[s.index], &l, &s); }
static void timed_backward(layer l, network_state s) { timed(backward[s.index], &l, &s); }

static void time_gpu_convolutions(network *net) {
    for (int i = 0; i < net->n; i++) {
        layer *l = &net->layers[i];
        if (l->type != CONVOLUTIONAL) continue;
        forward[i] = l->forward_gpu;
        backward[i] = l->backward_gpu;
        l->forward_gpu = timed_forward;
        l->backward_gpu = timed_backward;
    }
}

static const char *activation_name(ACTIVATION a) {
    return a == LEAKY      ? "leaky"
           : a == MISH     ? "mish"
           : a == SWISH    ? "swish"
           : a == LOGISTIC ? "logistic"
           : a == LINEAR   ? "linear"
                           : "relu";
}

/* Copies the cfg with another input size and mini-batch in its [net] section. */
static void write_resized(const char *from, int fd, const char *size, const char *batch) {
    FILE *in = fopen(from, "r"), *out = fdopen(fd, "w");
    if (!in || !out) {
        perror(from);
        exit(2);
    }
    char line[65536];
    for (int sections = 0; fgets(line, sizeof line, in);) {
        char key[32] = "";
        sscanf(line, " %31[a-z]", key);
        int replaced =
            !strcmp(key, "width") || !strcmp(key, "height") || !strcmp(key, "batch") || !strcmp(key, "subdivisions");
        if (!(sections == 1 && replaced && line[strlen(key)] != '_')) fputs(line, out);
        if (line[0] == '[' && ++sections == 1)
            fprintf(out, "width=%.*s\nheight=%s\nbatch=%s\nsubdivisions=1\n", (int)strcspn(size, "x"), size,
                    strchr(size, 'x') ? strchr(size, 'x') + 1 : size, batch);
    }
    fclose(in);
    fclose(out);
}

int main(int argc, char **argv) {
    if (argc != 5) return fputs("usage: darknet_step list|train|infer FILE.cfg SIZE BATCH\n", stderr), 2;
    int train = !strcmp(argv[1], "train");
    FILE *result = fdopen(dup(1), "w");
    dup2(2, 1);
    char path[] = "/tmp/darknet_step_XXXXXX";
    write_resized(argv[2], mkstemp(path), argv[3], argv[4]);
    network net = parse_network_cfg_custom(path, train ? 0 : atoi(argv[4]), 0);
    unlink(path);

    if (!strcmp(argv[1], "list")) {
        for (layer *l = net.layers; l < net.layers + net.n; l++)
            if (l->type == CONVOLUTIONAL)
                fprintf(result, "%d %d %d %d %d %d %d %d %d %s\n", l->c, l->h, l->w, l->n, l->size, l->stride_x, l->pad,
                        l->groups, l->batch_normalize, activation_name(l->activation));
        return 0;
    }
    for (layer *l = net.layers; l < net.layers + net.n; l++)
        for (int i = 0; l->type == CONVOLUTIONAL && l->batch_normalize && i < l->n; i++) l->rolling_variance[i] = 1;
    if (!train) fuse_conv_batchnorm(net);
    gpu_sync = dlsym(RTLD_DEFAULT, "cudaDeviceSynchronize");
    void (*update)(network) = gpu_sync ? dlsym(RTLD_DEFAULT, "update_network_gpu") : update_network;
    if (gpu_sync) time_gpu_convolutions(&net);

    layer last = net.layers[net.n - 1];
    float *x = random_images((size_t)net.batch * net.inputs);
    float *truth = simple_truth(net.batch, last.truths ? last.truths : last.outputs, last.truths);

    double best = 1e30;
    double best_conv = 1e30;
    double begin = now_ms();
    for (int run = 0; needs_more_runs(run, begin); run++) {
        double start = now_ms();
        conv_ms = 0;
        split = run % 2;
        if (train) {
            train_network_datum(net, x, truth);
            update(net);
        } else {
            network_predict(net, x);
        }
        double total = now_ms() - start;
        if (total < best) best = total;
        if (split && conv_ms < best_conv) best_conv = conv_ms;
    }
    fprintf(result, "%.4f %.4f %ld\n", best, best_conv, peak_mb());
    free(x);
    free(truth);
    return 0;
}
