/* What the parser's test programs share. */
#ifndef DC_TEST_PARSER_FIXTURE_H
#define DC_TEST_PARSER_FIXTURE_H

#include "support/support.h"

#include <darkconv/edit.h>
#include <darkconv/weights.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

/* A clean detector of 64x32 with two heads, in which most lines are unique, so that a test can break any one. */
extern const char detector[];

/* Each call frees the result of the one before, and sets these. */
extern dc_network *network;
extern dc_diagnostics *found;
dc_status parse(const char *text);
dc_status parse_with(const char *text, size_t size, dc_read_options options);

const dc_layer *layer(int index);
void assert_output(int index, int c, int h, int w);
/* Everything in `found`, as the command prints it. */
const char *listing(void);
/* Asserts that `found` holds one diagnostic of this severity and none that is worse, and returns it. */
const dc_diagnostic *only(dc_severity severity, const char *code, const char *mention);

/* These return memory that lasts until the program ends. */
char *text_of(const char *format, ...) DC_PRINTF(1);
char *replaced(const char *text, const char *old, const char *new);
char *replaced_all(const char *text, const char *old, const char *new);
/* The shapes, geometry, activations and heads of `network`, for comparing two readings. */
char *fingerprint(void);
char *keep(char *memory);
/* A path in a folder that is removed at exit, with `size` bytes written to it. */
const char *scratch_file(const char *name, const void *bytes, size_t size);

Suite *suite_of(const char *name, TCase **tests);

#endif
