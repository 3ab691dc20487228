/* The Darknet plugin, for a program that holds a network. Link with libdarkconv-darknet (AlexeyAB's fork) or
 * libdarkconv-pjreddie (the original). */
#ifndef DARKCONV_DARKNET_H
#define DARKCONV_DARKNET_H

#include <darkconv/base.h>

DC_BEGIN_DECLS

struct network;

/* Swaps our layers into a network that Darknet has built. Calling it again, or with the plugin preloaded, is harmless.
 * Does nothing under DARKCONV=off. Like Darknet itself, it ends the process with a message if it cannot go on. */
DC_API void dc_darknet_attach(struct network *net);

/* Frees what the plugin keeps for a network, which cannot run again. free_network() does this by itself, unless the
 * plugin comes after Darknet in the link order or Darknet was built by CMake: then call this first. Harmless otherwise.
 */
DC_API void dc_darknet_detach(struct network *net);

DC_END_DECLS

#endif
