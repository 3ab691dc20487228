/* The on/off switch and the plugin's messages. */
#include "plugin/plugin.h"

#include <pthread.h>
#include <search.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MESSAGE_BYTES = 2048 };

static bool enabled;

static void decide(void) {
    dc_host_verify(); /* Even when off, the hooks pass structs on by value. */
    const char *setting = getenv("DARKCONV");
    enabled = !setting || strcmp(setting, "off") != 0;
    if (!enabled) dc_notice("off (DARKCONV=off): this is stock Darknet");
}

bool dc_plugin_enabled(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, decide);
    return enabled;
}

static int compare_text(const void *a, const void *b) { return strcmp(a, b); }

static bool first_time(const char *text) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static void *said;
    pthread_mutex_lock(&lock);
    bool first = !tfind(text, &said, compare_text);
    char *copy = first ? strdup(text) : NULL;
    if (copy && !tsearch(copy, &said, compare_text)) free(copy);
    pthread_mutex_unlock(&lock); /* NOLINT(clang-analyzer-unix.Malloc): the tree owns the copy */
    return first;
}

void dc_notice(const char *format, ...) {
    char text[MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (first_time(text)) fprintf(stderr, "darkconv: %s\n", text);
}

void dc_fatal(const char *format, ...) {
    char text[MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "\ndarkconv: error: %s\n", text); /* Darknet is often in the middle of a line. */
    exit(EXIT_FAILURE);
}

void dc_missing_function(const char *name) { dc_fatal("this Darknet has no function %s", name); }

void dc_require(dc_status status, int layer_index) {
    if (status == DC_NO_MEMORY)
        dc_fatal("layer %d: out of memory; raise subdivisions, or lower width and height", layer_index);
    if (status != DC_OK) dc_fatal("layer %d: %s", layer_index, dc_status_text(status));
}

void *dc_reallocate(void *block, size_t bytes, int layer_index) {
    void *resized = realloc(block, bytes ? bytes : 1);
    if (!resized) dc_require(DC_NO_MEMORY, layer_index);
    return resized;
}
