#include "cli/launch.h"

#include "plugin/advice.h"
#include "plugin/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static char *root_option;

struct poptOption cli_launch_options[] = {
    {"root", '\0', POPT_ARG_STRING, &root_option, 0, "Darknet's folder, or its library (default: $DARKNET_ROOT)",
     "DIR"},
    POPT_TABLEEND,
};

static char *join(const char *first, const char *between, const char *last) {
    char *text = NULL;
    return cli_need(asprintf(&text, "%s%s%s", first, between, last) < 0 ? NULL : text);
}

/* Frees `path`, and returns its canonical form if it names a regular file. */
static char *existing_file(char *path) {
    struct stat file;
    char *real = !stat(path, &file) && S_ISREG(file.st_mode) ? realpath(path, NULL) : NULL;
    free(path);
    return real;
}

char *cli_find_darknet(const char *linked) {
    const char *choices[] = {root_option, linked, getenv("DARKNET_ROOT"), DC_DEFAULT_DARKNET}, *root = NULL;
    for (size_t i = 0; !root && i < sizeof choices / sizeof *choices; i++)
        if (choices[i] && *choices[i]) root = choices[i];
    if (!root) {
        cli_fail(CLI_USAGE, "no Darknet was found when darkconv was built; build it again with -DDARKNET_ROOT=DIR");
        return NULL;
    }
    static const char *const places[] = {"", "/libdarknet.so", "/lib/libdarknet.so", "/build/src-lib/libdarknet.so"};
    for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
        char *library = existing_file(join(root, places[i], ""));
        if (library) return library;
    }
    cli_fail(CLI_USAGE, "there is no libdarknet.so in %s; Darknet's Makefile builds it when given LIBSO=1", root);
    return NULL;
}

char *cli_find_plugin_file(const char *name, const char *library) {
    char *self = cli_need(realpath("/proc/self/exe", NULL)), *folder = dirname(self);
    char *path = existing_file(join(folder, "/", name));
    if (!path) path = existing_file(join(folder, "/" DC_LIBDIR_FROM_BINDIR "/darkconv/", name));
    if (path && !strstr(basename(path), name)) { /* a link to the plugin for another Darknet */
        free(path);
        path = NULL;
    }
    if (!path) {
        char *advice = cli_need(dc_rebuild_advice(library));
        cli_fail(CLI_USAGE, "this darkconv was not built for that Darknet: it has no %s.", name);
        fprintf(stderr, "%s\n", advice);
        free(advice);
    }
    free(self);
    return path;
}

bool cli_file_contains(const char *path, const char *text) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) return false;
    struct stat file;
    void *bytes =
        fstat(descriptor, &file) ? MAP_FAILED : mmap(NULL, file.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    close(descriptor);
    if (bytes == MAP_FAILED) return false;
    bool found = memmem(bytes, file.st_size, text, strlen(text));
    munmap(bytes, file.st_size);
    return found;
}

bool cli_plugin_is_off(void) { return dc_setting_is("DARKCONV", "off"); }

void cli_set_unless_set(const char *variable, const char *value) {
    if (dc_setting_is(variable, "")) setenv(variable, value, 1);
}

/* Last, as a sanitizer's runtime has to be first. */
static void append_to_path(const char *variable, const char *entry) {
    const char *old = getenv(variable);
    char *value = old && *old ? join(old, ":", entry) : join("", "", entry);
    setenv(variable, value, 1);
    free(value);
}

bool cli_is_hanks_darknet(const char *path) { return cli_file_contains(path, "darknet_version_string"); }

char *cli_find_plugin(const char *library) {
    const char *name = "libdarkconv-pjreddie.so";
    if (cli_file_contains(library, "parse_network_cfg_custom")) name = "libdarkconv-darknet.so";
    if (cli_is_hanks_darknet(library)) name = "libdarkconv-hank.so";
    return cli_find_plugin_file(name, library);
}

static bool preload_plugin(const char *library) {
    char *plugin = cli_find_plugin(library);
    if (!plugin) return false;
    if (strchr(plugin, ' ')) { /* LD_PRELOAD is split at spaces; the search path is not. */
        append_to_path("LD_PRELOAD", strrchr(plugin, '/') + 1);
        append_to_path("LD_LIBRARY_PATH", dirname(plugin));
    } else {
        append_to_path("LD_PRELOAD", plugin);
    }
    free(plugin);
    cli_set_unless_set("DARKCONV", "on"); /* Running as stock unasked is then an error. */
    return true;
}

bool cli_preload_plugin(const char *library) {
    if (!cli_plugin_is_off()) return preload_plugin(library);
    fputs("darkconv: off (DARKCONV=off): this is stock Darknet\n", stderr);
    return true;
}

/* LD_PRELOAD cannot hold a path with a space or a colon, so such a file is named by an open descriptor. */
void cli_preload_darknet(const char *library) {
    char *entry =
        strpbrk(library, " :") ? cli_text("/proc/self/fd/%d", open(library, O_RDONLY)) : join("", "", library);
    append_to_path("LD_PRELOAD", entry);
    free(entry);
}

void cli_stop_preloading_darknet(void) {
    const char *list = getenv("LD_PRELOAD");
    const char *last = list ? strrchr(list, ':') : NULL;
    char *rest = cli_need(last ? strndup(list, last - list) : strdup(""));
    setenv("LD_PRELOAD", rest, 1);
    free(rest);
}

int cli_exec(const char **argv) {
    execvp(argv[0], (char *const *)argv);
    return cli_fail(CLI_USAGE, "cannot run %s: %s", argv[0], strerror(errno));
}
