#include "bytes.h"

#include <errno.h>
#include <iconv.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_ROOM = 8192 };

dc_status dc_read_stream(FILE *stream, size_t most, char **bytes, size_t *size) {
    char *buffer = NULL;
    size_t filled = 0;
    size_t room = 0;
    *bytes = NULL;
    while (filled == room && room <= most) {
        room = room ? 4 * room : FIRST_ROOM;
        if (room > most) room = most + 1;
        char *larger = realloc(buffer, room + 1);
        if (!larger) {
            free(buffer);
            return DC_NO_MEMORY;
        }
        buffer = larger;
        filled += fread(buffer + filled, 1, room - filled, stream);
    }
    if (ferror(stream)) {
        free(buffer);
        return DC_IO_ERROR;
    }
    buffer[filled] = '\0';
    *bytes = buffer;
    *size = filled;
    return DC_OK;
}

dc_status dc_read_path(const char *path, size_t most, char **bytes, size_t *size) {
    *bytes = NULL;
    FILE *stream = fopen(path, "rbe");
    if (!stream) return DC_IO_ERROR;
    dc_status status = dc_read_stream(stream, most, bytes, size);
    int cause = errno;
    fclose(stream);
    errno = cause;
    return status;
}

bool dc_is_utf16(const char *bytes, size_t size) {
    return size >= 2 && (memcmp(bytes, "\xFF\xFE", 2) == 0 || memcmp(bytes, "\xFE\xFF", 2) == 0);
}

bool dc_convert_utf16(const char *bytes, size_t size, char *text, size_t *text_size) {
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1) return false;
    char *in = (char *)bytes;
    char *out = text;
    size_t room = 2 * size;
    bool converted = iconv(converter, &in, &size, &out, &room) != (size_t)-1;
    iconv_close(converter);
    *out = '\0';
    *text_size = (size_t)(out - text);
    return converted;
}

bool dc_convert_lone_returns(char *text) {
    char *first = strchr(text, '\r');
    const char *newline = strchr(text, '\n');
    if (!first || !first[strspn(first, "\r\n")] || (newline && newline[1])) return false;
    for (char *at = first; at; at = strchr(at, '\r')) *at = '\n';
    return true;
}
