#include "cli/report.h"
#include "cli/table.h"

static char *format_option;

static int run(int count, const char **args) {
    (void)count;
    cli_cfg cfg = cli_load(args[0]);
    cli_json_finish(cli_json_report(&cfg));
    return cli_finish(&cfg);
}

static const struct poptOption options[] = {
    {"format", 'f', POPT_ARG_STRING, &format_option, 0, "json", "FORMAT"}, CLI_CFG_OPTIONS, POPT_TABLEEND};

const cli_command cli_shapes = {.name = "shapes", .summary = "Print every layer's shape", .usage = "FILE.cfg", .options = options, .min_args = 1, .max_args = 1, .run = run};
