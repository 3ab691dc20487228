/* Problems found in a file, each with its place, a stable code and, where there is only one, its fix. */
#ifndef DARKCONV_DIAGNOSTICS_H
#define DARKCONV_DIAGNOSTICS_H

#include <darkconv/base.h>

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#define DC_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

DC_BEGIN_DECLS

typedef enum dc_severity { DC_NOTE, DC_WARNING, DC_ERROR } dc_severity;

/* Every string is valid UTF-8 with no control characters, whatever the file held. */
typedef struct dc_diagnostic {
    dc_severity severity;
    const char *code; /* such as "head-filters"; docs/diagnostics.md lists them */
    const char *file;
    int line, column; /* from 1, in characters; 0 when it is about a binary file as a whole */
    const char *message;
    const char *excerpt;   /* the line, cut down if it is long; may be null */
    int caret, caret_size; /* the characters of `excerpt` to underline, from 0 */
    const char *fix;       /* what the line should be ("" to delete it); null unless one fix is plainly right */
} dc_diagnostic;

/* A list that the caller owns and that any number of calls add to. Null, as the list to add to, discards. */
typedef struct dc_diagnostics dc_diagnostics;

DC_API dc_diagnostics *dc_diagnostics_create(void); /* null when out of memory */
DC_API void dc_diagnostics_destroy(dc_diagnostics *list);

DC_API size_t dc_diagnostics_size(const dc_diagnostics *list);
DC_API const dc_diagnostic *dc_diagnostics_at(const dc_diagnostics *list, size_t index);
DC_API size_t dc_diagnostics_count(const dc_diagnostics *list, dc_severity severity);
DC_API const char *dc_severity_name(dc_severity severity);

/* Adds one about a file as a whole. For one about a line of a cfg, see dc_layer_report. */
DC_API void dc_diagnostics_add(dc_diagnostics *list, dc_severity severity, const char *code, const char *file,
                               const char *format, ...) DC_PRINTF(5);

/* Writes those of at least `least` severity as a compiler would. For a string, pass an open_memstream(). */
DC_API void dc_diagnostics_write(const dc_diagnostics *list, dc_severity least, bool colour, FILE *stream);

DC_END_DECLS

#endif
