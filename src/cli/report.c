#include "cli/report.h"

#include <darkconv/weights.h>

#include <stdlib.h>

json_t *cli_json_shape(dc_shape shape) { return json_pack("{sisisi}", "c", shape.c, "h", shape.h, "w", shape.w); }

json_t *cli_json_text(const char *text) {
    char *valid = cli_text("%s", text);
    json_t *string = json_string(valid);
    free(valid);
    return string;
}

static json_t *whole(double value) { return value < 9e18 ? json_integer((json_int_t)value) : json_real(value); }

static json_t *json_window(const dc_window *w) {
    if (!w->size) return NULL;
    return json_pack("{si s{sisi} si si si si si}", "size", w->size, "stride", "h", w->stride_h, "w", w->stride_w,
                     "dilation", w->dilation, "groups", w->groups, "pad_before", w->pad_before, "pad_after",
                     w->pad_after, "antialiasing", w->antialiasing);
}

static json_t *json_layer(const dc_layer *layer) {
    json_t *sources = json_array();
    for (int i = 0; i < layer->source_count; i++) json_array_append_new(sources, json_integer(layer->sources[i]));
    json_t *object = json_pack("{si ss ss si so so si so* so ss* sb}", "index", layer->index, "section", layer->section,
                               "type", dc_layer_type_name(layer->type), "line", layer->line, "input",
                               cli_json_shape(layer->input), "output", cli_json_shape(layer->output), "padding",
                               layer->window.padding, "window", json_window(&layer->window), "sources", sources,
                               "activation", layer->activation, "batch_normalize", layer->batch_normalize);
    json_object_update_new(cli_need(object),
                           json_pack("{sI so so s{soso} s{sfsf}}", "parameters", (json_int_t)layer->parameters, "flops",
                                     whole(layer->flops), "training_bytes", whole(layer->training_bytes),
                                     "receptive_field", "h", whole(layer->field_h), "w", whole(layer->field_w),
                                     "cumulative_stride", "h", layer->step_h, "w", layer->step_w));
    return object;
}

static json_t *json_totals(const dc_network *network) {
    dc_totals totals = dc_network_totals(network);
    return json_pack("{sI so so sI si}", "parameters", (json_int_t)totals.parameters, "flops", whole(totals.flops),
                     "training_bytes", whole(totals.training_bytes), "weights_bytes",
                     (json_int_t)dc_weights_bytes(network) + DC_WEIGHTS_HEADER_MAX, "mini_batch",
                     dc_network_mini_batch(network));
}

static json_t *json_diagnostic(const dc_diagnostic *d) {
    return json_pack("{ss ss ss si si ss ss*}", "severity", dc_severity_name(d->severity), "code", d->code, "file",
                     d->file, "line", d->line, "column", d->column, "message", d->message, "fix", d->fix);
}

json_t *cli_json_report(const cli_cfg *cfg) {
    const dc_network *network = cfg->network;
    json_t *layers = json_array(), *diagnostics = json_array();
    for (int i = 0; network && i < dc_network_size(network); i++)
        json_array_append_new(layers, json_layer(dc_network_layer(network, i)));
    for (size_t i = 0; i < dc_diagnostics_size(cfg->diagnostics); i++)
        json_array_append_new(diagnostics, json_diagnostic(dc_diagnostics_at(cfg->diagnostics, i)));
    if (!network) return cli_need(json_pack("{so so}", "layers", layers, "diagnostics", diagnostics));
    return cli_need(json_pack("{so so so so so}", "file", cli_json_text(dc_network_name(network)), "input",
                              cli_json_shape(dc_network_layer(network, -1)->output), "layers", layers, "totals",
                              json_totals(network), "diagnostics", diagnostics));
}

void cli_json_finish(json_t *value) {
    char *text = cli_need(json_dumps(value, JSON_INDENT(2) | JSON_REAL_PRECISION(15)));
    puts(text);
    free(text);
    json_decref(value);
}
