/* Hooks on what hank-ai's Darknet calls in the C and C++ libraries. */
#include "base/thread_settings.h"
#include "plugin/adapter/adapter.h"
#include "plugin/files.h"
#include "plugin/hank/hank.h"
#include "plugin/plugin.h"
#include "plugin/probes.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

const dc_host dc_plugin_host = DC_HOST_HANK_AI;

void *dc_hank_function(const char *name) {
    dc_function function = dc_preload_find(name);
    if (!function) dc_missing_function(name);
    return (void *)function;
}

static bool is_built_for_gpu(void) { return ((bool (*)(void))dc_hank_function("built_with_cuda"))(); }

bool dc_hank_runs_on_cpu(void) {
    if (!dc_plugin_enabled()) return false;
    if (!is_built_for_gpu()) return true;
    dc_notice("this Darknet is built for a GPU, so it keeps its own passes; its files are checked and saved safely");
    return false;
}

/* Given structs whose every word holds its own offset, Darknet's accessors tell where they expect things. */
void dc_host_verify(void) {
    if (!DC_FIND(darknet_version_string)) dc_refuse_host("it is not hank-ai's fork");
    if (is_built_for_gpu()) return;
    dc_hank_layout ours = dc_hank_structs();
    int *numbers = dc_numbered_words();
    if (((int (*)(void *))dc_hank_function("_Z13network_widthPN7Darknet7NetworkE"))(numbers) != (int)ours.width_offset)
        dc_refuse_host("the fields of `network` are in other places");
    dc_require_network_size((dc_function)dc_hank_function("_Z12make_networki"), ours.network_size);

    char *two_layers = dc_need(calloc(1, ours.network_size));
    *(int *)(two_layers + ours.count_offset) = 2;
    *(int **)(two_layers + ours.layers_offset) = numbers;
    int outputs = ((int (*)(void *))dc_hank_function("_Z23get_network_output_sizeRN7Darknet7NetworkE"))(two_layers);
    free(two_layers);
    if (outputs != (int)(ours.layer_size + ours.outputs_offset)) dc_refuse_host("`layer` has another size");
}

/* ---- The end of a network. No hook reaches free_network(), so we wait for its array of layers to be freed. ---- */

enum { MOST_NETWORKS = 256 };
static void *_Atomic attached_layers[MOST_NETWORKS];
static atomic_int most_attached; /* at one time */

void dc_hank_attach(const void *network, void *layers, bool is_sound) {
    if (!is_sound) dc_refuse_host("the fields of `layer` are in other places");
    dc_ignore_openmp_setting(); /* Darknet sets OpenBLAS to one thread as it loads, and with it OpenMP. */
    dc_adapter_attach(network);
    for (int i = 0; i < MOST_NETWORKS; i++) {
        void *vacant = NULL;
        if (!atomic_compare_exchange_strong(&attached_layers[i], &vacant, layers)) continue;
        for (int most = most_attached; most <= i;) atomic_compare_exchange_weak(&most_attached, &most, i + 1);
        return;
    }
}

DC_HOOK(void, free, (void *block)) {
    for (int i = 0; block && i < most_attached; i++) {
        if (attached_layers[i] != block) continue;
        attached_layers[i] = NULL;
        dc_hank_detach_layers(block);
    }
    static __typeof__(&free) _Atomic next;
    static atomic_bool looking; /* dlsym() may call free(), which then forgets that one block. */
    if (!next && !atomic_exchange(&looking, true)) next = (__typeof__(&free))dlsym(RTLD_NEXT, "free");
    if (next) next(block);
}

/* ---- The cfg, which Darknet reads through a std::ifstream. ---- */

/* A file, to close, with the text that Darknet should parse; -1 unless Darknet is opening a cfg. */
static int check_cfg(const char *path, const void *caller) {
    FILE *text = dc_check_named_cfg(path, caller);
    if (!text) return -1;
    dc_hank_runs_on_cpu(); /* for its notice */
    int copy = memfd_create("darkconv.cfg", MFD_CLOEXEC);
    bool copied = copy >= 0;
    char chunk[BUFSIZ];
    for (size_t count; copied && (count = fread(chunk, 1, sizeof chunk, text));)
        copied = write(copy, chunk, count) == (ssize_t)count;
    if (!copied) dc_fatal("cannot keep a copy of %s in memory", path);
    fclose(text);
    return copy;
}

typedef void *stream_opener(void *stream, const char *path, int mode);

static void *open_stream(const char *function, void *stream, const char *path, int mode, const void *caller) {
    enum { IOS_OUT = 1 << 4 };
    stream_opener *next = (stream_opener *)dlsym(RTLD_NEXT, function);
    int copy = mode & IOS_OUT ? -1 : check_cfg(path, caller);
    if (copy < 0) return next(stream, path, mode);
    char copy_path[32];
    snprintf(copy_path, sizeof copy_path, "/proc/self/fd/%d", copy);
    void *result = next(stream, copy_path, mode);
    close(copy);
    return result;
}

/* Darknet calls filebuf::open() or the stream's constructor, depending on what its compiler has inlined. */
#define HOOK_OPENER(name, symbol)                                                                                      \
    stream_opener name DC_HOOK_LINKAGE(symbol);                                                                        \
    void *name(void *stream, const char *path, int mode) {                                                             \
        return open_stream(#symbol, stream, path, mode, __builtin_return_address(0));                                  \
    }
HOOK_OPENER(dc_hook_filebuf_open, _ZNSt13basic_filebufIcSt11char_traitsIcEE4openEPKcSt13_Ios_Openmode)
HOOK_OPENER(dc_hook_ifstream, _ZNSt14basic_ifstreamIcSt11char_traitsIcEEC1EPKcSt13_Ios_Openmode)
