/* darkconv darknet: the command line inside the user's libdarknet.so, with the plugin on. */
#include "cli/launch.h"
#include "plugin/advice.h"

#include <dlfcn.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>

static int link_dir_option, preloaded_option;

static int print_link_dir(void) {
    char *path = cli_find_plugin_file("darkconv-darknet.mk");
    if (!path) return CLI_USAGE;
    puts(dirname(path));
    free(path);
    return CLI_OK;
}

static const char **with_prefix(const char **prefix, size_t prefix_count, int count, const char **args) {
    const char **all = cli_need(calloc(prefix_count + count + 1, sizeof *all));
    memcpy(all, prefix, prefix_count * sizeof *all);
    memcpy(all + prefix_count, args, count * sizeof *all);
    return all;
}

static int call_main(const char *library, int count, const char **args) {
    void *darknet = dlopen(library, RTLD_LAZY);
    if (!darknet) return cli_fail(CLI_USAGE, "%s", dlerror());
    int (*darknet_main)(int, const char **) = (int (*)(int, const char **))dlsym(darknet, "main");
    if (!darknet_main) {
        cli_fail(CLI_USAGE, "%s has no command line in it, and preloading cannot reach a `darknet` executable.",
                 library);
        fputs("Only the Makefile of AlexeyAB's Darknet puts one there. `darkconv run` serves programs that use the "
              "library.\n" DC_LINK_TIME_ADVICE "\n",
              stderr);
        return CLI_USAGE;
    }
    char name[] = "darknet"; /* Darknet edits its arguments in place, and its loader threads may outlive main(). */
    exit(darknet_main(count + 1, with_prefix((const char *[]){name}, 1, count, args)));
}

/* A library can only be preloaded at the start of a process, so the command starts itself again. */
static int restart(const char *library, int count, const char **args) {
    char *self = cli_need(realpath("/proc/self/exe", NULL));
    const char *prefix[] = {self, "darknet", "--preloaded", "--root", library, "--"};
    const char **argv = with_prefix(prefix, sizeof prefix / sizeof *prefix, count, args);
    int status = cli_exec_with_plugin(library, argv);
    free(argv);
    free(self);
    return status;
}

static int run(int count, const char **args) {
    if (link_dir_option) return print_link_dir();
    if (!count) return cli_fail(CLI_USAGE, "give Darknet's own arguments; see 'darkconv darknet --help'");
    char *library = cli_find_darknet(NULL);
    if (!library) return CLI_USAGE;
    int status = preloaded_option ? call_main(library, count, args) : restart(library, count, args);
    free(library);
    return status;
}

const cli_command cli_darknet = {
    .name = "darknet",
    .summary = "Run Darknet's own command line with the plugin on",
    .usage = "DARKNET-ARGUMENT...",
    .description = "Runs the command line inside your libdarknet.so (AlexeyAB's Makefile build, with\n"
                   "LIBSO=1). Nothing is rebuilt. DARKCONV=off gives stock, for comparison.",
    .examples =
        (const cli_example[]){{"darkconv darknet detector train obj.data yolov4-tiny.cfg -dont_show -map",
                               "Train as ./darknet would, with true gradients and fast layers"},
                              {"darkconv darknet --link-dir", "Find the files that link the plugin into a build"},
                              {0}},
    .options = (const struct poptOption[]){CLI_INCLUDE(cli_launch_options),
                                           {"link-dir", '\0', POPT_ARG_NONE, &link_dir_option, 0,
                                            "Print the folder of the link-time files, and stop", NULL},
                                           {"preloaded", '\0', POPT_ARG_NONE | POPT_ARGFLAG_DOC_HIDDEN,
                                            &preloaded_option, 0, NULL, NULL},
                                           POPT_TABLEEND},
    .max_args = CLI_ANY,
    .passthrough = true,
    .run = run,
};
