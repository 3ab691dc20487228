#include "diagnostics.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

enum { EXCERPT_BYTES = 160 };

typedef struct item {
    dc_diagnostic diagnostic;
    size_t order;
} item;

struct dc_diagnostics {
    item *items;
    size_t size, capacity;
    size_t counts[DC_ERROR + 1]; /* also of those that memory was lacking to store */
};

dc_diagnostics *dc_diagnostics_create(void) { return calloc(1, sizeof(dc_diagnostics)); }

static void release(const dc_diagnostic *d) {
    const char *owned[] = {d->code, d->file, d->message, d->excerpt, d->fix};
    for (size_t i = 0; i < sizeof owned / sizeof *owned; i++) free((void *)owned[i]);
}

void dc_diagnostics_destroy(dc_diagnostics *list) {
    if (!list) return;
    for (size_t i = 0; i < list->size; i++) release(&list->items[i].diagnostic);
    free(list->items);
    free(list);
}

size_t dc_diagnostics_size(const dc_diagnostics *list) { return list ? list->size : 0; }

const dc_diagnostic *dc_diagnostics_at(const dc_diagnostics *list, size_t index) {
    return index < dc_diagnostics_size(list) ? &list->items[index].diagnostic : NULL;
}

size_t dc_diagnostics_count(const dc_diagnostics *list, dc_severity severity) {
    return list ? list->counts[severity] : 0;
}

const char *dc_severity_name(dc_severity severity) {
    return severity == DC_ERROR ? "error" : severity == DC_WARNING ? "warning" : "note";
}

const char *dc_line_end(dc_span span) {
    const char *end = strchrnul(span.start, '\n');
    return end > span.start && end[-1] == '\r' ? end - 1 : end;
}

static char *printable(const char *text) { return dc_printable(text, strlen(text)); }

static int characters(const char *start, const char *end) { return (int)dc_utf8_length(start, (size_t)(end - start)); }

static void locate(dc_diagnostic *d, dc_span at) {
    const char *first = at.start - at.line_start > EXCERPT_BYTES ? at.start - EXCERPT_BYTES / 2 : at.line_start;
    const char *last = dc_line_end(at);
    if (last - at.start > EXCERPT_BYTES) last = at.start + EXCERPT_BYTES;
    d->line = at.line;
    d->column = characters(at.line_start, at.start) + 1;
    d->excerpt = dc_printable(first, (size_t)(last - first));
    d->caret = characters(first, at.start);
    d->caret_size = characters(at.start, at.end < last ? at.end : last);
}

static bool make_room(dc_diagnostics *list) {
    if (list->size < list->capacity) return true;
    item *items = realloc(list->items, (2 * list->capacity + 8) * sizeof *items);
    if (!items) return false;
    list->items = items;
    list->capacity = 2 * list->capacity + 8;
    return true;
}

bool dc_diagnostics_vadd(dc_diagnostics *list, dc_severity severity, const char *code, const char *file, dc_span at,
                         const char *format, va_list args) {
    if (!list) return false;
    list->counts[severity]++;
    char *message;
    if (!make_room(list) || vasprintf(&message, format, args) < 0) return false;
    dc_diagnostic d = {
        .severity = severity, .code = printable(code), .file = printable(file), .message = printable(message)};
    free(message);
    if (at.line) locate(&d, at);
    if (!d.code || !d.file || !d.message) {
        release(&d);
        return false;
    }
    list->items[list->size] = (item){d, list->size};
    list->size++;
    return true;
}

void dc_diagnostics_add(dc_diagnostics *list, dc_severity severity, const char *code, const char *file,
                        const char *format, ...) {
    va_list args;
    va_start(args, format);
    dc_diagnostics_vadd(list, severity, code, file, (dc_span){0}, format, args);
    va_end(args);
}

void dc_diagnostics_set_fix(dc_diagnostics *list, const char *line) {
    list->items[list->size - 1].diagnostic.fix = printable(line);
}

static int compare(const void *left, const void *right) {
    const item *a = left, *b = right;
    /* Unsigned, so that line 0, the file as a whole, comes last. */
    unsigned line_a = (unsigned)a->diagnostic.line - 1, line_b = (unsigned)b->diagnostic.line - 1;
    if (line_a != line_b) return line_a < line_b ? -1 : 1;
    if (a->diagnostic.column != b->diagnostic.column) return a->diagnostic.column - b->diagnostic.column;
    return (a->order > b->order) - (a->order < b->order);
}

void dc_diagnostics_sort(dc_diagnostics *list, size_t first) {
    if (first < dc_diagnostics_size(list)) qsort(list->items + first, list->size - first, sizeof(item), compare);
}

static void write_one(const dc_diagnostic *d, bool colour, FILE *stream) {
    static const char *const tints[] = {
        [DC_NOTE] = "\033[1;36m", [DC_WARNING] = "\033[1;35m", [DC_ERROR] = "\033[1;31m"};
    const char *tint = colour ? tints[d->severity] : "", *bold = colour ? "\033[1m" : "";
    const char *green = colour ? "\033[32m" : "", *plain = colour ? "\033[0m" : "";
    char place[32] = "", marks[EXCERPT_BYTES];
    if (d->line) snprintf(place, sizeof place, ":%d:%d", d->line, d->column);
    fprintf(stream, "%s%s%s:%s %s%s:%s %s [%s]\n", bold, d->file, place, plain, tint, dc_severity_name(d->severity),
            plain, d->message, d->code);
    if (!d->excerpt || !*d->excerpt) return;
    memset(marks, '~', sizeof marks);
    fprintf(stream, "%6d | %s\n       | %*s%s^%.*s%s\n", d->line, d->excerpt, d->caret, "", tint,
            d->caret_size ? d->caret_size - 1 : 0, marks, plain);
    if (d->fix && strlen(d->fix) <= 2 * (size_t)EXCERPT_BYTES)
        fprintf(stream, "   fix | %s%s%s\n", green, *d->fix ? d->fix : "(delete the line)", plain);
}

void dc_diagnostics_write(const dc_diagnostics *list, dc_severity least, bool colour, FILE *stream) {
    for (size_t i = 0; i < dc_diagnostics_size(list); i++)
        if (list->items[i].diagnostic.severity >= least) write_one(&list->items[i].diagnostic, colour, stream);
}
