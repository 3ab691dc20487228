/* A list, names or label file as lines of UTF-8, however it was saved. */
#ifndef DC_DATA_FILES_TEXT_FILE_H
#define DC_DATA_FILES_TEXT_FILE_H

#include "findings.h"

typedef struct dc_text_file {
    const char *path;
    char *text;                                 /* to free() */
    bool had_byte_order_mark, had_lone_returns; /* whether these harm Darknet depends on the kind of file */
    char *rest;
    int line; /* the number of the last one taken */
} dc_text_file;

/* `kind` is what messages call such a file.
 *   DC_IO_ERROR     it cannot be read: errno has the cause, and there is no finding
 *   DC_INVALID      it is not text;  DC_UNSUPPORTED  it is larger than `most_megabytes`;  both with a finding */
dc_status dc_text_file_read(const char *path, const char *kind, int most_megabytes, dc_findings *findings,
                            dc_text_file *out);

/* The next line without its ending, to change in place if wanted; null after the last. */
char *dc_text_file_next(dc_text_file *file);

/* The length of the space at the start of `text`: blanks, tabs and no-break spaces. */
size_t dc_leading_space(const char *text);
/* The length of `text` without such space at its end. */
size_t dc_trimmed_length(const char *text);

#endif
