#include "plugin/files.h"

#include "plugin/plugin.h"
#include "plugin/route.h"

#include <limits.h>
#include <regex.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SNIFFED_BYTES = 1 << 16 };

/* The last file that this thread opened to read. It may have been closed since. */
static _Thread_local struct {
    FILE *unread; /* null once a line has been taken */
    char path[PATH_MAX];
    enum { NOT_WATCHING, WATCHING, MAYBE_WEIGHTS } weights;
    int descriptor;
    struct stat identity;
} opened;

static _Thread_local bool cfg_expected, save_expected;

static bool ends_with(const char *text, const char *end) {
    size_t size = strlen(text), end_size = strlen(end);
    return size >= end_size && !strcmp(text + size - end_size, end);
}

static bool saves_weights(const char *path, const char *mode, const void *caller) {
    if (!path || strcmp(mode, "wb") != 0) return false;
    bool expected = save_expected;
    save_expected = false;
    return expected || (ends_with(path, ".weights") && dc_route_from_darknet(caller) && dc_plugin_enabled());
}

static void remember(FILE *stream, const char *path, const char *mode) {
    opened.unread = stream;
    snprintf(opened.path, sizeof opened.path, "%s", path);
    opened.descriptor = fileno(stream);
    bool candidate = opened.weights == WATCHING && mode[1] == 'b' && !fstat(opened.descriptor, &opened.identity);
    opened.weights = candidate ? MAYBE_WEIGHTS : NOT_WATCHING;
}

/* When preloaded, this sees every library in the process. */
FILE *dc_hook_fopen(const char *path, const char *mode) DC_HOOK_LINKAGE(fopen);
FILE *dc_hook_fopen(const char *path, const char *mode) {
    const void *caller = __builtin_return_address(0);
    if (saves_weights(path, mode, caller)) return dc_open_for_saving(path);

    static atomic_bool darknet_seen; /* Until then, look for one that is out of reach. */
    if (!darknet_seen && !strcmp(mode, "r") && dc_route_from_darknet(caller)) darknet_seen = true;
    FILE *stream = dc_route_fopen(path, mode);
    if (stream && mode[0] == 'r') remember(stream, path, mode);
    return stream;
}

void dc_watch_for_weights(bool watch) { opened.weights = watch ? WATCHING : NOT_WATCHING; }

const char *dc_weights_being_read(void) {
    struct stat now;
    bool still_open = opened.weights == MAYBE_WEIGHTS && !fstat(opened.descriptor, &now) &&
                      now.st_dev == opened.identity.st_dev && now.st_ino == opened.identity.st_ino;
    opened.weights = NOT_WATCHING;
    return still_open ? opened.path : NULL;
}

void dc_expect_cfg(void) { cfg_expected = true; }

void dc_expect_save(void) { save_expected = true; }

/* Darknet reads .data files and lists of names or images the same way, and some .data files are called .cfg. */
static bool looks_like_cfg(FILE *stream, const char *path) {
    char start[SNIFFED_BYTES];
    ssize_t size = pread(fileno(stream), start, sizeof start - 1, 0);
    if (size < 0) return false;
    start[size] = '\0';
    if (ends_with(path, ".cfg")) return strchr(start, '[') || !strstr(start, "classes");

    regex_t net_section;
    if (regcomp(&net_section, "^[^#;a-z]*\\[ *net(work)? *]", REG_EXTENDED | REG_ICASE | REG_NEWLINE | REG_NOSUB))
        return false;
    bool found = !regexec(&net_section, start, 0, NULL, 0);
    regfree(&net_section);
    return found;
}

DC_HOOK(char *, fgetl, (FILE * stream)) {
    static _Thread_local FILE *cfg, *checked_text;
    if (stream == opened.unread && dc_plugin_enabled()) {
        opened.unread = NULL;
        if (cfg_expected || looks_like_cfg(stream, opened.path)) {
            checked_text = dc_check_cfg(stream, opened.path);
            cfg = stream;
        }
        cfg_expected = false;
    }
    if (stream != cfg) return DC_STOCK(fgetl)(stream);

    char *line = DC_STOCK(fgetl)(checked_text);
    if (line) {
        line[strcspn(line, "\r")] = '\0'; /* pjreddie's Darknet would take it as part of a name. */
    } else {
        fclose(checked_text);
        cfg = NULL;
    }
    return line;
}
