/* The plugin as a preloaded library: finds Darknet, and notices when it is out of reach. */
#include "plugin/route.h"

#include "plugin/advice.h"
#include "plugin/files.h"
#include "plugin/plugin.h"

#include <dlfcn.h>
#include <errno.h>
#include <gnu/lib-names.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

typedef struct link_map loaded_object;

static loaded_object *object_at(const void *address) {
    Dl_info info;
    loaded_object *object = NULL;
    return address && dladdr1(address, &info, (void **)&object, RTLD_DL_LINKMAP) ? object : NULL;
}

static void *open_loaded(const char *path) { return dlopen(*path ? path : NULL, RTLD_LAZY | RTLD_NOLOAD); }

/* Whether the object at `path` itself, not one that it needs, exports `name`. */
static bool exports(const char *path, const char *name) {
    void *handle = open_loaded(path);
    if (!handle) return false;
    loaded_object *object = NULL;
    bool found = !dlinfo(handle, RTLD_DI_LINKMAP, &object) && object_at(dlsym(handle, name)) == object;
    dlclose(handle);
    return found;
}

static bool exports_hanks(const char *path) { return exports(path, "darknet_version_string"); }

/* Every other Darknet has these two, and we hook neither. */
static bool exports_darknet(const char *path) {
    return exports_hanks(path) || (exports(path, "make_list") && exports(path, "get_base_args"));
}

typedef struct object_query {
    int skip;
    const char *path;
} object_query;

static int nth_object(struct dl_phdr_info *info, size_t size, void *data) {
    (void)size;
    object_query *query = data;
    query->path = info->dlpi_name;
    return query->skip-- == 0;
}

/* RTLD_NEXT would miss a Darknet that was opened RTLD_LOCAL, or linked before us. The walk restarts for each object
 * because dlopen() must not be called from inside it. */
static const char *darknet_path(void) {
    for (int i = 0;; i++) {
        object_query query = {.skip = i};
        if (!dl_iterate_phdr(nth_object, &query)) dc_fatal("no Darknet is loaded in this process");
        if (exports_darknet(query.path)) return query.path;
    }
}

dc_function dc_preload_find(const char *name) {
    static void *_Atomic darknet; /* never closed, so the addresses that we keep stay valid */
    if (!darknet) darknet = open_loaded(darknet_path());
    return (dc_function)dlsym(darknet, name);
}

bool dc_route_is_redundant(void) { return exports(darknet_path(), "dc_darknet_attach"); }

FILE *dc_route_fopen(const char *path, const char *mode) {
    static __typeof__(&fopen) _Atomic next;
    if (!next) next = (__typeof__(&fopen))dlsym(RTLD_NEXT, "fopen");
    if (!next) next = fopen64; /* We were linked after the C library. */
    return next(path, mode);
}

int dc_route_fclose(FILE *stream) {
    static __typeof__(&fclose) _Atomic next;
    if (!next) next = (__typeof__(&fclose))dlsym(RTLD_NEXT, "fclose");
    if (!next) next = (__typeof__(&fclose))dlsym(open_loaded(LIBC_SO), "fclose");
    return next(stream);
}

static uintptr_t dynamic_entry(const loaded_object *object, ElfW(Sxword) tag) {
    for (const ElfW(Dyn) *entry = object->l_ld; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag) return entry->d_un.d_val;
    return 0;
}

/* An executable, or a library linked with -Bsymbolic, calls its own functions without asking the dynamic linker. */
static bool looks_up(const loaded_object *object, const char *function) {
    /* NOLINTBEGIN(performance-no-int-to-ptr): the dynamic section holds addresses as integers */
    const ElfW(Sym) *symbols = (const void *)dynamic_entry(object, DT_SYMTAB);
    const char *names = (const void *)dynamic_entry(object, DT_STRTAB);
    if (!symbols || !names) return false;
    static const ElfW(Sxword) tables[][2] = {{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}};
    for (size_t t = 0; t < sizeof tables / sizeof *tables; t++) {
        const ElfW(Rela) *relocations = (const void *)dynamic_entry(object, tables[t][0]);
        for (size_t i = 0; relocations && i < dynamic_entry(object, tables[t][1]) / sizeof *relocations; i++)
            if (!strcmp(names + symbols[ELF64_R_SYM(relocations[i].r_info)].st_name, function)) return true;
    }
    /* NOLINTEND(performance-no-int-to-ptr) */
    return false;
}

static void say_out_of_reach(const char *name, const char *advice) {
    const char *preloaded = getenv("LD_PRELOAD");
    if (!preloaded || !strstr(preloaded, "libdarkconv")) return; /* linked for dc_darknet_attach() */
    if (dc_setting_is("DARKCONV", "on")) dc_fatal(DC_OUT_OF_REACH "%s", name, advice);
    if (!dc_setting_is("DARKCONV", "off")) dc_notice("running as stock: " DC_OUT_OF_REACH "%s", name, advice);
}

bool dc_route_from_darknet(const void *address) {
    const loaded_object *object = object_at(address);
    if (!object || exports(object->l_name, "dc_darknet_attach")) return false;
    const char *path = object->l_name;
    bool is_darknet = exports_darknet(path) || (!*path && !strcmp(program_invocation_short_name, "darknet")) ||
                      !strncmp(basename(path), "libdarknet.so", strlen("libdarknet.so"));
    if (!is_darknet) return false;
    bool is_hanks = exports_hanks(path);
    const char *hooked =
        is_hanks ? "_Z27forward_convolutional_layerRN7Darknet5LayerENS_12NetworkStateE" : "make_convolutional_layer";
    if (!looks_up(object, hooked)) {
        say_out_of_reach(*path ? path : program_invocation_name, is_hanks ? DC_HANK_ADVICE : DC_LINK_TIME_ADVICE);
        return false;
    }
    /* No other hook of ours would notice such a Darknet before its first save. */
    if (is_hanks != (dc_plugin_host == DC_HOST_HANK_AI)) dc_refuse_host("it is another fork");
    return true;
}
