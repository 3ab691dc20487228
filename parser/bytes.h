/* A file's bytes, and the encodings that text is saved in. */
#ifndef DC_PARSER_BYTES_H
#define DC_PARSER_BYTES_H

#include <darkconv/diagnostics.h>

#define DC_BYTE_ORDER_MARK "\xEF\xBB\xBF"

/* Read up to `most` + 1 bytes, so that a longer file shows, into memory to free(). A NUL follows them.
 * DC_IO_ERROR leaves the cause in errno. */
dc_status dc_read_stream(FILE *stream, size_t most, char **bytes, size_t *size);
dc_status dc_read_path(const char *path, size_t most, char **bytes, size_t *size);

/* Whether the bytes start with UTF-16's byte order mark. */
bool dc_is_utf16(const char *bytes, size_t size);
/* Writes them as UTF-8, with a NUL, into `text`, which has room for 2 * size + 1. False if they are malformed. */
bool dc_convert_utf16(const char *bytes, size_t size, char *text, size_t *text_size);

/* Turns CR into LF in a text whose lines end with CR alone, and says whether it is one. */
bool dc_convert_lone_returns(char *text);

#endif
