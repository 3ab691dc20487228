/* What commands share. A command is one file, commands/NAME.c, that defines `const cli_command cli_NAME`. */
#ifndef DC_CLI_H
#define DC_CLI_H

#include <darkconv/network.h>

#include <popt.h>
#include <stdarg.h>

/* Exit statuses. */
enum { CLI_OK, CLI_ERRORS /* the input has errors */, CLI_USAGE /* wrong usage, or an unreadable file */ };

typedef struct cli_example {
    const char *command; /* the whole line, from "darkconv" */
    const char *meaning;
} cli_example;

enum { CLI_ANY = 1 << 30 };

typedef struct cli_command {
    const char *name;
    const char *summary;                      /* one line, with no full stop */
    const char *usage;                        /* what follows the options, such as "FILE.cfg [FILE.weights]" */
    const char *description;                  /* a paragraph, wrapped at 80 columns; may be null */
    const cli_example *examples;              /* ends with {0} */
    const struct poptOption *options;         /* may be null; --help is added. Strings must be in static variables */
    int min_args, max_args;                   /* max_args may be CLI_ANY */
    bool passthrough;                         /* options end at the first argument or at "--"; the rest is untouched */
    bool hidden;                              /* left out of the list of commands */
    int (*run)(int count, const char **args); /* the arguments alone, null-terminated; returns the exit status */
} cli_command;

/* Every command, by name; ends with null. */
extern const cli_command *const cli_commands[];

/* Prints "darkconv: MESSAGE" to stderr, safe for a terminal, and returns `status`. */
int cli_fail(int status, const char *format, ...) DC_PRINTF(2);
/* Ends the program with a message if `pointer` is null; else returns it. */
void *cli_need(void *pointer);
/* A formatted string to free(), safe for a terminal and valid UTF-8. */
char *cli_text(const char *format, ...) DC_PRINTF(1);
char *cli_vtext(const char *format, va_list args) __attribute__((format(printf, 1, 0)));
/* Flushes stdout. Returns the errno of its first failed write, which later calls would have overwritten, or 0. */
int cli_flush_output(void);
/* Whether `stream` is a terminal that wants colour. */
bool cli_colour(FILE *stream);
int cli_exit_status(dc_status status);

/* --size and --as-darknet, which cli_load obeys: put CLI_CFG_OPTIONS in the command's table. */
extern struct poptOption cli_cfg_options[];
#define CLI_INCLUDE(table)                                                                                             \
    { NULL, '\0', POPT_ARG_INCLUDE_TABLE, table, 0, NULL, NULL }
#define CLI_CFG_OPTIONS CLI_INCLUDE(cli_cfg_options)
/* --host, which cli_load obeys too, and what it says. Ends the program on an unknown name. */
extern struct poptOption cli_host_options[];
dc_host cli_host(void);
/* What they say. Ends the program if --size is malformed. */
dc_read_options cli_read_options(void);
/* "608x352", or "416" for a square. Ends the program on anything else. */
void cli_parse_size(const char *text, int *width, int *height);

typedef struct cli_cfg {
    dc_network *network;         /* null if the file could not be read; with errors, some shapes may be 0 */
    dc_diagnostics *diagnostics; /* add your own before cli_finish */
    int status;                  /* CLI_OK if the network has no errors */
} cli_cfg;

/* Loads a cfg; "-" is standard input. Prints nothing. */
cli_cfg cli_load(const char *path);
cli_cfg cli_load_to_train(const char *path);
cli_cfg cli_load_with(const char *path, dc_read_options options);
/* Prints the diagnostics to stderr and frees everything.
 * Returns the exit status: cfg->status, or CLI_ERRORS if errors were added since. */
int cli_finish(cli_cfg *cfg);

typedef enum cli_format { CLI_TABLE, CLI_CSV, CLI_MARKDOWN, CLI_JSON, CLI_DOT, CLI_SVG } cli_format;

/* The format that --format names, among `allowed` ("table|json"); the first if `name` is null.
 * Ends the program on any other name. */
cli_format cli_parse_format(const char *name, const char *allowed);

#endif
