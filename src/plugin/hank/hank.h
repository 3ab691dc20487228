/* The plugin for hank-ai's Darknet: what its C and its C++ files know of each other.
 *
 * That library calls its own functions directly, so most hooks cannot reach it. It does ask the dynamic linker for
 * each layer's passes, whose addresses it takes, and for the C and C++ libraries. */
#ifndef DC_PLUGIN_HANK_HANK_H
#define DC_PLUGIN_HANK_HANK_H

#include <stdbool.h>
#include <stddef.h>

/* Only one file can see the host's structs, which are C++. It gets these to do with them what hooks.c needs. */
typedef struct dc_hank_layout {
    size_t network_size, width_offset;
    size_t layer_size, outputs_offset;
    size_t count_offset, layers_offset;
} dc_hank_layout;

/* host.cpp */
dc_hank_layout dc_hank_structs(void);
void dc_hank_detach_layers(void *layers);

/* hooks.c: Darknet's own function of this mangled name; fatal if it has none. */
void *dc_hank_function(const char *name);
/* Whether the plugin is on and this is a build for the CPU. Says so if it is for a GPU. */
bool dc_hank_runs_on_cpu(void);
/* Takes over a network, until Darknet frees its layers. `is_sound` is whether its first layer reads as it should. */
void dc_hank_attach(const void *network, void *layers, bool is_sound);

#endif
