/* The on/off switch and the plugin's messages. */
#include "plugin/plugin.h"

#include "base/parallel.h"
#include "plugin/advice.h"
#include "plugin/route.h"
#include "simd/isa.h"

#include <ctype.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MESSAGE_BYTES = 2048, REMEMBERED_TEXTS = 256 };

static bool enabled;

static void decide(void) {
    dc_host_verify(); /* Even when off, the hooks pass structs on by value. */
    if (dc_route_is_redundant()) return;
    if (!dc_settings_check()) exit(EXIT_FAILURE);
    enabled = !dc_setting_is("DARKCONV", "off");
    if (!enabled) dc_notice("off (DARKCONV=off): this is stock Darknet");
}

bool dc_plugin_enabled(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, decide);
    return enabled;
}

/* Keeps a hash of each of the latest texts, so that a long-lived process does not grow. */
bool dc_first_time(const char *text) {
    static _Atomic uint64_t said[REMEMBERED_TEXTS];
    static atomic_uint count;
    uint64_t hash = 0xcbf29ce484222325U; /* FNV-1a */
    for (; *text; text++) hash = (hash ^ (unsigned char)*text) * 0x100000001b3U;
    for (int i = 0; i < REMEMBERED_TEXTS; i++)
        if (said[i] == hash) return false;
    said[count++ % REMEMBERED_TEXTS] = hash;
    return true;
}

__attribute__((format(printf, 2, 0))) static void format_message(char *text, const char *format, va_list arguments) {
    /* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): clang-tidy 14 errs on a file's second compilation */
    vsnprintf(text, MESSAGE_BYTES, format, arguments);
    for (char *c = text; *c; c++) /* A path in a message must not steer the terminal. */
        if (iscntrl((unsigned char)*c) && *c != '\n') *c = '?';
}

void dc_notice(const char *format, ...) {
    char text[MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    format_message(text, format, arguments);
    va_end(arguments);
    if (dc_first_time(text)) fprintf(stderr, "darkconv: %s\n", text);
}

void dc_announce(int ours, int total) {
    int threads = dc_default_threads();
    dc_notice("%s took over %d of %d convolutional layers (%s, %d thread%s); DARKCONV=off gives stock", dc_version(),
              ours, total, dc_isa_name(dc_isa_default()), threads, threads == 1 ? "" : "s");
}

void dc_fatal(const char *format, ...) {
    char text[MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    format_message(text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "\ndarkconv: error: %s\n", text); /* Darknet is often in the middle of a line. */
    exit(EXIT_FAILURE);
}

void dc_missing_function(const char *name) { dc_fatal("this Darknet has no function %s", name); }

void dc_refuse_host(const char *difference) {
    Dl_info darknet = {0};
    dladdr((void *)(DC_FIND(make_list) ? DC_FIND(make_list) : DC_FIND(darknet_version_string)), &darknet);
    dc_fatal("this Darknet's structs do not match the header that the plugin was built with (%s): %s.\n%s",
             DC_HOST_HEADER, difference, (char *)dc_need(dc_rebuild_advice(darknet.dli_fname)));
}

void dc_require(dc_status status, int layer_index) {
    if (status == DC_NO_MEMORY)
        dc_fatal("layer %d: out of memory; raise subdivisions, or lower width and height", layer_index);
    if (status != DC_OK) dc_fatal("layer %d: %s", layer_index, dc_status_text(status));
}

void *dc_need(void *pointer) {
    if (!pointer) dc_fatal("out of memory");
    return pointer;
}

void *dc_reallocate(void *block, size_t bytes, int layer_index) {
    void *resized = realloc(block, bytes ? bytes : 1);
    if (!resized) dc_require(DC_NO_MEMORY, layer_index);
    return resized;
}
