/* The engine against its twin, on seeded random networks. DARKCONV_TEST_SEEDS says how many, DARKCONV_TEST_FIRST_SEED
 * where they start, and DARKCONV_TEST_CFG names a cfg to run in their place, to narrow a failure down. */
#include "base/parallel.h"
#include "base/random.h"
#include "engine/api/describe.h"
#include "engine/api/parameters.h"
#include "engine/graph.h"
#include "engine/random_cfg.h"
#include "engine/twin.h"
#include "engine/update.h"
#include "simd/isa.h"
#include "support/support.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Of the largest value in the tensor. */
static const double OUTPUT_TOLERANCE = 1e-4, GRADIENT_TOLERANCE = 2e-4;

typedef enum visibility { FEWEST, SOME, ALL, ALL_IN_CALLERS_BUFFERS, VISIBILITIES } visibility;

typedef struct trial {
    int seed;
    uint64_t random;
    random_cfg cfg;
    dc_network *network;
    twin *twin;
    bool backward;
    double largest_gradient, largest_delta;
    char run[200];        /* what is being run, for a failure's message */
    uint64_t fingerprint; /* of every result that has been compared */
} trial;

static bool one_in(trial *t, int n) { return dc_random_between(&t->random, 1, n) == 1; }

static int env_number(const char *name, int fallback) {
    const char *text = getenv(name);
    return text && *text ? (int)strtol(text, NULL, 10) : fallback;
}

#define FAIL(t, format, ...)                                                                                           \
    do {                                                                                                               \
        fprintf(stderr, "--- seed %d:\n%s\n", (t)->seed, (t)->cfg.text);                                               \
        ck_abort_msg("seed %d, %s, %s: " format, (t)->seed, dc_isa_name(dc_isa_default()), (t)->run, __VA_ARGS__);     \
    } while (0)

static double largest(const double *values, size_t count) {
    double most = 0;
    for (size_t i = 0; i < count; i++) most = fmax(most, fabs(values[i]));
    return most;
}

typedef struct expectation {
    const char *what;
    int layer;
    const double *values;
    size_t count;
    double offset; /* what the buffer held before the values were added to it */
    double tolerance;
    double noise; /* the size of the terms whose rounding remains even where they cancel */
} expectation;

static void expect(trial *t, const float *found, expectation e) {
    if (e.count == 0) return;
    if (!found) FAIL(t, "the %s of layer %d is missing", e.what, e.layer);
    double allowed = e.tolerance * (largest(e.values, e.count) + e.noise);
    for (size_t i = 0; i < e.count; i++) {
        if (!(fabs(found[i] - e.offset - e.values[i]) <= allowed))
            FAIL(t, "%s of layer %d [%s], value %zu of %zu, is %.7g but should be %.7g within %.2g", e.what, e.layer,
                 t->twin->layers[e.layer].cfg->section, i, e.count, found[i] - e.offset, e.values[i], allowed);
        uint32_t bits;
        memcpy(&bits, &found[i], sizeof bits);
        t->fingerprint = (t->fingerprint ^ bits) * 0x100000001b3U;
    }
}

static bool has_type(const trial *t, int layer, dc_layer_type type) {
    return layer < t->twin->count && t->twin->layers[layer].cfg->type == type;
}

/* As in Darknet, these have the output and the delta of the layer before them. */
static bool borrows_memory(const trial *t, int layer) {
    return has_type(t, layer, DC_LAYER_DROPOUT) || has_type(t, layer, DC_LAYER_EMPTY);
}

static void expect_output(trial *t, int layer, const float *found) {
    const twin_layer *l = &t->twin->layers[layer];
    if (t->twin->training && has_type(t, layer + 1, DC_LAYER_DROPOUT)) return;
    expect(t, found,
           (expectation){.what = "output",
                         .layer = layer,
                         .values = l->y,
                         .count = l->count,
                         .tolerance = OUTPUT_TOLERANCE,
                         .noise = 0.1});
}

static void expect_delta(trial *t, int layer, const float *found, double offset) {
    const twin_layer *l = &t->twin->layers[layer];
    expect(t, found,
           (expectation){.what = "delta",
                         .layer = layer,
                         .values = l->delta,
                         .count = l->count,
                         .offset = offset,
                         .tolerance = GRADIENT_TOLERANCE,
                         .noise = 0.02 * t->largest_delta});
}

static void fill(float *values, size_t count, float value) {
    for (size_t i = 0; values && i < count; i++) values[i] = value;
}

static void narrow(float *to, const double *from, size_t count) {
    for (size_t i = 0; i < count; i++) to[i] = (float)from[i];
}

static float *floats(size_t count) {
    float *values = malloc((count ? count : 1) * sizeof *values);
    if (!values) abort();
    fill(values, count, NAN);
    return values;
}

/* The parameters under test belong to either an engine or bare descriptions. */
typedef struct subject {
    dc_engine *engine;
    const dc_description *layers;
} subject;

static float *array_of(subject s, int layer, twin_array array, dc_array kind) {
    const char *name = twin_array_names[array];
    return s.engine ? dc_engine_array(s.engine, layer, name, kind) : dc_find_array(&s.layers[layer], name, kind);
}

/* Gradients must be added to what is there. */
static float earlier_gradient(const trial *t) { return (float)(0.01 * t->largest_gradient); }

static void set_parameters(const trial *t, subject s) {
    for (int i = 0; i < t->twin->count; i++)
        for (twin_array a = 0; a < TWIN_ARRAYS; a++) {
            const twin_tensor *tensor = &t->twin->layers[i].tensors[a];
            narrow(array_of(s, i, a, DC_VALUES), tensor->start, tensor->count);
            fill(array_of(s, i, a, DC_UPDATES), tensor->count, earlier_gradient(t));
        }
}

static void expect_parameters(trial *t, subject s) {
    for (int i = t->twin->count - 1; i >= 0; i--)
        for (twin_array a = 0; a < TWIN_ARRAYS; a++) {
            const twin_tensor *tensor = &t->twin->layers[i].tensors[a];
            expectation e = {.what = twin_array_names[a], .layer = i, .count = tensor->count};
            e.values = a <= SCALES ? tensor->start : tensor->after;
            e.tolerance = a <= SCALES ? 0 : OUTPUT_TOLERANCE / 10;
            e.noise = largest(tensor->start, tensor->count) + 0.1; /* the old mean and the new may cancel */
            expect(t, array_of(s, i, a, DC_VALUES), e);
            if (a > SCALES || !t->backward) continue;
            static const char *const names[] = {"weights' gradient", "biases' gradient", "scales' gradient"};
            e.what = names[a];
            e.values = tensor->updates;
            e.offset = earlier_gradient(t);
            e.tolerance = GRADIENT_TOLERANCE;
            e.noise = 0.02 * t->largest_gradient;
            expect(t, array_of(s, i, a, DC_UPDATES), e);
        }
}

/* A [dropout]'s mask depends on the seed and the layer's place and shape alone, so running it on ones shows it. */
static void find_mask(const trial *t, int index) {
    twin_layer *l = &t->twin->layers[index];
    dc_description *layers = calloc((size_t)index + 1, sizeof *layers);
    if (!layers) abort();
    for (int i = 0; i <= index; i++) {
        layers[i].type = i == index ? DC_LAYER_DROPOUT : DC_LAYER_ACTIVATION;
        layers[i].shape = l->cfg->output;
        layers[i].visible = true;
    }
    layers[index].options.dropout.probability = (float)dc_layer_float(l->cfg, "probability");
    dc_graph graph = {
        .layers = layers, .count = index + 1, .input = l->cfg->output, .batch = t->twin->batch, .training = true};
    float *ones = floats(l->count);
    fill(ones, l->count, 1);
    dc_graph_plan *plan;
    ck_assert_int_eq(dc_graph_plan_create(&graph, &(dc_refusal){0}, &plan), DC_OK);
    dc_batch batch = {.input = ones, .seed = (uint64_t)t->seed};
    for (int i = 0; i <= index; i++) ck_assert_int_eq(dc_graph_forward(plan, &batch, i), DC_OK);
    const float *kept = dc_graph_output(plan, index);
    for (size_t i = 0; i < l->count; i++) l->mask[i] = kept[i] ? 1 / (1 - dc_layer_float(l->cfg, "probability")) : 0;
    dc_graph_plan_destroy(plan);
    free(ones);
    free(layers);
}

static void make_twin(trial *t, const dc_network *network, int batch) {
    if (t->twin) twin_destroy(t->twin);
    t->twin = twin_create(network, batch);
    dc_description *layers;
    ck_assert_int_eq(dc_describe_network(network, NULL, &layers), DC_OK);
    dc_freeze_layers(layers, t->twin->count, 0, 1);
    for (int i = 0; i < t->twin->count; i++) {
        t->twin->layers[i].frozen = layers[i].frozen;
        if (layers[i].type == DC_LAYER_DROPOUT) find_mask(t, i);
    }
    dc_free_descriptions(layers, t->twin->count);
}

/* Runs the twin on random values. False if it finds none at which the gradients are safe from rounding. */
static bool run_twin(trial *t, bool training, bool backward) {
    twin *net = t->twin;
    net->training = training;
    t->backward = backward;
    t->largest_gradient = t->largest_delta = 0;
    for (int tries = 0; tries == 0 || (backward && net->fragile); tries++) {
        if (tries == 4) return false;
        twin_draw(net, &t->random);
        twin_forward(net, backward);
    }
    if (!backward) return true;
    twin_backward(net);
    for (const twin_layer *l = net->layers; l < net->layers + net->count; l++) {
        t->largest_delta = fmax(t->largest_delta, largest(l->delta, l->count));
        for (const twin_tensor *tensor = l->tensors; tensor < l->tensors + TWIN_ARRAYS; tensor++)
            t->largest_gradient = fmax(t->largest_gradient, largest(tensor->updates, tensor->count));
    }
    return true;
}

static void next_network(trial *t, random_cfg_rules rules) {
    make_random_cfg(&t->random, rules, &t->cfg);
    const char *path = getenv("DARKCONV_TEST_CFG");
    FILE *given = path ? fopen(path, "re") : NULL;
    if (given) {
        t->cfg = (random_cfg){0};
        ck_assert_uint_gt(fread(t->cfg.text, 1, sizeof t->cfg.text - 1, given), 0);
        fclose(given);
    }
    dc_network_destroy(t->network);
    ck_assert_int_eq(dc_network_parse(t->cfg.text, strlen(t->cfg.text), "random.cfg", NULL, NULL, &t->network), DC_OK);
    t->cfg.batch = dc_network_mini_batch(t->network);
    make_twin(t, t->network, t->cfg.batch);
}

static trial start_trial(int seed, uint64_t stream) {
    return (trial){.seed = seed, .random = stream << 32 | dc_scramble((uint32_t)seed)};
}

static void end_trial(trial *t) {
    twin_destroy(t->twin);
    dc_network_destroy(t->network);
}

static int some_threads(trial *t) { return (const int[]){1, 2, 3, 7}[dc_random_between(&t->random, 0, 3)]; }

/* ---- Through graph.h, as a host calls it ---- */

typedef struct host {
    dc_description *layers;
    dc_graph graph;
    dc_graph_plan *plan;
    float *input, *input_delta, *truth;
    bool has_all_deltas; /* a frozen layer, or the lack of anything to learn, lets the plan leave some out */
} host;

static bool is_injected(const twin_layer *l) { return l->injected[0] != 0; }

static void inject(trial *t, int layer) {
    twin_layer *l = &t->twin->layers[layer];
    if (l->cfg->type == DC_LAYER_COST || borrows_memory(t, layer + 1)) return;
    for (size_t i = 0; i < l->count; i++) l->injected[i] = (float)(2 * dc_random(&t->random) - 1);
}

static void choose_buffers(trial *t, visibility shown, host *h) {
    for (int i = 0; i < t->twin->count; i++) {
        const twin_layer *l = &t->twin->layers[i];
        dc_description *layer = &h->layers[i];
        int last_borrower = i;
        while (borrows_memory(t, last_borrower + 1)) last_borrower++;
        bool has_gradient = t->backward && is_injected(&t->twin->layers[last_borrower]);
        bool needed = i == t->twin->count - 1 || has_gradient;
        layer->visible = needed || shown >= ALL || (shown == SOME && one_in(t, 3));
        if (!layer->visible) continue;
        if (borrows_memory(t, i)) {
            layer->output = layer[-1].output;
            layer->delta = layer[-1].delta;
            continue;
        }
        if (shown == ALL_IN_CALLERS_BUFFERS || (shown == SOME && one_in(t, 2))) layer->output = floats(l->count);
        if (t->backward && (needed || layer->output)) layer->delta = floats(l->count);
    }
}

static void start_host(trial *t, visibility shown, host *h) {
    const twin *net = t->twin;
    ck_assert_int_eq(dc_describe_network(t->network, NULL, &h->layers), DC_OK);
    ck_assert_int_eq(dc_allocate_values(t->network, h->layers), DC_OK);
    if (t->backward) ck_assert_int_eq(dc_allocate_updates(t->network, h->layers), DC_OK);
    choose_buffers(t, shown, h);
    h->graph = (dc_graph){.layers = h->layers,
                          .count = net->count,
                          .input = net->layers[-1].cfg->output,
                          .batch = net->batch,
                          .training = net->training,
                          .backward = t->backward};
    h->graph.input_gradient = t->backward && one_in(t, 2);
    h->graph.weights_may_change = one_in(t, 2);
    h->has_all_deltas = h->graph.input_gradient;
    for (int i = 0; i < net->count; i++) {
        h->layers[i].frozen = net->layers[i].frozen;
        h->has_all_deltas &= !net->layers[i].frozen.gradient;
    }
    h->input = floats(net->layers[-1].count);
    h->input_delta = floats(net->layers[-1].count);
    h->truth = floats(net->truth_floats * (size_t)net->batch);
    narrow(h->truth, net->truth, net->truth_floats * (size_t)net->batch);
}

static void end_host(const trial *t, host *h) {
    dc_graph_plan_destroy(h->plan);
    for (int i = 0; i < h->graph.count; i++) {
        if (borrows_memory(t, i)) continue;
        free(h->layers[i].output);
        free(h->layers[i].delta);
    }
    dc_free_parameters(h->layers, h->graph.count);
    dc_free_descriptions(h->layers, h->graph.count);
    free(h->input);
    free(h->input_delta);
    free(h->truth);
}

static void run_host(trial *t, const host *h, bool compare) {
    const twin *net = t->twin;
    float earlier_delta = (float)(0.01 * t->largest_delta);
    fill(h->input_delta, net->layers[-1].count, earlier_delta);
    dc_batch batch = {.input = h->input,
                      .input_delta = h->graph.input_gradient ? h->input_delta : NULL,
                      .truth = net->training && net->truth_floats ? h->truth : NULL,
                      .truth_floats = (int)net->truth_floats,
                      .seed = (uint64_t)t->seed};
    for (int i = 0; i < net->count; i++)
        if (h->layers[i].delta) narrow(h->layers[i].delta, net->layers[i].injected, net->layers[i].count);
    for (int i = 0; i < net->count; i++) {
        if (dc_graph_forward(h->plan, &batch, i) != DC_OK) FAIL(t, "layer %d's forward pass failed", i);
        if (compare && h->layers[i].visible) expect_output(t, i, dc_graph_output(h->plan, i));
    }
    for (int i = net->count - 1; t->backward && i >= 0; i--) {
        bool has_delta = h->layers[i].delta && !has_type(t, i, DC_LAYER_COST) && !has_type(t, i, DC_LAYER_EMPTY);
        if (compare && has_delta && h->has_all_deltas) expect_delta(t, i, h->layers[i].delta, 0);
        if (dc_graph_backward(h->plan, &batch, i) != DC_OK) FAIL(t, "layer %d's backward pass failed", i);
    }
    if (!compare) return;
    for (int i = 0; i < net->count; i++) /* they must outlast the passes */
        if (h->layers[i].visible)
            expect_output(t, i, h->layers[i].output ? h->layers[i].output : dc_graph_output(h->plan, i));
    if (h->graph.input_gradient) expect_delta(t, -1, h->input_delta, earlier_delta);
    expect_parameters(t, (subject){.layers = h->layers});
}

static void describe_run(trial *t, const host *h, int threads) {
    int used = snprintf(t->run, sizeof t->run, "%d threads, training %d, backward %d, input gradient %d, visible ",
                        threads, h->graph.training, h->graph.backward, h->graph.input_gradient);
    for (int i = 0; i < h->graph.count && used < (int)sizeof t->run - 1; i++)
        t->run[used++] = "-vodb"[h->layers[i].visible + !!h->layers[i].output + 2 * !!h->layers[i].delta];
    t->run[used] = '\0'; /* for each layer: private, visible, or in the caller's output, delta or both */
}

static void check_graph(trial *t, visibility shown) {
    int threads = some_threads(t);
    dc_use_threads(threads);
    host h = {0};
    subject s = {0};
    start_host(t, shown, &h);
    s.layers = h.layers;
    describe_run(t, &h, threads);

    /* A first pass with other weights and an input of NaN spoils every buffer and packed copy. */
    set_parameters(t, s);
    for (int i = 0; i < h.graph.count; i++)
        fill(h.layers[i].parameters.weights.values, h.layers[i].parameters.weights.count, 7);
    dc_refusal refusal;
    if (dc_graph_plan_create(&h.graph, &refusal, &h.plan) != DC_OK)
        FAIL(t, "layer %d is refused: %s", refusal.layer, refusal.reason);
    run_host(t, &h, false);

    narrow(h.input, t->twin->layers[-1].y, t->twin->layers[-1].count);
    uint64_t fingerprints[2];
    for (int repeat = 0; repeat < 2; repeat++) {
        set_parameters(t, s);
        if (!h.graph.weights_may_change) dc_graph_weights_changed(h.plan);
        if (!dc_graph_plan_fits(h.plan, &h.graph)) FAIL(t, "%s", "the plan no longer fits its graph");
        t->fingerprint = 0;
        run_host(t, &h, true);
        fingerprints[repeat] = t->fingerprint;
    }
    if (fingerprints[0] != fingerprints[1]) FAIL(t, "%s", "the same pass gave other bits the second time");
    end_host(t, &h);
}

static void check_visibilities(trial *t) {
    for (visibility shown = 0; shown < VISIBILITIES; shown++) check_graph(t, shown);
}

enum { MOST_NETWORKS = 20 };

START_TEST(graph_agrees_with_twin) {
    trial t = start_trial(_i, 1);
    int networks = 0;
    do {
        ck_assert_int_lt(networks++, MOST_NETWORKS);
        next_network(&t, (random_cfg_rules){.dropout = true});
        inject(&t, t.twin->count - 1);
        if (one_in(&t, 4)) inject(&t, dc_random_between(&t.random, 0, t.twin->count - 1));
    } while (!run_twin(&t, true, true));
    check_visibilities(&t);

    run_twin(&t, false, false);
    check_visibilities(&t);

    /* Rarer: a gradient through the rolling statistics, and batch statistics with no gradient. */
    bool training = _i % 8 == 3;
    if (_i % 8 >= 2 && _i % 8 <= 3 && run_twin(&t, training, !training)) {
        check_graph(&t, FEWEST);
        check_graph(&t, ALL_IN_CALLERS_BUFFERS);
    }
    end_trial(&t);
}
END_TEST

/* ---- Through engine.h, as a program calls it ---- */

static void run_engine(trial *t, dc_engine *engine, const dc_engine_setup *setup) {
    const twin *net = t->twin;
    if (dc_engine_plan(engine, setup, NULL) != DC_OK) FAIL(t, "%s", "planning failed");
    set_parameters(t, (subject){.engine = engine});
    dc_engine_weights_changed(engine);
    ck_assert_uint_eq(dc_engine_truth_floats(engine), net->truth_floats);
    float *images = floats(net->layers[-1].count), *truth = floats(net->truth_floats * (size_t)net->batch);
    narrow(images, net->layers[-1].y, net->layers[-1].count);
    narrow(truth, net->truth, net->truth_floats * (size_t)net->batch);
    float loss = 0;
    dc_status status = net->training ? dc_engine_add_gradients(engine, images, truth, &loss, NULL)
                                     : dc_engine_predict(engine, images, NULL);
    if (status != DC_OK) FAIL(t, "the pass failed: %s", dc_status_text(status));
    free(images);
    free(truth);

    int costs = 0;
    for (int i = 0; i < net->count; i++) {
        costs += net->layers[i].cfg->type == DC_LAYER_COST;
        bool listed = setup->output_count && (setup->outputs[0] == i || setup->outputs[1] == i);
        if (setup->all_outputs || listed || i >= net->count - 2) expect_output(t, i, dc_engine_output(engine, i));
    }
    double expected = net->loss / costs / net->batch;
    if (!(fabs(loss - expected) <= OUTPUT_TOLERANCE * expected)) FAIL(t, "the loss is %g, not %g", loss, expected);
    expect_parameters(t, (subject){.engine = engine});
}

/* Two engines take the same plans in turn, and must give the same bits. */
static void check_engines(trial *t, dc_engine *engines[2], int threads) {
    dc_shape size = t->twin->layers[-1].cfg->output;
    int outputs[2];
    for (int i = 0; i < 2; i++) outputs[i] = dc_random_between(&t->random, 0, t->twin->count - 1);
    dc_engine_setup setup = {
        .width = size.w, .height = size.h, .batch = t->twin->batch, .training = t->twin->training, .outputs = outputs};
    setup.all_outputs = one_in(t, 3);
    setup.output_count = one_in(t, 3) ? 2 : 0;
    snprintf(t->run, sizeof t->run, "engine, %d threads, %dx%d, batch %d, training %d, all outputs %d, or %d of %d, %d",
             threads, size.w, size.h, setup.batch, setup.training, setup.all_outputs, setup.output_count, outputs[0],
             outputs[1]);
    uint64_t fingerprints[2];
    for (int i = 0; i < 2; i++) {
        t->fingerprint = 0;
        run_engine(t, engines[i], &setup);
        fingerprints[i] = t->fingerprint;
    }
    if (fingerprints[0] != fingerprints[1]) FAIL(t, "%s", "two engines gave different bits");
}

START_TEST(resized_engine_agrees_with_twin) {
    trial t = start_trial(_i, 2);
    int networks = 0;
    do {
        ck_assert_int_lt(networks++, MOST_NETWORKS);
        next_network(&t, (random_cfg_rules){.ends_in_cost = true});
    } while (!run_twin(&t, true, true));
    dc_engine_options options = {.threads = some_threads(&t)};
    dc_engine *engines[2];
    for (int i = 0; i < 2; i++) ck_assert_int_eq(dc_engine_create(t.network, &options, NULL, &engines[i]), DC_OK);
    check_engines(&t, engines, options.threads);

    dc_network *resized;
    ck_assert_int_eq(dc_network_resize(t.network, t.cfg.other_width, t.cfg.other_height, NULL, &resized), DC_OK);
    make_twin(&t, resized, 1);
    run_twin(&t, false, false);
    check_engines(&t, engines, options.threads);
    make_twin(&t, resized, t.cfg.batch);
    if (run_twin(&t, true, true)) check_engines(&t, engines, options.threads);

    for (int i = 0; i < 2; i++) dc_engine_destroy(engines[i]);
    end_trial(&t);
    dc_network_destroy(resized);
}
END_TEST

Suite *test_suite(void) {
    int first = env_number("DARKCONV_TEST_FIRST_SEED", 0),
        count = env_number("DARKCONV_TEST_SEEDS", dc_isa_default() == DC_ISA_SCALAR ? SEEDS / 3 : SEEDS);
    Suite *suite = suite_create("engine graphs");
    TCase *graphs = tcase_create("graph"), *engines = tcase_create("engine");
    tcase_set_timeout(graphs, 300);
    tcase_set_timeout(engines, 300);
    tcase_add_loop_test(graphs, graph_agrees_with_twin, first, first + count);
    tcase_add_loop_test(engines, resized_engine_agrees_with_twin, first, first + (count + 2) / 3);
    suite_add_tcase(suite, graphs);
    suite_add_tcase(suite, engines);
    return suite;
}
