/* What every part of the plugin shares, whichever Darknet it is built for. */
#ifndef DC_PLUGIN_PLUGIN_H
#define DC_PLUGIN_PLUGIN_H

#include "plugin/hook.h"
#include "plugin/settings.h"

#include <darkconv/base.h>
#include <stdbool.h>
#include <stddef.h>

/* False under DARKCONV=off, when a hook must do exactly what stock does. The first call ends the process if Darknet's
 * structs are not those of the header that the plugin was built with. */
bool dc_plugin_enabled(void);

/* Whether this process meets the text for the first time. */
bool dc_first_time(const char *text);

/* Writes "darkconv: TEXT" to stderr, unless this process has already written the same text. */
__attribute__((format(printf, 1, 2))) void dc_notice(const char *format, ...);

#define DC_BINARY_NOTICE                                                                                               \
    "binary and xnor convolutions stay with stock Darknet, which does not train them correctly on the CPU"

/* Says how many of a network's convolutional layers are ours, and on what they run. */
void dc_announce(int ours, int total);

/* Writes "darkconv: error: TEXT" to stderr and exits with status 1: Darknet's passes have no way to fail. */
__attribute__((format(printf, 1, 2))) _Noreturn void dc_fatal(const char *format, ...);

/* Fatal unless the status is DC_OK. */
void dc_require(dc_status status, int layer_index);

/* Returns the pointer; fatal if it is null. */
void *dc_need(void *pointer);

/* Resizes a block that Darknet may later free or realloc; fatal, naming the layer, when memory runs out. */
void *dc_reallocate(void *block, size_t bytes, int layer_index);

/* Each host defines this: fatal unless the Darknet in this process is the one that the plugin was built for. */
void dc_host_verify(void);
_Noreturn void dc_refuse_host(const char *difference);

#endif
