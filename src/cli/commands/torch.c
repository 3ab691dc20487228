#include "cli/report.h"
#include "cli/table.h"

#include <darkconv/torch.h>

#include <math.h>
#include <stdlib.h>

static char *format_name;

/* JSON has no infinity, so that is a string which Python's float() reads. */
static json_t *number_json(double value) {
    if (!isfinite(value)) return json_sprintf("%g", value);
    return value == rint(value) && fabs(value) <= INT32_MAX ? json_integer((json_int_t)value) : json_real(value);
}

static json_t *value_json(const dc_torch_arg *arg) {
    if (arg->kind == DC_TORCH_STRING) return json_string(arg->text);
    if (arg->kind == DC_TORCH_BOOL) return json_boolean(dc_torch_value(arg, 0) != 0);
    if (arg->kind == DC_TORCH_NUMBER) return number_json(dc_torch_value(arg, 0));
    json_t *list = cli_need(json_array());
    for (int i = 0; i < arg->count; i++) {
        json_t *item = number_json(dc_torch_value(arg, i));
        if (arg->kind == DC_TORCH_PAIRS) item = json_pack("[o,o]", item, number_json(dc_torch_value(arg, ++i)));
        json_array_append_new(list, cli_need(item));
    }
    return list;
}

static char *step_text(const dc_torch_step *step) {
    char *text = NULL;
    size_t size = 0;
    FILE *stream = cli_need(open_memstream(&text, &size));
    dc_torch_step_write(step, stream);
    fclose(stream);
    return cli_need(text);
}

static json_t *step_json(const dc_torch_step *step) {
    json_t *args = cli_need(json_object());
    for (int i = 0; i < step->arg_count; i++) json_object_set_new(args, step->args[i].name, value_json(&step->args[i]));
    char *python = step_text(step);
    json_t *result = json_pack("{s:s,s:s,s:b,s:o,s:s}", "name", step->name, "module", step->module, "custom",
                               step->custom, "args", args, "python", python);
    free(python);
    return cli_need(result);
}

static const char *remark(const dc_torch_layer *mapped) { return mapped->refusal ? mapped->refusal : mapped->note; }

static json_t *layer_json(const dc_torch_layer *mapped) {
    json_t *steps = cli_need(json_array());
    for (int i = 0; i < mapped->step_count; i++) json_array_append_new(steps, step_json(&mapped->steps[i]));
    json_t *main = json_array_get(steps, mapped->main_step);
    json_t *args = main ? json_incref(json_object_get(main, "args")) : json_object();
    json_t *naive = mapped->naive_output.c ? cli_json_shape(mapped->naive_output) : NULL;
    return cli_need(json_pack("{s:O?,s:o,s:o*,s:s*,s:b,s:o}", "module", json_object_get(main, "module"), "args", args,
                              "naive_output", naive, "note", remark(mapped), "supported", !mapped->refusal, "steps",
                              steps));
}

static void print_json(const cli_cfg *cfg) {
    json_t *report = cli_json_report(cfg), *layers = json_object_get(report, "layers");
    dc_torch_layer mapped;
    for (int i = 0; cfg->network && dc_torch_map(cfg->network, i, &mapped) == DC_OK; i++)
        json_object_set_new(json_array_get(layers, i), "torch", layer_json(&mapped));
    cli_json_finish(report);
}

/* A layer's first row names it; the rest only go on with the last column. */
static void start_row(cli_table *table, const dc_layer *layer, bool first) {
    if (!first) {
        for (int i = 0; i < 4; i++) cli_table_cell(table, "%s", "");
        return;
    }
    cli_table_cell(table, "%d", layer->index);
    cli_table_cell(table, "%d", layer->line);
    cli_table_cell(table, "%s", layer->section);
    cli_table_shape(table, layer->output);
}

static void add_rows(cli_table *table, const dc_layer *layer, const dc_torch_layer *mapped) {
    for (int i = 0; i < mapped->step_count; i++) {
        char *python = step_text(&mapped->steps[i]);
        start_row(table, layer, i == 0);
        cli_table_cell(table, "%s", python);
        free(python);
    }
    if (remark(mapped)) {
        start_row(table, layer, mapped->step_count == 0);
        cli_table_cell(table, "# %s", remark(mapped));
    }
    dc_shape naive = mapped->naive_output;
    if (naive.c) {
        start_row(table, layer, false);
        cli_table_cell(table, "# pad=%d is a flag; read as pixels, it would give %dx%dx%d", dc_layer_int(layer, "pad"),
                       naive.c, naive.h, naive.w);
    }
}

static void print_table(const dc_network *network, cli_format format) {
    cli_table *table = cli_table_create((const char *[]){">layer", ">line", "section", "output", "PyTorch", NULL});
    dc_torch_layer mapped;
    for (int i = 0; dc_torch_map(network, i, &mapped) == DC_OK; i++)
        add_rows(table, dc_network_layer(network, i), &mapped);
    cli_table_finish(table, format);
}

static int run(int count, const char **args) {
    (void)count;
    cli_format format = cli_parse_format(format_name, "table|json|markdown");
    cli_cfg cfg = cli_load(args[0]);
    if (format == CLI_JSON)
        print_json(&cfg);
    else if (cfg.network)
        print_table(cfg.network, format);
    return cli_finish(&cfg);
}

const cli_command cli_torch = {
    .name = "torch",
    .summary = "Show each layer's PyTorch modules and their arguments",
    .usage = "FILE.cfg",
    .description = "Modules without 'nn.' are not in PyTorch; 'darkconv export' writes them out.\n"
                   "Where reading pad as a number of pixels would give another shape, that is shown.",
    .examples = (const cli_example[]){{"darkconv torch yolov4-tiny.cfg", "The modules, layer by layer"},
                                      {"darkconv torch yolov4-tiny.cfg --format json", "The same, for a program"},
                                      {0}},
    .options = (const struct poptOption[]){{"format", 'f', POPT_ARG_STRING, &format_name, 0, "How to print the layers",
                                            "table|json|markdown"},
                                           CLI_CFG_OPTIONS,
                                           POPT_TABLEEND},
    .min_args = 1,
    .max_args = 1,
    .run = run,
};
