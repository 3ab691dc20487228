/* Long lives, threads, and running out of memory. */
#include "plugin/harness.h"

#include <malloc.h>
#include <omp.h>
#include <sys/resource.h>
#include <sys/wait.h>

#ifdef DC_HOST_alexeyab
#define EXTRAS SAME("mish", BN "share_index=0") SAME("normalize_channels_softmax", "stride=2\nantialiasing=1")
#else
#define EXTRAS ""
#endif
#define BUSY NET_WITH("batch=2\nlearning_rate=0.001\nadam=1\n") SAME("leaky", BN) SAME("leaky", "") EXTRAS COST

/* Under AddressSanitizer this is constant, and its leak check does the work. */
static size_t heap_in_use(void) { return mallinfo2().uordblks + mallinfo2().hblkhd; }

/* A Darknet of early 2021 loses a layer's weights if it has to free their moving averages too. */
static void free_averages(layer *l) {
    for (; l; l = l->input_layer) {
#ifdef DC_HAS_weights_ema
        free(l->weights_ema);
        free(l->biases_ema);
        free(l->scales_ema);
        l->weights_ema = l->biases_ema = l->scales_ema = NULL;
#endif
    }
}

static void cycle(int round) {
    network *net = load_text(BUSY);
    darknet_save(net, "cycle.weights");
    load_weights(net, "cycle.weights");
    resize_network(net, 8 + 4 * (round % 5), 16);
    train_once(net);
    free(predict_once(net));
    for (int i = 0; i < net->n; i++) free_averages(&net->layers[i]);
    darknet_free(net);
}

START_TEST(two_hundred_cycles_do_not_grow) {
    for (int round = 0; round < 20; round++) cycle(round);
    size_t settled = heap_in_use();
    for (int round = 0; round < 200; round++) cycle(round);
    ck_assert_uint_lt(heap_in_use(), settled + 200 * 32 / 2); /* half of the smallest leak: one block a cycle */
}
END_TEST

START_TEST(two_thousand_sizes_leave_the_first_as_it_was) {
    network *net = load_text(NET SAME("leaky", BN));
    float *first = predict_once(net);
    for (int shape = 0; shape < 45 * 45; shape++) {
        resize_network(net, 3 + shape % 45, 3 + shape / 45);
        free(predict_once(net));
    }
    resize_network(net, 9, 8);
    float *again = predict_once(net);
    ck_assert_double_lt(relative_error(again, first, output_count(net)), 1e-6);
    free(first);
    free(again);
    darknet_free(net);
}
END_TEST

typedef struct predictor {
    network *net;
    float *expected;
    int wrong;
} predictor;

static void *predict_often(void *argument) {
    predictor *p = argument;
    for (int i = 0; i < 300; i++) {
        float *y = predict_once(p->net);
        p->wrong += memcmp(y, p->expected, output_count(p->net) * sizeof *y) != 0;
        free(y);
    }
    return NULL;
}

START_TEST(two_networks_predict_on_two_threads) {
    predictor predictors[] = {{.net = load_text(BUSY)}, {.net = load_text(BUSY)}};
    if (_i)
        resize_network(predictors[1].net, 40, 24);
    else
        predictors[1].net->layers[0].weights[0] += 1; /* the same plans, other weights */
    pthread_t threads[2];
    for (int i = 0; i < 2; i++) predictors[i].expected = predict_once(predictors[i].net);
    for (int i = 0; i < 2; i++) ck_assert(!pthread_create(&threads[i], NULL, predict_often, &predictors[i]));
    for (int i = 0; i < 2; i++) {
        pthread_join(threads[i], NULL);
        ck_assert_int_eq(predictors[i].wrong, 0);
        free(predictors[i].expected);
        darknet_free(predictors[i].net);
    }
}
END_TEST

#ifndef __SANITIZE_ADDRESS__ /* which needs its address space */
static void predict_with_no_memory_left(void) {
    omp_set_num_threads(1);
    network *net = load_text("[net]\nbatch=1\nsubdivisions=1\nwidth=32\nheight=32\nchannels=256\n"
                             "[convolutional]\nfilters=256\nsize=3\npad=1\nactivation=linear\n");
    float *x = random_values(input_count(net), 1);
    setrlimit(RLIMIT_AS, &(struct rlimit){0, 0});
    static void *volatile last;
    while ((last = malloc(4096))) continue;
    darknet_predict(net, x);
}

START_TEST(a_failed_allocation_is_a_message) {
    int status = in_child(predict_with_no_memory_left);
    assert_logged("darkconv: error: layer 0: out of memory");
    ck_assert(WIFEXITED(status) && WEXITSTATUS(status) == 1);
}
END_TEST
#endif

Suite *test_suite(void) {
    Suite *suite = suite_create("robustness");
    TCase *tests = quiet_case(suite, "robustness");
    tcase_add_test(tests, two_hundred_cycles_do_not_grow);
    tcase_add_test(tests, two_thousand_sizes_leave_the_first_as_it_was);
    tcase_add_loop_test(tests, two_networks_predict_on_two_threads, 0, 2);
#ifndef __SANITIZE_ADDRESS__
    tcase_add_test(tests, a_failed_allocation_is_a_message);
#endif
    return suite;
}
