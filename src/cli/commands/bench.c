#include "base/parallel.h"
#include "cli/convolutions.h"
#include "engine/api/internals.h"
#include "engine/update.h"
#include "simd/isa.h"
#include "simd/peak.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

DC_ISA_TABLE(dc_peak_loop, dc_peak_loops);

static char *job_name;

enum { INFER, TRAIN, JOBS };

/* Best times, in seconds. */
typedef struct layer_times {
    double forward, backward;
    const char *methods[DC_PASS_COUNT];
} layer_times;

typedef struct job_times {
    bool ran;
    layer_times *layers;
    double update, whole;
} job_times;

enum { PEAK_STEPS = 1 << 19 };

static void run_peak_loop(const void *context, ptrdiff_t worker) {
    ((double *)context)[worker] = (*dc_peak_loops[dc_isa_default()])(PEAK_STEPS);
}

/* Operations a second, on all the threads. */
static double measure_peak(void) {
    double done[DC_MOST_THREADS], best = INFINITY;
    for (int run = 0; run < 20; run++) {
        double start = cli_seconds();
        dc_each_worker(dc_default_threads(), run_peak_loop, done);
        best = fmin(best, cli_seconds() - start);
    }
    return done[0] * dc_default_threads() / best;
}

static void keep_best(double *best, double *start) {
    double now = cli_seconds();
    *best = fmin(*best, now - *start);
    *start = now;
}

static dc_status time_pass(const dc_graph *graph, dc_graph_plan *plan, const dc_batch *batch, job_times *times) {
    dc_status status = DC_OK;
    double begin = cli_seconds(), start = begin;
    for (int i = 0; i < graph->count && status == DC_OK; i++) {
        status = dc_graph_forward(plan, batch, i);
        keep_best(&times->layers[i].forward, &start);
    }
    for (int i = graph->count - 1; i >= 0 && graph->backward && status == DC_OK; i--) {
        status = dc_graph_backward(plan, batch, i);
        keep_best(&times->layers[i].backward, &start);
    }
    if (graph->backward) {
        dc_update_layers(graph->layers, graph->count, &(dc_update_rule){.sgd.batch = graph->batch, .iteration = 1});
        keep_best(&times->update, &start);
    }
    keep_best(&times->whole, &begin);
    return status;
}

/* The best of at least three passes and a second, on random images with one object or class each. */
static dc_status time_plan(const dc_graph *graph, dc_graph_plan *plan, size_t truth_floats, job_times *times) {
    size_t values = (size_t)graph->batch * graph->input.c * graph->input.h * graph->input.w;
    float *images = cli_need(malloc(values * sizeof *images));
    float *truth = cli_need(calloc(graph->batch * truth_floats + 1, sizeof *truth));
    uint64_t seed = 1;
    for (size_t i = 0; i < values; i++) images[i] = (float)dc_random(&seed);
    for (size_t i = 0; i < graph->batch * truth_floats; i++) truth[i] = i % truth_floats < 4 ? 0.25F : 0;
    dc_batch batch = {.input = images, .truth = graph->training ? truth : NULL, .truth_floats = (int)truth_floats};
    dc_status status = DC_OK;
    double begin = cli_seconds();
    for (int run = 0; status == DC_OK && (run < 3 || cli_seconds() - begin < 1); run++)
        status = time_pass(graph, plan, &batch, times);
    free(images);
    free(truth);
    return status;
}

static dc_status time_job(dc_engine *engine, int job, int images, dc_algorithm algorithm, dc_diagnostics *diagnostics,
                          job_times *times) {
    dc_status status =
        dc_engine_plan(engine, &(dc_engine_setup){.batch = images, .training = job == TRAIN}, diagnostics);
    if (status != DC_OK) return status;
    dc_graph graph = *dc_engine_graph(engine);
    graph.algorithm = algorithm;
    dc_graph_plan *plan;
    status = dc_graph_plan_create(&graph, &(dc_refusal){0}, &plan);
    if (status != DC_OK) return status;
    *times = (job_times){true, cli_need(calloc((size_t)graph.count, sizeof *times->layers)), INFINITY, INFINITY};
    for (int i = 0; i < graph.count; i++) {
        times->layers[i].forward = times->layers[i].backward = INFINITY;
        for (dc_pass pass = 0; pass < DC_PASS_COUNT; pass++)
            times->layers[i].methods[pass] = dc_graph_method(plan, i, pass);
    }
    status = time_plan(&graph, plan, dc_engine_truth_floats(engine), times);
    dc_graph_plan_destroy(plan);
    return status;
}

/* Winograd saves less than this. A layer that seems to has left its work to the next. */
enum { MOST_GAIN = 6 };

static void time_cells(cli_table *table, double seconds, double whole, double flops, double peak) {
    cli_table_cell(table, "%.3f", seconds * 1e3);
    cli_table_cell(table, "%.1f", 100 * seconds / whole);
    if (flops > 0 && flops < MOST_GAIN * seconds * peak)
        cli_table_cell(table, "%.0f", 100 * flops / seconds / peak);
    else
        cli_table_cell(table, "%s", "");
}

static void layer_cells(cli_table *table, const dc_layer *l) {
    const dc_window *w = &l->window;
    cli_table_cell(table, "%d", l->index);
    if (w->groups > 1)
        cli_table_cell(table, "%s %dx%d/%d g%d", l->section, w->size, w->size, w->stride_w, w->groups);
    else if (w->size)
        cli_table_cell(table, "%s %dx%d/%d", l->section, w->size, w->size, w->stride_w);
    else
        cli_table_cell(table, "%s", l->section);
    cli_table_shape(table, l->input);
    cli_table_shape(table, l->output);
}

static void skip_cells(cli_table *table, int count) {
    while (count--) cli_table_cell(table, "%s", "");
}

enum { LAYER_CELLS = 4, INFER_CELLS = 4 };

static void print_times(const dc_network *network, int images, const job_times times[JOBS], double peak,
                        cli_format format) {
    static const char *const headings[] = {
        ">layer",   "section",          "input",     "output",      "method",       ">infer ms",
        ">infer %", ">infer % of peak", "y, dx, dw", ">forward ms", ">backward ms", ">train ms",
        ">train %", ">train % of peak", NULL};
    cli_table *table = cli_table_create(headings);
    const job_times *infer = &times[INFER], *train = &times[TRAIN];
    double all_flops[JOBS] = {0};
    for (int i = 0; i < dc_network_size(network); i++) {
        const dc_layer *l = dc_network_layer(network, i);
        double flops = l->parameters || l->shares >= 0 ? l->flops * images : 0;
        layer_cells(table, l);
        if (infer->ran) {
            cli_table_cell(table, "%s", infer->layers[i].methods[DC_FORWARD]);
            time_cells(table, infer->layers[i].forward, infer->whole, flops, peak);
            all_flops[INFER] += flops;
        } else {
            skip_cells(table, INFER_CELLS);
        }
        if (train->ran) {
            const layer_times *t = &train->layers[i];
            const char *const *m = t->methods;
            if (*m[DC_FORWARD])
                flops *= 1 + !!*m[DC_BACKWARD_INPUT] + !!*m[DC_BACKWARD_WEIGHTS];
            else
                flops *= DC_PASS_COUNT;
            if (*m[DC_FORWARD])
                cli_table_cell(table, "%s, %s, %s", m[0], *m[1] ? m[1] : "-", *m[2] ? m[2] : "-");
            else
                skip_cells(table, 1);
            cli_table_cell(table, "%.3f", t->forward * 1e3);
            cli_table_cell(table, "%.3f", t->backward * 1e3);
            time_cells(table, t->forward + t->backward, train->whole, flops, peak);
            all_flops[TRAIN] += flops;
        }
        cli_table_end_row(table);
    }
    if (train->ran) {
        skip_cells(table, 1);
        cli_table_cell(table, "update");
        skip_cells(table, LAYER_CELLS - 2 + INFER_CELLS + 3);
        time_cells(table, train->update, train->whole, 0, peak);
    }
    skip_cells(table, 1);
    cli_table_cell(table, "whole");
    skip_cells(table, LAYER_CELLS - 2 + 1);
    if (infer->ran) time_cells(table, infer->whole, infer->whole, all_flops[INFER], peak);
    skip_cells(table, infer->ran ? 3 : 6);
    if (train->ran) time_cells(table, train->whole, train->whole, all_flops[TRAIN], peak);
    cli_table_end_row(table);
    cli_table_finish(table, format);
    if (format != CLI_CSV)
        printf("\n%s, threads: %d, batch: %d, peak: %.0f GFLOP/s.\n"
               "Operations are counted as in a direct convolution, so Winograd can pass the peak.\n",
               dc_isa_name(dc_isa_default()), dc_default_threads(), images, peak * 1e-9);
}

static bool has_loss(const dc_engine *engine) { return dc_engine_truth_floats(engine) > 0; }

static int bench_network(const dc_network *network, dc_options options, const bool wanted[JOBS], cli_format format,
                         dc_diagnostics *diagnostics) {
    int images = cli_conv_batch(dc_network_mini_batch(network));
    job_times times[JOBS] = {0};
    dc_engine *engine;
    dc_status status = dc_engine_create(network, NULL, diagnostics, &engine);
    if (status == DC_OK && wanted[INFER])
        status = time_job(engine, INFER, images, options.algorithm, diagnostics, &times[INFER]);
    if (status == DC_OK && wanted[TRAIN] && (has_loss(engine) || !wanted[INFER])) {
        /* A network that the engine can run but not train still gets its other times. */
        status = time_job(engine, TRAIN, images, options.algorithm, wanted[INFER] ? NULL : diagnostics, &times[TRAIN]);
        if (wanted[INFER] && (status == DC_UNSUPPORTED || status == DC_INVALID)) status = DC_OK;
    }
    if (status == DC_OK) print_times(network, images, times, measure_peak(), format);
    dc_engine_destroy(engine);
    for (int job = 0; job < JOBS; job++) free(times[job].layers);
    if (status == DC_NO_MEMORY) return cli_fail(CLI_ERRORS, "out of memory; try a smaller --batch or --size");
    return status == DC_OK ? CLI_OK : CLI_ERRORS;
}

static int run(int count, const char **args) {
    (void)count;
    dc_options options = cli_plan_options();
    cli_format format = cli_conv_format();
    bool wanted[JOBS] = {!job_name || !strcmp(job_name, "infer"), !job_name || !strcmp(job_name, "train")};
    if (!wanted[INFER] && !wanted[TRAIN]) return cli_fail(CLI_USAGE, "--only takes infer or train, not '%s'", job_name);
    if (options.isa != DC_ISA_AUTO) setenv("DARKCONV_ISA", dc_isa_name(options.isa), true);
    dc_use_threads(options.threads);
    cli_cfg cfg = cli_load(args[0]);
    if (cfg.status == CLI_OK) cfg.status = bench_network(cfg.network, options, wanted, format, cfg.diagnostics);
    return cli_finish(&cfg);
}

const cli_command cli_bench = {
    .name = "bench",
    .summary = "Time a whole network on this CPU, layer by layer",
    .usage = "FILE.cfg",
    .description = "Runs the network as the engine does, for inference and for a training step, and\n"
                   "shows each layer's time, its share of the whole, and its arithmetic as a share\n"
                   "of this CPU's measured peak. A layer that takes no time was folded into a\n"
                   "neighbour.",
    .examples =
        (const cli_example[]){{"darkconv bench yolov4.cfg --batch 1 --size 416 --only infer", "one image at 416"},
                              {"darkconv bench yolov4.cfg --isa avx2 --threads 1", "one core without AVX-512"},
                              {0}},
    .options = (const struct poptOption[]){{"only", '\0', POPT_ARG_STRING, &job_name, 0, "infer or train", "JOB"},
                                           CLI_INCLUDE(cli_conv_options),
                                           CLI_CFG_OPTIONS,
                                           POPT_TABLEEND},
    .min_args = 1,
    .max_args = 1,
    .run = run,
};
