#include "cli/cli.h"

#include "base/text.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void *cli_need(void *pointer) {
    if (pointer) return pointer;
    fputs("darkconv: out of memory\n", stderr);
    exit(CLI_USAGE);
}

char *cli_vtext(const char *format, va_list args) {
    char *raw = NULL;
    int size = vasprintf(&raw, format, args);
    char *text = cli_need(size < 0 ? NULL : dc_printable(raw, (size_t)size));
    free(raw);
    return text;
}

char *cli_text(const char *format, ...) {
    va_list args;
    va_start(args, format);
    char *text = cli_vtext(format, args);
    va_end(args);
    return text;
}

int cli_flush_output(void) {
    static int first_error;
    int cause = errno; /* of a failed write that left nothing to flush */
    if (fflush(stdout) != 0) cause = errno;
    if (ferror(stdout) && !first_error) first_error = cause ? cause : EIO;
    return first_error;
}

int cli_fail(int status, const char *format, ...) {
    va_list args;
    va_start(args, format);
    char *text = cli_vtext(format, args);
    va_end(args);
    cli_flush_output();
    fprintf(stderr, "darkconv: %s\n", text);
    free(text);
    return status;
}

bool cli_colour(FILE *stream) {
    if (ferror(stdout)) cli_flush_output(); /* before isatty sets errno */
    const char *refused = getenv("NO_COLOR"), *terminal = getenv("TERM");
    return isatty(fileno(stream)) && !(refused && *refused) && !(terminal && strcmp(terminal, "dumb") == 0);
}

int cli_exit_status(dc_status status) {
    if (status == DC_OK) return CLI_OK;
    return status == DC_INVALID || status == DC_UNSUPPORTED ? CLI_ERRORS : CLI_USAGE;
}

static char *size_option, *host_option;
static int as_darknet_option;

struct poptOption cli_host_options[] = {
    {"host", '\0', POPT_ARG_STRING, &host_option, 0, "Whose Darknet: alexeyab|hank-ai|pjreddie", "HOST"},
    POPT_TABLEEND,
};

dc_host cli_host(void) {
    for (dc_host host = 0; host < DC_HOST_COUNT; host++)
        if (!host_option || strcasecmp(host_option, dc_host_name(host)) == 0) return host;
    exit(cli_fail(CLI_USAGE, "--host takes alexeyab, hank-ai or pjreddie, not '%s'", host_option));
}

struct poptOption cli_cfg_options[] = {
    {"size", 's', POPT_ARG_STRING, &size_option, 0, "Use this input size instead of the cfg's", "WxH"},
    {"as-darknet", '\0', POPT_ARG_NONE, &as_darknet_option, 0, "Read the cfg as Darknet does, mistakes included", NULL},
    POPT_TABLEEND,
};

void cli_parse_size(const char *text, int *width, int *height) {
    char *end;
    long across = strtol(text, &end, 10);
    long down = *end == 'x' || *end == 'X' ? strtol(end + 1, &end, 10) : across;
    if (*end || across < 1 || down < 1 || across > INT_MAX || down > INT_MAX)
        exit(cli_fail(CLI_USAGE, "--size takes WIDTHxHEIGHT, such as 608x352, not '%s'", text));
    *width = (int)across;
    *height = (int)down;
}

dc_read_options cli_read_options(void) {
    dc_read_options options = {.as_darknet = as_darknet_option, .host = cli_host()};
    if (size_option) cli_parse_size(size_option, &options.width, &options.height);
    return options;
}

cli_cfg cli_load(const char *path) { return cli_load_with(path, cli_read_options()); }

cli_cfg cli_load_to_train(const char *path) {
    dc_read_options options = cli_read_options();
    options.for_training = true;
    return cli_load_with(path, options);
}

cli_cfg cli_load_with(const char *path, dc_read_options options) {
    cli_cfg cfg = {.diagnostics = cli_need(dc_diagnostics_create())};
    dc_status status = strcmp(path, "-") == 0
                           ? dc_network_read(stdin, "<stdin>", &options, cfg.diagnostics, &cfg.network)
                           : dc_network_load(path, &options, cfg.diagnostics, &cfg.network);
    if (status == DC_NO_MEMORY) cli_need(NULL);
    cfg.status = cli_exit_status(status);
    return cfg;
}

int cli_finish(cli_cfg *cfg) {
    cli_flush_output();
    dc_diagnostics_write(cfg->diagnostics, DC_NOTE, cli_colour(stderr), stderr);
    int status = cfg->status == CLI_OK && dc_diagnostics_count(cfg->diagnostics, DC_ERROR) ? CLI_ERRORS : cfg->status;
    dc_network_destroy(cfg->network);
    dc_diagnostics_destroy(cfg->diagnostics);
    *cfg = (cli_cfg){0};
    return status;
}

cli_format cli_parse_format(const char *name, const char *allowed) {
    static const char *const names[] = {[CLI_TABLE] = "table", [CLI_CSV] = "csv", [CLI_MARKDOWN] = "markdown",
                                        [CLI_JSON] = "json",   [CLI_DOT] = "dot", [CLI_SVG] = "svg"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const char *found = strstr(allowed, names[i]);
        if (name ? found && strcasecmp(name, names[i]) == 0 : found == allowed) return (cli_format)i;
    }
    exit(cli_fail(CLI_USAGE, "--format takes %s, not '%s'", allowed, name));
}
