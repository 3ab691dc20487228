/* The plugin's GPU passes against stock's, in a CUDA build of Darknet. */
#include "gpu/twins.h"

#include <stdbool.h>
#include <sys/wait.h>
#include <unistd.h>

void update_network_gpu(network net);
void copy_weights_net(network train, network *map);

/* Both sides round at every layer, in different ways. */
static const struct {
    const char *name;
    double outputs, gradients;
} precisions[] = {{"tf32", 4e-3, 1e-2}, {"bf16", 4e-2, 0.1}};

static size_t outputs_of(const layer *l) { return (size_t)l->batch * l->outputs; }

/* Stock's backward pass writes over the output of a layer with batch norm. */
static void expect_same_outputs(const twins *t, bool after_backward, double tolerance) {
    for (int i = 0; i < t->ours.n; i++) {
        const layer *a = &t->ours.layers[i], *b = &t->stock.layers[i];
        if (after_backward && a->batch_normalize) continue;
        expect_close("output", i, a->output_gpu, b->output_gpu, outputs_of(a), tolerance);
    }
}

#define EXPECT(array, count, tolerance) expect_close(#array, i, a->array##_gpu, b->array##_gpu, a->count, tolerance)

static void train_both(const twins *t) {
    float *x = uniform_array((size_t)t->ours.batch * t->ours.w * t->ours.h * t->ours.c, 0, 1);
    float *truth = random_truth(&t->ours);
    float ours = train_network_datum(t->ours, x, truth), stock = train_network_datum(t->stock, x, truth);
    ck_assert_float_eq_tol(ours, stock, 0.05F * stock);
    ck_cuda(cudaDeviceSynchronize());
    free(x), free(truth);
}

/* Four steps at each size: two run plainly, the third is recorded and the fourth replayed. */
START_TEST(training_follows_stock_through_resizing) {
    setenv("DARKCONV_GPU_PRECISION", precisions[_i].name, 1);
    char *cfg = mixed_cfg();
    twins t = make_twins(cfg, 0);
    const int sizes[][2] = {{64, 64}, {104, 72}, {56, 56}};
    for (int step = 0; step < 12; step++) {
        if (step && step % 4 == 0) resize_twins(&t, sizes[step / 4][0], sizes[step / 4][1]);
        train_both(&t);
        expect_same_outputs(&t, true, precisions[_i].outputs);
        for (int i = 0; i < t.ours.n; i++) {
            const layer *a = &t.ours.layers[i], *b = &t.stock.layers[i];
            if (a->type != CONVOLUTIONAL) continue;
            EXPECT(weight_updates, nweights, precisions[_i].gradients);
            EXPECT(bias_updates, n, precisions[_i].gradients);
            if (!a->batch_normalize) continue;
            EXPECT(scale_updates, n, precisions[_i].gradients);
            EXPECT(rolling_mean, n, precisions[_i].outputs / 50);
            EXPECT(rolling_variance, n, precisions[_i].outputs / 50);
        }
        t.stock.momentum = 0; /* so that the next step's updates are its own gradients */
        update_network_gpu(t.stock);
        copy_parameters(&t.stock, &t.ours);
    }
    unsetenv("DARKCONV_GPU_PRECISION");
    free(cfg);
}
END_TEST

START_TEST(the_update_is_stocks) {
    char *cfg = mixed_cfg();
    twins t = make_twins(cfg, 0);
    train_both(&t);
    push(t.stock.layers[0].weights_gpu + 4, &(float){NAN}, 1);
    push(t.stock.layers[1].weight_updates_gpu, &(float){INFINITY}, 1);
    copy_parameters(&t.stock, &t.ours);
    for (network *net = &t.ours; net <= &t.stock; net++) {
        net->layers[2].clip = 0.1F, net->layers[7].learning_rate_scale = 3, net->loss_scale = 4;
        update_network_gpu(*net);
    }
    for (int i = 0; i < t.ours.n; i++) {
        const layer *a = &t.ours.layers[i], *b = &t.stock.layers[i];
        if (a->type != CONVOLUTIONAL) continue;
        EXPECT(weights, nweights, 1e-6), EXPECT(weight_updates, nweights, 1e-6);
        EXPECT(biases, n, 1e-6), EXPECT(bias_updates, n, 1e-6);
        if (a->batch_normalize) EXPECT(scales, n, 1e-6), EXPECT(scale_updates, n, 1e-6);
    }
    free(cfg);
}
END_TEST

static void randomise_both(float *ours, float *stock, size_t count, float bound) {
    float *values = uniform_array(count, -bound, bound);
    push(ours, values, count), push(stock, values, count);
    free(values);
}

/* Runs one layer in both networks, forward and backward, on the same random outputs and deltas. */
static void expect_same_layer(twins *t, int index, const float *truth, double tolerance) {
    for (int i = 0; i <= index; i++) {
        const layer *a = &t->ours.layers[i], *b = &t->stock.layers[i];
        randomise_both(a->output_gpu, b->output_gpu, outputs_of(a), 1.5F);
        randomise_both(a->delta_gpu, b->delta_gpu, outputs_of(a), 0.1F);
        t->ours.layers[i].extra = 0; /* so that ours adds to this delta, as stock does */
    }
    for (network *net = &t->ours; net <= &t->stock; net++) {
        layer *l = &net->layers[index];
        network_state state = {.net = *net, .index = index, .train = 1, .truth = (float *)truth};
        state.input = l[-1].output_gpu, state.delta = l[-1].delta_gpu;
        l->forward_gpu(*l, state);
        l->backward_gpu(*l, state);
    }
    for (int i = 0; i <= index; i++) {
        const layer *a = &t->ours.layers[i], *b = &t->stock.layers[i];
        if (i == index) expect_close("output", i, a->output_gpu, b->output_gpu, outputs_of(a), tolerance);
        expect_close("delta", i, a->delta_gpu, b->delta_gpu, outputs_of(a), tolerance);
    }
}

START_TEST(other_layers_are_stocks) {
    char *cfg = mixed_cfg();
    twins t = make_twins(cfg, 0);
    const int sizes[] = {56, 200}; /* odd planes, and large ones */
    resize_twins(&t, sizes[_i], sizes[_i] - 16 * _i);
    for (int i = 1; i < t.ours.n; i++)
        if (t.ours.layers[i].type != CONVOLUTIONAL && t.ours.layers[i].type != YOLO)
            expect_same_layer(&t, i, NULL, 1e-5);
    free(cfg);
}
END_TEST

static const char *const yolo_options[] = {
    "",
    "iou_loss=ciou\niou_normalizer=0.07\niou_thresh=0.213\nscale_x_y=1.2\nmax_delta=5",
    "iou_loss=giou\nlabel_smooth_eps=0.1\ncounters_per_class=10,30,20,50,5\ncls_normalizer=0.5\nshow_details=0",
    "iou_loss=diou\nnew_coords=1\nscale_x_y=2\nobjectness_smooth=1\nobj_normalizer=4\niou_thresh=0.2",
    "iou_loss=iou\nfocal_loss=1\niou_thresh=0.1\niou_thresh_kind=giou",
    "truth_thresh=0.5", /* left to stock */
};

START_TEST(the_yolo_loss_is_stocks) {
    char *cfg = NULL;
    ck_assert_int_gt(asprintf(&cfg,
                              "[net]\nbatch=6\nwidth=104\nheight=88\nchannels=3\n"
                              "[convolutional]\nfilters=30\nsize=8\nstride=8\nactivation=linear\n"
                              "[yolo]\nmask=1,2,3\nanchors=8,8, 16,24, 32,24, 48,48, 80,72\nnum=5\nclasses=5\n"
                              "ignore_thresh=0.3\n%s\n",
                              yolo_options[_i]),
                     0);
    twins t = make_twins(cfg, 0);
    const layer *ours = &t.ours.layers[1], *stock = &t.stock.layers[1];
    float *truth = random_truth(&t.ours), *device_truth = NULL;
    size_t count = (size_t)ours->batch * ours->truths;
    ck_cuda(cudaMalloc((void **)&device_truth, count * sizeof *truth));
    push(device_truth, truth, count);
    expect_same_layer(&t, 1, device_truth, 1e-4);
    ck_assert_float_eq_tol(*ours->cost, *stock->cost, 1e-4F * *stock->cost);
    ck_assert_int_gt(*t.ours.total_bbox, 10);
    ck_cuda(cudaFree(device_truth));
    free(truth), free(cfg);
}
END_TEST

static void expect_same_prediction(const twins *t) {
    float *x = uniform_array((size_t)t->ours.w * t->ours.h * t->ours.c, 0, 1);
    const float *ours = network_predict(t->ours, x), *stock = network_predict(t->stock, x);
    ck_assert_double_le(relative_error(ours, stock, t->ours.layers[t->ours.n - 1].outputs), precisions[0].outputs);
    expect_same_outputs(t, false, precisions[0].outputs);
    free(x);
}

START_TEST(inference_follows_stock_before_and_after_fusing) {
    char *cfg = mixed_cfg();
    twins t = make_twins(cfg, 1);
    for (int run = 0; run < 8; run++) {
        if (run == 4) fuse_conv_batchnorm(t.ours), fuse_conv_batchnorm(t.stock);
        expect_same_prediction(&t);
    }
    free(cfg);
}
END_TEST

START_TEST(darknets_own_graph_replays_our_passes) {
    char *cfg = mixed_cfg();
    twins t = make_twins(cfg, 1);
    t.ours.use_cuda_graph = 1;
    float *x = uniform_array(t.ours.inputs, 0, 1);
    network_predict(t.ours, x); /* only captures */
    ck_assert_int_eq(*t.ours.cuda_graph_ready, 1);
    expect_same_prediction(&t);

    twins larger = make_twins(cfg, 0); /* outgrows the scratch that the graph points into */
    train_both(&larger);
    expect_same_prediction(&t);
    free(x), free(cfg);
}
END_TEST

/* What -map does: a second network of shallow copies, at batch 1. */
START_TEST(a_validation_network_shares_the_training_one) {
    char *cfg = mixed_cfg();
    twins t = make_twins(cfg, 0), map = make_twins(cfg, 1);
    for (int round = 0; round < 2; round++) {
        train_both(&t);
        expect_same_outputs(&t, true, precisions[0].outputs);
        copy_weights_net(t.ours, &map.ours), copy_weights_net(t.stock, &map.stock);
        expect_same_prediction(&map);
    }
    free(cfg);
}
END_TEST

START_TEST(adversarial_passes_fall_back_to_stock) {
    char *cfg = mixed_cfg();
    twins t = make_twins(cfg, 0);
    size_t count = (size_t)t.ours.batch * t.ours.inputs;
    float *x = uniform_array(count, 0, 1), *same_x = memcpy(malloc(count * sizeof *x), x, count * sizeof *x);
    float *truth = random_truth(&t.ours);
    t.ours.adversarial = t.stock.adversarial = 1;
    train_network_datum(t.ours, x, truth), train_network_datum(t.stock, same_x, truth);
    expect_same_outputs(&t, true, 1e-3);
    expect_close("delta", 0, t.ours.layers[0].delta_gpu, t.stock.layers[0].delta_gpu, outputs_of(t.ours.layers), 0.05);
    free(x), free(same_x), free(truth), free(cfg);
}
END_TEST

START_TEST(a_connected_layer_learns) {
    network net = parse_text("[net]\nbatch=2\nwidth=8\nheight=8\nchannels=3\nlearning_rate=0.1\n"
                             "[convolutional]\nfilters=4\nactivation=leaky\n"
                             "[connected]\noutput=2\nactivation=linear\n[softmax]\n",
                             0);
    float *x = uniform_array((size_t)net.batch * net.inputs, 0, 1), truth[] = {1, 0, 0, 1};
    train_network_datum(net, x, truth);
    update_network_gpu(net);
    const layer *l = &net.layers[1];
    float *weights = pull(l->weights_gpu, (size_t)l->inputs * l->outputs);
    ck_assert_double_gt(relative_error(weights, l->weights, (size_t)l->inputs * l->outputs), 1e-3);
    free(x), free(weights);
}
END_TEST

static void leave_free(size_t megabytes) {
    size_t spare = 0, total = 0;
    void *hog = NULL;
    if (cudaMemGetInfo(&spare, &total) || cudaMalloc(&hog, spare - (megabytes << 20))) _exit(2);
}

/* Layer 1's output takes 512 MB at 256 x 256. It runs out while parsing, while resizing, or in its first pass. */
static void run_out_of_memory(int when) {
    char cfg[256];
    snprintf(cfg, sizeof cfg,
             "[net]\nbatch=16\nsubdivisions=2\nwidth=%d\nheight=%d\nchannels=3\n[convolutional]\nfilters=1\n"
             "activation=linear\n[convolutional]\nbatch_normalize=1\nfilters=256\nactivation=leaky\n",
             when == 1 ? 32 : 256, when == 1 ? 32 : 256);
    if (when == 0) leave_free(600);
    network net = parse_text(cfg, 0);
    leave_free(300);
    if (when == 1) resize_network(&net, 256, 256);
    network_state state = {.net = net, .index = 1, .train = 1, .input = net.layers[0].output_gpu};
    net.layers[1].forward_gpu(net.layers[1], state);
}

START_TEST(running_out_of_memory_names_the_layer) {
    FILE *log = tmpfile();
    pid_t child = fork();
    if (child == 0) dup2(fileno(log), STDERR_FILENO), run_out_of_memory(_i), _exit(0);
    int status = 0;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    char *text = NULL;
    rewind(log);
    ck_assert_int_gt(getdelim(&text, &(size_t){0}, '\0', log), 0);
    const char *message = strstr(text, "darkconv: error: layer 1: out of GPU memory");
    ck_assert_msg(message && strstr(message, "raise subdivisions"), "%.3000s", text);
    ck_assert(WIFEXITED(status) && WEXITSTATUS(status) == 1);
    free(text), fclose(log);
}
END_TEST

Suite *test_suite(void) {
    require_gpu();
    Suite *suite = suite_create("gpu");
    TCase *training = tcase_create("training"), *passes = tcase_create("passes"), *graph = tcase_create("graph"),
          *memory = tcase_create("memory");
    tcase_add_loop_test(training, training_follows_stock_through_resizing, 0, 2);
    tcase_add_test(passes, the_update_is_stocks);
    tcase_add_loop_test(passes, other_layers_are_stocks, 0, 2);
    tcase_add_loop_test(passes, the_yolo_loss_is_stocks, 0, sizeof yolo_options / sizeof *yolo_options);
    tcase_add_test(passes, inference_follows_stock_before_and_after_fusing);
    tcase_add_test(passes, a_validation_network_shares_the_training_one);
    tcase_add_test(passes, adversarial_passes_fall_back_to_stock);
    tcase_add_test(passes, a_connected_layer_learns);
    tcase_add_test(graph, darknets_own_graph_replays_our_passes);
    tcase_add_loop_test(memory, running_out_of_memory_names_the_layer, 0, 3);
    suite_add_tcase(suite, training), suite_add_tcase(suite, passes), suite_add_tcase(suite, graph),
        suite_add_tcase(suite, memory);
    return suite;
}
