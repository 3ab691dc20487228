/* Hooks on Darknet's functions, written once for both routes: `ld --wrap` and LD_PRELOAD.
 *
 *   DC_HOOK(void, resize_route_layer, (layer *l, network *net)) {
 *       DC_STOCK(resize_route_layer)(l, net);
 *       if (dc_plugin_enabled()) ...
 *   }
 *
 * A function has at most one hook in the plugin. Calls within one of Darknet's source files usually pass it by, but
 * some compilers let preloading catch them, so a hook has to be right either way. */
#ifndef DC_PLUGIN_HOOK_H
#define DC_PLUGIN_HOOK_H

#include <stdatomic.h>

typedef void (*dc_function)(void);

/* Darknet's own definition of a function, or null if it has none. Needs no prototype. */
#ifdef DC_PRELOAD
dc_function dc_preload_find(const char *name);
#define DC_FIND(name) dc_preload_find(#name)
#define DC_HOOK_LINKAGE(name) __asm__(#name) __attribute__((visibility("default")))
#else
/* __real_NAME exists only where NAME has a hook. */
#define DC_FIND(name)                                                                                                  \
    __extension__({                                                                                                    \
        extern void dc_real_##name(void) __asm__("__real_" #name) __attribute__((weak));                               \
        extern __typeof__(dc_real_##name) dc_plain_##name __asm__(#name) __attribute__((weak));                        \
        dc_real_##name ? dc_real_##name : dc_plain_##name;                                                             \
    })
#define DC_HOOK_LINKAGE(name) __asm__("__wrap_" #name)
#endif

_Noreturn void dc_missing_function(const char *name);

/* Darknet's own NAME, hooked or not, typed by the prototype in scope. Always call Darknet through this: a preloaded
 * plugin cannot link to a library that is opened later. */
#define DC_STOCK(name)                                                                                                 \
    __extension__({                                                                                                    \
        static _Atomic(dc_function) dc_cached;                                                                         \
        dc_function dc_found = atomic_load_explicit(&dc_cached, memory_order_acquire);                                 \
        if (!dc_found) dc_cached = dc_found = DC_FIND(name);                                                           \
        if (!dc_found) dc_missing_function(#name);                                                                     \
        (__typeof__(&(name)))dc_found;                                                                                 \
    })

/* Declares Darknet's NAME and starts the definition of its hook. */
/* NOLINTBEGIN(bugprone-macro-parentheses): a type and a parameter list */
#define DC_HOOK(result, name, parameters)                                                                              \
    result name parameters; /* NOLINT(readability-redundant-declaration) */                                            \
    result dc_hook_##name parameters DC_HOOK_LINKAGE(name);                                                            \
    result dc_hook_##name parameters
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
