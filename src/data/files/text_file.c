#include "text_file.h"

#include "parser/bytes.h"
#include "parser/codes.h"
#include "parser/sniff.h"

#include <stdlib.h>
#include <string.h>

#define BLANKS " \t\r\f\v"
#define NO_BREAK_SPACE "\xC2\xA0"

static dc_status convert_utf16(dc_text_file *file, size_t *size, dc_findings *findings) {
    char *text = malloc(2 * *size + 1);
    if (!text) return DC_NO_MEMORY;
    size_t text_size;
    if (!dc_convert_utf16(file->text, *size, text, &text_size)) {
        free(text);
        return DC_OK;
    }
    free(file->text);
    file->text = text;
    *size = text_size;
    dc_findings_add(findings, DC_CODE_DATA_TEXT, (dc_place){.file = file->path},
                    "the file is UTF-16, which Darknet cannot read; save it as UTF-8");
    return DC_OK;
}

static dc_status decode(dc_text_file *file, size_t size, const char *kind, dc_findings *findings) {
    dc_place whole = {.file = file->path};
    if (dc_is_utf16(file->text, size) && convert_utf16(file, &size, findings) != DC_OK) return DC_NO_MEMORY;
    const char *foreign = dc_foreign_format(file->text, size);
    if (foreign || strlen(file->text) != size) {
        dc_findings_add(findings, DC_CODE_DATA_TEXT, whole, "this is not a %s: it is %s", kind,
                        foreign ? foreign : "binary, or UTF-16 with no byte order mark; save it as UTF-8 text");
        return DC_INVALID;
    }
    file->had_lone_returns = dc_convert_lone_returns(file->text);
    if (size && file->text[size - 1] == '\x1A') file->text[size - 1] = '\0'; /* as `copy` on Windows ends a file */
    file->had_byte_order_mark = strncmp(file->text, DC_BYTE_ORDER_MARK, strlen(DC_BYTE_ORDER_MARK)) == 0;
    file->rest = file->text + (file->had_byte_order_mark ? strlen(DC_BYTE_ORDER_MARK) : 0);
    return DC_OK;
}

dc_status dc_text_file_read(const char *path, const char *kind, int most_megabytes, dc_findings *findings,
                            dc_text_file *out) {
    *out = (dc_text_file){.path = path};
    size_t most = (size_t)most_megabytes << 20;
    size_t size;
    dc_status status = dc_read_path(path, most, &out->text, &size);
    if (status != DC_OK) return status;
    if (size > most) {
        dc_findings_add(findings, DC_CODE_LIMIT, (dc_place){.file = path},
                        "the file is larger than the limit of %d MB for a %s", most_megabytes, kind);
        status = DC_UNSUPPORTED;
    } else {
        status = decode(out, size, kind, findings);
    }
    if (status != DC_OK) {
        free(out->text);
        out->text = NULL;
    }
    return status;
}

char *dc_text_file_next(dc_text_file *file) {
    char *line = file->rest;
    if (!*line) return NULL;
    char *end = strchrnul(line, '\n');
    file->rest = *end ? end + 1 : end;
    if (end > line && end[-1] == '\r') end--;
    *end = '\0';
    file->line++;
    return line;
}

size_t dc_leading_space(const char *text) {
    size_t length = strspn(text, BLANKS);
    while (strncmp(text + length, NO_BREAK_SPACE, 2) == 0) length += 2 + strspn(text + length + 2, BLANKS);
    return length;
}

size_t dc_trimmed_length(const char *text) {
    size_t length = strlen(text);
    for (;;) {
        if (length && strchr(BLANKS, text[length - 1]))
            length--;
        else if (length >= 2 && memcmp(text + length - 2, NO_BREAK_SPACE, 2) == 0)
            length -= 2;
        else
            return length;
    }
}
