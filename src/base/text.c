#include "base/text.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { REPLACEMENT = 0xFFFD };

/* Not mbrtoc32: that follows the locale, which belongs to the program that we are linked into. */
size_t dc_utf8_next(const char *text, size_t size, uint32_t *code_point) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    *code_point = bytes[0] < 0x80 ? bytes[0] : REPLACEMENT;
    size_t length = bytes[0] < 0xC0 ? 1 : bytes[0] < 0xE0 ? 2 : bytes[0] < 0xF0 ? 3 : bytes[0] < 0xF8 ? 4 : 1;
    if (length == 1 || length > size) return 1;
    uint32_t value = bytes[0] & (0x7FU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xC0) != 0x80) return 1;
        value = value << 6 | (bytes[i] & 0x3FU);
    }
    if (value < least[length] || value > 0x10FFFF || (value >= 0xD800 && value < 0xE000)) return 1;
    *code_point = value;
    return length;
}

size_t dc_utf8_length(const char *text, size_t size) {
    size_t length = 0;
    uint32_t unused;
    for (size_t at = 0; at < size; length++) at += dc_utf8_next(text + at, size - at, &unused);
    return length;
}

static bool is_unprintable(uint32_t c) {
    bool control = c < 0x20 || (c >= 0x7F && c < 0xA0);
    bool invisible = (c >= 0x200B && c <= 0x200F) || (c >= 0x2028 && c <= 0x202E) || (c >= 0x2060 && c <= 0x2069);
    return control || invisible || c == 0xFEFF || c == REPLACEMENT;
}

char *dc_printable(const char *text, size_t size) {
    char *copy = malloc(3 * size + 1), *end = copy;
    if (!copy) return NULL;
    for (size_t at = 0, length; at < size; at += length) {
        uint32_t c;
        length = dc_utf8_next(text + at, size - at, &c);
        if (c == '\t')
            *end++ = ' ';
        else
            end = is_unprintable(c) ? stpcpy(end, "\xEF\xBF\xBD") : mempcpy(end, text + at, length);
    }
    *end = '\0';
    return copy;
}
