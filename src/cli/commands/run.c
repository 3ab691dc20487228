/* darkconv run: any program that loads libdarknet.so, with the plugin on. */
#include "cli/launch.h"
#include "plugin/advice.h"

#include <stdlib.h>
#include <string.h>

#define PROGRAM_PATH "\"$(command -v -- \"$DARKCONV_PROGRAM\")\""

/* The first line, to free(), that a fixed shell command prints about the program; else null. */
static char *ask_shell(const char *command, const char *program) {
    setenv("DARKCONV_PROGRAM", program, 1); /* so that its name is never shell text */
    FILE *output = popen(command, "r");
    unsetenv("DARKCONV_PROGRAM");
    if (!output) return NULL;
    char *line = NULL;
    size_t size = 0;
    bool answered = getline(&line, &size, output) > 1;
    pclose(output);
    if (answered)
        line[strcspn(line, "\n")] = '\0';
    else
        free(line);
    return answered ? line : NULL;
}

/* A message of every Darknet's parser, which survives stripping. */
static bool has_darknet_inside(const char *path) {
    return cli_file_contains(path, "Layer before convolutional layer must output image") &&
           !cli_file_contains(path, "dc_darknet_attach"); /* the plugin is linked in */
}

static int run(int count, const char **args) {
    (void)count;
    if (cli_plugin_is_off()) return cli_preload_plugin(NULL) ? cli_exec(args) : CLI_USAGE;

    char *path = ask_shell("printf '%s\\n' " PROGRAM_PATH, args[0]);
    bool unreachable = path && has_darknet_inside(path);
    /* Only the executable of hank-ai's Darknet has this message, and it holds its own copy of the library. */
    bool is_hanks = path && cli_is_hanks_darknet(path) && cli_file_contains(path, "invalid command (run ");
    free(path);
    if (unreachable || is_hanks) {
        char *name = cli_text("%s", args[0]);
        const char *advice = DC_LINK_TIME_ADVICE "\nOr run `darkconv darknet ...`, which needs no rebuild.";
        fprintf(stderr, "darkconv: " DC_OUT_OF_REACH "%s\n", name, is_hanks ? DC_HANK_ADVICE : advice);
        free(name);
        return CLI_USAGE;
    }

    char *linked = ask_shell("ldd " PROGRAM_PATH " 2>/dev/null | sed -n 's|^\\s*\\(.* => \\)\\{0,1\\}"
                             "\\(.*/libdarknet\\.so[.0-9]*\\) (0x.*|\\2|p'",
                             args[0]);
    char *library = cli_find_darknet(linked);
    int status = library && cli_preload_plugin(library) ? cli_exec(args) : CLI_USAGE;
    free(library);
    free(linked);
    return status;
}

const cli_command cli_run = {
    .name = "run",
    .summary = "Run a program that uses libdarknet.so with the plugin on",
    .usage = "-- PROGRAM [ARGUMENT...]",
    .description = "Preloads the plugin for the Darknet that the program is linked to, or else for the\n"
                   "one that --root names. DARKCONV=off gives stock, for comparison.",
    .examples = (const cli_example[]){{"darkconv run -- python3 darknet_images.py --input dog.jpg",
                                       "Run a script built on darknet.py"},
                                      {"darkconv run --root /usr/lib/darknet -- python3 app.py",
                                       "The same, for a script that opens Debian's Darknet"},
                                      {0}},
    .options = (const struct poptOption[]){CLI_INCLUDE(cli_launch_options), POPT_TABLEEND},
    .min_args = 1,
    .max_args = CLI_ANY,
    .passthrough = true,
    .run = run,
};
