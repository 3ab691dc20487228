#include "cli/describe.h"
#include "cli/graph.h"
#include "cli/report.h"
#include "cli/table.h"
#include "cli/tool.h"

#include <darkconv/weights.h>

#include <stdlib.h>

#define FORMATS "table|json|csv|markdown|dot|svg"

static char *format_option;

static void take_cell(cli_table *table, char *text) {
    cli_table_cell(table, "%s", text);
    free(text);
}

static void count_cell(cli_table *table, double count) {
    take_cell(table, count ? cli_describe_count(count) : cli_text("%s", ""));
}

static void pair_cell(cli_table *table, double h, double w) {
    take_cell(table, h == w ? cli_text("%.6g", h) : cli_text("%.6gx%.6g", h, w));
}

static void add_readable_row(cli_table *table, const dc_layer *layer) {
    const dc_window *window = &layer->window;
    cli_table_cell(table, "%d", layer->index);
    cli_table_cell(table, "%d", layer->line);
    cli_table_cell(table, "%s", layer->section);
    take_cell(table, cli_describe_window(layer));
    if (window->pad_before != window->pad_after)
        cli_table_cell(table, "%d+%d", window->pad_before, window->pad_after);
    else
        take_cell(table, window->size ? cli_text("%d", window->pad_before) : cli_text("%s", ""));
    cli_table_shape(table, layer->input);
    cli_table_shape(table, layer->output);
    count_cell(table, (double)layer->parameters);
    count_cell(table, layer->flops);
    count_cell(table, layer->training_bytes);
    if (layer->output.c)
        pair_cell(table, layer->field_h, layer->field_w);
    else
        cli_table_cell(table, "?");
    if (layer->output.c && layer->step_h)
        pair_cell(table, layer->step_h, layer->step_w);
    else
        cli_table_cell(table, layer->output.c ? "-" : "?");
    take_cell(table, cli_describe_options(layer));
}

static void print_totals(const dc_network *network) {
    dc_totals totals = dc_network_totals(network);
    char *flops = cli_describe_count(totals.flops), *memory = cli_describe_count(totals.training_bytes);
    bool complete = true;
    for (int i = 0; i < dc_network_size(network); i++) complete &= dc_network_layer(network, i)->output.c != 0;
    printf("\n%s: %d layers, %lld parameters, %s FLOPs per image, %lld bytes of weights.\n",
           complete ? "Total" : "Total of what is known", dc_network_size(network), (long long)totals.parameters, flops,
           (long long)dc_weights_bytes(network) + DC_WEIGHTS_HEADER_MAX);
    printf("Training memory: %sB at a mini-batch of %d. Shapes are CxHxW.\n", memory, dc_network_mini_batch(network));
    free(flops);
    free(memory);
}

static void print_readable(const dc_network *network, cli_format format) {
    static const char *const headings[] = {">#",      ">line",  "section", "window", ">pad",    ">input",  ">output",
                                           ">params", ">FLOPs", ">memory", ">field", ">stride", "options", NULL};
    cli_table *table = cli_table_create(headings);
    for (int i = 0; i < dc_network_size(network); i++) add_readable_row(table, dc_network_layer(network, i));
    cli_table_finish(table, format);
    print_totals(network);
}

/* One exact number in each cell, for spreadsheets. */
static void print_csv(const dc_network *network) {
    static const char *const headings[] = {">index",
                                           "section",
                                           ">line",
                                           ">in_c",
                                           ">in_h",
                                           ">in_w",
                                           ">out_c",
                                           ">out_h",
                                           ">out_w",
                                           ">size",
                                           ">stride_y",
                                           ">stride_x",
                                           ">dilation",
                                           ">groups",
                                           ">padding",
                                           ">pad_before",
                                           ">pad_after",
                                           ">parameters",
                                           ">flops",
                                           ">training_bytes",
                                           ">receptive_field_h",
                                           ">receptive_field_w",
                                           ">cumulative_stride_h",
                                           ">cumulative_stride_w",
                                           "options",
                                           NULL};
    cli_table *table = cli_table_create(headings);
    for (int i = 0; i < dc_network_size(network); i++) {
        const dc_layer *l = dc_network_layer(network, i);
        const dc_window *w = &l->window;
        const double numbers[] = {l->line,     l->input.c,        l->input.h,   l->input.w,
                                  l->output.c, l->output.h,       l->output.w,  w->size,
                                  w->stride_h, w->stride_w,       w->dilation,  w->groups,
                                  w->padding,  w->pad_before,     w->pad_after, (double)l->parameters,
                                  l->flops,    l->training_bytes, l->field_h,   l->field_w,
                                  l->step_h,   l->step_w};
        cli_table_cell(table, "%d", i);
        cli_table_cell(table, "%s", l->section);
        for (size_t k = 0; k < sizeof numbers / sizeof *numbers; k++) cli_table_cell(table, "%.15g", numbers[k]);
        take_cell(table, cli_describe_options(l));
    }
    cli_table_finish(table, CLI_CSV);
}

static bool print_svg(const dc_network *network) {
    FILE *graph = cli_scratch_file();
    cli_write_graph(network, graph);
    int status = cli_run_tool((const char *[]){"dot", "-Tsvg", NULL}, "graphviz", graph, stdout);
    fclose(graph);
    return status == 0;
}

static int run(int count, const char **args) {
    (void)count;
    cli_format format = cli_parse_format(format_option, FORMATS);
    cli_cfg cfg = cli_load(args[0]);
    if (format == CLI_JSON) {
        cli_json_finish(cli_json_report(&cfg));
    } else if (cfg.network && dc_network_size(cfg.network)) {
        if (format == CLI_TABLE || format == CLI_MARKDOWN) print_readable(cfg.network, format);
        if (format == CLI_CSV) print_csv(cfg.network);
        if (format == CLI_DOT) cli_write_graph(cfg.network, stdout);
        if (format == CLI_SVG && !print_svg(cfg.network)) cfg.status = CLI_USAGE;
    }
    return cli_finish(&cfg);
}

static const struct poptOption options[] = {
    {"format", 'f', POPT_ARG_STRING, &format_option, 0, "One of " FORMATS, "FORMAT"},
    CLI_CFG_OPTIONS,
    POPT_TABLEEND,
};

static const cli_example examples[] = {
    {"darkconv shapes yolov4.cfg", "Print a table of the layers."},
    {"darkconv shapes yolov4.cfg --size 608x352 --format json", "The same at another input size, for a program."},
    {"darkconv shapes yolov4.cfg --format svg > yolov4.svg", "Draw the network, through Graphviz."},
    {0},
};

const cli_command cli_shapes = {
    .name = "shapes",
    .summary = "Show every layer's shape, padding and cost, or draw the network",
    .usage = "FILE.cfg",
    .description = "Shapes are channels x height x width. 'pad' is in real pixels on each side, or\n"
                   "before+after. 'memory' is what Darknet allocates to train on the CPU, 'field' the\n"
                   "receptive field and 'stride' the cumulative stride. A FILE of - is standard input.",
    .examples = examples,
    .options = options,
    .min_args = 1,
    .max_args = 1,
    .run = run,
};
