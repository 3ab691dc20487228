/* Darknet saves over the previous weights in place and checks no write. Through this stream, a kill or a full disk
 * leaves the previous file whole. */
#include "plugin/files.h"

#include "base/atomic_file.h"
#include "plugin/plugin.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

typedef struct saving {
    dc_atomic_file file;
    char *path;
} saving;

static _Noreturn void give_up(saving *s) {
    dc_atomic_abort(&s->file);
    dc_fatal("cannot save %s: %s. Any previous file of that name is untouched", s->path, strerror(errno));
}

static ssize_t write_bytes(void *cookie, const char *bytes, size_t size) {
    saving *s = cookie;
    if (fwrite(bytes, 1, size, s->file.stream) != size) give_up(s);
    return (ssize_t)size;
}

static int commit(void *cookie) {
    saving *s = cookie;
    if (dc_atomic_commit(&s->file) != DC_OK) give_up(s);
    free(s->path);
    free(s);
    return 0;
}

FILE *dc_open_for_saving(const char *path) {
    saving *s = dc_need(calloc(1, sizeof *s));
    s->path = dc_need(strdup(path));
    if (dc_atomic_open(&s->file, path) != DC_OK) give_up(s);
    FILE *stream = fopencookie(s, "wb", (cookie_io_functions_t){.write = write_bytes, .close = commit});
    if (!stream) give_up(s);
    setvbuf(stream, NULL, _IONBF, 0); /* Otherwise exit() would flush it again after a failure. */
    return stream;
}
