/* libFuzzer's entry point, for the reader that the variable FUZZ_READER names. */
#include "../invariants.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *name;
    void (*check)(const char *bytes, size_t size);
} readers[] = {{"cfg", check_any_cfg_once},
               {"weights", check_any_weights},
               {"data", check_any_data},
               {"labels", check_any_labels},
               {"list", check_any_list}};

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    const char *name = getenv("FUZZ_READER");
    for (size_t i = 0; i < sizeof readers / sizeof *readers; i++)
        if (name && strcmp(name, readers[i].name) == 0) readers[i].check((const char *)bytes, size);
    return 0;
}
