/* The man page and the shell completion, from what each command says of itself. The build runs this. */
#include "cli/cli.h"

#include <string.h>

typedef void option_printer(const struct poptOption *option);

// NOLINTNEXTLINE(misc-no-recursion): option tables include one another, and they are ours.
static void each_option(const struct poptOption *option, option_printer *print) {
    for (; option && (option->longName || option->shortName || option->arg); option++) {
        if ((option->argInfo & POPT_ARG_MASK) == POPT_ARG_INCLUDE_TABLE)
            each_option(option->arg, print);
        else if (option->longName && !(option->argInfo & POPT_ARGFLAG_DOC_HIDDEN))
            print(option);
    }
}

static void each_command(void (*print)(const cli_command *command)) {
    for (const cli_command *const *command = cli_commands; *command; command++)
        if (!(*command)->hidden) print(*command);
}

/* Prints markup, then plain text, then markup. */
static void roff(const char *before, const char *text, const char *after) {
    fputs(before, stdout);
    for (const char *c = text; *c; c++) {
        if ((*c == '.' || *c == ' ') && (c == text || c[-1] == '\n')) fputs("\\&", stdout);
        if (strchr("-\\'", *c))
            fputs(*c == '-' ? "\\-" : *c == '\\' ? "\\e" : "\\(aq", stdout);
        else
            putchar(*c);
    }
    fputs(after, stdout);
}

static void man_option(const struct poptOption *option) {
    puts(".TP");
    if (option->shortName) printf("\\fB\\-%c\\fR, ", option->shortName);
    roff("\\fB\\-\\-", option->longName, "\\fR");
    if (option->argDescrip) roff("=\\fI", option->argDescrip, "\\fR");
    roff("\n", option->descrip ? option->descrip : "", "\n");
}

static void man_command(const cli_command *command) {
    roff(".SS darkconv ", command->name, " [OPTION...] ");
    roff("", command->usage, "\n");
    roff("", command->summary, ".\n");
    if (command->description) roff("", command->description, "\n");
    each_option(command->options, man_option);
    for (const cli_example *example = command->examples; example && example->command; example++) {
        roff(".TP\n$ \\fB", example->command, "\\fR\n");
        roff("", example->meaning, "\n");
    }
}

static void print_man_page(void) {
    printf(".TH DARKCONV 1 \"\" \"darkconv %s\"\n.nh\n.ad l\n", dc_version());
    roff(".SH NAME\ndarkconv \\- ", DC_DESCRIPTION, "\n");
    puts(".SH SYNOPSIS\n\\fBdarkconv\\fR \\fICOMMAND\\fR [\\fIOPTION\\fR...] \\fIFILE\\fR...\n.SH COMMANDS");
    each_command(man_command);
    puts(".SH EXIT STATUS\n"
         ".TP\n0\nFine, or only warnings.\n"
         ".TP\n1\nThe input has errors.\n"
         ".TP\n2\nWrong usage, or an unreadable file.\n"
         ".SH SEE ALSO\nThe pages in \\fIshare/doc/darkconv\\fR, under the prefix that holds this command.");
}

static void bash_name(const cli_command *command) { printf(" %s", command->name); }

static void bash_option(const struct poptOption *option) { printf(" --%s", option->longName); }

/* A value described as "a|b|c" is one of those words. */
static void bash_choices(const struct poptOption *option) {
    if (!option->argDescrip || !strchr(option->argDescrip, '|')) return;
    printf("        [[ $previous == --%s", option->longName);
    if (option->shortName) printf(" || $previous == -%c", option->shortName);
    fputs(" ]] && words='", stdout);
    for (const char *c = option->argDescrip; *c; c++) putchar(*c == '|' ? ' ' : *c);
    puts("'");
}

static void bash_command(const cli_command *command) {
    printf("    %s)\n        [[ $current == -* ]] && words='--help", command->name);
    each_option(command->options, bash_option);
    puts("'");
    each_option(command->options, bash_choices);
    puts("        ;;");
}

static void print_completion(void) {
    /* Bash splits "--format=js" into three words. With no match, -o default offers file names. */
    puts("# Bash completion for darkconv.\n"
         "_darkconv() {\n"
         "    local current=${COMP_WORDS[COMP_CWORD]#=} previous=${COMP_WORDS[COMP_CWORD - 1]} words=''\n"
         "    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}\n"
         "    case ${COMP_WORDS[1]} in");
    each_command(bash_command);
    fputs("    esac\n    ((COMP_CWORD == 1)) && words='--help --version", stdout);
    each_command(bash_name);
    puts("'\n"
         "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$current\")\n"
         "}\n"
         "complete -o default -F _darkconv darkconv");
}

static int run(int count, const char **args) {
    (void)count;
    if (strcmp(args[0], "man") == 0)
        print_man_page();
    else if (strcmp(args[0], "bash") == 0)
        print_completion();
    else
        return cli_fail(CLI_USAGE, "'%s' is neither man nor bash", args[0]);
    return CLI_OK;
}

const cli_command cli_manual = {
    .name = "manual",
    .summary = "Print the man page or the completion script",
    .usage = "man|bash",
    .examples = (const cli_example[]){{"darkconv manual man | man -l -", "Read the manual without installing"}, {0}},
    .min_args = 1,
    .max_args = 1,
    .hidden = true,
    .run = run,
};
