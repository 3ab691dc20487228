/* What must hold for any input whatever. The fuzzers and the seeded property tests both call these; they abort. */
#ifndef DC_TEST_PARSER_INVARIANTS_H
#define DC_TEST_PARSER_INVARIANTS_H

#include <stddef.h>

void check_any_cfg(const char *bytes, size_t size);
/* The same in one of the ways to read or edit it, picked by the size. All of them parse it some ten times over. */
void check_any_cfg_once(const char *bytes, size_t size);
/* The first byte picks the network and the options; the rest is the file. */
void check_any_weights(const char *bytes, size_t size);
void check_any_data(const char *bytes, size_t size);
void check_any_labels(const char *bytes, size_t size);
void check_any_list(const char *bytes, size_t size);

#endif
