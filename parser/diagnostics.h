/* The parser's side of a dc_diagnostics. */
#ifndef DC_PARSER_DIAGNOSTICS_H
#define DC_PARSER_DIAGNOSTICS_H

#include <darkconv/diagnostics.h>

#include <stdarg.h>

/* Part of a file's text. With line 0, the file as a whole. */
typedef struct dc_span {
    const char *start, *end;
    const char *line_start; /* the line ends at the next newline or NUL */
    int line;
} dc_span;

/* Returns false if it could not be stored. */
bool dc_diagnostics_vadd(dc_diagnostics *list, dc_severity severity, const char *code, const char *file, dc_span at,
                         const char *format, va_list args) __attribute__((format(printf, 6, 0)));
/* Gives the last one added its corrected line. */
void dc_diagnostics_set_fix(dc_diagnostics *list, const char *line);
/* Puts those from `first` on in order of line and column. */
void dc_diagnostics_sort(dc_diagnostics *list, size_t first);

/* Where the span's line ends, before any CR. */
const char *dc_line_end(dc_span span);

#endif
