/* Refuses a Darknet whose structs are not those of our darknet.h. */
#include "plugin/alexeyab/host.h"

#include <stdint.h>

/* Darknet's accessors, given a network whose every word holds its own offset, tell where they expect things. */
static bool offsets_match(void) {
    enum { WORDS = 2048, SHIFT = 20 };
    static uintptr_t pointers[WORDS];
    static int numbers[WORDS];
    for (size_t i = 0; i < WORDS; i++) {
        pointers[i] = i * sizeof *pointers << SHIFT;
        numbers[i] = (int)(i * sizeof *numbers);
    }
    uintptr_t second_layer = (uintptr_t)DC_STOCK(get_network_layer)((network *)pointers, 1);
    return second_layer == (offsetof(network, layers) << SHIFT) + sizeof(layer) &&
           DC_STOCK(network_width)((network *)numbers) == offsetof(network, w);
}

void dc_host_verify(void) {
    if (!DC_FIND(get_network_layer) || !offsets_match()) dc_fatal("this Darknet's structs do not match");
}
