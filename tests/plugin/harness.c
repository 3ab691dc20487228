#include "plugin/harness.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <ftw.h>
#include <math.h>
#include <sys/wait.h>
#include <unistd.h>

static char root[] = "/tmp/darkconv-test-XXXXXX";

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *position) {
    (void)status, (void)kind, (void)position;
    return remove(path);
}

static void make_root(void) {
    memset(root + strlen(root) - 6, 'X', 6);
    ck_assert_ptr_nonnull(mkdtemp(root));
}

static void remove_root(void) { nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS); }

static void enter_fresh_folder(void) {
    char folder[] = "XXXXXX";
    ck_assert(!chdir(root) && mkdtemp(folder) && !chdir(folder));
    gpu_index = -1;
    if (getenv("TEST_VERBOSE")) return;
    int log = open("log", O_WRONLY | O_CREAT | O_APPEND, 0600);
    dup2(log, STDOUT_FILENO);
    dup2(log, STDERR_FILENO);
    close(log);
}

TCase *quiet_case(Suite *suite, const char *name) {
    TCase *tests = tcase_create(name);
    tcase_add_unchecked_fixture(tests, make_root, remove_root);
    tcase_add_checked_fixture(tests, enter_fresh_folder, NULL);
    suite_add_tcase(suite, tests);
    return tests;
}

void write_file(const char *path, const void *bytes, size_t size) {
    FILE *file = fopen(path, "w");
    ck_assert(file && fwrite(bytes, 1, size, file) == size && !fclose(file));
}

char *read_whole(const char *path, size_t *size) {
    FILE *file = fopen(path, "r");
    ck_assert_msg(file && !fseek(file, 0, SEEK_END), "cannot read %s", path);
    size_t length = ftell(file);
    char *bytes = calloc(length + 1, 1);
    ck_assert(!fseek(file, 0, SEEK_SET) && fread(bytes, 1, length, file) == length && !fclose(file));
    if (size) *size = length;
    return bytes;
}

void assert_logged(const char *text) {
    size_t size;
    char *log = read_whole("log", &size);
    ck_assert_msg(strstr(log, text), "'%s' is not in: %s", text, log + (size > 1500 ? size - 1500 : 0));
    free(log);
}

int in_child(void (*action)(void)) {
    fflush(NULL);
    pid_t child = fork();
    if (!child) {
        action();
        _exit(0);
    }
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    return status;
}

static void randomise(float *values, size_t count, float middle, float spread, unsigned *seed) {
    for (size_t i = 0; values && i < count; i++)
        values[i] = middle + spread * (2 * (float)rand_r(seed) / (float)RAND_MAX - 1);
}

float *random_values(size_t count, unsigned seed) {
    float *values = calloc(count + 1, sizeof *values);
    randomise(values, count, 0, 1, &seed);
    return values;
}

network *load_text(const char *cfg) {
    write_file("net.cfg", cfg, strlen(cfg));
    srand(1);
    network *net = darknet_load("net.cfg", NULL);
    unsigned seed = 1;
    for (layer *l = net->layers; l < net->layers + net->n; l++) {
        if (l->type != CONVOLUTIONAL) continue;
        randomise(l->weights, l->nweights, 0, sqrtf(3.0F * (float)l->n / (float)l->nweights), &seed);
        randomise(l->biases, l->n, 0, 0.3F, &seed);
        randomise(l->scales, l->n, 1, 0.3F, &seed);
        randomise(l->rolling_mean, l->n, 0, 0.3F, &seed);
        randomise(l->rolling_variance, l->n, 1, 0.5F, &seed);
    }
    return net;
}

size_t input_count(const network *net) { return (size_t)net->batch * net->w * net->h * net->c; }

size_t output_count(const network *net) { return (size_t)net->batch * net->layers[net->n - 1].outputs; }

void train_once(network *net) {
    float *x = random_values(input_count(net), 2), *truth = random_values(output_count(net), 3);
    darknet_train(net, x, truth);
    free(x);
    free(truth);
}

float *predict_once(network *net) {
    float *x = random_values(input_count(net), 2), *y = calloc(output_count(net), sizeof *y);
    memcpy(y, darknet_predict(net, x), output_count(net) * sizeof *y);
    free(x);
    return y;
}

bool all_outputs_are_visible(void) {
    const char *setting = getenv("DARKCONV_OUTPUTS");
    return !setting || strcmp(setting, "heads") != 0;
}

network *load_with_stock_forward(const char *cfg) {
    bool all_visible = all_outputs_are_visible();
    setenv("DARKCONV_OUTPUTS", "all", 1); /* Stock's passes need their inputs. */
    network *net = load_text(cfg);
    if (!all_visible) setenv("DARKCONV_OUTPUTS", "heads", 1);
    void *darknet = dlopen(DARKNET_LIBRARY, RTLD_LAZY);
    for (layer *l = net->layers; l < net->layers + net->n; l++) {
        const char *name = l->type == CRNN ? "forward_crnn_layer" : "forward_convolutional_layer";
#ifdef DC_HOST_alexeyab
        if (l->type == CONV_LSTM) l->forward = dlsym(darknet, "forward_conv_lstm_layer");
#endif
        if (l->type == CONVOLUTIONAL || l->type == CRNN) l->forward = dlsym(darknet, name);
    }
    dlclose(darknet);
    return net;
}

double relative_error(const float *actual, const float *expected, size_t count) {
    double error = 0, size = 0;
    for (size_t i = 0; i < count; i++) {
        error += pow((double)actual[i] - expected[i], 2);
        size += pow(expected[i], 2);
    }
    ck_assert_double_gt(size, 0);
    return sqrt(error / size);
}
