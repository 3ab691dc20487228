#include "cli/report.h"

#include <darkconv/weights.h>

#include <stdlib.h>

static char *format_option, *weights_option, *data_option;
static int quiet_option;

static int worse(int a, int b) { return a > b ? a : b; }

static void print_verdict(const char *path, const cli_cfg *cfg, const dc_weights_fit *fit) {
    size_t errors = dc_diagnostics_count(cfg->diagnostics, DC_ERROR),
           warnings = dc_diagnostics_count(cfg->diagnostics, DC_WARNING);
    char *name = cli_text("%s", cfg->network ? dc_network_name(cfg->network) : path);
    if (errors)
        printf("%s: %zu error%s", name, errors, errors == 1 ? "" : "s");
    else
        printf("%s: ok, %d layer%s", name, dc_network_size(cfg->network),
               dc_network_size(cfg->network) == 1 ? "" : "s");
    if (warnings) printf(", %zu warning%s", warnings, warnings == 1 ? "" : "s");
    if (fit && fit->layers == dc_network_size(cfg->network))
        printf("; the weights fit (%lld bytes, %llu images seen)", (long long)fit->file_bytes,
               (unsigned long long)fit->header.seen);
    else if (fit)
        printf("; the weights fit the first %d layers", fit->layers);
    putchar('\n');
    free(name);
}

static json_t *json_fit(const dc_weights_fit *fit, dc_status status) {
    return json_pack("{so sb sI sI si sf}", "file", cli_json_text(weights_option), "fits", status == DC_OK, "bytes",
                     (json_int_t)fit->file_bytes, "expected_bytes", (json_int_t)fit->expected_bytes, "layers",
                     fit->layers, "seen", (double)fit->header.seen);
}

/* Appends the file's report to `reports`, unless that is null. */
static int check_one(const char *path, json_t *reports) {
    cli_cfg cfg = cli_load(path);
    bool usable = cfg.network && dc_network_size(cfg.network);
    dc_weights_fit fit = {0};
    dc_status weights = DC_INVALID;
    if (usable && weights_option) {
        weights = dc_weights_check(cfg.network, weights_option, NULL, cfg.diagnostics, &fit);
        cfg.status = worse(cfg.status, cli_exit_status(weights));
    }
    if (usable && data_option)
        cfg.status = worse(cfg.status, cli_exit_status(dc_data_check(cfg.network, data_option, cfg.diagnostics)));
    if (reports) {
        json_t *report = cli_json_report(&cfg);
        if (!cfg.network) json_object_set_new(report, "file", cli_json_text(path));
        if (usable && weights_option) json_object_set_new(report, "weights", json_fit(&fit, weights));
        json_array_append_new(reports, report);
    }
    dc_diagnostics_write(cfg.diagnostics, quiet_option ? DC_ERROR : DC_NOTE, cli_colour(stderr), stderr);
    if (!reports && !quiet_option) print_verdict(path, &cfg, weights == DC_OK ? &fit : NULL);
    fflush(stdout);
    dc_network_destroy(cfg.network);
    dc_diagnostics_destroy(cfg.diagnostics);
    return cfg.status;
}

/* Still one object: every diagnostic, each naming its file, and each file's own report. */
static json_t *merge(json_t *reports) {
    if (json_array_size(reports) == 1) return json_incref(json_array_get(reports, 0));
    json_t *diagnostics = json_array();
    for (size_t i = 0; i < json_array_size(reports); i++)
        json_array_extend(diagnostics, json_object_get(json_array_get(reports, i), "diagnostics"));
    return cli_need(json_pack("{s[] so sO}", "layers", "diagnostics", diagnostics, "files", reports));
}

static int run(int count, const char **args) {
    json_t *reports = cli_parse_format(format_option, "table|json") == CLI_JSON ? cli_need(json_array()) : NULL;
    int status = CLI_OK;
    for (int i = 0; i < count; i++) status = worse(status, check_one(args[i], reports));
    if (reports) cli_json_finish(merge(reports));
    json_decref(reports);
    return status;
}

static const struct poptOption options[] = {
    {"weights", 'w', POPT_ARG_STRING, &weights_option, 0, "Check that this weights file fits", "FILE"},
    {"data", 'd', POPT_ARG_STRING, &data_option, 0, "Check this .data file's classes and names", "FILE"},
    {"quiet", 'q', POPT_ARG_NONE, &quiet_option, 0, "Print only errors", NULL},
    {"format", 'f', POPT_ARG_STRING, &format_option, 0, "One of table|json", "FORMAT"},
    CLI_CFG_OPTIONS,
    POPT_TABLEEND,
};

static const cli_example examples[] = {
    {"darkconv check yolov4-custom.cfg", "Name every mistake by line, with its fix."},
    {"darkconv check my.cfg --weights yolov4.conv.137 --data obj.data", "Check a whole training set-up."},
    {"darkconv check --quiet cfg/*.cfg", "Check many files, as in a pre-commit hook."},
    {0},
};

const cli_command cli_check = {
    .name = "check",
    .summary = "Find every mistake in a cfg, and check weights and data against it",
    .usage = "FILE.cfg...",
    .description = "An error means that Darknet would crash, refuse the file or silently misread it;\n"
                   "the exit status is then 1. A warning means that the file looks wrong.\n"
                   "'darkconv edit' applies the fixes shown. A FILE of - is standard input.",
    .examples = examples,
    .options = options,
    .min_args = 1,
    .max_args = CLI_ANY,
    .run = run,
};
