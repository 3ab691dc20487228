#include "base/atomic_file.h"
#include "cli/cli.h"
#include "cli/tool.h"

#include <darkconv/setup.h>

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char *classes_option, *size_option, *out_option, *data_option;
static const char **set_options;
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

/* patch ends a name at its first space, unless it is in quotes, with C's escapes. */
static char *label_option(const char *name) {
    char *option = cli_need(malloc(sizeof "--label=\"\"" + 4 * strlen(name)));
    bool plain = true;
    for (const char *at = name; *at; at++) plain &= (unsigned char)*at > ' ' && !strchr("\"\\\x7F", *at);
    char *end = stpcpy(option, plain ? "--label=" : "--label=\"");
    for (const char *at = name; *at; at++) {
        if ((unsigned char)*at < ' ' || strchr("\"\\\x7F", *at))
            end += sprintf(end, "\\%03o", (unsigned char)*at);
        else
            *end++ = *at;
    }
    stpcpy(end, plain ? "" : "\"");
    return option;
}

/* Byte for byte, as patch needs it, unless a terminal will show it. */
static bool print_diff(const file *old, const char *text) {
    FILE *before = cli_scratch_file(), *after = cli_scratch_file();
    FILE *diff = isatty(STDOUT_FILENO) ? cli_scratch_file() : stdout;
    fwrite(old->bytes, 1, old->size, before);
    fputs(text, after);
    char *path = cli_text("/dev/fd/%d", fileno(before)), *label = label_option(old->name);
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
        FILE *progress = isatty(STDERR_FILENO) ? stderr : NULL;
        dc_status edited = data_option ? dc_setup_prepare(old.bytes, old.size, old.name, edit, data_option, progress,
                                                          result.diagnostics, &text)
                                       : dc_edit_text(old.bytes, old.size, old.name, edit, result.diagnostics, &text);
        if (edited == DC_NO_MEMORY) cli_need(NULL);
        result.status = text && !deliver(path, &old, text) ? CLI_USAGE : cli_exit_status(edited);
        status = cli_finish(&result);
        if (!text) cli_fail(status, "%s is left as it was", old.name);
    }
    free(text);
    free(old.bytes);
    return status;
}

/* "[LINE:]KEY=VALUE". The key is to free(). Ends the program on anything else. */
static dc_setting parse_setting(const char *text) {
    char *key;
    long line = strtol(text, &key, 10);
    bool has_line = key > text;
    bool well_formed = !has_line || (*key == ':' && line >= 1 && line <= INT_MAX);
    if (has_line && well_formed) key++;
    const char *equals = strchr(key, '=');
    if (!well_formed || !equals || equals == key)
        exit(cli_fail(CLI_USAGE, "--set takes KEY=VALUE or LINE:KEY=VALUE, such as batch=32 or 120:random=0, not '%s'",
                      text));
    return (dc_setting){.line = (int)line, .key = cli_need(strndup(key, (size_t)(equals - key))), .value = equals + 1};
}

static int edit_all(int count, const char **paths, dc_edit edit) {
    while (set_options && set_options[edit.setting_count]) edit.setting_count++;
    dc_setting *settings = cli_need(calloc((size_t)edit.setting_count + 1, sizeof *settings));
    for (int i = 0; set_options && i < edit.setting_count; i++) settings[i] = parse_setting(set_options[i]);
    edit.settings = settings;
    int status = CLI_OK;
    for (int i = 0; i < count; i++) {
        int result = edit_one(paths[i], &edit);
        if (result > status) status = result;
    }
    for (int i = 0; i < edit.setting_count; i++) free((void *)settings[i].key);
    free(settings);
    return status;
}

static int run(int count, const char **args) {
    dc_edit edit = {.host = cli_host()};
    bool only_changes = (classes_option || size_option || set_options) && !data_option && edit.host == DC_HOST_ALEXEYAB;
    edit.fix = fix_option || !only_changes;
    if (size_option) cli_parse_size(size_option, &edit.width, &edit.height);
    if (classes_option) {
        char *end;
        long classes = strtol(classes_option, &end, 10);
        if (*end || classes < 1 || classes > INT_MAX)
            return cli_fail(CLI_USAGE, "--classes takes a whole number above 0, not '%s'", classes_option);
        edit.classes = (int)classes;
    }
    if (out_option && (write_option || count > 1)) return cli_fail(CLI_USAGE, "--out takes one cfg, and no --write");
    return edit_all(count, args, edit);
}

static const struct poptOption options[] = {
    {"classes", 'c', POPT_ARG_STRING, &classes_option, 0, "Set every head's classes, and the filters before it", "N"},
    {"size", 's', POPT_ARG_STRING, &size_option, 0, "Set the input size", "WxH"},
    {"set", '\0', POPT_ARG_ARGV, (void *)&set_options, 0, "Set a key of [net], or of the section at LINE",
     "[LINE:]KEY=VALUE"},
    {"fix", '\0', POPT_ARG_NONE, &fix_option, 0, "Apply the fixes too, with the three above", NULL},
    {"data", 'd', POPT_ARG_STRING, &data_option, 0, "Prepare the cfg to train on this data set", "FILE"},
    {"write", 'w', POPT_ARG_NONE, &write_option, 0, "Replace the file instead of printing a diff", NULL},
    {"out", 'o', POPT_ARG_STRING, &out_option, 0, "Write the result here instead; - is standard output", "FILE"},
    CLI_INCLUDE(cli_host_options),
    POPT_TABLEEND,
};

static const cli_example examples[] = {
    {"darkconv edit my.cfg", "Show, as a diff, the fixes that are plainly right."},
    {"darkconv edit my.cfg --write", "Apply them."},
    {"darkconv edit yolov4.cfg --classes 3 --size 608x352 --out mine.cfg", "Retarget a network."},
    {"darkconv edit yolov4-tiny.cfg --data obj.data --out obj.cfg",
     "Fit the classes, anchors and schedule to a data set."},
    {"darkconv edit my.cfg --set batch=32 --set 120:random=0 --write", "Change two keys."},
    {"darkconv edit my.cfg --host hank-ai --write", "Make it load in the hank-ai fork."},
    {0},
};

const cli_command cli_edit = {
    .name = "edit",
    .summary = "Fix a cfg, change its keys, or prepare it for a data set",
    .usage = "FILE.cfg...",
    .description = "Comments and layout are kept, and a file is replaced whole or not at all. Classes,\n"
                   "a size or keys that would break the network change nothing. Diagnostics, and\n"
                   "the exit status, are about the new text.",
    .examples = examples,
    .options = options,
    .min_args = 1,
    .max_args = CLI_ANY,
    .run = run,
};
