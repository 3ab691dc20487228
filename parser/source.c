#include "source.h"

#include <darkconv/network.h>

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_SHOWN = 500 }; /* of each severity, for one file */

#define DC_CODE_ROW(id, name, level, doc) {name, doc, DC_LEVEL_##level},
const dc_code_info dc_codes[DC_CODE_COUNT] = {DC_CODES(DC_CODE_ROW)};

const dc_code_info *dc_code_info_of(int code) { return &dc_codes[code & ~(DC_HARMLESS | DC_CRASHES)]; }

dc_level dc_level_of(int code) {
    if (code & DC_HARMLESS) return DC_LEVEL_ODD;
    return code & DC_CRASHES ? DC_LEVEL_FATAL : dc_code_info_of(code)->level;
}

dc_severity dc_severity_of(dc_level level, bool as_darknet) {
    if (level == DC_LEVEL_FATAL || (level == DC_LEVEL_MISREAD && !as_darknet)) return DC_ERROR;
    return level == DC_LEVEL_NOTE ? DC_NOTE : DC_WARNING;
}

void dc_vreport(dc_source *source, int code, dc_span at, const char *format, va_list args) {
    const dc_code_info *info = dc_code_info_of(code);
    source->last_level = dc_level_of(code);
    bool about_anchors = info == &dc_codes[DC_CODE_HEAD_ANCHORS] || info == &dc_codes[DC_CODE_HEAD_MASK];
    dc_severity severity =
        dc_severity_of(source->last_level, source->as_darknet || (source->lenient_anchors && about_anchors));
    source->last_was_error = severity == DC_ERROR;
    int earlier = source->counts[severity]++;
    source->last_stored = earlier < MOST_SHOWN && dc_diagnostics_vadd(source->diagnostics, severity, info->name,
                                                                      source->name, at, format, args);
    if (earlier == MOST_SHOWN)
        dc_diagnostics_add(source->diagnostics, DC_NOTE, dc_codes[DC_CODE_TOO_MANY].name, source->name,
                           "only the first %d %ss are shown", MOST_SHOWN, dc_severity_name(severity));
}

void dc_report(dc_source *source, int code, dc_span at, const char *format, ...) {
    va_list args;
    va_start(args, format);
    dc_vreport(source, code, at, format, args);
    va_end(args);
}

void dc_add_change(dc_source *source, dc_span span, const char *text) {
    dc_change *change = dc_allocate(&source->arena, 1, sizeof *change);
    *change = (dc_change){.next = source->changes, .start = span.start, .end = span.end, .text = text};
    source->changes = change;
}

static void record_fix(dc_source *source, dc_span span, const char *text, const char *shown) {
    dc_add_change(source, span, text);
    if (source->last_level == DC_LEVEL_UNLOADABLE) source->changes->clean_text = text;
    if (source->last_stored && shown) dc_diagnostics_set_fix(source->diagnostics, shown);
    source->last_stored = false;
}

static const char *line_with(dc_source *source, dc_span span, const char *text, const char *line_end) {
    return dc_format(&source->arena, "%.*s%s%.*s", (int)(span.start - span.line_start), span.line_start, text,
                     (int)(line_end - span.end), span.end);
}

void dc_fix(dc_source *source, dc_span span, const char *text) {
    bool one_line = source->last_stored && !strchr(text, '\n');
    const char *line_end = span.end <= dc_line_end(span) ? dc_line_end(span) : span.end;
    record_fix(source, span, text, one_line ? line_with(source, span, text, line_end) : NULL);
}

static dc_span whole_line(dc_span span) {
    span.start = span.line_start;
    span.end = strchrnul(span.start, '\n');
    if (*span.end) span.end++;
    return span;
}

void dc_delete_line(dc_source *source, dc_span span) { dc_add_change(source, whole_line(span), ""); }

void dc_fix_by_deleting(dc_source *source, dc_span span) { record_fix(source, whole_line(span), "", ""); }

void dc_fix_by_lifting(dc_source *source, dc_span span, const char *text, dc_span comment) {
    const char *line = line_with(source, span, text, span.end);
    const char *mark = *comment.start == '#' || *comment.start == ';' ? "" : "# ";
    const char *both = dc_format(&source->arena, "%.*s%s%.*s%s%s", (int)strspn(span.line_start, " \t"), span.line_start,
                                 mark, (int)(comment.end - comment.start), comment.start, source->newline, line);
    record_fix(source, (dc_span){span.line_start, comment.end, span.line_start, span.line}, both, line);
    if (source->changes->clean_text)
        source->changes->clean_text = line; /* which keeps the numbers of the lines below */
}

static int by_position(const void *left, const void *right) {
    const dc_change *a = left, *b = right;
    if (a->start != b->start) return a->start < b->start ? -1 : 1;
    return (a->end > b->end) - (a->end < b->end);
}

char *dc_apply_changes(dc_arena *arena, const dc_source *source, const dc_change *changes, bool only_for_loading) {
    size_t count = 0, room = source->size + 1;
    for (const dc_change *change = changes; change; change = change->next, count++) room += strlen(change->text);
    dc_change *sorted = dc_allocate(arena, count + 1, sizeof *sorted);
    count = 0;
    for (const dc_change *change = changes; change; change = change->next)
        if (change->clean_text || !only_for_loading) sorted[count++] = *change;
    qsort(sorted, count, sizeof *sorted, by_position);

    char *result = dc_allocate(arena, room, 1), *out = result;
    const char *done = source->text;
    for (size_t i = 0; i < count; i++) {
        if (sorted[i].start < done) continue;
        out = stpcpy(mempcpy(out, done, (size_t)(sorted[i].start - done)),
                     only_for_loading ? sorted[i].clean_text : sorted[i].text);
        done = sorted[i].end;
    }
    memcpy(out, done, (size_t)(source->text + source->size - done));
    return result;
}

dc_status dc_unreadable(const char *name, dc_diagnostics *diagnostics) {
    int cause = errno;
    dc_diagnostics_add(diagnostics, DC_ERROR, dc_codes[DC_CODE_UNREADABLE].name, name, "cannot read it: %s",
                       strerror(cause));
    errno = cause;
    return DC_IO_ERROR;
}
