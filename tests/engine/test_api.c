/* engine.h as a program uses it: training, files, threads and mistakes. */
#include "engine/fixture.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define NET(keys) "[net]\nbatch=4\nsubdivisions=2\nwidth=16\nheight=16\nchannels=3\n" keys "\n" /* seven lines */
#define CONV(keys) "[convolutional]\nfilters=8\nsize=3\npad=1\nbatch_normalize=1\nactivation=leaky\n" keys "\n"
#define CLASSIFY(classes) "[avgpool]\n[connected]\noutput=" #classes "\nactivation=linear\n[softmax]\n"
#define DETECT(classes, filters, keys)                                                                                 \
    "[convolutional]\nfilters=" #filters "\nsize=1\nactivation=linear\n"                                               \
    "[yolo]\nclasses=" #classes "\nnum=1\nanchors=6,6\nmax=3\n" keys "\n"
#define CLASSIFIER NET("") CONV("") CONV("stride=2") CLASSIFY(3)
#define TWO_HEADS(classes, filters)                                                                                    \
    NET("") CONV("") DETECT(classes, filters, "") "[route]\nlayers=0\n" CONV("") DETECT(classes, filters, "")

enum { IMAGE = 3 * 16 * 16, BATCH = 2, CONV_WEIGHTS = 8 * 3 * 3 * 3, LAST = 4 };
static const float CLASSES[BATCH * 3] = {1, 0, 0, 0, 0, 1};
static const float BOXES[BATCH * 18] = {0.5F, 0.5F, 0.4F, 0.3F, 1, 0, [18] = 0.2F, 0.7F, 0.3F, 0.4F, 0, 0};
static const dc_engine_options DEFAULTS = {0};
static const dc_engine_setup TRAINING = {.training = true};

static float images[BATCH * IMAGE];
static dc_diagnostics *diagnostics;

static void set_up(void) {
    fill_random(images, COUNT(images), 1);
    for (int i = 0; i < IMAGE / 3; i++) images[i] += 1; /* so that the two can be told apart */
    diagnostics = dc_diagnostics_create();
}

static void tear_down(void) { dc_diagnostics_destroy(diagnostics); }

/* Asserts that some diagnostic since the last call has this code, line and text. */
static void expect_diagnostic(const char *code, int line, const char *text) {
    bool found = false;
    for (size_t i = 0; i < dc_diagnostics_size(diagnostics); i++) {
        const dc_diagnostic *d = dc_diagnostics_at(diagnostics, i);
        found |= strcmp(d->code, code) == 0 && d->line == line && strstr(d->message, text);
    }
    if (!found) dc_diagnostics_write(diagnostics, DC_NOTE, false, stderr);
    ck_assert_msg(found, "no %s at line %d says '%s'", code, line, text);
    dc_diagnostics_destroy(diagnostics);
    diagnostics = dc_diagnostics_create();
}

#define EXPECT_FAILURE(call, status, code, line, text)                                                                 \
    do {                                                                                                               \
        ck_assert_int_eq(call, status);                                                                                \
        expect_diagnostic(code, line, text);                                                                           \
    } while (0)
#define EXPECT_MISUSE(call, text) EXPECT_FAILURE(call, DC_INVALID, "engine-use", 0, text)

static float *weights_of(dc_engine *engine, int layer) { return dc_engine_array(engine, layer, "weights", DC_VALUES); }

static bool same_layer(dc_engine *a, dc_engine *b, int index) {
    const dc_layer *layer = dc_network_layer(dc_engine_network(a), index);
    for (const dc_tensor *tensor = layer->tensors; tensor < layer->tensors + layer->tensor_count; tensor++) {
        const float *in_a = dc_engine_array(a, index, tensor->name, DC_VALUES);
        const float *in_b = dc_engine_array(b, index, tensor->name, DC_VALUES);
        if (relative_error(in_a, in_b, (size_t)tensor->count) != 0) return false;
    }
    return true;
}

static bool same_weights(dc_engine *a, dc_engine *b) {
    for (int i = 0; i < dc_network_size(dc_engine_network(a)); i++)
        if (!same_layer(a, b, i)) return false;
    return true;
}

/* Returns the last loss. */
static float train(dc_engine *engine, const float *truth, int steps, float rate) {
    float loss = NAN;
    for (int i = 0; i < steps; i++) OK(dc_engine_train(engine, images, truth, rate, &loss, NULL));
    return loss;
}

static dc_engine *trained(const char *cfg, const float *truth, int steps) {
    dc_engine *engine = engine_of(cfg, (dc_engine_options){.seed = 9});
    OK(dc_engine_plan(engine, &TRAINING, NULL));
    train(engine, truth, steps, 0.01F);
    return engine;
}

START_TEST(starting_weights_follow_the_seed_and_darknets_range) {
    const char *cfg = NET("") "[conv]\nfilters=64\nsize=1\n[conv]\nfilters=256\nsize=3\nbatch_normalize=1\n";
    dc_engine *first = engine_of(cfg, (dc_engine_options){.seed = 1, .threads = 1});
    dc_engine *again = engine_of(cfg, (dc_engine_options){.seed = 1, .threads = 3});
    dc_engine *other = engine_of(cfg, (dc_engine_options){.seed = 1 + (1ULL << 40)});
    ck_assert(same_weights(first, again));
    ck_assert(!same_layer(first, other, 0) && !same_layer(first, other, 1));
    double count = 256 * 64 * 9, bound = sqrt(2.0 / (64 * 9)), sum = 0, squares = 0, most = 0;
    for (const float *w = weights_of(first, 1), *end = w + (int)count; w < end; w++) {
        sum += *w;
        squares += *w * *w;
        most = fmax(most, fabsf(*w));
    }
    ck_assert_double_eq_tol(most, bound, 1e-3 * bound);
    ck_assert_double_eq_tol(sum / count, 0, 0.01 * bound);
    ck_assert_double_eq_tol(squares / count, bound * bound / 3, 0.01 * bound * bound);
    ck_assert_float_eq(dc_engine_array(first, 1, "scales", DC_VALUES)[255], 1);
    ck_assert_float_eq(dc_engine_array(first, 1, "rolling_variance", DC_VALUES)[255], 1);
    ck_assert_float_eq(dc_engine_array(first, 1, "biases", DC_VALUES)[255], 0);
    dc_engine_destroy(first);
    dc_engine_destroy(again);
    dc_engine_destroy(other);
}
END_TEST

static const struct {
    const char *cfg;
    const float *truth;
    float rate;
} learners[] = {
    {CLASSIFIER, CLASSES, 0.05F},
    {NET("adam=1") CONV("") CONV("stride=2") CLASSIFY(3), CLASSES, 0.02F},
    {NET("") CONV("") "[dropout]\nprobability=.1\n" CLASSIFY(3), CLASSES, 0.05F},
    {TWO_HEADS(2, 7), BOXES, 0.002F},
    {NET("") CONV("stride=4") "[conv]\nfilters=7\nsize=1\nactivation=linear\n"
                              "[region]\nclasses=2\nnum=1\nanchors=1,1\nmax=3\nsoftmax=1\n",
     BOXES, 0.005F},
};

START_TEST(training_lowers_the_loss) {
    dc_engine *engine = engine_of(learners[_i].cfg, DEFAULTS);
    OK(dc_engine_plan(engine, &TRAINING, NULL));
    ck_assert_uint_eq(dc_engine_truth_floats(engine), learners[_i].truth == BOXES ? 18 : 3);
    float first = train(engine, learners[_i].truth, 1, learners[_i].rate);
    ck_assert_float_lt(train(engine, learners[_i].truth, 39, learners[_i].rate), first / 4);
    ck_assert_uint_eq(dc_engine_seen(engine), 40 * BATCH);
    ck_assert_int_eq(dc_engine_array(engine, 0, "weights", DC_ADAM_V) != NULL, _i == 1);
    dc_engine_destroy(engine);
}
END_TEST

START_TEST(update_takes_the_cfgs_keys_and_every_image_since_the_last) {
    dc_engine *engine = engine_of(NET("momentum=.5\ndecay=.1") CONV("learning_rate=2") CLASSIFY(3), DEFAULTS);
    ck_assert_ptr_null(dc_engine_array(engine, 0, "weights", DC_UPDATES));
    OK(dc_engine_plan(engine, &TRAINING, NULL));
    for (int i = 0; i < 3; i++) OK(dc_engine_add_gradients(engine, images, CLASSES, NULL, NULL));
    float *weights = weights_of(engine, 0), *updates = dc_engine_array(engine, 0, "weights", DC_UPDATES);
    float new_weights[CONV_WEIGHTS], new_updates[CONV_WEIGHTS];
    for (int i = 0; i < CONV_WEIGHTS; i++) {
        float descent = updates[i] - 0.1F * 3 * BATCH * weights[i];
        new_weights[i] = weights[i] + 2 * 0.25F / (3 * BATCH) * descent;
        new_updates[i] = 0.5F * descent;
    }
    OK(dc_engine_update(engine, 0.25F, NULL));
    ck_assert_double_lt(relative_error(weights, new_weights, CONV_WEIGHTS), 1e-6);
    ck_assert_double_lt(relative_error(updates, new_updates, CONV_WEIGHTS), 1e-6);
    dc_engine_destroy(engine);
}
END_TEST

START_TEST(predicting_between_steps_changes_no_training) {
    dc_engine *straight = trained(learners[_i].cfg, CLASSES, 4), *interrupted = trained(learners[_i].cfg, CLASSES, 2);
    for (int step = 0; step < 2; step++) {
        OK(dc_engine_plan(interrupted, &TRAINING, NULL));
        OK(dc_engine_add_gradients(interrupted, images, CLASSES, NULL, NULL));
        OK(dc_engine_plan(interrupted, &(dc_engine_setup){.width = 8, .height = 12}, NULL));
        OK(dc_engine_predict(interrupted, images, NULL));
        OK(dc_engine_update(interrupted, 0.01F, NULL));
    }
    ck_assert(same_weights(straight, interrupted));

    /* The plan for inference must have noticed that last update. */
    OK(dc_engine_plan(straight, &(dc_engine_setup){.width = 8, .height = 12}, NULL));
    OK(dc_engine_predict(straight, images, NULL));
    OK(dc_engine_predict(interrupted, images, NULL));
    ck_assert_double_eq(relative_error(dc_engine_output(interrupted, LAST), dc_engine_output(straight, LAST), 3), 0);
    dc_engine_destroy(straight);
    dc_engine_destroy(interrupted);
}
END_TEST

START_TEST(a_layer_thaws_on_time) {
    static const char *const cfgs[] = {NET("") CONV("") CONV("stopbackward=2") CLASSIFY(3),
                                       NET("") CONV("dont_update=2") CLASSIFY(3),
                                       NET("burn_in=3\nmax_batches=100") CONV("burnin_update=1") CLASSIFY(3)};
    dc_engine *fresh = trained(cfgs[_i], CLASSES, 0), *engine = trained(cfgs[_i], CLASSES, 2);
    ck_assert_double_eq(relative_error(weights_of(engine, 0), weights_of(fresh, 0), CONV_WEIGHTS), 0);
    ck_assert_float_eq(dc_engine_array(engine, 0, "biases", DC_VALUES)[0], 0);
    train(engine, CLASSES, 1, 0.01F);
    ck_assert_float_ne(dc_engine_array(engine, 0, "biases", DC_VALUES)[0], 0); /* only a gradient moves a bias */

    dc_engine_set_seen(fresh, 8); /* two of the cfg's batches */
    train(fresh, CLASSES, 1, 0.01F);
    ck_assert_float_ne(dc_engine_array(fresh, 0, "biases", DC_VALUES)[0], 0);
    dc_engine_destroy(fresh);
    dc_engine_destroy(engine);
}
END_TEST

START_TEST(dropout_draws_a_new_mask_for_each_batch) {
    dc_engine *engine = engine_of(NET("") CONV("") "[dropout]\nprobability=.5\n" CLASSIFY(3), DEFAULTS);
    OK(dc_engine_plan(engine, &(dc_engine_setup){.training = true, .outputs = (int[]){1}, .output_count = 1}, NULL));
    enum { VALUES = BATCH * 8 * 16 * 16 };
    int times_dropped[VALUES] = {0}, histogram[3] = {0};
    for (int pass = 0; pass < 2; pass++) {
        OK(dc_engine_add_gradients(engine, images, CLASSES, NULL, NULL));
        for (int i = 0; i < VALUES; i++) times_dropped[i] += dc_engine_output(engine, 1)[i] == 0;
    }
    for (int i = 0; i < VALUES; i++) histogram[times_dropped[i]]++;
    ck_assert_double_eq_tol(histogram[1], VALUES * 0.5, VALUES * 0.04);
    ck_assert_double_eq_tol(histogram[2], VALUES * 0.25, VALUES * 0.04);
    dc_engine_destroy(engine);
}
END_TEST

START_TEST(a_bad_box_is_left_out_with_one_warning) {
    dc_engine *engine = trained(TWO_HEADS(2, 7), BOXES, 0);
    float truth[COUNT(BOXES)];
    memcpy(truth, BOXES, sizeof truth);
    truth[4] = 2;
    for (int i = 0; i < 3; i++) OK(dc_engine_train(engine, images, truth, 0.001F, NULL, diagnostics));
    ck_assert_uint_eq(dc_diagnostics_size(diagnostics), 1);
    expect_diagnostic("engine-use", 19, "leaves out");
    dc_engine_destroy(engine);
}
END_TEST

/* Layers that the twin lacks. Their planar passes are tested elsewhere; here the planner must fit them in. */
#define SMOOTH(keys) "[convolutional]\nfilters=16\nsize=3\npad=1\nbatch_normalize=1\nactivation=swish\n" keys "\n"
static const char *const rare_layers[] = {
    SMOOTH("stride=2\nantialiasing=1"),
    SMOOTH("assisted_excitation=9") "[shortcut]\nfrom=0\n",
    "[conv]\nfilters=16\nsize=1\nactivation=normalize_channels_softmax\n[shortcut]\nfrom=0\n",
    "[maxpool]\nsize=2\nstride=2\nantialiasing=2\n",
    "[maxpool]\nmaxpool_depth=1\nout_channels=4\n[route]\nlayers=0,1\n",
    "[reorg]\nstride=2\n[route]\nlayers=0\n[reorg3d]\nstride=2\n[route]\nlayers=1,3\n",
    "[upsample]\nstride=-2\n",
    "[normalization]\n[shortcut]\nfrom=0\nweights_type=per_channel\nweights_normalization=softmax\n",
    "[crop]\ncrop_width=8\ncrop_height=8\nflip=1\n",
    "[maxpool]\nsize=4\nstride=4\n[local]\nfilters=8\nsize=3\npad=1\nactivation=tanh\n",
    "[implicit]\nfilters=16\n[scale_channels]\nfrom=0\n",
    DETECT(2, 7, "") "[route]\nlayers=0,1\n",
};

START_TEST(both_output_modes_agree_on_rare_layers) {
    char cfg[1000];
    snprintf(cfg, sizeof cfg, "%s%s%s", NET("max_batches=100") SMOOTH(""), rare_layers[_i],
             SMOOTH("") DETECT(2, 7, ""));
    dc_engine *engines[2];
    float losses[2];
    for (int all = 0; all < 2; all++) {
        engines[all] = engine_of(cfg, DEFAULTS);
        OK(dc_engine_plan(engines[all], &(dc_engine_setup){.training = true, .all_outputs = all}, NULL));
        OK(dc_engine_add_gradients(engines[all], images, BOXES, &losses[all], NULL));
        OK(dc_engine_plan(engines[all], &(dc_engine_setup){.all_outputs = all}, NULL));
        OK(dc_engine_predict(engines[all], images, NULL));
    }
    ck_assert_float_eq_tol(losses[0], losses[1], 1e-4F * losses[1]);
    const float *gradient = dc_engine_array(engines[0], 0, "weights", DC_UPDATES);
    ck_assert_float_ne(gradient[0], 0);
    ck_assert_double_lt(relative_error(gradient, dc_engine_array(engines[1], 0, "weights", DC_UPDATES), 16 * 27), 2e-4);
    int last = dc_network_size(dc_engine_network(engines[0])) - 1;
    ck_assert_double_lt(relative_error(dc_engine_output(engines[0], last), dc_engine_output(engines[1], last),
                                       output_floats(engines[0], last)),
                        1e-4);
    for (int all = 0; all < 2; all++) dc_engine_destroy(engines[all]);
}
END_TEST

typedef struct job {
    dc_engine *engine;
    dc_status status;
} job;

static void *train_at_two_sizes(void *context) {
    job *j = context;
    for (int step = 0; step < 6 && j->status == DC_OK; step++) {
        j->status = dc_engine_plan(j->engine, &(dc_engine_setup){.training = true, .width = step % 2 ? 12 : 16}, NULL);
        if (j->status == DC_OK) j->status = dc_engine_train(j->engine, images, CLASSES, 0.01F, NULL, NULL);
    }
    return NULL;
}

START_TEST(separate_engines_run_on_separate_threads) {
    const char *cfg = NET("") "[conv]\nfilters=64\nsize=3\npad=1\n[conv]\nfilters=48\nsize=3\npad=1\n"
                              "batch_normalize=1\n[dropout]\n" CLASSIFY(3);
    enum { ENGINES = 3 };
    job alone[ENGINES] = {0}, together[ENGINES] = {0};
    pthread_t threads[ENGINES];
    for (int i = 0; i < ENGINES; i++) {
        dc_engine_options options = {.threads = i + 1, .seed = (uint64_t)i};
        alone[i].engine = engine_of(cfg, options);
        together[i].engine = engine_of(cfg, options);
        train_at_two_sizes(&alone[i]);
    }
    for (int i = 0; i < ENGINES; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, train_at_two_sizes, &together[i]), 0);
    for (int i = 0; i < ENGINES; i++) {
        pthread_join(threads[i], NULL);
        OK(alone[i].status);
        OK(together[i].status);
        ck_assert(same_weights(alone[i].engine, together[i].engine));
        OK(dc_engine_train(together[i].engine, images, CLASSES, 0.01F, NULL, NULL)); /* planned on an ended thread */
        dc_engine_destroy(alone[i].engine);
        dc_engine_destroy(together[i].engine);
    }
}
END_TEST

/* ---- Files ---- */

static dc_engine *saved(const char *cfg, const float *truth, const char *path) {
    dc_engine *engine = trained(cfg, truth, 2);
    OK(dc_engine_save_weights(engine, path, NULL));
    return engine;
}

START_TEST(saved_weights_load_again) {
    static const char *const cfgs[] = {CLASSIFIER,
                                       NET("") CONV("flipped=1") CONV("") CONV("share_index=1") CLASSIFY(3)};
    dc_engine *engine = saved(cfgs[_i], CLASSES, "net.weights"), *opened;
    test_write_text("net.cfg", cfgs[_i]);
    OK(dc_engine_open("net.cfg", "net.weights", NULL, diagnostics, &opened));
    ck_assert(same_weights(engine, opened));
    ck_assert_uint_eq(dc_engine_seen(opened), 2 * BATCH);

    /* Loading forgets the momentum, so that these two go on alike. */
    OK(dc_engine_load_weights(engine, "net.weights", DC_WEIGHTS_TO_TRAIN, NULL));
    OK(dc_engine_plan(opened, &TRAINING, NULL));
    train(engine, CLASSES, 1, 0.01F);
    train(opened, CLASSES, 1, 0.01F);
    ck_assert(same_weights(engine, opened));
    dc_engine_destroy(engine);
    dc_engine_destroy(opened);
}
END_TEST

START_TEST(loading_reaches_a_plan_that_has_packed_its_weights) {
    dc_engine *source = saved(CLASSIFIER, CLASSES, "net.weights"), *engine = engine_of(CLASSIFIER, DEFAULTS);
    OK(dc_engine_plan(source, NULL, NULL));
    OK(dc_engine_predict(source, images, NULL));
    OK(dc_engine_plan(engine, NULL, NULL));
    OK(dc_engine_predict(engine, images, NULL));
    OK(dc_engine_load_weights(engine, "net.weights", DC_WEIGHTS_TO_PREDICT, NULL));
    OK(dc_engine_predict(engine, images, NULL));
    ck_assert_double_eq(relative_error(dc_engine_output(engine, LAST), dc_engine_output(source, LAST), 3), 0);
    dc_engine_destroy(source);
    dc_engine_destroy(engine);
}
END_TEST

/* Two biases and a 2x3 matrix, as the file holds them. */
static const struct {
    const char *layer;
    dc_weights_header header;
    float first_row[3];
} layouts[] = {
    {"[connected]\noutput=2\n", {0, 2, 5, 1ULL << 40}, {1, 2, 3}},
    {"[connected]\noutput=2\n", {0, 1, 0, 77}, {1, 2, 3}},
    {"[connected]\noutput=2\n", {0x3a83126f, 0x3f666666, 0x3a03126f, 77}, {1, 3, 5}}, /* rate, momentum and decay */
    {"[conv]\nfilters=2\nsize=1\nflipped=1\n", {0, 2, 5, 0}, {1, 3, 5}},
};

START_TEST(old_headers_and_transposed_files_load) {
    static const float values[] = {-1, -2, 1, 2, 3, 4, 5, 6};
    unsigned char file[DC_WEIGHTS_HEADER_MAX + sizeof values];
    size_t header_bytes = dc_weights_header_encode(&layouts[_i].header, file);
    memcpy(file + header_bytes, values, sizeof values);
    write_file("net.weights", file, header_bytes + sizeof values);
    char cfg[200];
    snprintf(cfg, sizeof cfg, "[net]\nwidth=1\nheight=1\nchannels=3\n%s", layouts[_i].layer);
    dc_engine *engine = engine_of(cfg, DEFAULTS);
    OK(dc_engine_load_weights(engine, "net.weights", DC_WEIGHTS_TO_PREDICT, NULL));
    ck_assert_float_eq(dc_engine_array(engine, 0, "biases", DC_VALUES)[1], -2);
    ck_assert_double_eq(relative_error(weights_of(engine, 0), layouts[_i].first_row, 3), 0);
    ck_assert_float_eq(weights_of(engine, 0)[5], 6);
    ck_assert_uint_eq(dc_engine_seen(engine), layouts[_i].header.seen);
    dc_engine_destroy(engine);
}
END_TEST

/* For each layer: l is loaded, f is fresh. */
static const struct {
    const char *source, *cfg;
    const char *refusal; /* to predict with */
    const char *layers;
} starts[] = {
    {NET("") CONV("") "[avgpool]\n[cost]\n", CLASSIFIER, "weights-short", "lf-f"},
    {TWO_HEADS(2, 7), TWO_HEADS(5, 10), "weights-classes", "lf--lf"},
    {TWO_HEADS(5, 10), TWO_HEADS(2, 7), "weights-classes", "lf--lf"},
    {NET("") CONV("") CONV("stride=2") CLASSIFY(10), CLASSIFIER, "weights-classes", "ll-f"},
    {CLASSIFIER, NET("") CONV("") CONV("stride=2") "[avgpool]\n[connected]\noutput=5\ndontload=1\n", NULL, "ll-f"},
};

START_TEST(training_starts_from_what_fits) {
    dc_engine *source = saved(starts[_i].source, BOXES, "start.weights");
    dc_engine *engine = engine_of(starts[_i].cfg, DEFAULTS), *fresh = engine_of(starts[_i].cfg, DEFAULTS);
    if (starts[_i].refusal) {
        EXPECT_FAILURE(dc_engine_load_weights(engine, "start.weights", DC_WEIGHTS_TO_PREDICT, diagnostics), DC_INVALID,
                       starts[_i].refusal, 0, "");
        ck_assert(same_weights(engine, fresh));
    }
    weights_of(engine, (int)strlen(starts[_i].layers) - 1)[0] = 100;
    OK(dc_engine_load_weights(engine, "start.weights", DC_WEIGHTS_TO_TRAIN, diagnostics));
    if (starts[_i].refusal) expect_diagnostic(_i == 0 ? "weights-backbone" : "weights-new-heads", 0, "");
    ck_assert_uint_eq(dc_engine_seen(engine), starts[_i].refusal ? 0 : 2 * BATCH);
    for (int i = 0; starts[_i].layers[i]; i++)
        if (starts[_i].layers[i] != '-')
            ck_assert_msg(same_layer(engine, starts[_i].layers[i] == 'l' ? source : fresh, i), "layer %d", i);
    dc_engine_destroy(source);
    dc_engine_destroy(engine);
    dc_engine_destroy(fresh);
}
END_TEST

START_TEST(a_bad_file_changes_nothing) {
    dc_engine_destroy(saved(CLASSIFIER, CLASSES, "good.weights"));
    size_t size;
    char *bytes = read_file("good.weights", &size);
    write_file("cut.weights", bytes, size - 6);
    test_write_text("text.weights", CLASSIFIER);
    memset(bytes + size - 4, 0xff, 4);
    write_file("nan.weights", bytes, size);
    free(bytes);
    static const char *const cases[][2] = {{"cut.weights", "weights-short"},
                                           {"text.weights", "not-weights"},
                                           {"nan.weights", "weights-nan"},
                                           {"absent.weights", "unreadable"},
                                           {".", "unreadable"}};
    dc_engine *engine = engine_of(CLASSIFIER, DEFAULTS), *fresh = engine_of(CLASSIFIER, DEFAULTS);
    for (int i = 0; i < COUNT(cases); i++) {
        EXPECT_FAILURE(dc_engine_load_weights(engine, cases[i][0], DC_WEIGHTS_TO_TRAIN, diagnostics),
                       i < 3 ? DC_INVALID : DC_IO_ERROR, cases[i][1], 0, "");
        ck_assert(same_weights(engine, fresh));
    }
    dc_engine_destroy(engine);
    dc_engine_destroy(fresh);
}
END_TEST

START_TEST(a_failed_save_keeps_the_old_file) {
    dc_engine *engine = saved(CLASSIFIER, CLASSES, "net.weights");
    EXPECT_FAILURE(dc_engine_save_weights(engine, "absent/net.weights", diagnostics), DC_IO_ERROR, "unwritable", 0,
                   "No such file");
    float good = weights_of(engine, 1)[7];
    weights_of(engine, 1)[7] = INFINITY;
    EXPECT_FAILURE(dc_engine_save_weights(engine, "net.weights", diagnostics), DC_INVALID, "weights-nan", 0, "layer 1");
    OK(dc_engine_load_weights(engine, "net.weights", DC_WEIGHTS_TO_PREDICT, NULL));
    ck_assert_float_eq(weights_of(engine, 1)[7], good);
    dc_engine_destroy(engine);
}
END_TEST

/* ---- Refusals ---- */

static const struct {
    const char *cfg;
    dc_status status;
    int line;
    const char *code, *text;
} unopenable[] = {
    {NET("") "[crnn]\noutput=4\nhidden=4\npad=1\n", DC_UNSUPPORTED, 8, "unsupported", "recurrent"},
    {NET("") "[lstm]\noutput=4\n", DC_UNSUPPORTED, 8, "unsupported", "recurrent"},
    {NET("") CONV("xnor=1"), DC_UNSUPPORTED, 14, "unsupported", "one-bit"},
    {NET("") CONV("binary=1"), DC_UNSUPPORTED, 14, "unsupported", "one-bit"},
    {NET("") "[avgpool]\n[softmax]\ntree=a.tree\n", DC_UNSUPPORTED, 10, "unsupported", "hierarchy"},
    {NET("") CONV("stride=0"), DC_INVALID, 14, "bad-value", "stride"},
};

START_TEST(opening_refuses_by_line) {
    const char *cfg = unopenable[_i].cfg;
    test_write_text("net.cfg", cfg);
    dc_network *network;
    dc_network_load("net.cfg", NULL, NULL, &network);
    for (int from_network = 0; from_network < 2; from_network++) {
        dc_engine *engine = (dc_engine *)&engine;
        EXPECT_FAILURE(from_network ? dc_engine_create(network, NULL, diagnostics, &engine)
                                    : dc_engine_open("net.cfg", NULL, NULL, diagnostics, &engine),
                       unopenable[_i].status, unopenable[_i].code, unopenable[_i].line, unopenable[_i].text);
        ck_assert_ptr_null(engine);
    }
    dc_network_destroy(network);
}
END_TEST

static const struct {
    const char *cfg;
    dc_engine_setup setup;
    dc_status status;
    int line;
    const char *code, *text;
} unplannable[] = {
    {NET("") CONV(""), {.training = true}, DC_UNSUPPORTED, 8, "unsupported", "no loss"},
    {NET("") CONV("") "[cost]\n[route]\nlayers=0\n" CLASSIFY(3),
     {.training = true},
     DC_UNSUPPORTED,
     22,
     "unsupported",
     "line 15"},
    {NET("adversarial_lr=1") CONV("") CLASSIFY(3), {.training = true}, DC_UNSUPPORTED, 7, "unsupported", "adversarial"},
    {NET("") DETECT(2, 7, "truth_thresh=.5"), {.training = true}, DC_UNSUPPORTED, 12, "unsupported", "truth_thresh"},
    {NET("") "[connected]\noutput=2\n", {.width = 8}, DC_UNSUPPORTED, 8, "unsupported", "16x16"},
    {NET("") CONV("") "[maxpool]\nstride=2\n[upsample]\n[route]\nlayers=0,2\n",
     {.width = 15},
     DC_INVALID,
     19,
     "input-size",
     ""},
    {CLASSIFIER, {.width = -1}, DC_INVALID, 0, "engine-use", "-1x0"},
    {CLASSIFIER, {.batch = -2}, DC_INVALID, 0, "engine-use", "-2"},
    {CLASSIFIER, {.output_count = 1}, DC_INVALID, 0, "engine-use", "outputs"},
    {CLASSIFIER, {.outputs = (const int[]){5}, .output_count = 1}, DC_INVALID, 0, "engine-use", "no layer 5"},
    {CLASSIFIER, {.width = 4096, .height = 4096, .batch = 1 << 20}, DC_NO_MEMORY, 0, "no-memory", "memory"},
};

START_TEST(a_refused_plan_leaves_the_engine_usable) {
    dc_engine *engine = engine_of(unplannable[_i].cfg, DEFAULTS);
    EXPECT_FAILURE(dc_engine_plan(engine, &unplannable[_i].setup, diagnostics), unplannable[_i].status,
                   unplannable[_i].code, unplannable[_i].line, unplannable[_i].text);
    EXPECT_MISUSE(dc_engine_predict(engine, images, diagnostics), "dc_engine_plan");
    OK(dc_engine_plan(engine, NULL, NULL));
    OK(dc_engine_predict(engine, images, NULL));
    dc_engine_destroy(engine);
}
END_TEST

START_TEST(calls_out_of_order_are_refused) {
    dc_engine *engine = engine_of(CLASSIFIER, DEFAULTS), *other;
    EXPECT_MISUSE(dc_engine_create(dc_engine_network(engine), &(dc_engine_options){.threads = -1}, diagnostics, &other),
                  "threads");
    EXPECT_FAILURE(dc_engine_open("absent.cfg", NULL, NULL, diagnostics, &other), DC_IO_ERROR, "unreadable", 0, "");
    ck_assert_ptr_null(dc_engine_array(engine, 2, "weights", DC_VALUES));
    ck_assert_ptr_null(dc_engine_array(engine, 0, "wieghts", DC_VALUES));
    ck_assert_ptr_null(dc_engine_array(engine, LAST + 1, "weights", DC_VALUES));

    OK(dc_engine_plan(engine, NULL, NULL));
    ck_assert_ptr_null(dc_engine_output(engine, LAST));
    EXPECT_MISUSE(dc_engine_predict(engine, NULL, diagnostics), "null");
    EXPECT_MISUSE(dc_engine_train(engine, images, CLASSES, 0.1F, NULL, diagnostics), "dc_engine_plan");
    OK(dc_engine_predict(engine, images, NULL));
    for (int i = -1; i <= LAST + 1; i++) ck_assert_int_eq(!!dc_engine_output(engine, i), i == LAST - 1 || i == LAST);

    OK(dc_engine_plan(engine, &TRAINING, NULL));
    EXPECT_MISUSE(dc_engine_predict(engine, images, diagnostics), "without training");
    EXPECT_MISUSE(dc_engine_update(engine, 0.1F, diagnostics), "dc_engine_add_gradients");
    EXPECT_MISUSE(dc_engine_train(engine, images, NULL, 0.1F, NULL, diagnostics), "null");
    EXPECT_MISUSE(dc_engine_train(engine, images, CLASSES, NAN, NULL, diagnostics), "rate");
    ck_assert_uint_eq(dc_engine_seen(engine), 0);
    dc_engine_destroy(engine);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("engine");
    TCase *tests = tcase_create("api");
    suite_add_tcase(suite, tests);
    test_use_fresh_folders(tests);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, starting_weights_follow_the_seed_and_darknets_range);
    tcase_add_loop_test(tests, training_lowers_the_loss, 0, COUNT(learners));
    tcase_add_test(tests, update_takes_the_cfgs_keys_and_every_image_since_the_last);
    tcase_add_loop_test(tests, predicting_between_steps_changes_no_training, 0, 3); /* the classifiers */
    tcase_add_loop_test(tests, a_layer_thaws_on_time, 0, 3);
    tcase_add_test(tests, dropout_draws_a_new_mask_for_each_batch);
    tcase_add_test(tests, a_bad_box_is_left_out_with_one_warning);
    tcase_add_loop_test(tests, both_output_modes_agree_on_rare_layers, 0, COUNT(rare_layers));
    tcase_add_test(tests, separate_engines_run_on_separate_threads);
    tcase_add_loop_test(tests, saved_weights_load_again, 0, 2);
    tcase_add_test(tests, loading_reaches_a_plan_that_has_packed_its_weights);
    tcase_add_loop_test(tests, old_headers_and_transposed_files_load, 0, COUNT(layouts));
    tcase_add_loop_test(tests, training_starts_from_what_fits, 0, COUNT(starts));
    tcase_add_test(tests, a_bad_file_changes_nothing);
    tcase_add_test(tests, a_failed_save_keeps_the_old_file);
    tcase_add_loop_test(tests, opening_refuses_by_line, 0, COUNT(unopenable));
    tcase_add_loop_test(tests, a_refused_plan_leaves_the_engine_usable, 0, COUNT(unplannable));
    tcase_add_test(tests, calls_out_of_order_are_refused);
    return suite;
}
