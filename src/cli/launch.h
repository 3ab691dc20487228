/* Starting a program with the Darknet plugin preloaded: what `darknet` and `run` share. */
#ifndef DC_CLI_LAUNCH_H
#define DC_CLI_LAUNCH_H

#include "cli/cli.h"

/* --root */
extern struct poptOption cli_launch_options[];

/* The Darknet library to work with, to free(): that of --root; else `linked`, if not null; else that of DARKNET_ROOT;
 * else the one that darkconv was built for. Null, after a message, if there is none. */
char *cli_find_darknet(const char *linked);

/* The path, to free(), of one of the plugin's files: beside the command in a build folder, or where it is installed.
 * Null, after a message, if it is in neither. */
char *cli_find_plugin_file(const char *name);

bool cli_file_contains(const char *path, const char *text);

/* Whether DARKCONV asks for stock. */
bool cli_plugin_is_off(void);

/* Replaces this process with `argv`, with the plugin for `library` preloaded. Returns an exit status on failure. */
int cli_exec_with_plugin(const char *library, const char **argv);

#endif
