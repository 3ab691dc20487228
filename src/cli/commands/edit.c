#include "base/atomic_file.h"
#include "cli/cli.h"
#include "cli/tool.h"

#include <darkconv/edit.h>

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char *classes_option, *size_option, *out_option;
static int fix_option, write_option;

typedef struct file {
    const char *name;
    char *bytes;
    size_t size;
} file;

static bool read_file(const char *path, file *f) {
    bool piped = strcmp(path, "-") == 0;
    FILE *stream = piped ? stdin : fopen(path, "rbe");
    *f = (file){.name = piped ? "<stdin>" : path, .bytes = cli_need(malloc(DC_MAX_CFG_BYTES + 1))};
    if (stream) f->size = fread(f->bytes, 1, DC_MAX_CFG_BYTES + 1, stream);
    bool read = stream && !ferror(stream);
    if (!read) cli_fail(CLI_USAGE, "cannot read %s: %s", f->name, strerror(errno));
    if (stream && !piped) fclose(stream);
    return read;
}

static void print_to_terminal(FILE *diff) {
    char *line = NULL;
    size_t room;
    rewind(diff);
    while (getline(&line, &room, diff) > 0) {
        const char *tint = !cli_colour(stdout) ? NULL
                           : *line == '+'      ? "32"
                           : *line == '-'      ? "31"
                           : *line == '@'      ? "36"
                                               : NULL;
        char *safe = cli_text("%.*s", (int)strcspn(line, "\r\n"), line);
        if (tint)
            printf("\033[%sm%s\033[0m\n", tint, safe);
        else
            puts(safe);
        free(safe);
    }
    free(line);
}

/* Byte for byte, as patch needs it, unless a terminal will show it. */
static bool print_diff(const file *old, const char *text) {
    FILE *before = cli_scratch_file(), *after = cli_scratch_file();
    FILE *diff = isatty(STDOUT_FILENO) ? cli_scratch_file() : stdout;
    fwrite(old->bytes, 1, old->size, before);
    fputs(text, after);
    char *path = cli_text("/dev/fd/%d", fileno(before)), *label = cli_text("--label=%s", old->name);
    int status = cli_run_tool((const char *[]){"diff", "-au", label, label, path, "-", NULL}, "diffutils", after, diff);
    if (diff != stdout) {
        print_to_terminal(diff);
        fclose(diff);
    }
    free(path);
    free(label);
    fclose(before);
    fclose(after);
    return status == 0 || status == 1;
}

static bool write_file(const char *path, const char *text) {
    dc_atomic_file out;
    if (strcmp(path, "-") == 0) return fputs(text, stdout) >= 0;
    if (dc_atomic_open(&out, path) == DC_OK) {
        fputs(text, out.stream);
        if (dc_atomic_commit(&out) == DC_OK) return true;
    }
    cli_fail(CLI_USAGE, "cannot write %s: %s", path, strerror(errno));
    return false;
}

static bool deliver(const char *path, const file *old, const char *text) {
    if (out_option) return write_file(out_option, text);
    if (strlen(text) == old->size && memcmp(text, old->bytes, old->size) == 0) {
        cli_fail(CLI_OK, "nothing to change in %s", old->name);
        return true;
    }
    return write_option ? write_file(path, text) : print_diff(old, text);
}

static int edit_one(const char *path, const dc_edit *edit) {
    if (write_option && strcmp(path, "-") == 0)
        return cli_fail(CLI_USAGE, "--write needs a file; for standard input, use --out");
    file old;
    char *text = NULL;
    int status = CLI_USAGE;
    if (read_file(path, &old)) {
        cli_cfg result = {.diagnostics = cli_need(dc_diagnostics_create())};
        dc_status edited = dc_edit_text(old.bytes, old.size, old.name, edit, result.diagnostics, &text);
        if (edited == DC_NO_MEMORY) cli_need(NULL);
        result.status = text && !deliver(path, &old, text) ? CLI_USAGE : cli_exit_status(edited);
        status = cli_finish(&result);
        if (!text) cli_fail(status, "%s is left as it was", old.name);
    }
    free(text);
    free(old.bytes);
    return status;
}

static int run(int count, const char **args) {
    dc_edit edit = {.fix = fix_option || (!classes_option && !size_option)};
    if (size_option) cli_parse_size(size_option, &edit.width, &edit.height);
    if (classes_option) {
        char *end;
        long classes = strtol(classes_option, &end, 10);
        if (*end || classes < 1 || classes > INT_MAX)
            return cli_fail(CLI_USAGE, "--classes takes a whole number above 0, not '%s'", classes_option);
        edit.classes = (int)classes;
    }
    if (out_option && (write_option || count > 1)) return cli_fail(CLI_USAGE, "--out takes one cfg, and no --write");
    int status = CLI_OK;
    for (int i = 0; i < count; i++) {
        int result = edit_one(args[i], &edit);
        if (result > status) status = result;
    }
    return status;
}

static const struct poptOption options[] = {
    {"classes", 'c', POPT_ARG_STRING, &classes_option, 0, "Set every head's classes, and the filters before it", "N"},
    {"size", 's', POPT_ARG_STRING, &size_option, 0, "Set the input size", "WxH"},
    {"fix", '\0', POPT_ARG_NONE, &fix_option, 0, "Apply the fixes (the default without the two above)", NULL},
    {"write", 'w', POPT_ARG_NONE, &write_option, 0, "Replace the file instead of printing a diff", NULL},
    {"out", 'o', POPT_ARG_STRING, &out_option, 0, "Write the result here instead; - is standard output", "FILE"},
    POPT_TABLEEND,
};

static const cli_example examples[] = {
    {"darkconv edit my.cfg", "Show, as a diff, the fixes that are plainly right."},
    {"darkconv edit my.cfg --write", "Apply them."},
    {"darkconv edit yolov4.cfg --classes 3 --size 608x352 --out mine.cfg", "Retarget a network."},
    {0},
};

const cli_command cli_edit = {
    .name = "edit",
    .summary = "Fix a cfg, or change its classes or input size",
    .usage = "FILE.cfg...",
    .description = "Comments and layout are kept, and a file is replaced whole or not at all. Classes\n"
                   "or a size that would break the network change nothing. Diagnostics, and the exit\n"
                   "status, are about the new text.",
    .examples = examples,
    .options = options,
    .min_args = 1,
    .max_args = CLI_ANY,
    .run = run,
};
