#include "cli/convolutions.h"
#include "conv/geometry.h"
#include "simd/isa.h"

#include <math.h>
#include <stdlib.h>

static int full, seed = 1;

typedef struct report {
    cli_table *table;
    int checked, failed;
    double worst;
} report;

/* The twin does about 1e9 products a second, so a layer keeps its channels but loses images and pixels. */
static dc_conv_shape cropped(dc_conv_shape s) {
    const double most = 2e7;
    s.batch = (int)dc_min(s.batch, 2);
    for (;;) {
        int height = dc_conv_out_height(&s), width = dc_conv_out_width(&s);
        double products = (double)s.batch * height * width * s.filters * s.channels / s.groups * s.size_y * s.size_x;
        int longer = (int)dc_max(height, width);
        if (products <= most || longer <= 5) return s;
        int *extent = height > width ? &s.height : &s.width, stride = height > width ? s.stride_y : s.stride_x;
        int shorter = *extent - (longer - (int)dc_max(longer * 2L / 3, 5)) * stride;
        if (shorter < 1) return s;
        *extent = shorter;
    }
}

/* Checks one plan and ends the row that the caller began. */
static void check(const dc_trial_layer *layer, dc_options options, report *r) {
    dc_trial trial;
    dc_trial_errors e;
    dc_status status = cli_trial_create(layer, options, &trial);
    if (status == DC_OK) status = dc_trial_check_layer(&trial, &e);
    cli_conv_cells(r->table, layer);
    if (status == DC_OK) {
        dc_algorithm y = dc_plan_algorithm(trial.plan, DC_FORWARD),
                     dx = dc_plan_algorithm(trial.plan, DC_BACKWARD_INPUT);
        dc_algorithm dw = dc_plan_algorithm(trial.plan, DC_BACKWARD_WEIGHTS);
        cli_table_cell(r->table, "%s", dc_isa_name(dc_plan_isa(trial.plan)));
        cli_table_cell(r->table, "%s", y == dx && y == dw ? dc_algorithm_name(y) : "mixed");
        const double errors[] = {e.inference, e.output, e.dx, e.dweights, e.dbiases, e.dscales, e.twin};
        for (size_t i = 0; i < sizeof errors / sizeof *errors; i++) cli_table_cell(r->table, "%.0e", errors[i]);
        bool passed = dc_trial_worst(&e) < DC_TOLERANCE;
        cli_table_cell(r->table, "%s", passed ? "ok" : "FAILED");
        r->failed += !passed, r->worst = fmax(r->worst, dc_trial_worst(&e));
    } else {
        cli_table_cell(r->table, "%s", dc_status_text(status));
        cli_table_end_row(r->table);
        r->failed++;
    }
    r->checked++;
    dc_trial_destroy(&trial);
}

/* A cropped layer is checked with each algorithm that the whole one would use. */
static void check_layer(const cli_convolution *c, dc_options options, report *r) {
    dc_trial_layer layer = c->layer;
    if (!full) layer.shape = cropped(layer.shape);
    dc_conv_shape *s = &layer.shape;
    int area = dc_conv_out_height(s) * dc_conv_out_width(s);
    if (layer.batch_norm && area > 0) s->batch = (int)dc_max(s->batch, dc_ceil_div(DC_FEWEST_NORMALISED, area));

    bool used[DC_ALGORITHM_COUNT] = {0};
    dc_plan *whole = NULL;
    if (full || dc_plan_create(&c->layer.shape, &options, &whole) != DC_OK) used[options.algorithm] = true;
    for (dc_pass pass = 0; whole && pass < DC_PASS_COUNT; pass++) used[dc_plan_algorithm(whole, pass)] = true;
    dc_plan_destroy(whole);
    for (options.algorithm = 0; options.algorithm < DC_ALGORITHM_COUNT; options.algorithm++) {
        if (!used[options.algorithm]) continue;
        cli_table_cell(r->table, "%d", c->first->index);
        check(&layer, options, r);
    }
}

static void check_network(const dc_network *network, dc_options options, report *r) {
    cli_convolutions all = cli_convolutions_of(network);
    for (int i = 0; i < all.count; i++) cli_progress(i, all.count), check_layer(&all.items[i], options, r);
    cli_progress(all.count, all.count);
    free(all.items);
}

/* Every activation, with the algorithms taking turns, on every instruction set. */
static void check_random_layers(dc_options options, report *r) {
    uint64_t state = (uint64_t)seed;
    for (dc_activation activation = 0; activation < DC_ACTIVATION_COUNT; activation++) {
        dc_options o = options;
        if (o.algorithm == DC_ALGORITHM_AUTO) o.algorithm = 1 + activation % (DC_ALGORITHM_COUNT - 1);
        dc_trial_layer layer = dc_random_layer(&state, o.algorithm, activation);
        for (o.isa = DC_ISA_SCALAR; o.isa < DC_ISA_COUNT; o.isa++) {
            if (options.isa == DC_ISA_AUTO ? !dc_isa_supported(o.isa) : o.isa != options.isa) continue;
            cli_table_cell(r->table, "%d", activation);
            check(&layer, o, r);
        }
    }
}

static int check_all(const dc_network *network, dc_options options, cli_format format) {
    static const char *const headings[] = {">layer", CLI_CONV_HEADINGS, "isa",     "algorithm", ">infer", ">y", ">dx",
                                           ">dw",    ">dbias",          ">dscale", ">twin",     "result", NULL};
    report r = {cli_table_create(headings)};
    if (network)
        check_network(network, options, &r);
    else
        check_random_layers(options, &r);
    cli_table_finish(r.table, format);
    if (r.checked == 0) return cli_fail(CLI_ERRORS, "%s has no [convolutional] layer", dc_network_name(network));
    if (format != CLI_CSV)
        printf("\n%d passed, %d failed. The largest relative L2 error is %.1e; the limit is %.0e.\n",
               r.checked - r.failed, r.failed, r.worst, DC_TOLERANCE);
    return r.failed ? CLI_ERRORS : CLI_OK;
}

static int run(int count, const char **args) {
    dc_options options = cli_plan_options();
    cli_format format = cli_conv_format();
    if (count == 0) return check_all(NULL, options, format);
    cli_cfg cfg = cli_load(args[0]);
    if (cfg.status == CLI_OK) cfg.status = check_all(cfg.network, options, format);
    return cli_finish(&cfg);
}

const cli_command cli_gradcheck = {
    .name = "gradcheck",
    .summary = "Check each convolutional layer's outputs and gradients on this CPU",
    .usage = "[FILE.cfg]",
    .description = "Compares the fast layer with plain loops in double precision, and those loops\n"
                   "with finite differences (the twin column). Large layers are cropped to a few\n"
                   "pixels, keeping their channels and algorithms. With no cfg it checks seeded\n"
                   "random layers on every instruction set that this CPU has.",
    .examples =
        (const cli_example[]){{"darkconv gradcheck", "every activation, algorithm and instruction set"},
                              {"darkconv gradcheck yolov4-tiny.cfg --full --batch 1", "a network at its real size"},
                              {0}},
    .options =
        (const struct poptOption[]){{"full", '\0', POPT_ARG_NONE, &full, 0, "do not crop large layers (slow)", NULL},
                                    {"seed", '\0', POPT_ARG_INT, &seed, 0, "for the random layers (default: 1)", "N"},
                                    CLI_INCLUDE(cli_conv_options),
                                    CLI_CFG_OPTIONS,
                                    POPT_TABLEEND},
    .max_args = 1,
    .run = run,
};
