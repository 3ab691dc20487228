#include "cli/cli.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char *format_option, *size_option;
static int as_darknet_option;

/* The folder is not yet on the module path here, so a file of the user's cannot stand in for the package. */
static const char SCRIPT[] = "import importlib.util, sys\n"
                             "sys.path = list(filter(None, sys.path))\n"
                             "if not all(map(importlib.util.find_spec, ['darkconv', 'torch', 'safetensors'])):\n"
                             "    print('darkconv: compare needs the darkconv package, torch and safetensors in',\n"
                             "          sys.executable + '; install them, or set DARKCONV_PYTHON', file=sys.stderr)\n"
                             "    sys.exit(2)\n"
                             "from darkconv.ports.command import main\n"
                             "sys.exit(main(*sys.argv[1:]))\n";

static int run(int count, const char **args) {
    (void)count;
    const char *format = cli_parse_format(format_option, "table|json") == CLI_JSON ? "json" : "table";
    int width = 0, height = 0;
    if (size_option) cli_parse_size(size_option, &width, &height);
    char size[32];
    snprintf(size, sizeof size, "%dx%d", width, height);
    const char *python = getenv("DARKCONV_PYTHON");
    if (!python || !*python) python = "python3";
    const char *reading = as_darknet_option ? "as-darknet" : "as-meant";
    const char *argv[] = {python, "-c", SCRIPT, format, size, reading, args[0], args[1], args[2], NULL};
    execvp(python, (char *const *)argv);
    return cli_fail(CLI_USAGE, "cannot run %s: %s", python, strerror(errno));
}

static const struct poptOption options[] = {
    {"format", 'f', POPT_ARG_STRING, &format_option, 0, "One of table|json", "FORMAT"},
    {"size", '\0', POPT_ARG_STRING, &size_option, 0, "The input's size, in place of the cfg's", "WxH"},
    {"as-darknet", '\0', POPT_ARG_NONE, &as_darknet_option, 0, "Read the cfg as Darknet does", NULL},
    POPT_TABLEEND,
};

static const cli_example examples[] = {
    {"darkconv compare port.py:TinyYolo yolov4-tiny.cfg", "Compare a class that takes no arguments."},
    {"darkconv compare 'nets.yolo:Yolo(classes=80)' yolov4.cfg yolov4.weights", "Give it arguments, and weights."},
    {0},
};

const cli_command cli_compare = {
    .name = "compare",
    .summary = "Find where a PyTorch module differs from a cfg",
    .usage = "PORT.py[:NAME] FILE.cfg [FILE.weights]",
    .description = "Imports PORT, a Python file or a module's name, and evaluates NAME in it: a module,\n"
                   "or a class or function that makes one. Prints the cfg's line, the submodule, the\n"
                   "cause and the fix of each difference; the exit status is then 1.\n"
                   "It runs in $DARKCONV_PYTHON (default python3), which needs the darkconv package.",
    .examples = examples,
    .options = options,
    .min_args = 2,
    .max_args = 3,
    .run = run,
};
