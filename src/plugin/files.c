#include "plugin/files.h"

#include "plugin/plugin.h"
#include "plugin/route.h"

#include <limits.h>
#include <regex.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SNIFFED_BYTES = 1 << 16 };

/* The last file that this thread opened to read, until it closes that. */
static _Thread_local struct {
    FILE *stream;
    int descriptor; /* which, unlike the stream, is safe to use if another thread has closed it */
    char path[PATH_MAX];
    bool no_line_taken, may_be_unchecked_weights;
    const dc_cfg_source *weights_for;
} opened;

static _Thread_local bool cfg_expected, save_expected, checked_weights_expected, weights_follow;
static _Thread_local FILE *replacement_weights;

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

static FILE *open_to_read(const char *path, const char *mode) {
    bool binary = mode[1] == 'b', checked = binary && checked_weights_expected;
    if (checked) checked_weights_expected = false;
    if (checked && replacement_weights) return replacement_weights;
    FILE *stream = dc_route_fopen(path, mode);
    if (!stream) return NULL;
    opened.stream = stream;
    opened.descriptor = fileno(stream);
    snprintf(opened.path, sizeof opened.path, "%s", path);
    opened.no_line_taken = true;
    opened.may_be_unchecked_weights = binary && !checked;
    opened.weights_for = NULL;
    return stream;
}

static void check_following_weights(const char *path) {
    weights_follow = false;
    dc_cfg_source *source = dc_take_cfg();
    dc_network_destroy(dc_check_weights(source, path, (dc_weights_options){0}).network);
    free(source);
}

/* When preloaded, this sees every library in the process. */
FILE *dc_hook_fopen(const char *path, const char *mode) DC_HOOK_LINKAGE(fopen);
FILE *dc_hook_fopen(const char *path, const char *mode) {
    const void *caller = __builtin_return_address(0);
    if (saves_weights(path, mode, caller)) return dc_open_for_saving(path);

    static atomic_bool darknet_seen; /* Until then, look for one that is out of reach. */
    if (!darknet_seen && mode[0] == 'r' && dc_route_from_darknet(caller)) darknet_seen = true;
    if (weights_follow && !strcmp(mode, "rb") && dc_route_from_darknet(caller)) check_following_weights(path);
    return mode[0] == 'r' ? open_to_read(path, mode) : dc_route_fopen(path, mode);
}

int dc_hook_fclose(FILE *stream) DC_HOOK_LINKAGE(fclose);
int dc_hook_fclose(FILE *stream) {
    if (stream && stream == opened.stream) {
        opened.stream = NULL;
        if (opened.weights_for) {
            char *path = dc_need(strdup(opened.path)); /* The check opens a file too. */
            dc_check_read_weights(opened.weights_for, path, ftello(stream), feof(stream));
            free(path);
        }
    }
    return dc_route_fclose(stream);
}

void dc_spot_weights(const dc_cfg_source *source, uint64_t seen) {
    if (!opened.stream || !opened.may_be_unchecked_weights) return;
    opened.may_be_unchecked_weights = false;
    unsigned char bytes[DC_WEIGHTS_HEADER_MAX];
    ssize_t size = pread(opened.descriptor, bytes, sizeof bytes, 0);
    dc_weights_header header;
    if (size >= 0 && (dc_weights_header_decode(bytes, size, &header) != DC_OK || header.seen == seen))
        opened.weights_for = source;
}

void dc_expect_checked_weights(FILE *replacement) {
    checked_weights_expected = true;
    replacement_weights = replacement;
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

FILE *dc_check_named_cfg(const char *path, const void *caller) {
    if (!ends_with(path, ".cfg") || !dc_route_from_darknet(caller) || !dc_plugin_enabled()) return NULL;
    FILE *file = dc_route_fopen(path, "re");
    if (!file) return NULL;
    FILE *text = looks_like_cfg(file, path) ? dc_check_cfg(file, path) : NULL;
    dc_route_fclose(file);
    weights_follow |= text != NULL;
    return text;
}

DC_HOOK(char *, fgetl, (FILE * stream)) {
    static _Thread_local FILE *cfg, *checked_text;
    if (stream == opened.stream && opened.no_line_taken && dc_plugin_enabled()) {
        opened.no_line_taken = false;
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
