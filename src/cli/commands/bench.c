#include "cli/convolutions.h"
#include "conv/method.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The bare passes, then the whole layer. */
enum { TRAINING = DC_PASS_COUNT, INFERENCE, JOBS };

static dc_status run_job(const dc_trial *t, int job) {
    float *const *d = t->data;
    if (job < DC_PASS_COUNT) return dc_trial_pass(t, job, job == DC_BACKWARD_WEIGHTS ? DC_ACCUMULATE : DC_OVERWRITE);
    if (job == INFERENCE) return dc_block_infer(t->plan, &t->block, d[DC_T_X], d[DC_T_Y]);
    /* The output stands in for its own gradient, since the backward pass uses up dy. */
    dc_status status = dc_block_forward(t->plan, &t->block, d[DC_T_X], &t->saved, d[DC_T_Y]);
    if (status != DC_OK) return status;
    return dc_block_backward(t->plan, &t->block, d[DC_T_X], &t->saved, d[DC_T_Y], &t->gradients, d[DC_T_DX],
                             DC_OVERWRITE);
}

/* The best of at least three runs and 30 ms. */
static dc_status time_job(const dc_trial *t, int job, double *best) {
    dc_status status = DC_OK;
    double begin = cli_seconds(), start = begin;
    *best = INFINITY;
    for (int run = 0; status == DC_OK && (run < 3 || start - begin < 0.03); run++) {
        status = run_job(t, job);
        double end = cli_seconds();
        *best = fmin(*best, end - start), start = end;
    }
    return status;
}

typedef struct totals {
    double flops, seconds[JOBS];
    dc_isa isa;
    int threads;
} totals;

static void time_cells(cli_table *table, const dc_plan *plan, double flops, const double seconds[JOBS]) {
    for (int job = 0; job < JOBS; job++) {
        if (job < DC_PASS_COUNT)
            cli_table_cell(table, "%s", plan ? dc_algorithm_name(dc_plan_algorithm(plan, job)) : "");
        cli_table_cell(table, "%.3f", seconds[job] * 1e3);
        if (job < DC_PASS_COUNT) cli_table_cell(table, "%.0f", flops / seconds[job] * 1e-9);
    }
}

static dc_status bench_layer(const cli_convolution *c, dc_options options, cli_table *table, totals *sum) {
    dc_trial trial;
    double seconds[JOBS];
    dc_status status = cli_trial_create(&c->layer, options, &trial);
    for (int job = 0; job < JOBS && status == DC_OK; job++) status = time_job(&trial, job, &seconds[job]);
    if (status == DC_OK) {
        const dc_geometry *g = dc_plan_geometry(trial.plan);
        double flops = 2 * (double)dc_output_floats(g) * (double)dc_filter_floats(g);
        cli_table_cell(table, "%d", c->first->index);
        cli_table_cell(table, "%d", c->copies);
        cli_conv_cells(table, &c->layer);
        time_cells(table, trial.plan, flops, seconds);
        sum->flops += flops * c->copies, sum->isa = dc_plan_isa(trial.plan), sum->threads = dc_plan_threads(trial.plan);
        for (int job = 0; job < JOBS; job++) sum->seconds[job] += seconds[job] * c->copies;
    }
    dc_trial_destroy(&trial);
    return status;
}

static int bench_network(const dc_network *network, dc_options options, cli_format format) {
    static const char *const headings[] = {">layer",  ">copies",  CLI_CONV_HEADINGS, "y",         ">y ms",
                                           ">y GF/s", "dx",       ">dx ms",          ">dx GF/s",  "dw",
                                           ">dw ms",  ">dw GF/s", ">train ms",       ">infer ms", NULL};
    cli_convolutions all = cli_convolutions_of(network);
    cli_table *table = cli_table_create(headings);
    totals sum = {0};
    int result = all.count ? CLI_OK : cli_fail(CLI_ERRORS, "%s has no [convolutional] layer", dc_network_name(network));
    for (int i = 0; i < all.count; i++) {
        cli_progress(i, all.count);
        dc_status status = bench_layer(&all.items[i], options, table, &sum);
        if (status != DC_OK)
            result = cli_fail(CLI_ERRORS, "layer %d: %s; try a smaller --batch or --size", all.items[i].first->index,
                              dc_status_text(status));
    }
    cli_progress(all.count, all.count);
    if (result == CLI_OK && format != CLI_CSV) {
        for (int i = 0; i < 6; i++) cli_table_cell(table, "%s", i ? "" : "all");
        time_cells(table, NULL, sum.flops, sum.seconds);
    }
    cli_table_finish(table, format);
    if (result == CLI_OK && format != CLI_CSV)
        printf(
            "\n%s, threads: %d. GF/s counts a direct convolution's operations, so Winograd can pass the CPU's peak.\n",
            dc_isa_name(sum.isa), sum.threads);
    free(all.items);
    return result;
}

static int run(int count, const char **args) {
    (void)count;
    dc_options options = cli_plan_options();
    cli_format format = cli_conv_format();
    cli_cfg cfg = cli_load(args[0]);
    if (cfg.status == CLI_OK) cfg.status = bench_network(cfg.network, options, format);
    return cli_finish(&cfg);
}

const cli_command cli_bench = {
    .name = "bench",
    .summary = "Time each convolutional layer on this CPU",
    .usage = "FILE.cfg",
    .description = "Shows the algorithm, time and GFLOP/s of the forward pass (y), the input gradient\n"
                   "(dx) and the weight gradient (dw), then the whole layer with batch norm and\n"
                   "activation: forward and backward (train), and inference. Equal layers share a\n"
                   "row. Each is timed alone, so its tensors may stay in cache.",
    .examples = (const cli_example[]){{"darkconv bench yolov4.cfg --batch 1 --size 416x416", "one image at 416"},
                                      {"darkconv bench yolov4.cfg --isa avx2 --threads 1", "one core without AVX-512"},
                                      {0}},
    .options = (const struct poptOption[]){CLI_INCLUDE(cli_conv_options), CLI_CFG_OPTIONS, POPT_TABLEEND},
    .min_args = 1,
    .max_args = 1,
    .run = run,
};
