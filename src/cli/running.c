#include "cli/running.h"

#include "base/parallel.h"

#include <stdlib.h>

static int threads, ignore_exif;

struct poptOption cli_run_options[] = {
    {"threads", 't', POPT_ARG_INT, &threads, 0, "Use this many threads (default: all cores)", "N"},
    {"ignore-exif", '\0', POPT_ARG_NONE, &ignore_exif, 0, "Take JPEGs as stored, as Darknet without OpenCV does", NULL},
    CLI_CFG_OPTIONS,
    POPT_TABLEEND,
};

bool cli_ignores_exif(void) { return ignore_exif; }

cli_cfg cli_begin_run(const char *cfg_path, bool trains) {
    if (threads < 0 || threads > DC_MOST_THREADS)
        exit(cli_fail(CLI_USAGE, "--threads takes 1 to %d, not %d", DC_MOST_THREADS, threads));
    dc_use_threads(threads);
    return trains ? cli_load_to_train(cfg_path) : cli_load(cfg_path);
}

void cli_show_diagnostics(cli_cfg *cfg) {
    if (dc_diagnostics_size(cfg->diagnostics) == 0) return;
    fflush(stdout);
    dc_diagnostics_write(cfg->diagnostics, DC_NOTE, cli_colour(stderr), stderr);
    dc_diagnostics_destroy(cfg->diagnostics);
    cfg->diagnostics = cli_need(dc_diagnostics_create());
}

int cli_end_run(cli_cfg *cfg, dc_status status) {
    bool explained = dc_diagnostics_count(cfg->diagnostics, DC_ERROR) > 0;
    if (cfg->status == CLI_OK) cfg->status = cli_exit_status(status);
    int exit_status = cli_finish(cfg);
    return status == DC_OK || explained ? exit_status : cli_fail(exit_status, "%s", dc_status_text(status));
}

dc_status cli_open_engine(const cli_cfg *cfg, const char *weights, dc_engine **out) {
    dc_status status = dc_engine_create(cfg->network, NULL, cfg->diagnostics, out);
    return status == DC_OK ? dc_engine_load_weights(*out, weights, DC_WEIGHTS_TO_PREDICT, cfg->diagnostics) : status;
}

void cli_need_fraction(const char *option, float value) {
    if (!(value >= 0 && value <= 1)) exit(cli_fail(CLI_USAGE, "%s takes a number from 0 to 1, not %g", option, value));
}

char *cli_class_name(const dc_list *names, int index) {
    return index < names->count ? cli_text("%s", names->items[index].text) : cli_text("class %d", index);
}
