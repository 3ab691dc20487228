/* The public engine: a network, its parameters, and one plan at a time. */
#include "base/cpu.h"
#include "base/parallel.h"
#include "engine/api/describe.h"
#include "engine/api/internals.h"
#include "engine/api/parameters.h"
#include "engine/api/weights_file.h"
#include "engine/graph.h"
#include "engine/update.h"

#include <math.h>
#include <stdlib.h>

struct dc_engine {
    dc_engine_options options;
    dc_network *network; /* at the cfg's size */
    dc_network *resized; /* at the planned size, where that is another */
    dc_description *layers;
    int count;
    bool has_updates; /* their arrays come with the first plan for training */

    dc_graph graph;
    dc_graph_plan *plan;
    bool has_outputs;    /* a forward pass has run on this plan */
    size_t truth_floats; /* at the planned size */

    uint64_t seen;
    uint64_t iteration;   /* the one that the next update ends, from 1 */
    int images_to_update; /* those whose gradients await it */
    bool warned_of_labels;
};

static const dc_layer *net_of(const dc_engine *engine) { return dc_network_layer(engine->network, -1); }

#define MISUSE(engine, diagnostics, ...)                                                                               \
    (dc_diagnostics_add(diagnostics, DC_ERROR, "engine-use", dc_network_name((engine)->network), __VA_ARGS__),         \
     DC_INVALID)

/* Gives running out of memory its diagnostic. Every other failure has one already. */
static dc_status reported(dc_status status, const dc_network *network, const char *what, dc_diagnostics *diagnostics) {
    if (status == DC_NO_MEMORY)
        dc_diagnostics_add(diagnostics, DC_ERROR, "no-memory", dc_network_name(network),
                           "there is not enough memory for %s", what);
    return status;
}

/* Linux grants more memory than it has, and kills the process that uses it. Small amounts are not worth the asking. */
static dc_status check_room(size_t bytes) {
    size_t room = bytes < 64 << 20 ? 0 : dc_free_memory();
    return room && bytes > room ? DC_NO_MEMORY : DC_OK;
}

/* Returns the setting to give back to dc_use_threads(). */
static int use_own_threads(const dc_engine *engine) {
    int before = dc_use_threads(engine->options.threads);
    if (engine->options.threads == 0) dc_use_threads(before);
    return before;
}

static dc_stored_model model_of(const dc_engine *engine) {
    return (dc_stored_model){.network = engine->network, .layers = engine->layers, .seed = engine->options.seed};
}

/* Reads the cfg again. The caller has seen its warnings, so they are repeated only beside an error. */
static dc_status read_at_size(const dc_network *network, int width, int height, dc_diagnostics *diagnostics,
                              dc_network **out) {
    dc_status status = dc_network_resize(network, width, height, NULL, out);
    if (status == DC_OK) return DC_OK;
    dc_network_destroy(*out);
    status = dc_network_resize(network, width, height, diagnostics, out);
    if (status == DC_OK) return DC_OK;
    dc_network_destroy(*out);
    *out = NULL;
    return status;
}

/* Takes over the network. The parameters are left unset. */
static dc_status build(dc_network *network, const dc_engine_options *options, dc_diagnostics *diagnostics,
                       dc_engine **out) {
    dc_engine *engine = *out = calloc(1, sizeof *engine);
    if (!engine) {
        reported(DC_NO_MEMORY, network, "the engine", diagnostics);
        dc_network_destroy(network);
        return DC_NO_MEMORY;
    }
    engine->network = network;
    engine->count = dc_network_size(network);
    engine->truth_floats = dc_truth_floats(network);
    engine->iteration = 1;
    if (options) engine->options = *options;
    if (engine->options.threads < 0 || engine->options.threads > DC_MOST_THREADS)
        return MISUSE(engine, diagnostics, "threads is %d, but must be from 0 to %d", engine->options.threads,
                      DC_MOST_THREADS);
    dc_status status = dc_describe_network(network, diagnostics, &engine->layers);
    if (status == DC_OK) status = check_room((size_t)dc_weights_bytes(network));
    if (status == DC_OK) status = dc_allocate_values(network, engine->layers);
    return reported(status, network, "the weights", diagnostics);
}

static void draw_weights(dc_engine *engine) {
    int threads = use_own_threads(engine);
    for (int i = 0; i < engine->count; i++) {
        const dc_layer *layer = dc_network_layer(engine->network, i);
        for (int k = 0; k < layer->tensor_count; k++)
            dc_draw_tensor(layer, &layer->tensors[k], engine->options.seed, &engine->layers[i]);
    }
    dc_use_threads(threads);
}

/* Takes over the network. */
static dc_status start(dc_network *network, const char *weights, const dc_engine_options *options,
                       dc_diagnostics *diagnostics, dc_engine **out) {
    dc_engine *engine;
    dc_status status = build(network, options, diagnostics, &engine);
    if (status == DC_OK && weights)
        status = dc_engine_load_weights(engine, weights, DC_WEIGHTS_TO_PREDICT, diagnostics);
    if (status == DC_OK && !weights) draw_weights(engine);
    if (status == DC_OK)
        *out = engine;
    else
        dc_engine_destroy(engine);
    return status;
}

dc_status dc_engine_create(const dc_network *network, const dc_engine_options *options, dc_diagnostics *diagnostics,
                           dc_engine **out) {
    *out = NULL;
    dc_network *copy;
    dc_status status = read_at_size(network, 0, 0, diagnostics, &copy);
    if (status != DC_OK) return reported(status, network, "the network", diagnostics);
    return start(copy, NULL, options, diagnostics, out);
}

dc_status dc_engine_open(const char *cfg, const char *weights, const dc_engine_options *options,
                         dc_diagnostics *diagnostics, dc_engine **out) {
    *out = NULL;
    dc_network *network;
    dc_status status = dc_network_load(cfg, NULL, diagnostics, &network);
    if (status == DC_OK) return start(network, weights, options, diagnostics, out);
    dc_network_destroy(network);
    return status;
}

static void drop_plan(dc_engine *engine) {
    if (engine->plan) dc_graph_plan_destroy(engine->plan);
    engine->plan = NULL;
    engine->has_outputs = false;
}

void dc_engine_destroy(dc_engine *engine) {
    if (!engine) return;
    drop_plan(engine);
    dc_free_parameters(engine->layers, engine->count);
    dc_free_descriptions(engine->layers, engine->count);
    dc_network_destroy(engine->resized);
    dc_network_destroy(engine->network);
    free(engine);
}

dc_status dc_engine_load_weights(dc_engine *engine, const char *path, dc_weights_use use, dc_diagnostics *diagnostics) {
    dc_stored_model model = model_of(engine);
    uint64_t seen;
    int threads = use_own_threads(engine);
    dc_status status = dc_read_weights_file(&model, path, use, diagnostics, &seen);
    dc_use_threads(threads);
    dc_engine_weights_changed(engine);
    if (status != DC_OK) return reported(status, engine->network, "loading the weights", diagnostics);
    dc_forget_training(engine->layers, engine->count);
    engine->images_to_update = 0;
    dc_engine_set_seen(engine, seen);
    return DC_OK;
}

dc_status dc_engine_save_weights(const dc_engine *engine, const char *path, dc_diagnostics *diagnostics) {
    dc_stored_model model = model_of(engine);
    return dc_write_weights_file(&model, path, engine->seen, diagnostics);
}

static dc_status check_setup(const dc_engine *engine, const dc_engine_setup *setup, dc_diagnostics *diagnostics) {
    if (setup->width < 0 || setup->height < 0)
        return MISUSE(engine, diagnostics, "the size is %dx%d, but cannot be negative", setup->width, setup->height);
    if (setup->batch < 0) return MISUSE(engine, diagnostics, "the batch is %d, but cannot be negative", setup->batch);
    if (setup->output_count < 0 || (setup->output_count > 0 && !setup->outputs))
        return MISUSE(engine, diagnostics, "outputs must list output_count (%d) layers", setup->output_count);
    for (int i = 0; i < setup->output_count; i++)
        if (setup->outputs[i] < 0 || setup->outputs[i] >= engine->count)
            return MISUSE(engine, diagnostics, "there is no layer %d to read; they go from 0 to %d", setup->outputs[i],
                          engine->count - 1);
    return DC_OK;
}

static dc_status check_same_weights(const dc_network *network, const dc_network *resized, dc_diagnostics *diagnostics) {
    for (int i = 0; i < dc_network_size(network); i++) {
        const dc_layer *before = dc_network_layer(network, i), *after = dc_network_layer(resized, i);
        if (before->parameters == after->parameters) continue;
        dc_shape size = dc_network_layer(network, -1)->output;
        dc_layer_report(after, NULL, diagnostics, DC_ERROR, "unsupported",
                        "the weights of layer %d fit only the cfg's size, %dx%d", i, size.w, size.h);
        return DC_UNSUPPORTED;
    }
    return DC_OK;
}

static dc_status set_size(dc_engine *engine, int width, int height, dc_diagnostics *diagnostics) {
    dc_shape own = net_of(engine)->output;
    dc_network *resized = NULL;
    if ((width && width != own.w) || (height && height != own.h)) {
        dc_status status = read_at_size(engine->network, width, height, diagnostics, &resized);
        if (status == DC_OK) status = check_same_weights(engine->network, resized, diagnostics);
        if (status != DC_OK) {
            dc_network_destroy(resized);
            return status;
        }
    }
    dc_network_destroy(engine->resized);
    engine->resized = resized;
    const dc_network *network = dc_engine_network(engine);
    for (int i = 0; i < engine->count; i++) {
        engine->layers[i].shape = dc_network_layer(network, i)->output;
        engine->layers[i].window = dc_network_layer(network, i)->window;
    }
    engine->truth_floats = dc_truth_floats(network);
    return DC_OK;
}

static dc_status prepare_training(dc_engine *engine, dc_diagnostics *diagnostics) {
    dc_status status = dc_check_trainable(dc_engine_network(engine), diagnostics);
    if (status != DC_OK || engine->has_updates) return status;
    size_t copies = dc_layer_int(net_of(engine), "adam") ? 3 : 1;
    status = check_room(copies * (size_t)dc_weights_bytes(engine->network));
    if (status == DC_OK) status = dc_allocate_updates(engine->network, engine->layers);
    engine->has_updates = status == DC_OK;
    return status;
}

static void choose_outputs(dc_engine *engine, const dc_engine_setup *setup) {
    dc_description *layers = engine->layers;
    for (int i = 0; i < engine->count; i++)
        layers[i].visible = setup->all_outputs || i == engine->count - 1 || dc_predicts(layers[i].type) ||
                            dc_has_cost(layers[i + 1].type);
    for (int i = 0; i < setup->output_count; i++) layers[setup->outputs[i]].visible = true;
}

/* Plans unless the present plan fits. Freezing and the number of threads may change between passes. */
static dc_status refresh_plan(dc_engine *engine, dc_diagnostics *diagnostics) {
    if (engine->graph.training)
        dc_freeze_layers(engine->layers, engine->count, dc_layer_int(net_of(engine), "burn_in"), engine->iteration);
    if (engine->plan && dc_graph_plan_fits(engine->plan, &engine->graph)) return DC_OK;
    drop_plan(engine);
    dc_refusal refusal = {.layer = -1};
    dc_graph_plan *plan;
    dc_status status = dc_graph_plan_create(&engine->graph, &refusal, &plan);
    if (status == DC_OK) {
        engine->plan = plan;
        status = check_room(dc_graph_plan_bytes(plan));
        if (status != DC_OK) drop_plan(engine);
    }
    if (status == DC_OK || status == DC_NO_MEMORY) return status;
    const dc_layer *layer = dc_network_layer(dc_engine_network(engine), refusal.layer);
    dc_layer_report(layer, NULL, diagnostics, DC_ERROR, "unsupported", "the engine cannot %s this %s: %s",
                    engine->graph.training ? "train" : "run", refusal.layer < 0 ? "network" : "layer", refusal.reason);
    return status;
}

dc_status dc_engine_plan(dc_engine *engine, const dc_engine_setup *setup, dc_diagnostics *diagnostics) {
    static const dc_engine_setup defaults = {0};
    if (!setup) setup = &defaults;
    drop_plan(engine); /* first, so that two plans never hold memory at once */
    dc_status status = check_setup(engine, setup, diagnostics);
    if (status == DC_OK) status = set_size(engine, setup->width, setup->height, diagnostics);
    if (status == DC_OK && setup->training) status = prepare_training(engine, diagnostics);
    if (status != DC_OK) return reported(status, engine->network, "training or resizing", diagnostics);

    choose_outputs(engine, setup);
    for (int i = 0; i < engine->count; i++) engine->layers[i].frozen = (dc_freezing){0};
    int default_batch = setup->training ? dc_network_mini_batch(engine->network) : 1;
    engine->graph = (dc_graph){.layers = engine->layers,
                               .count = engine->count,
                               .input = dc_network_layer(dc_engine_network(engine), -1)->output,
                               .batch = setup->batch ? setup->batch : default_batch,
                               .training = setup->training,
                               .backward = setup->training};
    int threads = use_own_threads(engine);
    status = refresh_plan(engine, diagnostics);
    dc_use_threads(threads);
    return reported(status, engine->network, "this size and batch", diagnostics);
}

const dc_network *dc_engine_network(const dc_engine *engine) {
    return engine->resized ? engine->resized : engine->network;
}

/* The forward pass, and in training the backward pass. */
static dc_status run_passes(dc_engine *engine, const dc_batch *batch, dc_diagnostics *diagnostics) {
    int threads = use_own_threads(engine);
    dc_status status = refresh_plan(engine, diagnostics);
    for (int i = 0; i < engine->count && status == DC_OK; i++) status = dc_graph_forward(engine->plan, batch, i);
    if (engine->graph.backward)
        for (int i = engine->count - 1; i >= 0 && status == DC_OK; i--)
            status = dc_graph_backward(engine->plan, batch, i);
    dc_use_threads(threads);
    engine->has_outputs = status == DC_OK;
    return reported(status, engine->network, "this size and batch", diagnostics);
}

dc_status dc_engine_predict(dc_engine *engine, const float *images, dc_diagnostics *diagnostics) {
    if (!engine->plan || engine->graph.training)
        return MISUSE(engine, diagnostics, "predicting needs a call to dc_engine_plan without training");
    if (!images) return MISUSE(engine, diagnostics, "predicting needs images, but they are null");
    return run_passes(engine, &(dc_batch){.input = images, .seen = engine->seen}, diagnostics);
}

const float *dc_engine_output(const dc_engine *engine, int layer) {
    if (!engine->has_outputs || layer < 0 || layer >= engine->count) return NULL;
    return dc_graph_output(engine->plan, layer);
}

size_t dc_engine_truth_floats(const dc_engine *engine) { return engine->truth_floats; }

static float mean_cost(const dc_engine *engine) {
    double sum = 0;
    int losses = 0;
    for (int i = 0; i < engine->count; i++) {
        if (!dc_has_cost(engine->layers[i].type)) continue;
        sum += dc_graph_loss(engine->plan, i)->cost;
        losses++;
    }
    return (float)(sum / losses / engine->graph.batch);
}

static void warn_of_skipped_labels(dc_engine *engine, dc_diagnostics *diagnostics) {
    for (int i = 0; i < engine->count && diagnostics && !engine->warned_of_labels; i++) {
        if (dc_graph_loss(engine->plan, i)->skipped_labels == 0) continue;
        dc_layer_report(dc_network_layer(engine->network, i), NULL, diagnostics, DC_WARNING, "engine-use",
                        "the truth has a box that is off the image, has no size, or is of a class that this head "
                        "lacks; training leaves out all such boxes");
        engine->warned_of_labels = true;
    }
}

dc_status dc_engine_add_gradients(dc_engine *engine, const float *images, const float *truth, float *loss,
                                  dc_diagnostics *diagnostics) {
    if (!engine->plan || !engine->graph.training)
        return MISUSE(engine, diagnostics, "training needs a call to dc_engine_plan with training set");
    if (!images || !truth) return MISUSE(engine, diagnostics, "training needs images and truth, but one is null");
    if (engine->truth_floats > INT32_MAX || engine->images_to_update > INT32_MAX - engine->graph.batch)
        return MISUSE(engine, diagnostics, "there are too many boxes in an image, or images in an update");
    uint64_t seen = engine->seen + (uint64_t)engine->graph.batch; /* Darknet counts a batch before it runs it */
    dc_batch batch = {.input = images,
                      .truth = truth,
                      .truth_floats = (int)engine->truth_floats,
                      .seed = engine->options.seed ^ seen * 0x9e3779b97f4a7c15U,
                      .seen = seen,
                      .iteration = engine->iteration};
    dc_status status = run_passes(engine, &batch, diagnostics);
    if (status != DC_OK) return status;
    engine->seen = seen;
    engine->images_to_update += engine->graph.batch;
    if (loss) *loss = mean_cost(engine);
    warn_of_skipped_labels(engine, diagnostics);
    return DC_OK;
}

static dc_status check_rate(const dc_engine *engine, float rate, dc_diagnostics *diagnostics) {
    if (isfinite(rate) && rate >= 0) return DC_OK;
    return MISUSE(engine, diagnostics, "the learning rate is %g, but must be finite and at least 0", rate);
}

dc_status dc_engine_update(dc_engine *engine, float rate, dc_diagnostics *diagnostics) {
    if (check_rate(engine, rate, diagnostics) != DC_OK) return DC_INVALID;
    if (engine->images_to_update == 0)
        return MISUSE(engine, diagnostics, "an update needs a call to dc_engine_add_gradients since the last one");
    const dc_layer *net = net_of(engine);
    dc_update_rule rule = {.sgd = {.rate = rate,
                                   .momentum = (float)dc_layer_float(net, "momentum"),
                                   .decay = (float)dc_layer_float(net, "decay"),
                                   .batch = engine->images_to_update},
                           .iteration = engine->iteration,
                           .beta1 = (float)dc_layer_float(net, "B1"),
                           .beta2 = (float)dc_layer_float(net, "B2"),
                           .epsilon = (float)dc_layer_float(net, "eps")};
    /* A plan for inference may have come between the gradients and their update. */
    dc_freeze_layers(engine->layers, engine->count, dc_layer_int(net, "burn_in"), engine->iteration);
    int threads = use_own_threads(engine);
    dc_update_layers(engine->layers, engine->count, &rule);
    dc_use_threads(threads);
    dc_engine_weights_changed(engine);
    engine->images_to_update = 0;
    engine->iteration++;
    return DC_OK;
}

dc_status dc_engine_train(dc_engine *engine, const float *images, const float *truth, float rate, float *loss,
                          dc_diagnostics *diagnostics) {
    dc_status status = check_rate(engine, rate, diagnostics);
    if (status == DC_OK) status = dc_engine_add_gradients(engine, images, truth, loss, diagnostics);
    return status == DC_OK ? dc_engine_update(engine, rate, diagnostics) : status;
}

uint64_t dc_engine_seen(const dc_engine *engine) { return engine->seen; }

void dc_engine_set_seen(dc_engine *engine, uint64_t seen) {
    int subdivisions = dc_layer_int(net_of(engine), "subdivisions");
    uint64_t images_per_update = (uint64_t)dc_network_mini_batch(engine->network) * (uint64_t)subdivisions;
    engine->seen = seen;
    engine->iteration = seen / images_per_update + 1;
}

float *dc_engine_array(dc_engine *engine, int layer, const char *name, dc_array array) {
    if (layer < 0 || layer >= engine->count || !name) return NULL;
    return dc_find_array(&engine->layers[layer], name, array);
}

void dc_engine_weights_changed(dc_engine *engine) {
    if (engine->plan) dc_graph_weights_changed(engine->plan);
}

const dc_graph *dc_engine_graph(const dc_engine *engine) { return &engine->graph; }
