/* What the tests of the public engine share. */
#ifndef DC_TEST_ENGINE_FIXTURE_H
#define DC_TEST_ENGINE_FIXTURE_H

#include "support/folder.h"
#include "support/support.h"

#include <darkconv/engine.h>

#define OK(call) ck_assert_int_eq(call, DC_OK)
#define COUNT(array) ((int)(sizeof(array) / sizeof *(array))) /* NOLINT(bugprone-sizeof-expression) */

dc_engine *engine_of(const char *cfg, dc_engine_options options);
void write_file(const char *path, const void *bytes, size_t size);
/* To free(). */
char *read_file(const char *path, size_t *size);

/* `count` values in [0, 1), the same for one seed. */
void fill_random(float *values, size_t count, uint64_t seed);
size_t output_floats(const dc_engine *engine, int layer);
/* The largest difference, over the largest expected value. */
double relative_error(const float *found, const float *expected, size_t count);

#endif
