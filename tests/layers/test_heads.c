/* The detection heads against stock's own functions, on the same input. */
#include "layers/harness.h"

#include <math.h>

void forward_yolo_layer(layer l, network_state state);
void forward_region_layer(layer l, network_state state);

#define NET "[net]\nbatch=3\nchannels=3\nheight=176\nwidth=304\n[maxpool]\nsize=16\nstride=16\n"

static network random_yolo(void) {
    static const char *const losses[] = {"mse", "iou", "giou", "diou", "ciou"};
    static const char *const options[] = {"new_coords=1",
                                          "objectness_smooth=1",
                                          "focal_loss=1",
                                          "label_smooth_eps=0.1",
                                          "iou_thresh=0.2",
                                          "max_delta=1.5",
                                          "scale_x_y=1.2",
                                          "show_details=0",
                                          "obj_normalizer=0.4",
                                          "cls_normalizer=0.5",
                                          "iou_normalizer=0.07",
                                          "ignore_thresh=0.3",
                                          "counters_per_class=10,20,30,5"};
    char keys[512];
    int length = sprintf(keys, "iou_loss=%s\n", losses[random_int(0, 4)]);
    length += sprintf(keys + length, "iou_thresh_kind=%s\n", losses[random_int(1, 4)]);
    for (size_t i = 0; i < sizeof options / sizeof *options; i++)
        if (one_in(2)) length += sprintf(keys + length, "%s\n", options[i]);
    return network_from(0,
                        NET "[convolutional]\nfilters=27\nsize=1\nactivation=linear\n[yolo]\nclasses=4\nnum=5\n"
                            "mask=1,2,4\nanchors=10,14,23,27,37,58,81,42,135,119\nmax=40\n%s",
                        keys);
}

/* The first image has no object and the last is full. Many objects share a cell. */
static float *random_truths(const layer *l) {
    float *truths = calloc((size_t)l->batch * l->truths, sizeof *truths);
    for (int image = 1; image < l->batch; image++) {
        for (int i = 0; i < (image == l->batch - 1 ? l->max_boxes : 9); i++) {
            float *t = truths + (size_t)image * l->truths + (size_t)i * l->truth_size;
            random_fill(t, 2, 0.02F, one_in(2) ? 0.15F : 0.98F);
            random_fill(t + 2, 2, 0.02F, 0.5F);
            t[4] = (float)random_int(0, 3), t[5] = (float)i;
        }
    }
    return truths;
}

typedef struct outcome {
    float *output, *delta, *labels, cost;
    int boxes, rewritten;
} outcome;

static outcome run(void (*forward)(layer, network_state), const layer *l, network_state state) {
    size_t count = (size_t)l->batch * l->outputs, cells = l->labels ? (size_t)l->batch * l->n * l->h * l->w : 0;
    layer own = *l;
    own.output = random_values(count), own.delta = random_values(count);
    *state.net.total_bbox = *state.net.rewritten_bbox = 0;
    forward(own, state);
    outcome o = {own.output,
                 own.delta,
                 calloc(cells + 1, sizeof(float)),
                 *l->cost,
                 *state.net.total_bbox,
                 *state.net.rewritten_bbox};
    for (size_t i = 0; i < cells; i++) o.labels[i] = (float)(l->labels[i] * 10 + l->class_ids[i]);
    return o;
}

static void assert_as_stock(void (*stock_forward)(layer, network_state), network net, float *truth) {
    const layer *l = &net.layers[net.n - 1];
    size_t count = (size_t)l->batch * l->outputs;
    network_state state = {
        .net = net, .index = net.n - 1, .input = random_values(count), .truth = truth, .train = !!truth};
    random_fill(state.input, count, l->new_coords ? 0.05F : -2.5F, l->new_coords ? 0.95F : 1);
    outcome stock = run(stock_forward, l, state), ours = run(l->forward, l, state);
    ck_assert_double_lt(relative_error(ours.output, stock.output, count), 1e-6);
    if (truth) {
        float worst = 0;
        for (size_t i = 0; i < count; i++)
            worst = fmaxf(worst, fabsf(ours.delta[i] - stock.delta[i]) / (1 + fabsf(stock.delta[i])));
        ck_assert_float_lt(worst, 1e-4F);
        ck_assert_double_lt(relative_error(ours.delta, stock.delta, count), 1e-5);
        ck_assert_double_eq(relative_error(ours.labels, stock.labels, (size_t)l->batch * l->n * l->h * l->w), 0);
        ck_assert_float_eq_tol(ours.cost, stock.cost, 1e-4F * stock.cost);
        /* Stock's threads race on these counts, and can only lose some. */
        ck_assert(ours.boxes >= stock.boxes && ours.rewritten >= stock.rewritten);
    }
    free(stock.output), free(stock.delta), free(stock.labels), free(ours.output), free(ours.delta), free(ours.labels);
    free(state.input);
}

START_TEST(yolo_equals_stock) {
    random_seed((unsigned)_i);
    network net = random_yolo();
    float *truths = random_truths(&net.layers[net.n - 1]);
    assert_as_stock(forward_yolo_layer, net, NULL);
    assert_as_stock(forward_yolo_layer, net, truths);
    resize_network(&net, 352, 224);
    assert_as_stock(forward_yolo_layer, net, truths);
    free(truths);
    free_network(net);
}
END_TEST

START_TEST(what_we_do_not_cover_is_stocks) {
    random_seed((unsigned)_i);
    network net = random_yolo();
    layer *l = &net.layers[net.n - 1];
    float *truths = random_truths(l);
    if (_i == 0) l->truth_thresh = 0.4F;
    if (_i == 1) net.adversarial = 1;
    if (_i == 2) truths[l->truths + 4] = 99; /* a class that does not exist */
    l->batch = 2;                            /* One image with objects, so that stock's threads cannot race. */
    assert_as_stock(forward_yolo_layer, net, truths);
    free(truths);
    free_network(net);
}
END_TEST

START_TEST(region_equals_stock) {
    random_seed(1);
    network net = network_from(0,
                               NET "[convolutional]\nfilters=50\nsize=1\nactivation=linear\n"
                                   "[region]\nclasses=20\nnum=2\ncoords=4\nanchors=1,2,3,4\nsoftmax=%d\n",
                               _i);
    assert_as_stock(forward_region_layer, net, NULL);
    free_network(net);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("heads in Darknet");
    TCase *tests = darknet_case(suite, "against stock");
    tcase_add_loop_test(tests, yolo_equals_stock, 0, 150);
    tcase_add_loop_test(tests, what_we_do_not_cover_is_stocks, 0, 3);
    tcase_add_loop_test(tests, region_equals_stock, 0, 2);
    return suite;
}
