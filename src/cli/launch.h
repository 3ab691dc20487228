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
 * Null if it is in neither, after saying how to build it for `library`, which may be null. */
char *cli_find_plugin_file(const char *name, const char *library);

/* The same for the plugin that suits `library`. */
char *cli_find_plugin(const char *library);

bool cli_file_contains(const char *path, const char *text);

/* Whether this library or executable holds, or calls, hank-ai's fork. */
bool cli_is_hanks_darknet(const char *path);

/* Whether DARKCONV asks for stock. */
bool cli_plugin_is_off(void);

void cli_set_unless_set(const char *variable, const char *value);

/* Has the next program start with the plugin for `library`, unless that is off. False after a message. */
bool cli_preload_plugin(const char *library);

/* Has it start with Darknet too, after the plugin. That program then takes Darknet out again, for its own children. */
void cli_preload_darknet(const char *library);
void cli_stop_preloading_darknet(void);

/* Replaces this process with `argv`. Returns an exit status on failure. */
int cli_exec(const char **argv);

#endif
