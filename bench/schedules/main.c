/* Checks the planner of the channels-last convolution against this CPU.
 *
 *   schedules fit [PASSES [SEED]]      times schedules of random layers, and prints a record for families.c
 *   schedules report [PASSES [SEED]]   on other random layers, the chosen schedule's time over the best one's
 *   schedules simulate FILE.cfg [BATCH] how busy a training step would keep up to 64 cores
 *   schedules layer JOB BATCH CHANNELS SIDE FILTERS SIZE STRIDE GROUPS
 *                                      one layer's schedules; JOB is infer, y, dx or dw */
#include "base/parallel.h"
#include "base/random.h"
#include "fit.h"
#include "simulate.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SAMPLES = 12, INFER = DC_PASS_COUNT };

static const char *const jobs[] = {"y", "dx", "dw", "infer"};

static dc_nhwc_plan plan_for(dc_conv_shape shape, int job) {
    shape.width = shape.height;
    shape.size_x = shape.size_y;
    shape.stride_x = shape.stride_y;
    shape.padding_y = shape.padding_x = shape.size_y / 2;
    dc_nhwc_plan plan = {.planar_input =
                             shape.channels < DC_CHANNEL_STEP && shape.size_y > 1 && job != DC_BACKWARD_INPUT,
                         .packing = job == INFER ? DC_PACKED_ONCE : DC_PACKED_EACH_PASS,
                         .threads = dc_default_threads()};
    if (dc_geometry_of(&shape, &plan.geometry) == DC_OK) return plan;
    fputs("schedules: that is no convolution\n", stderr);
    exit(2);
}

static int log_uniform(uint64_t *seed, double low, double high) {
    return (int)(low * pow(high / low, dc_random(seed)));
}

/* Between 0.02 and 2 GFLOP, with maps and weights of a size that networks have. */
static dc_conv_shape random_layer(uint64_t *seed, int job) {
    for (;;) {
        dc_conv_shape s = {.batch = job == INFER ? 1 : log_uniform(seed, 1, 12), .groups = 1};
        s.height = log_uniform(seed, 7, 240);
        s.channels = 8 * log_uniform(seed, 1, 140);
        s.filters = 8 * log_uniform(seed, fmax(s.channels / 48.0, 1), fmin(s.channels * 0.75 + 1, 140));
        s.size_y = dc_random(seed) < 0.4 ? 1 : 3;
        s.stride_y = s.size_y == 3 && dc_random(seed) < 0.3 ? 2 : 1;
        if (s.size_y == 3 && s.channels % 32 == 0 && dc_random(seed) < 0.5) {
            s.filters = s.channels;
            s.groups = s.channels / (4 << dc_random_between(seed, 0, 3));
        }
        double pixels = (double)s.batch * s.height * s.height, values = pixels * (s.channels + s.filters);
        double flops = 2 * pixels * s.channels * s.filters / s.groups * pow((double)s.size_y / s.stride_y, 2);
        if (flops > 2e7 && flops < 2e9 && values < 8e6) return s;
    }
}

static void print_sample(const sample *s) {
    const dc_nhwc_schedule *c = &s->schedule;
    printf("%8.3f ms %7.3f Mcycles  %-10s panel %2td x%-2td depth %3td cells %4td parts %2td %s %s\n", s->seconds * 1e3,
           c->cycles * 1e-6, dc_nhwc_method_name(c), c->panel, c->panels, c->depth, c->cells, c->cell_parts,
           c->shares_source ? "sharing   "
           : c->by_columns  ? "by-columns"
                            : "by-cells  ",
           c->packs_ahead ? "packs-ahead" : "");
}

static int by_time(const void *a, const void *b) {
    double first = ((const sample *)a)->seconds, second = ((const sample *)b)->seconds;
    return (first > second) - (first < second);
}

static void try_random_layers(int passes, uint64_t seed, bool fits) {
    static fit problem;
    double log_loss = 0, worst = 1;
    for (int i = 0; i < passes; i++) {
        int job = i % 4;
        dc_conv_shape s = random_layer(&seed, job);
        sample samples[SAMPLES];
        int count = time_schedules(plan_for(s, job), job == INFER ? DC_FORWARD : job, &seed, samples, SAMPLES);
        fit_add(&problem, samples, count);
        double chosen = samples[0].seconds;
        qsort(samples, (size_t)count, sizeof *samples, by_time);
        double loss = chosen / samples[0].seconds;
        log_loss += log(loss);
        worst = fmax(worst, loss);
        if (!fits)
            printf("%-5s %2d %4d %3d %4d %d %d %3d  chosen %7.3f ms, %.2f of the best\n", jobs[job], s.batch,
                   s.channels, s.height, s.filters, s.size_y, s.stride_y, s.groups, chosen * 1e3, loss);
    }
    printf("Chosen over best, %d passes: geometric mean %.3f, worst %.2f\n", passes, exp(log_loss / passes), worst);
    if (!fits) return;
    dc_costs costs = fit_solve(&problem);
#define PRINT(name) printf(" .%s = %.3g,", #name, costs.name);
    printf("/* %s, %td lanes, %d threads. */\n{", dc_this_cpu()->name, dc_nhwc()->lanes, dc_default_threads());
    DC_EACH_COST(PRINT)
    puts("};");
}

static int number(const char *text) { return (int)strtol(text, NULL, 10); }

static void try_layer(int job, char **words) {
    enum { MORE_SAMPLES = 4 * SAMPLES };
    dc_conv_shape s = {.batch = number(words[0]),
                       .channels = number(words[1]),
                       .height = number(words[2]),
                       .filters = number(words[3]),
                       .size_y = number(words[4]),
                       .stride_y = number(words[5]),
                       .groups = number(words[6])};
    sample samples[MORE_SAMPLES];
    uint64_t seed = 1;
    int count = time_schedules(plan_for(s, job), job == INFER ? DC_FORWARD : job, &seed, samples, MORE_SAMPLES);
    qsort(samples + 1, (size_t)count - 1, sizeof *samples, by_time);
    for (int i = 0; i < count; i++) print_sample(&samples[i]);
}

int main(int argc, char **argv) {
    bool fits = argc > 1 && !strcmp(argv[1], "fit");
    if (argc <= 4 && (fits || (argc > 1 && !strcmp(argv[1], "report")))) {
        try_random_layers(argc > 2 ? number(argv[2]) : 200, argc > 3 ? number(argv[3]) : fits ? 1 : 2, fits);
        return 0;
    }
    if ((argc == 3 || argc == 4) && !strcmp(argv[1], "simulate"))
        return simulate(argv[2], argc == 4 ? number(argv[3]) : 0);
    for (int job = 0; argc == 10 && !strcmp(argv[1], "layer") && job <= INFER; job++) {
        if (strcmp(argv[2], jobs[job]) != 0) continue;
        try_layer(job, argv + 3);
        return 0;
    }
    fputs("usage: schedules fit|report [PASSES [SEED]]\n"
          "       schedules simulate FILE.cfg [BATCH]\n"
          "       schedules layer infer|y|dx|dw BATCH CHANNELS SIDE FILTERS SIZE STRIDE GROUPS\n",
          stderr);
    return 2;
}
