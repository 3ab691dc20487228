/* Trains a classifier on Fashion-MNIST in real Darknet, through its library. It knows nothing of the plugin.
 * usage: darkconv-demo DATASET_FOLDER FILE.cfg SECONDS
 * Prints progress, then "result STEPS MS_PER_STEP LOSS PERCENT_RIGHT". Darknet's own output goes to stderr. */
#include "plugin/demo/either_darknet.h"

#include <math.h>
#include <time.h>
#include <unistd.h>
#include <zlib.h>

enum { SIDE = 28, PIXELS = SIDE * SIDE, CLASSES = 10, TRAINING_IMAGES = 20000, TEST_IMAGES = 1024 };
enum { IMAGES_HEADER = 16, LABELS_HEADER = 8 };

typedef struct image_set {
    unsigned char *pixels, *labels;
    size_t count;
} image_set;

typedef struct minibatch {
    float *x, *truth;
} minibatch;

static _Noreturn void fail(const char *message, const char *subject) {
    fprintf(stderr, "darkconv-demo: %s: %s\n", subject, message);
    exit(2);
}

static void *allocate(size_t bytes) {
    void *block = calloc(1, bytes);
    if (!block) fail("out of memory", "calloc");
    return block;
}

static unsigned char *read_idx(const char *folder, const char *prefix, const char *kind, int header, size_t bytes) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s-%s-ubyte.gz", folder, prefix, kind);
    unsigned char *values = allocate(bytes);
    gzFile file = gzopen(path, "rb");
    if (!file || gzseek(file, header, SEEK_SET) != header || gzfread(values, 1, bytes, file) != bytes)
        fail("missing or cut short", path);
    gzclose(file);
    return values;
}

static image_set read_set(const char *folder, const char *prefix, size_t count) {
    return (image_set){read_idx(folder, prefix, "images-idx3", IMAGES_HEADER, count * PIXELS),
                       read_idx(folder, prefix, "labels-idx1", LABELS_HEADER, count), count};
}

static void fill(const network *net, const image_set *set, size_t first, minibatch batch) {
    for (size_t b = 0; b < (size_t)net->batch; b++) {
        size_t index = (first + b) % set->count;
        for (size_t i = 0; i < (size_t)net->inputs; i++)
            batch.x[b * net->inputs + i] = (float)set->pixels[index * PIXELS + i % PIXELS] / 255;
        for (size_t k = 0; k < CLASSES; k++) batch.truth[b * CLASSES + k] = k == set->labels[index] ? 1 : 0;
    }
}

static double percent_right(network *net, const image_set *set, minibatch batch) {
    size_t right = 0, tried = 0;
    for (; tried < set->count; tried += net->batch) {
        fill(net, set, tried, batch);
        float *scores = darknet_predict(net, batch.x);
        for (size_t b = 0; b < (size_t)net->batch; b++) {
            size_t best = b * CLASSES;
            for (size_t k = best; k < (b + 1) * CLASSES; k++)
                if (scores[k] > scores[best]) best = k;
            right += batch.truth[best] == 1;
        }
    }
    return 100.0 * (double)right / (double)tried;
}

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(int argc, char **argv) {
    if (argc != 4) fail("darkconv-demo DATASET_FOLDER FILE.cfg SECONDS", "usage");
    FILE *out = fdopen(dup(STDOUT_FILENO), "w");
    setlinebuf(out);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    gpu_index = -1;
    srand(1);

    image_set training = read_set(argv[1], "train", TRAINING_IMAGES), test = read_set(argv[1], "t10k", TEST_IMAGES);
    network *net = darknet_load(argv[2], NULL);
    if (net->w != SIDE || net->h != SIDE || net->outputs != CLASSES) fail("needs 28x28 in and 10 classes out", argv[2]);
    minibatch batch = {allocate(sizeof(float) * net->batch * net->inputs),
                       allocate(sizeof(float) * net->batch * CLASSES)};

    double limit = strtod(argv[3], NULL), start = seconds(), elapsed = 0, reported = 0, loss = 0;
    int steps = 0;
    while (steps < net->max_batches && elapsed <= limit) {
        fill(net, &training, (size_t)steps * net->batch, batch);
        double latest = darknet_train(net, batch.x, batch.truth) / (double)net->batch;
        loss = steps++ ? 0.9 * loss + 0.1 * latest : latest;
        elapsed = seconds() - start;
        if (steps % 100 != 0 && elapsed - reported < 4) continue;
        fprintf(out, "  step %3d of %d   loss %6.3f   %5.1f s\n", steps, net->max_batches, fabs(loss), elapsed);
        reported = elapsed;
    }
    fprintf(out, "result %d %.1f %.3f %.1f\n", steps, 1e3 * elapsed / steps, fabs(loss),
            percent_right(net, &test, batch));

    void *blocks[] = {training.pixels, training.labels, test.pixels, test.labels, batch.x, batch.truth};
    for (size_t i = 0; i < sizeof blocks / sizeof *blocks; i++) free(blocks[i]);
    darknet_free(net);
    return fclose(out) != 0;
}
