/* What export and import do before and after their work. */
#ifndef DC_CLI_TRANSFER_H
#define DC_CLI_TRANSFER_H

#include "cli/cli.h"

/* Loads the cfg, and from then on holds back the signals that would leave a half-written temporary file. */
cli_cfg cli_begin_transfer(const char *path);
/* As cli_finish, with what the work returned. If a signal came meanwhile, it now ends the program. */
int cli_end_transfer(cli_cfg *cfg, dc_status status);

#endif
