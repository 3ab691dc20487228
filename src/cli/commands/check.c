#include "base/atomic_file.h"
#include "cli/report.h"
#include "cli/summary.h"

#include <darkconv/weights.h>

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char *format_option, *weights_option, *data_option, *repair_option;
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

static bool copy_repaired(const dc_weights_fit *fit) {
    dc_atomic_file out = {0};
    FILE *in = fopen(weights_option, "rbe");
    bool copied = in && dc_atomic_open(&out, repair_option) == DC_OK &&
                  dc_weights_repair(fit, in, out.stream) == DC_OK && dc_atomic_commit(&out) == DC_OK;
    dc_atomic_abort(&out);
    if (!copied) cli_fail(CLI_USAGE, "cannot copy %s to %s: %s", weights_option, repair_option, strerror(errno));
    if (in) fclose(in);
    return copied;
}

/* From here on, the copy is the file that is checked. */
static int repair_weights(const dc_network *network) {
    dc_weights_fit fit;
    dc_weights_check(network, weights_option, &(dc_weights_options){.skip_values = true}, NULL, &fit);
    if (!fit.wrong_header)
        return cli_fail(CLI_OK, "%s is not written: %s has no wrong header to repair", repair_option, weights_option);
    if (!copy_repaired(&fit)) return CLI_USAGE;
    cli_fail(CLI_OK, "wrote %s, a copy of %s with a sound header", repair_option, weights_option);
    free(weights_option);
    weights_option = cli_need(strdup(repair_option));
    return CLI_OK;
}

static int check_setup(const cli_cfg *cfg, dc_setup_summary *summary) {
    dc_setup_options options = {.weights = weights_option,
                                .progress = isatty(STDERR_FILENO) && !quiet_option ? stderr : NULL};
    dc_status status = dc_setup_check(cfg->network, data_option, &options, cfg->diagnostics, summary);
    if (status == DC_NO_MEMORY) cli_need(NULL);
    return cli_exit_status(status);
}

/* Appends the file's report to `reports`, unless that is null. */
static int check_one(const char *path, json_t *reports) {
    cli_cfg cfg = cli_load_to_train(path);
    bool usable = cfg.network && dc_network_size(cfg.network);
    dc_weights_fit fit = {0};
    dc_status weights = DC_INVALID;
    dc_setup_summary summary = {0};
    if (usable && repair_option) cfg.status = worse(cfg.status, repair_weights(cfg.network));
    if (usable && weights_option) {
        weights = dc_weights_check(cfg.network, weights_option, NULL, cfg.diagnostics, &fit);
        cfg.status = worse(cfg.status, cli_exit_status(weights));
    }
    if (usable) cfg.status = worse(cfg.status, check_setup(&cfg, &summary));
    bool has_images = summary.train_images || summary.valid_images;
    if (reports) {
        json_t *report = cli_json_report(&cfg);
        if (!cfg.network) json_object_set_new(report, "file", cli_json_text(path));
        if (usable && weights_option) json_object_set_new(report, "weights", json_fit(&fit, weights));
        if (has_images) json_object_set_new(report, "data", cli_json_summary(&summary));
        json_array_append_new(reports, report);
    }
    dc_diagnostics_write(cfg.diagnostics, quiet_option ? DC_ERROR : DC_NOTE, cli_colour(stderr), stderr);
    if (!reports && !quiet_option) {
        if (has_images) cli_print_summary(cfg.network, &summary);
        print_verdict(path, &cfg, weights == DC_OK && !fit.wrong_header ? &fit : NULL);
    }
    cli_flush_output();
    dc_setup_summary_free(&summary);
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
    if (repair_option && (!weights_option || count > 1))
        return cli_fail(CLI_USAGE, "--repair takes one cfg, and --weights");
    if (repair_option && access(repair_option, F_OK) == 0)
        return cli_fail(CLI_USAGE, "%s exists already; --repair writes only a new file", repair_option);
    json_t *reports = cli_parse_format(format_option, "table|json") == CLI_JSON ? cli_need(json_array()) : NULL;
    int status = CLI_OK;
    for (int i = 0; i < count; i++) status = worse(status, check_one(args[i], reports));
    if (reports) cli_json_finish(merge(reports));
    json_decref(reports);
    return status;
}

static const struct poptOption options[] = {
    {"weights", 'w', POPT_ARG_STRING, &weights_option, 0, "Check that this weights file fits", "FILE"},
    {"data", 'd', POPT_ARG_STRING, &data_option, 0, "Check this data set: its lists, images and labels", "FILE"},
    {"repair", '\0', POPT_ARG_STRING, &repair_option, 0, "Copy the weights here, with a wrong header put right", "NEW"},
    {"quiet", 'q', POPT_ARG_NONE, &quiet_option, 0, "Print only errors", NULL},
    {"format", 'f', POPT_ARG_STRING, &format_option, 0, "One of table|json", "FORMAT"},
    CLI_CFG_OPTIONS,
    CLI_INCLUDE(cli_host_options),
    POPT_TABLEEND,
};

static const cli_example examples[] = {
    {"darkconv check yolov4-custom.cfg", "Name every mistake by line, with its fix."},
    {"darkconv check my.cfg --weights yolov4.conv.137 --data obj.data", "Check a whole training set-up."},
    {"darkconv check my.cfg --host hank-ai", "Check for the hank-ai fork, which is stricter."},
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
