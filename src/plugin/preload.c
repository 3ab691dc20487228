/* Finds Darknet from inside a preloaded library. */
#include "plugin/plugin.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

typedef struct object_query {
    int skip;
    const char *path;
} object_query;

static int nth_object(struct dl_phdr_info *info, size_t size, void *data) {
    (void)size;
    object_query *query = data;
    if (query->skip--) return 0;
    query->path = info->dlpi_name;
    return 1;
}

/* The loaded object that holds Darknet. RTLD_NEXT would miss one that was opened RTLD_LOCAL or linked before us.
 * The handle stays open, so that the addresses we keep stay valid. */
static void *find_darknet(void) {
    for (int i = 0;; i++) {
        object_query query = {.skip = i};
        if (!dl_iterate_phdr(nth_object, &query)) return NULL;
        void *handle = dlopen(*query.path ? query.path : NULL, RTLD_LAZY | RTLD_NOLOAD);
        if (!handle) continue;
        struct link_map *map = NULL, *owner = NULL;
        Dl_info info;
        void *mark = dlsym(handle, "make_list"); /* Every Darknet has it, and we never hook it. */
        if (mark && dlsym(handle, "forward_network") && !dlinfo(handle, RTLD_DI_LINKMAP, &map) &&
            dladdr1(mark, &info, (void **)&owner, RTLD_DL_LINKMAP) && owner == map)
            return handle;
        dlclose(handle);
    }
}

dc_function dc_preload_find(const char *name) {
    static void *_Atomic darknet;
    if (!darknet) darknet = find_darknet();
    if (!darknet) dc_fatal("no Darknet is loaded in this process");
    return (dc_function)dlsym(darknet, name);
}
