#include "plugin/probes.h"

#include "plugin/plugin.h"

#include <string.h>

int *dc_numbered_words(void) {
    static _Alignas(max_align_t) int numbers[DC_PROBE_BYTES / sizeof(int)];
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) numbers[i] = (int)(i * sizeof *numbers);
    return numbers;
}

/* make_network() clears the whole of the struct that it returns. On x86-64 the place for it is the first argument. */
void dc_require_network_size(dc_function make_network, size_t size) {
#ifdef __x86_64__
    enum { UNTOUCHED = 0xA5 };
    static _Alignas(max_align_t) unsigned char result[DC_PROBE_BYTES];
    memset(result, UNTOUCHED, sizeof result);
    ((void (*)(void *, int))make_network)(result, 1);
    size_t written = sizeof result;
    while (written && result[written - 1] == UNTOUCHED) written--;
    if (written != size) dc_refuse_host("`network` has another size");
#else
    (void)make_network;
    (void)size;
#endif
}
