/* Darknet saves over the previous weights in place and checks no write. Through this stream, a kill, a full disk or
 * weights that have become NaN leave the previous file whole. */
#include "plugin/files.h"

#include "plugin/plugin.h"
#include "train/checkpoint.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct saving {
    dc_checkpoint checkpoint;
    char *path;
} saving;

static _Thread_local int iterations_trained;

void dc_note_iteration(int iteration) { iterations_trained = iteration; }

void dc_stop_diverged(const char *path) {
    char when[48] = "";
    if (iterations_trained) snprintf(when, sizeof when, " after iteration %d", iterations_trained);
    dc_fatal("the weights hold NaN or infinity%s, so they are not saved and %s is %s.\n" DC_DIVERGENCE_CAUSES, when,
             path, access(path, F_OK) == 0 ? "left as it was" : "not written");
}

static _Noreturn void give_up(const saving *s) {
    dc_fatal("cannot save %s: %s. Any previous file of that name is untouched", s->path, strerror(errno));
}

static ssize_t write_bytes(void *cookie, const char *bytes, size_t size) {
    saving *s = cookie;
    if (dc_checkpoint_write(&s->checkpoint, bytes, size) != DC_OK) give_up(s);
    return (ssize_t)size;
}

/* A program may save bad weights to look into them, as long as no good ones are lost. */
static int commit(void *cookie) {
    saving *s = cookie;
    struct stat old;
    bool replaces = stat(s->path, &old) == 0 && old.st_size > 0;
    dc_status status = dc_checkpoint_commit(&s->checkpoint, !replaces && !iterations_trained);
    if (status == DC_INVALID) dc_stop_diverged(s->path);
    if (status != DC_OK) give_up(s);
    if (!s->checkpoint.finite) dc_notice("warning: the weights in %s hold NaN or infinity", s->path);
    free(s->path);
    free(s);
    return 0;
}

FILE *dc_open_for_saving(const char *path) {
    saving *s = dc_need(calloc(1, sizeof *s));
    s->path = dc_need(strdup(path));
    FILE *stream = dc_need(fopencookie(s, "wb", (cookie_io_functions_t){.write = write_bytes, .close = commit}));
    setvbuf(stream, NULL, _IONBF, 0); /* Otherwise exit() would flush it again after a failure. */
    if (dc_checkpoint_open(&s->checkpoint, path) != DC_OK) give_up(s);
    return stream;
}
