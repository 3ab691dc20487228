/* What train, score and predict share. */
#ifndef DC_CLI_RUNNING_H
#define DC_CLI_RUNNING_H

#include "cli/cli.h"
#include "data/files/lists.h"

#include <darkconv/engine.h>

/* --threads and --ignore-exif, with --size and --as-darknet: put CLI_RUN_OPTIONS in the command's table. */
extern struct poptOption cli_run_options[];
#define CLI_RUN_OPTIONS CLI_INCLUDE(cli_run_options)
bool cli_ignores_exif(void);

/* cli_load, after putting --threads in force. */
cli_cfg cli_begin_run(const char *cfg_path, bool trains);
/* Prints the diagnostics so far, and starts a new list. */
void cli_show_diagnostics(cli_cfg *cfg);
/* cli_finish, for a job that ended with `status`. */
int cli_end_run(cli_cfg *cfg, dc_status status);

/* An engine with a complete weights file. */
dc_status cli_open_engine(const cli_cfg *cfg, const char *weights, dc_engine **out);

/* Ends the program unless the option's value is from 0 to 1. */
void cli_need_fraction(const char *option, float value);

/* A class's name, or else "class N", as cli_text gives it. */
char *cli_class_name(const dc_list *names, int index);

#endif
