#include "cli/convolutions.h"

#include "base/clock.h"
#include "engine/window_shape.h"
#include "simd/isa.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int batch = INT_MIN, threads = INT_MIN;
static char *isa_name, *algorithm_name, *format_name;

struct poptOption cli_conv_options[] = {
    {"batch", '\0', POPT_ARG_INT, &batch, 0, "images at once (default: the cfg's batch / subdivisions)", "N"},
    {"threads", '\0', POPT_ARG_INT, &threads, 0, "threads (default: OMP_NUM_THREADS, or every core)", "N"},
    {"isa", '\0', POPT_ARG_STRING, &isa_name, 0, "avx512, avx2, neon or scalar (default: this CPU's best)", "NAME"},
    {"algorithm", '\0', POPT_ARG_STRING, &algorithm_name, 0, "gemm, winograd or direct, wherever it applies", "NAME"},
    {"format", '\0', POPT_ARG_STRING, &format_name, 0, "table, csv or markdown", "FORMAT"},
    POPT_TABLEEND};

static int count_option(const char *name, int value, int fallback) {
    if (value == INT_MIN) return fallback;
    if (value < 1) exit(cli_fail(CLI_USAGE, "--%s must be at least 1, not %d", name, value));
    return value;
}

dc_options cli_plan_options(void) {
    dc_options o = {.threads = count_option("threads", threads, 0)};
    while (isa_name && strcasecmp(isa_name, dc_isa_name(o.isa)) != 0)
        if (++o.isa == DC_ISA_COUNT)
            exit(cli_fail(CLI_USAGE, "--isa takes avx512, avx2, neon or scalar, not '%s'", isa_name));
    if (o.isa != DC_ISA_AUTO && !dc_isa_supported(o.isa))
        exit(cli_fail(CLI_USAGE, "this CPU has no %s; its best is %s", isa_name, dc_isa_name(dc_isa_default())));
    while (algorithm_name && strcasecmp(algorithm_name, dc_algorithm_name(o.algorithm)) != 0)
        if (++o.algorithm == DC_ALGORITHM_COUNT)
            exit(cli_fail(CLI_USAGE, "--algorithm takes gemm, winograd or direct, not '%s'", algorithm_name));
    return o;
}

int cli_conv_batch(int fallback) { return count_option("batch", batch, fallback); }

cli_format cli_conv_format(void) { return cli_parse_format(format_name, "table|csv|markdown"); }

static dc_trial_layer trial_layer(const dc_layer *l, int images) {
    dc_trial_layer layer = {.shape = dc_window_shape(&l->window, images, l->input, l->output.c),
                            .batch_norm = l->batch_normalize};
    /* normalize_channels and its kin follow a linear layer. */
    if (dc_activation_from_name(l->activation, &layer.activation) != DC_OK) layer.activation = DC_LINEAR;
    return layer;
}

static bool same(const dc_trial_layer *a, const dc_trial_layer *b) {
    return memcmp(&a->shape, &b->shape, sizeof a->shape) == 0 && a->activation == b->activation &&
           a->batch_norm == b->batch_norm;
}

cli_convolutions cli_convolutions_of(const dc_network *network) {
    int size = dc_network_size(network), images = cli_conv_batch(dc_network_mini_batch(network));
    cli_convolutions all = {.items = cli_need(calloc((size_t)size + 1, sizeof *all.items))};
    for (int i = 0; i < size; i++) {
        const dc_layer *l = dc_network_layer(network, i);
        if (l->type != DC_LAYER_CONVOLUTIONAL) continue;
        dc_trial_layer layer = trial_layer(l, images);
        int found = 0;
        while (found < all.count && !same(&all.items[found].layer, &layer)) found++;
        if (found == all.count) all.items[all.count++] = (cli_convolution){.first = l, .layer = layer};
        all.items[found].copies++;
    }
    return all;
}

dc_status cli_trial_create(const dc_trial_layer *layer, dc_options options, dc_trial *out) {
    dc_status status = dc_trial_create(layer, &options, 1, out);
    if (status != DC_UNSUPPORTED) return status;
    options.algorithm = DC_ALGORITHM_AUTO;
    return dc_trial_create(layer, &options, 1, out);
}

static char *pair(const char *before, int y, int x) {
    return y == x ? cli_text("%s%d", before, y) : cli_text("%s%d,%d", before, y, x);
}

void cli_conv_cells(cli_table *table, const dc_trial_layer *layer) {
    const dc_conv_shape *s = &layer->shape;
    char *stride = pair("/", s->stride_y, s->stride_x), *padding = pair(" p", s->padding_y, s->padding_x);
    char *groups = cli_text(" g%d", s->groups), *dilation = cli_text(" d%d", s->dilation);
    cli_table_cell(table, "%dx%dx%dx%d", s->batch, s->channels, s->height, s->width);
    cli_table_cell(table, "%d", s->filters);
    cli_table_cell(table, "%dx%d%s%s%s%s", s->size_y, s->size_x, stride, padding, s->groups > 1 ? groups : "",
                   s->dilation > 1 ? dilation : "");
    cli_table_cell(table, "%s%s", layer->batch_norm ? "bn+" : "", dc_activation_name(layer->activation));
    free(stride), free(padding), free(groups), free(dilation);
}

double cli_seconds(void) { return (double)dc_nanoseconds() / DC_SECOND; }

void cli_progress(int done, int total) {
    static double last;
    bool terminal = isatty(STDERR_FILENO);
    if (done == 0) last = cli_seconds();
    if (done == total && terminal) fputs("\r\033[K", stderr);
    if (done == total || cli_seconds() - last < (terminal ? 1 : 5)) return;
    last = cli_seconds();
    fprintf(stderr, "%s%d of %d layers done%s", terminal ? "\r" : "", done, total, terminal ? "" : "\n");
}
