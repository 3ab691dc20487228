/* Refuses a Darknet whose structs are not those of our darknet.h, before any of them is passed by value. */
#include "plugin/alexeyab/host.h"
#include "plugin/probes.h"

network make_network(int n); /* NOLINT(readability-redundant-declaration) */

enum { OFFSET_SHIFT = 20 };

/* Given a network whose every word holds its own offset, Darknet's accessors tell where they expect things. */
static void check_offsets(void) {
    static uintptr_t pointers[DC_PROBE_BYTES / sizeof(uintptr_t)];
    for (size_t i = 0; i < DC_PROBE_BYTES / sizeof *pointers; i++) pointers[i] = i * sizeof *pointers << OFFSET_SHIFT;

    uintptr_t second_layer = (uintptr_t)DC_STOCK(get_network_layer)((network *)pointers, 1);
    if (second_layer % (1U << OFFSET_SHIFT) != sizeof(layer)) dc_refuse_host("`layer` has another size");
    if (second_layer >> OFFSET_SHIFT != offsetof(network, layers) ||
        DC_STOCK(network_width)((network *)dc_numbered_words()) != offsetof(network, w))
        dc_refuse_host("the fields of `network` are in other places");
}

void dc_host_verify(void) {
    if (!DC_FIND(get_network_layer)) dc_refuse_host("it is not AlexeyAB's fork");
    check_offsets();
    dc_require_network_size((dc_function)DC_STOCK(make_network), sizeof(network));
}
