#include "train/trainer.h"

#include "base/clock.h"
#include "base/integers.h"
#include "base/parallel.h"
#include "data/images/task.h"
#include "train/average.h"
#include "train/checkpoint.h"
#include "train/schedule.h"
#include "train/score.h"

#include <math.h>
#include <stdlib.h>

enum { RECORDS_IN_A_RUN = 2000, LONGEST_UNSAVED_SECONDS = 600 };

struct dc_trainer {
    const dc_network *network;
    const dc_data_set *data;
    dc_run_files files;
    int last_iteration, mini_batch, batch;
    int score_every, save_last_every, save_numbered_every;
    bool ignore_exif, resumed;

    dc_engine *engine;
    dc_shape planned; /* the input that the engine is planned to train on; zero while it is planned for scoring */
    dc_loader *loader;
    int group; /* samples that are loaded at once: whole mini-batches, and enough for every thread */
    float *images, *truth;

    dc_state state;
    dc_record now;
    double seconds, saved_at; /* of training */
    bool has_scored;
    int skipped_in_scoring;
};

static const dc_layer *net_of(const dc_trainer *trainer) { return dc_network_layer(trainer->network, -1); }

static const char *score_name(const dc_trainer *trainer) {
    return dc_last_detection_head(trainer->network) ? "mAP" : "top-1";
}

static int data_key(const dc_trainer *trainer, const char *key, int fallback) {
    const dc_layer *keys = trainer->data->file->keys;
    return dc_layer_has(keys, key) && dc_layer_int(keys, key) > 0 ? dc_layer_int(keys, key) : fallback;
}

/* Every four passes over the images, as in Darknet, or 20 times in a run if that is more often; but no more than one
 * image is scored for every four that are trained on. */
static int usual_score_period(const dc_trainer *trainer) {
    ptrdiff_t period = dc_min(4 * (ptrdiff_t)trainer->data->train.count / trainer->batch, trainer->last_iteration / 20);
    return (int)dc_round_up(dc_max(dc_max(period, 4 * (ptrdiff_t)trainer->data->valid.count / trainer->batch), 1), 50);
}

static dc_status read_schedule(dc_trainer *trainer, const dc_trainer_options *options, dc_diagnostics *diagnostics) {
    const dc_layer *net = net_of(trainer);
    trainer->last_iteration = dc_layer_int(net, "max_batches");
    trainer->mini_batch = dc_network_mini_batch(trainer->network);
    trainer->batch = trainer->mini_batch * dc_layer_int(net, "subdivisions");
    if (trainer->last_iteration < 1) {
        dc_layer_report(net, "max_batches", diagnostics, DC_ERROR, "schedule",
                        "training needs max_batches, its number of iterations");
        return DC_INVALID;
    }
    trainer->score_every = options->score_every < 0 ? usual_score_period(trainer) : options->score_every;
    if (trainer->data->valid.count == 0) trainer->score_every = 0;
    trainer->save_last_every = data_key(trainer, "savelast", 100);
    trainer->save_numbered_every = data_key(trainer, "saveweights", trainer->last_iteration < 10000 ? 1000 : 10000);
    static const char *const ignored[] = {"dynamic_minibatch", "weights_reject_freq"};
    for (size_t i = 0; i < sizeof ignored / sizeof *ignored; i++)
        if (dc_layer_int(net, ignored[i]))
            dc_layer_report(net, ignored[i], diagnostics, DC_WARNING, "unused-key", "darkconv train ignores %s",
                            ignored[i]);
    return DC_OK;
}

static dc_status plan_for(dc_trainer *trainer, int iteration, dc_diagnostics *diagnostics) {
    dc_shape size = dc_training_size(trainer->network, iteration, trainer->state.header.seed);
    if (size.w == trainer->planned.w && size.h == trainer->planned.h) return DC_OK;
    trainer->planned = size;
    dc_engine_setup setup = {.width = size.w, .height = size.h, .training = true};
    return dc_engine_plan(trainer->engine, &setup, diagnostics);
}

static dc_status start_from_weights(dc_trainer *trainer, const dc_run_start *start, dc_diagnostics *diagnostics) {
    dc_status status = dc_engine_load_weights(trainer->engine, start->weights, DC_WEIGHTS_TO_TRAIN, diagnostics);
    if (status != DC_OK) return status;
    trainer->state.header.start = dc_checksum_of_file(start->weights);
    uint64_t done = start->clear ? 0 : dc_engine_seen(trainer->engine) / (uint64_t)trainer->batch;
    dc_engine_set_seen(trainer->engine, done * (uint64_t)trainer->batch);
    if (done < (uint64_t)trainer->last_iteration) return DC_OK;
    dc_diagnostics_add(diagnostics, DC_ERROR, "schedule", start->weights,
                       "these weights have been trained for %llu iterations, and max_batches is %d. Add --clear to "
                       "count from 0 again, or raise max_batches",
                       (unsigned long long)done, trainer->last_iteration);
    return DC_INVALID;
}

static dc_status start_engine(dc_trainer *trainer, const dc_run_start *start, dc_diagnostics *diagnostics) {
    dc_state *state = &trainer->state;
    uint64_t images_in_run = (uint64_t)trainer->last_iteration * (uint64_t)trainer->batch;
    dc_status status =
        dc_run_find_earlier(&trainer->files, start, images_in_run, diagnostics, &trainer->resumed, &state->header);
    if (status != DC_OK) return status;
    if (!trainer->resumed) state->header = (dc_state_header){.seed = start->seed};

    size_t averaged = dc_average_floats(trainer->network);
    state->average = malloc((averaged + 1) * sizeof *state->average);
    if (!state->average) return DC_NO_MEMORY;
    for (size_t i = 0; i < averaged; i++) state->average[i] = NAN;

    status = dc_engine_create(trainer->network, &(dc_engine_options){.seed = state->header.seed}, diagnostics,
                              &trainer->engine);
    if (status == DC_OK && !trainer->resumed && start->weights)
        status = start_from_weights(trainer, start, diagnostics);
    if (status == DC_OK) status = plan_for(trainer, 1, diagnostics); /* The first size is the largest. */
    if (status == DC_OK && trainer->resumed)
        status = dc_state_load(trainer->files.state, trainer->engine, state, diagnostics);
    if (status != DC_OK) return status;

    trainer->now = (dc_record){.loss = NAN, .average_loss = NAN, .score = NAN};
    if (state->history.count > 0) trainer->now = state->history.records[state->history.count - 1];
    uint64_t done = dc_engine_seen(trainer->engine) / (uint64_t)trainer->batch;
    trainer->now.iteration = (int)dc_min((ptrdiff_t)done, trainer->last_iteration);
    trainer->seconds = trainer->saved_at = trainer->now.seconds;
    return DC_OK;
}

static dc_status start_loader(dc_trainer *trainer, dc_loader_setup *setup, dc_diagnostics *diagnostics) {
    enum { SAMPLES_PER_THREAD = 4 };
    dc_shape largest = trainer->planned;
    setup->files.images = &trainer->data->train;
    setup->files.labels = &trainer->data->names;
    setup->files.ignore_exif = trainer->ignore_exif;
    setup->largest_width = largest.w;
    setup->largest_height = largest.h;
    setup->seed = trainer->state.header.seed;
    dc_status status = dc_loader_create(setup, &trainer->loader);
    if (status != DC_OK) return status;
    size_t truth_floats = dc_loader_truth_floats(trainer->loader);
    if (truth_floats != dc_engine_truth_floats(trainer->engine)) {
        dc_layer_report(dc_answer_layer(trainer->network), NULL, diagnostics, DC_ERROR, "unsupported",
                        "this network's losses want other truth than an image's boxes or its class");
        return DC_UNSUPPORTED;
    }
    trainer->group =
        (int)dc_min(dc_round_up(SAMPLES_PER_THREAD * dc_default_threads(), trainer->mini_batch), trainer->batch);
    trainer->images = calloc((size_t)trainer->group * largest.c * largest.h * largest.w, sizeof(float));
    trainer->truth = calloc((size_t)trainer->group * truth_floats, sizeof(float));
    return trainer->images && trainer->truth ? DC_OK : DC_NO_MEMORY;
}

dc_status dc_trainer_create(const dc_network *network, const dc_data_set *data, const dc_trainer_options *options,
                            dc_diagnostics *diagnostics, dc_trainer **out) {
    dc_trainer *trainer = *out = malloc(sizeof *trainer);
    if (!trainer) return DC_NO_MEMORY;
    *trainer = (dc_trainer){.network = network, .data = data, .ignore_exif = options->ignore_exif};
    const char *folder = data->file->backup ? data->file->backup : "backup";
    dc_loader_setup setup;
    dc_status status = dc_loader_setup_for(network, diagnostics, &setup);
    if (status == DC_OK) status = read_schedule(trainer, options, diagnostics);
    if (status == DC_OK) status = dc_run_files_prepare(folder, dc_network_name(network), diagnostics, &trainer->files);
    if (status == DC_OK) status = start_engine(trainer, &options->start, diagnostics);
    if (status == DC_OK) status = start_loader(trainer, &setup, diagnostics);
    if (status == DC_OK) return DC_OK;
    dc_trainer_destroy(trainer);
    *out = NULL;
    return status;
}

void dc_trainer_destroy(dc_trainer *trainer) {
    if (!trainer) return;
    dc_engine_destroy(trainer->engine);
    dc_loader_destroy(trainer->loader);
    dc_run_files_free(&trainer->files);
    free(trainer->state.history.records);
    free(trainer->state.average);
    free(trainer->images);
    free(trainer->truth);
    free(trainer);
}

static dc_status add_gradients(dc_trainer *trainer, float *mean_loss, dc_diagnostics *diagnostics) {
    const dc_shape size = trainer->planned;
    const size_t image_floats = (size_t)size.c * size.h * size.w,
                 truth_floats = dc_loader_truth_floats(trainer->loader);
    *mean_loss = 0;
    dc_status status = DC_OK;
    for (int done = 0; done < trainer->batch && status == DC_OK; done += trainer->group) {
        dc_sample_batch samples = {.first = dc_engine_seen(trainer->engine),
                                   .count = (int)dc_min(trainer->group, trainer->batch - done),
                                   .width = size.w,
                                   .height = size.h,
                                   .images = trainer->images,
                                   .truth = trainer->truth};
        status = dc_loader_fill(trainer->loader, &samples, 0, diagnostics);
        for (int i = 0; i < samples.count && status == DC_OK; i += trainer->mini_batch) {
            float loss = 0;
            status = dc_engine_add_gradients(trainer->engine, samples.images + i * image_floats,
                                             samples.truth + i * truth_floats, &loss, diagnostics);
            *mean_loss += loss * (float)trainer->mini_batch / (float)trainer->batch;
        }
    }
    return status;
}

static dc_status diverged(const dc_trainer *trainer, int iteration, dc_diagnostics *diagnostics) {
    dc_layer_report(
        net_of(trainer), "learning_rate", diagnostics, DC_ERROR, "diverged",
        "training has diverged to NaN or infinity by iteration %d, and no saved file holds that. " DC_DIVERGENCE_CAUSES,
        iteration);
    return DC_INVALID;
}

static dc_status train(dc_trainer *trainer, dc_diagnostics *diagnostics) {
    dc_record next = {.iteration = trainer->now.iteration + 1, .score = NAN};
    next.rate = dc_learning_rate(trainer->network, next.iteration, trainer->state.header.seed);
    dc_status status = plan_for(trainer, next.iteration, diagnostics);
    if (status == DC_OK) status = add_gradients(trainer, &next.loss, diagnostics);
    if (status != DC_OK) return status;
    if (!isfinite(next.loss)) return diverged(trainer, next.iteration, diagnostics);
    status = dc_engine_update(trainer->engine, next.rate, diagnostics);
    if (status != DC_OK) return status;
    dc_average_follow(trainer->engine, next.iteration, trainer->state.average);
    float before = trainer->now.average_loss;
    next.average_loss = isnan(before) ? next.loss : 0.9F * before + 0.1F * next.loss;
    trainer->now = next;
    return DC_OK;
}

static bool is_due(const dc_trainer *trainer, int period) {
    return trainer->now.iteration % period == 0 || trainer->now.iteration == trainer->last_iteration;
}

static bool score_is_due(const dc_trainer *trainer) {
    int burn_in = (int)dc_min(dc_layer_int(net_of(trainer), "burn_in"), trainer->last_iteration);
    return trainer->score_every > 0 && trainer->now.iteration >= burn_in && is_due(trainer, trainer->score_every);
}

/* What is wrong with the validation images is said once, and does not end the training. */
static dc_status score(dc_trainer *trainer, dc_diagnostics *diagnostics) {
    dc_score_options options = DC_DEFAULT_SCORE_OPTIONS;
    options.images = &trainer->data->valid;
    options.labels = &trainer->data->names;
    options.ignore_exif = trainer->ignore_exif;
    dc_score result;
    trainer->planned = (dc_shape){0};
    dc_status status = dc_score_files(trainer->engine, &options, trainer->has_scored ? NULL : diagnostics, &result);
    free(result.classes);
    trainer->has_scored = true;
    trainer->skipped_in_scoring = result.skipped;
    if (status != DC_OK) return DC_OK;
    trainer->now.score = (float)result.main;
    const dc_record *best = dc_history_best(&trainer->state.history);
    if (best && best->score > trainer->now.score) return DC_OK;
    return dc_engine_save_weights(trainer->engine, trainer->files.best, diagnostics);
}

static dc_status record(dc_trainer *trainer) {
    dc_history *history = &trainer->state.history;
    if (history->count > 0 && history->records[history->count - 1].iteration >= trainer->now.iteration) return DC_OK;
    return isnan(trainer->now.loss) || dc_history_add(history, trainer->now) ? DC_OK : DC_NO_MEMORY;
}

static dc_status save_numbered(const dc_trainer *trainer, dc_diagnostics *diagnostics) {
    char number[16];
    snprintf(number, sizeof number, "%d", trainer->now.iteration);
    char *path = dc_checkpoint_path(trainer->files.folder, trainer->files.name, number);
    dc_status status = path ? dc_engine_save_weights(trainer->engine, path, diagnostics) : DC_NO_MEMORY;
    free(path);
    return status;
}

dc_status dc_trainer_step(dc_trainer *trainer, dc_diagnostics *diagnostics) {
    int64_t start = dc_nanoseconds();
    dc_status status = train(trainer, diagnostics);
    bool scoring = status == DC_OK && score_is_due(trainer);
    if (scoring) status = score(trainer, diagnostics);
    if (status != DC_OK) return status;
    trainer->seconds += (double)(dc_nanoseconds() - start) / DC_SECOND;
    trainer->now.seconds = (float)trainer->seconds;
    if (scoring || is_due(trainer, (int)dc_ceil_div(trainer->last_iteration, RECORDS_IN_A_RUN)))
        status = record(trainer);
    if (status == DC_OK && trainer->now.iteration % trainer->save_numbered_every == 0)
        status = save_numbered(trainer, diagnostics);
    bool saving =
        is_due(trainer, trainer->save_last_every) || trainer->seconds - trainer->saved_at > LONGEST_UNSAVED_SECONDS;
    return status == DC_OK && saving ? dc_trainer_save(trainer, diagnostics) : status;
}

dc_status dc_trainer_save(dc_trainer *trainer, dc_diagnostics *diagnostics) {
    const dc_run_files *files = &trainer->files;
    dc_state *state = &trainer->state;
    if (!dc_state_is_finite(trainer->engine)) return diverged(trainer, trainer->now.iteration, diagnostics);
    state->header.seen_at_save_before = dc_weights_seen(files->last);
    dc_status status = record(trainer);
    if (status == DC_OK) status = dc_state_save(files->state, trainer->engine, state, diagnostics);
    if (status == DC_OK) status = dc_engine_save_weights(trainer->engine, files->last, diagnostics);
    if (status == DC_OK && trainer->now.iteration == trainer->last_iteration)
        status = dc_engine_save_weights(trainer->engine, files->final, diagnostics);
    dc_history_titles titles = {
        .run = files->name, .score = score_name(trainer), .last_iteration = trainer->last_iteration};
    if (status == DC_OK) dc_run_write_history(files, &state->history, &titles, diagnostics);
    trainer->saved_at = trainer->seconds;
    return status;
}

dc_progress dc_trainer_progress(const dc_trainer *trainer) {
    return (dc_progress){.now = trainer->now,
                         .best = dc_history_best(&trainer->state.history),
                         .last_iteration = trainer->last_iteration,
                         .images_per_iteration = trainer->batch,
                         .resumed = trainer->resumed,
                         .seed = trainer->state.header.seed,
                         .score_name = score_name(trainer),
                         .files = &trainer->files,
                         .images = dc_loader_counts(trainer->loader),
                         .skipped_in_scoring = trainer->skipped_in_scoring};
}
