/* Recognises the files that people pass by mistake. */
#ifndef DC_PARSER_SNIFF_H
#define DC_PARSER_SNIFF_H

#include <darkconv/weights.h>

/* What the first bytes show a file to be, with what to do about it; null if it is none of the usual ones. */
const char *dc_foreign_format(const char *bytes, size_t size);

/* Whether some Darknet could have written this header. */
bool dc_plausible_header(const dc_weights_header *header);

#endif
