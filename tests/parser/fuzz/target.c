/* libFuzzer's entry point, for the reader that CHECK_ANY names. */
#include "../invariants.h"

#include <stdint.h>

#ifndef CHECK_ANY
#define CHECK_ANY check_any_cfg
#endif

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    CHECK_ANY((const char *)bytes, size);
    return 0;
}
