/* The JSON that --format json prints. */
#ifndef DC_CLI_REPORT_H
#define DC_CLI_REPORT_H

#include "cli/cli.h"

#include <jansson.h>

/* {"file", "input", "layers": [...], "totals", "diagnostics": [...]}, for a command to add to.
 * Call it after the last diagnostic is added. cfg->network may be null. */
json_t *cli_json_report(const cli_cfg *cfg);
json_t *cli_json_shape(dc_shape shape);
/* Any bytes, as a valid JSON string. */
json_t *cli_json_text(const char *text);
/* Prints to stdout and releases. */
void cli_json_finish(json_t *value);

#endif
