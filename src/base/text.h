/* Other people's bytes as text that is safe to show. */
#ifndef DC_BASE_TEXT_H
#define DC_BASE_TEXT_H

#include <stddef.h>
#include <stdint.h>

/* Decodes one UTF-8 character and returns its length. A byte that starts none has length 1 and gives U+FFFD. */
size_t dc_utf8_next(const char *text, size_t size, uint32_t *code_point);

/* How many characters dc_utf8_next finds. */
size_t dc_utf8_length(const char *text, size_t size);

/* A copy, to free(), that is valid UTF-8 and cannot steer a terminal, character for character: a tab becomes a space,
 * and a bad byte, a control character or an invisible mark becomes U+FFFD. Null when out of memory. */
char *dc_printable(const char *text, size_t size);

#endif
