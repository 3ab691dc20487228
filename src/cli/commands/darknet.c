/* darkconv darknet: the command line inside the user's libdarknet.so, with the plugin on. */
#include "cli/launch.h"
#include "plugin/advice.h"

#include <dlfcn.h>
#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>

static int link_dir_option, preloaded_option;

static int print_link_dir(void) {
    char *path = cli_find_plugin_file("darkconv-darknet.mk", NULL);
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

typedef int main_function(int count, const char **args);

/* The library of hank-ai's Darknet has no main(), so its plugin has one for `detector`. Null after a message. */
static main_function *find_hanks_main(const char *library, int count, const char **args) {
    bool is_detector = false;
    for (int i = 0; i < count; i++) is_detector |= !strcmp(args[i], "detector");
    if (!is_detector) {
        cli_fail(CLI_USAGE,
                 "only `detector` is in the library of hank-ai's Darknet; run its own executable for the rest");
        return NULL;
    }
    char *path = cli_find_plugin(library);
    void *plugin = path ? dlopen(path, RTLD_LAZY) : NULL;
    if (path && !plugin) cli_fail(CLI_USAGE, "%s", dlerror());
    free(path);
    return plugin ? (main_function *)dlsym(plugin, "dc_hank_detector") : NULL;
}

static int call_main(const char *library, int count, const char **args) {
    cli_stop_preloading_darknet();
    void *darknet = dlopen(library, RTLD_LAZY);
    if (!darknet) return cli_fail(CLI_USAGE, "%s", dlerror());
    bool is_hanks = cli_is_hanks_darknet(library);
    main_function *darknet_main =
        is_hanks ? find_hanks_main(library, count, args) : (main_function *)dlsym(darknet, "main");
    if (!darknet_main && is_hanks) return CLI_USAGE;
    if (!darknet_main) {
        cli_fail(CLI_USAGE, "%s has no command line in it, and preloading cannot reach a `darknet` executable.",
                 library);
        fputs("Only the Makefile of AlexeyAB's Darknet puts one there. `darkconv run` serves programs that use the "
              "library.\n" DC_LINK_TIME_ADVICE "\n",
              stderr);
        return CLI_USAGE;
    }
    char name[] = "darknet"; /* Darknet edits its arguments in place, and its loader threads may outlive main(). */
    const char **argv = with_prefix((const char *[]){name}, 1, count, args);
    errno = 0; /* Darknet's fatal messages end with it. */
    exit(darknet_main(count + 1, argv));
}

/* Whether this sub-command reads no layer's output but the heads' and the last one's. Those that do read others are
 * nightmare, `classifier try`, `detector draw` and some that are rarely used. */
static bool reads_only_heads(const char **args) {
    static const char *const sub_commands[][2] = {
        {"detect"},
        {"classify"},
        {"speed"},
        {"detector", "train"},
        {"detector", "test"},
        {"detector", "valid"},
        {"detector", "recall"},
        {"detector", "map"},
        {"detector", "demo"},
        {"classifier", "train"},
        {"classifier", "predict"},
        {"classifier", "label"},
        {"classifier", "demo"},
        {"classifier", "valid"},
        {"classifier", "valid10"},
        {"classifier", "validcrop"},
        {"classifier", "validfull"},
        {"classifier", "validmulti"},
    };
    if (!strcmp(args[0], "-i") && args[1] && args[2]) args += 2;
    for (size_t i = 0; i < sizeof sub_commands / sizeof *sub_commands; i++) {
        const char *first = sub_commands[i][0], *second = sub_commands[i][1];
        if (!strcmp(args[0], first) && (!second || (args[1] && !strcmp(args[1], second)))) return true;
    }
    return false;
}

/* A library can only be preloaded at the start of a process, so the command starts itself again. Darknet is preloaded
 * too: opened after the C library, its calls to its own error() would go to that library's. */
static int restart(const char *library, int count, const char **args) {
    if (!cli_preload_plugin(library)) return CLI_USAGE;
    cli_preload_darknet(library);
    if (reads_only_heads(args)) cli_set_unless_set("DARKCONV_OUTPUTS", "heads");
    char *self = cli_need(realpath("/proc/self/exe", NULL));
    const char *prefix[] = {self, "darknet", "--preloaded", "--root", library, "--"};
    const char **argv = with_prefix(prefix, sizeof prefix / sizeof *prefix, count, args);
    int status = cli_exec(argv);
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
                   "LIBSO=1), or the `detector` commands of hank-ai's. Nothing is rebuilt. DARKCONV=off\n"
                   "gives stock, for comparison.",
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
