/* Refuses a Darknet whose structs are not those of our darknet.h, before any of them is passed by value. */
#include "plugin/alexeyab/host.h"

network make_network(int n); /* NOLINT(readability-redundant-declaration) */

enum { ROOM = 16384, OFFSET_SHIFT = 20 };

/* Given a network whose every word holds its own offset, Darknet's accessors tell where they expect things. */
static void check_offsets(void) {
    static uintptr_t pointers[ROOM / sizeof(uintptr_t)];
    static int numbers[ROOM / sizeof(int)];
    for (size_t i = 0; i < ROOM / sizeof *pointers; i++) pointers[i] = i * sizeof *pointers << OFFSET_SHIFT;
    for (size_t i = 0; i < ROOM / sizeof *numbers; i++) numbers[i] = (int)(i * sizeof *numbers);

    uintptr_t second_layer = (uintptr_t)DC_STOCK(get_network_layer)((network *)pointers, 1);
    if (second_layer % (1U << OFFSET_SHIFT) != sizeof(layer)) dc_refuse_host("`layer` has another size");
    if (second_layer >> OFFSET_SHIFT != offsetof(network, layers) ||
        DC_STOCK(network_width)((network *)numbers) != offsetof(network, w))
        dc_refuse_host("the fields of `network` are in other places");
}

/* make_network() clears the whole of the struct that it returns. On x86-64 the place for it is the first argument. */
static void check_network_size(void) {
#ifdef __x86_64__
    static union {
        network net;
        unsigned char bytes[ROOM];
    } result;
    memset(&result, 0xA5, sizeof result);
    ((void (*)(void *, int))(dc_function)DC_STOCK(make_network))(&result, 1);
    size_t size = ROOM;
    while (size && result.bytes[size - 1] == 0xA5) size--;
    if (size != sizeof(network)) dc_refuse_host("`network` has another size");
#endif
}

void dc_host_verify(void) {
    if (!DC_FIND(get_network_layer)) dc_refuse_host("it is not AlexeyAB's fork");
    check_offsets();
    check_network_size();
}
