#include "lists.h"

#include "parser/arena.h"
#include "parser/codes.h"
#include "text_file.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { IMAGES_TRIED = 32 };

void dc_list_free(dc_list *list) {
    free(list->file);
    free(list->items);
    free(list->text);
    free(list->paths);
    *list = (dc_list){0};
}

/* Gives the item that a line holds, changing it in place; null if it holds none. */
typedef char *line_reader(char *line, dc_place place, dc_findings *findings);

static dc_status add_item(dc_list *list, int *capacity, dc_list_item item) {
    if (list->count == *capacity) {
        *capacity += *capacity / 2 + 64;
        dc_list_item *items = realloc(list->items, (size_t)*capacity * sizeof *items);
        if (!items) return DC_NO_MEMORY;
        list->items = items;
    }
    list->items[list->count++] = item;
    return DC_OK;
}

/* Takes over the file's text. */
static dc_status read_items(dc_text_file *file, line_reader *read_line, dc_findings *findings, dc_list *list) {
    if (file->had_lone_returns)
        dc_findings_add(findings, DC_CODE_DATA_TEXT, (dc_place){.file = file->path},
                        "the file ends its lines with CR alone, so Darknet sees one line; save it with LF endings");
    list->text = file->text;
    list->file = strdup(file->path);
    dc_status status = list->file ? DC_OK : DC_NO_MEMORY;
    int capacity = 0;
    for (char *line; status == DC_OK && (line = dc_text_file_next(file));) {
        if (!list->first_blank && !line[dc_leading_space(line)]) list->first_blank = file->line;
        dc_place place = {.file = file->path, .line = file->line, .text = line, .in_list = true};
        const char *text = read_line(line, place, findings);
        if (text) status = add_item(list, &capacity, (dc_list_item){.text = text, .path = text, .line = file->line});
    }
    list->lines = file->line;
    if (status != DC_OK) dc_list_free(list);
    return status;
}

static char *trim(char *line) {
    line[dc_trimmed_length(line)] = '\0';
    return line + dc_leading_space(line);
}

static bool has_space_around(const char *line) { return dc_leading_space(line) || line[dc_trimmed_length(line)]; }

static char *read_image_line(char *line, dc_place place, dc_findings *findings) {
    const char *start = line + dc_leading_space(line);
    if (!*start) {
        place.fix = "";
        dc_findings_add(findings, DC_CODE_LIST_LINE | DC_HARMLESS, place,
                        "line %d is blank, and Darknet's validation takes it for an image that it cannot load; remove "
                        "it",
                        place.line);
        return NULL;
    }
    if (*start == '#' && access(start, F_OK) != 0) {
        place.fix = "";
        dc_findings_add(findings, DC_CODE_LIST_LINE, place,
                        "a list has no comments: Darknet takes this line for an image; remove it");
        return NULL;
    }
    size_t length = dc_trimmed_length(start);
    bool quoted = length > 2 && strchr("\"'", *start) && start[length - 1] == *start;
    bool backslashes = strchr(start, '\\') && access(start, F_OK) != 0;
    if (backslashes)
        dc_findings_add(findings, DC_CODE_LIST_LINE, place,
                        "the path has backslashes, as on Windows, so Darknet cannot open it here; write / in their "
                        "place");
    else if (quoted || has_space_around(line))
        dc_findings_add(findings, DC_CODE_LIST_LINE, place,
                        "the path has %s around it, which Darknet takes as part of the name; remove them",
                        quoted ? "quotes" : "spaces");
    char *path = trim(line);
    if (quoted) {
        path[length - 1] = '\0';
        path++;
    }
    for (char *at = path; backslashes && *at; at++)
        if (*at == '\\') *at = '/';
    return path;
}

/* Whether any of a sample of the list's relative paths leads to a file from `folder`. */
static bool finds_images(const dc_list *list, const char *folder) {
    int step = list->count / IMAGES_TRIED + 1;
    for (int i = 0; i < list->count; i += step) {
        char path[PATH_MAX];
        const char *text = list->items[i].text;
        bool fits = snprintf(path, sizeof path, "%s%s", folder, text) < (int)sizeof path;
        if (*text != '/' && fits && access(path, F_OK) == 0) return true;
    }
    return false;
}

static dc_status prefix_paths(dc_list *list, const char *folder) {
    if (!*folder || !list->count) return DC_OK;
    size_t room = 1;
    for (int i = 0; i < list->count; i++) room += strlen(folder) + strlen(list->items[i].text) + 1;
    char *end = list->paths = malloc(room);
    if (!end) return DC_NO_MEMORY;
    for (dc_list_item *item = list->items; item < list->items + list->count; item++) {
        if (*item->text == '/') continue;
        item->path = end;
        end = stpcpy(stpcpy(end, folder), item->text) + 1;
    }
    return DC_OK;
}

static dc_status locate_images(dc_list *list, const char *folder, dc_findings *findings) {
    if (!list->count || finds_images(list, folder)) return prefix_paths(list, folder);
    static const char *const steps_up[] = {"", "../"};
    for (int i = 0; i < DC_COUNT(steps_up); i++) {
        char other[PATH_MAX];
        snprintf(other, sizeof other, "%.*s%s", (int)(basename(list->file) - list->file), list->file, steps_up[i]);
        if (!finds_images(list, other)) continue;
        dc_place first = {.file = list->file, .line = list->items[0].line, .text = list->items[0].text};
        dc_findings_add(findings, DC_CODE_LIST_LINE, first,
                        "the list's paths lead to images only from the folder %s, but Darknet opens them from the "
                        "folder where it is run, and would load none; start them with that folder, or make them "
                        "absolute",
                        *other ? other : "./");
        return prefix_paths(list, other);
    }
    return prefix_paths(list, folder);
}

dc_status dc_image_list_read(const char *path, const char *folder, dc_findings *findings, dc_list *out) {
    *out = (dc_list){0};
    dc_text_file file;
    dc_status status = dc_text_file_read(path, "list of images", DC_MAX_LIST_MEGABYTES, findings, &file);
    if (status != DC_OK) return status;
    if (file.had_byte_order_mark)
        dc_findings_add(findings, DC_CODE_DATA_TEXT | DC_HARMLESS, (dc_place){.file = path},
                        "the file starts with a UTF-8 byte order mark (BOM), so Darknet cannot open its first image; "
                        "save it without one");
    status = read_items(&file, read_image_line, findings, out);
    if (status == DC_OK) status = locate_images(out, folder, findings);
    if (status != DC_OK) dc_list_free(out);
    return status;
}

static char *read_name_line(char *line, dc_place place, dc_findings *findings) {
    (void)place;
    (void)findings;
    char *name = trim(line);
    return *name ? name : NULL;
}

static char *read_label_line(char *line, dc_place place, dc_findings *findings) {
    if (line[dc_leading_space(line)] && has_space_around(line))
        dc_findings_add(findings, DC_CODE_DATA_NAMES, place,
                        "the label has spaces around it, which Darknet looks for in each path too; remove them");
    return read_name_line(line, place, findings);
}

dc_status dc_names_read(const char *path, bool are_labels, dc_findings *findings, dc_list *out) {
    *out = (dc_list){0};
    dc_text_file file;
    dc_status status = dc_text_file_read(path, "list of names", DC_MAX_LIST_MEGABYTES, findings, &file);
    if (status != DC_OK) return status;
    if (file.had_byte_order_mark && are_labels)
        dc_findings_add(findings, DC_CODE_DATA_TEXT, (dc_place){.file = path},
                        "the file starts with a UTF-8 byte order mark (BOM), so Darknet finds its first label in no "
                        "path; save it without one");
    return read_items(&file, are_labels ? read_label_line : read_name_line, findings, out);
}

int dc_next_class_in_path(const dc_list *labels, const char *text, int from) {
    for (int i = from; i < labels->count; i++)
        if (strstr(text, labels->items[i].text)) return i;
    return -1;
}
