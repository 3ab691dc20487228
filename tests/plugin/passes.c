/* Programs that drive the passes themselves, and what they may see of the layers. */
#include "plugin/harness.h"

#include <math.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef DC_HOST_alexeyab
void forward_network(network net, network_state state);
void backward_network(network net, network_state state);
typedef network_state pass_argument;

/* Loop index 1 leaves the network out of the state, as `nightmare` does. */
static bool leaves_network_out;

static network_state state_for(network *net, float *x, float *dx) {
    return (network_state){.net = leaves_network_out ? (network){0} : *net, .input = x, .delta = dx};
}

static void run_forward(network *net, float *x, float *dx) { forward_network(*net, state_for(net, x, dx)); }
static void run_backward(network *net, float *x, float *dx) { backward_network(*net, state_for(net, x, dx)); }
#else
typedef network pass_argument;
static bool leaves_network_out;

static void run(void (*pass)(network *), const network *net, float *x, float *dx) {
    network copy = *net;
    copy.input = x;
    copy.delta = dx;
    copy.truth = NULL;
    copy.train = 0;
    pass(&copy);
}

static void run_forward(network *net, float *x, float *dx) { run(forward_network, net, x, dx); }
static void run_backward(network *net, float *x, float *dx) { run(backward_network, net, x, dx); }
#endif

#define POOL "[maxpool]\nsize=2\nstride=2\n"
#define BRANCHES SAME("tanh", BN) SAME("loggy", "") "[shortcut]\nfrom=0\nactivation=tanh\n[route]\nlayers=-1,0\n"

/* The gradient of the sum of the last layer's outputs, after a pass that did not train. */
static float *input_gradient(network *net, float *x) {
    float *dx = calloc(input_count(net), sizeof *dx);
    run_forward(net, x, dx);
    for (size_t i = 0; i < output_count(net); i++) net->layers[net->n - 1].delta[i] = 1;
    run_backward(net, x, dx);
    return dx;
}

static double sum_of_outputs(network *net, float *x) {
    run_forward(net, x, NULL);
    double sum = 0;
    for (size_t i = 0; i < output_count(net); i++) sum += net->layers[net->n - 1].output[i];
    return sum;
}

static double slope(network *net, float *x, size_t index, float step) {
    float middle = x[index];
    x[index] = middle + step;
    double above = sum_of_outputs(net, x);
    x[index] = middle - step;
    double below = sum_of_outputs(net, x);
    x[index] = middle;
    return (above - below) / (2 * step);
}

static void assert_true_and_repeatable_input_gradient(network *net) {
    float *x = random_values(input_count(net), 1), *first = input_gradient(net, x);
    for (int call = 1; call < 4; call++) {
        float *again = input_gradient(net, x);
        ck_assert_double_eq(relative_error(again, first, input_count(net)), 0);
        free(again);
    }
    /* Steps long enough to stand above rounding, with their curvature extrapolated away. */
    ck_assert_double_eq_tol(first[40], (4 * slope(net, x, 40, 0.03F) - slope(net, x, 40, 0.06F)) / 3, 2e-3);
    free(x);
    free(first);
}

START_TEST(the_input_has_the_same_true_gradient_after_each_inference_pass) {
    leaves_network_out = _i;
    network *net = load_text(NET BRANCHES SAME("tanh", BN));
    assert_true_and_repeatable_input_gradient(net);
    darknet_free(net);
}
END_TEST

/* As `nightmare` does. The layers past the cut keep their old size. */
START_TEST(a_network_that_is_cut_short_and_resized_has_an_input_gradient) {
    leaves_network_out = true;
    network *net = load_text(NET BRANCHES SAME("tanh", BN) POOL "[connected]\noutput=3\n");
    int layers = net->n;
    net->n = 5;
    assert_true_and_repeatable_input_gradient(net);
    resize_network(net, 12, 10);
    assert_true_and_repeatable_input_gradient(net);
    net->n = layers;
    darknet_free(net);
}
END_TEST

static void (*wrapped_forward[8])(layer, pass_argument), (*wrapped_backward[8])(layer, pass_argument);
static int calls;

static void counting_forward(layer l, pass_argument argument) {
    calls++;
    wrapped_forward[argument.index](l, argument);
}

static void counting_backward(layer l, pass_argument argument) {
    calls++;
    wrapped_backward[argument.index](l, argument);
}

START_TEST(a_program_may_wrap_every_pass) {
    network *net = load_text(NET BRANCHES SAME("linear", "") COST);
    for (int i = 0; i < net->n; i++) {
        wrapped_forward[i] = net->layers[i].forward;
        wrapped_backward[i] = net->layers[i].backward;
        net->layers[i].forward = counting_forward;
        net->layers[i].backward = counting_backward;
    }
    net->learning_rate = 0;
    train_once(net);
    ck_assert_int_eq(calls, 2L * net->n);
    net->learning_rate = 1;
    assert_step_follows_gradient(net);
    darknet_free(net);
}
END_TEST

static void forward_and_silence(layer l, pass_argument argument) {
    wrapped_forward[0](l, argument);
    memset(l.output, 0, (size_t)l.batch * l.outputs * sizeof(float));
}

START_TEST(the_next_layer_reads_what_a_program_wrote_to_an_output) {
    network *net = load_text(NET SAME("tanh", "") SAME("linear", ""));
    wrapped_forward[0] = net->layers[0].forward;
    net->layers[0].forward = forward_and_silence;
    float *y = predict_once(net);
    ck_assert_float_eq(y[0], net->layers[1].biases[0]);
    free(y);
    darknet_free(net);
}
END_TEST

START_TEST(a_delta_full_of_nan_after_a_resize_does_no_harm) {
    network *net = load_text(NET BRANCHES SAME("linear", "") COST);
    resize_network(net, 12, 10);
    for (const layer *l = net->layers; l < net->layers + net->n; l++)
        for (int i = 0; i < l->batch * l->outputs; i++) l->delta[i] = NAN;
    assert_step_follows_gradient(net);
    darknet_free(net);
}
END_TEST

static size_t resident_pages(float *buffer, size_t count) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE), pages = count * sizeof *buffer / page - 1, resident = 0;
    unsigned char flags[pages];
    ck_assert_int_eq(mincore((char *)buffer + page - (uintptr_t)buffer % page, pages * page, flags), 0);
    for (size_t i = 0; i < pages; i++) resident += flags[i] & 1;
    return resident;
}

START_TEST(hidden_layers_cost_the_host_no_memory) {
    network *net = load_text(NET BRANCHES SAME("linear", "") COST);
    net->learning_rate = 0;
    for (int size = 48; size <= 64; size += 16) {
        resize_network(net, size, size);
        train_once(net);
        for (const layer *l = net->layers; l < net->layers + 4; l++) {
            ck_assert_ptr_null(l->delta);
            ck_assert_uint_eq(resident_pages(l->output, (size_t)l->batch * l->outputs), 0);
        }
    }
    darknet_free(net);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("passes");
    TCase *tests = quiet_case(suite, "passes");
    tcase_add_loop_test(tests, the_input_has_the_same_true_gradient_after_each_inference_pass, 0, 2);
    tcase_add_test(tests, a_program_may_wrap_every_pass);
    tcase_add_test(tests, a_delta_full_of_nan_after_a_resize_does_no_harm);
    if (all_outputs_are_visible()) {
        tcase_add_test(tests, a_network_that_is_cut_short_and_resized_has_an_input_gradient);
        tcase_add_test(tests, the_next_layer_reads_what_a_program_wrote_to_an_output);
    } else {
        tcase_add_test(tests, hidden_layers_cost_the_host_no_memory);
    }
    return suite;
}
