/* A file being checked: its text, the problems found in it and the changes that would put them right. */
#ifndef DC_PARSER_SOURCE_H
#define DC_PARSER_SOURCE_H

#include "arena.h"
#include "codes.h"
#include "diagnostics.h"
#include "hosts.h"

typedef struct dc_change {
    struct dc_change *next;
    const char *start, *end, *text;
    const char *clean_text; /* what the clean text has here; null if that is left as it is */
} dc_change;

typedef struct dc_source {
    dc_arena arena;
    const char *name;
    const char *text; /* UTF-8 as far as the file was, with no NUL but the last */
    size_t size;
    const char *newline; /* as this file writes it */
    bool recoded;        /* `text` is not the file's bytes */
    const dc_host_rules *host;
    bool as_darknet, lenient_anchors;
    dc_diagnostics *diagnostics;
    int counts[DC_ERROR + 1];
    dc_level last_level; /* of the problem just reported */
    bool last_was_error;
    bool last_stored;
    dc_change *changes;
} dc_source;

/* `code` is a dc_code, perhaps with DC_HARMLESS or DC_CRASHES. */
void dc_report(dc_source *source, int code, dc_span at, const char *format, ...) DC_PRINTF(4);
void dc_vreport(dc_source *source, int code, dc_span at, const char *format, va_list args)
    __attribute__((format(printf, 4, 0)));

/* The one right answer to the problem just reported: replace `span` with this text. */
void dc_fix(dc_source *source, dc_span span, const char *text);
/* The same, where the answer is to delete the line. */
void dc_fix_by_deleting(dc_source *source, dc_span span);
/* The same, where it is to put `text` for `span` and give `comment`, at the end of that line, a line of its own. */
void dc_fix_by_lifting(dc_source *source, dc_span span, const char *text, dc_span comment);

/* A change that answers no diagnostic. */
void dc_add_change(dc_source *source, dc_span span, const char *text);
void dc_delete_line(dc_source *source, dc_span span);
/* The source's text with `changes` made, in `arena`. Of two that overlap, the first in the file is made. */
char *dc_apply_changes(dc_arena *arena, const dc_source *source, const dc_change *changes, bool only_for_loading);

/* Adds the diagnostic for errno, keeps errno, and returns DC_IO_ERROR. */
dc_status dc_unreadable(const char *name, dc_diagnostics *diagnostics);

#endif
