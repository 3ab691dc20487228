/* A file's bytes as text for the reader, or the reason why they are not text at all. */
#include "bytes.h"
#include "reader.h"
#include "sniff.h"

#include <string.h>

dc_span dc_first_line(const dc_source *source) { return (dc_span){source->text, source->text, source->text, 1}; }

static bool decode_utf16(dc_source *source, const char *bytes, size_t size) {
    if (!dc_is_utf16(bytes, size)) return false;
    char *text = dc_allocate(&source->arena, 2 * size + 1, 1);
    if (!dc_convert_utf16(bytes, size, text, &source->size)) return false;
    source->text = text;
    return true;
}

static void report_binary(dc_source *source, const char *bytes, size_t size, const char *kind) {
    dc_weights_header header;
    if (dc_weights_header_decode(bytes, size, &header) == DC_OK && dc_plausible_header(&header))
        dc_report(source, DC_CODE_NOT_A_CFG, dc_first_line(source),
                  "this is a binary Darknet weights file, not a %s; are the arguments in the wrong order?", kind);
    else
        dc_report(source, DC_CODE_NOT_A_CFG, dc_first_line(source),
                  "this is a binary file, not a %s: byte %zu is NUL. A %s is plain text, in ASCII or UTF-8", kind,
                  strnlen(bytes, size), kind);
}

static dc_status refuse_other_files(dc_source *source, const char *bytes, size_t size, const char *kind) {
    const char *foreign = dc_foreign_format(bytes, size);
    if (!foreign && !memchr(bytes, '\0', size)) {
        if (size <= DC_MAX_CFG_BYTES) return DC_OK;
        dc_report(source, DC_CODE_LIMIT, dc_first_line(source), "the file is larger than the limit of %d MB for a %s",
                  DC_MAX_CFG_BYTES >> 20, kind);
        return DC_UNSUPPORTED;
    }
    if (foreign)
        dc_report(source, DC_CODE_NOT_A_CFG, dc_first_line(source), "this is not a %s: it is %s", kind, foreign);
    else
        report_binary(source, bytes, size, kind);
    return DC_INVALID;
}

static bool has_too_many_lines(const char *text) {
    int lines = 0;
    for (const char *at = strchr(text, '\n'); at && lines <= DC_MAX_CFG_LINES; at = strchr(at + 1, '\n')) lines++;
    return lines > DC_MAX_CFG_LINES;
}

dc_status dc_decode(dc_source *source, const char *bytes, size_t size, const char *kind) {
    source->text = "";
    bool utf16 = size <= DC_MAX_CFG_BYTES && decode_utf16(source, bytes, size);
    dc_status status = refuse_other_files(source, utf16 ? source->text : bytes, utf16 ? source->size : size, kind);
    if (status != DC_OK) return status;
    if (!utf16) {
        source->text = dc_copy_text(&source->arena, bytes, size);
        source->size = size;
    }
    bool returns = dc_convert_lone_returns((char *)source->text);
    if (has_too_many_lines(source->text)) {
        dc_report(source, DC_CODE_LIMIT, dc_first_line(source),
                  "the file is longer than the limit of %d lines for a %s", DC_MAX_CFG_LINES, kind);
        return DC_UNSUPPORTED;
    }
    source->recoded = utf16 || returns;
    source->newline = strstr(source->text, "\r\n") ? "\r\n" : "\n";
    if (source->recoded)
        dc_report(source, DC_CODE_ENCODING, dc_first_line(source), "the file %s, which Darknet cannot load; save it %s",
                  utf16 ? "is UTF-16" : "ends its lines with CR alone", utf16 ? "as UTF-8" : "with LF line endings");
    return DC_OK;
}
