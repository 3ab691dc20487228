/* Picks the command, parses its options and prints help. */
#include "cli/cli.h"
#include "plugin/settings.h"

#include <stdlib.h>
#include <string.h>

static void list_commands(FILE *stream) {
    fputs("Usage: darkconv COMMAND [OPTION...] FILE...\n\nCommands:\n", stream);
    for (const cli_command *const *command = cli_commands; *command; command++)
        if (!(*command)->hidden) fprintf(stream, "  %-10s %s\n", (*command)->name, (*command)->summary);
    fputs("\nExamples:\n"
          "  darkconv check yolov4.cfg\n"
          "  darkconv shapes yolov4.cfg --size 608x352\n"
          "\n'darkconv COMMAND --help' gives a command's options and examples.\n"
          "Exit status: 0 fine or only warnings, 1 the input has errors,\n2 wrong usage or an unreadable file.\n",
          stream);
}

static int print_help(const cli_command *command, poptContext context) {
    printf("%s.\n\n", command->summary);
    poptPrintHelp(context, stdout, 0);
    if (command->description) printf("\n%s\n", command->description);
    if (command->examples) puts("\nExamples:");
    for (const cli_example *example = command->examples; example && example->command; example++)
        printf("  %s\n      %s\n", example->command, example->meaning);
    return CLI_OK;
}

static int run_with_arguments(const cli_command *command, poptContext context) {
    static const char *none[] = {NULL};
    const char **args = poptPeekArg(context) ? poptGetArgs(context) : none;
    int count = 0;
    while (args[count]) count++;
    if (count >= command->min_args && count <= command->max_args) return command->run(count, args);
    return cli_fail(CLI_USAGE, "too %s arguments; usage: darkconv %s [OPTION...] %s",
                    count < command->min_args ? "few" : "many", command->name, command->usage);
}

/* Where another program's arguments start with an option of its own, such as Darknet's -i; else 0. */
static int first_foreign_option(const cli_command *command, poptContext context, int argc, const char **argv) {
    const char *option = poptBadOption(context, POPT_BADOPTION_NOALIAS);
    for (int i = 1; command->passthrough && i < argc; i++)
        if (strcmp(argv[i], option) == 0 && strncmp(option, "--", 2) != 0) return i;
    return 0;
}

/* argv[0] is the command's name. */
static int run(const cli_command *command, int argc, const char **argv) {
    if (!command->passthrough && !dc_settings_check()) return CLI_USAGE; /* Otherwise the plugin checks them. */
    static struct poptOption no_options[] = {POPT_TABLEEND};
    int help = 0;
    struct poptOption help_option[] = {{"help", 'h', POPT_ARG_NONE, &help, 0, "Show this help", NULL}, POPT_TABLEEND};
    struct poptOption options[] = {CLI_INCLUDE(command->options ? (void *)command->options : no_options),
                                   CLI_INCLUDE(help_option), POPT_TABLEEND};
    char *usage = cli_text("%s [OPTION...] %s", command->name, command->usage);
    argv[0] = "darkconv";
    poptContext context =
        cli_need(poptGetContext(NULL, argc, argv, options, command->passthrough ? POPT_CONTEXT_POSIXMEHARDER : 0));
    poptSetOtherOptionHelp(context, usage);
    int status, result;
    while ((result = poptGetNextOpt(context)) >= 0) continue;
    int foreign = result == POPT_ERROR_BADOPT ? first_foreign_option(command, context, argc, argv) : 0;
    if (foreign)
        status = command->run(argc - foreign, argv + foreign);
    else if (result < -1)
        status = cli_fail(CLI_USAGE, "%s: %s; see 'darkconv %s --help'", poptBadOption(context, POPT_BADOPTION_NOALIAS),
                          poptStrerror(result), command->name);
    else
        status = help ? print_help(command, context) : run_with_arguments(command, context);
    poptFreeContext(context);
    free(usage);
    return status;
}

static int dispatch(int argc, const char **argv) {
    if (argc < 2) {
        list_commands(stderr);
        return CLI_USAGE;
    }
    const char *name = argv[1];
    if (strcmp(name, "--version") == 0) {
        printf("darkconv %s\n", dc_version());
        return CLI_OK;
    }
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0) {
        if (argc == 2) {
            list_commands(stdout);
            return CLI_OK;
        }
        name = argv[2];
        argv[2] = "--help";
    }
    for (const cli_command *const *command = cli_commands; *command; command++)
        if (strcmp(name, (*command)->name) == 0) return run(*command, argc - 1, argv + 1);
    return cli_fail(CLI_USAGE, "'%s' is not a command; see 'darkconv --help'", name);
}

int main(int argc, const char **argv) {
    int status = dispatch(argc, argv);
    int cause = cli_flush_output();
    return cause ? cli_fail(CLI_USAGE, "cannot write the output: %s", strerror(cause)) : status;
}
