#include "base/atomic_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

static dc_status fail(dc_atomic_file *file) {
    dc_atomic_abort(file);
    return DC_IO_ERROR;
}

/* Not mkstemp: its mode of 0600 would have to be widened by the umask, which cannot be read safely among threads. */
static dc_status create_temporary(dc_atomic_file *file, const struct stat *old) {
    unsigned long long salt = 0;
    char *name = NULL;
    if (getrandom(&salt, sizeof salt, 0) < 0) return fail(file);
    int folder = (int)(basename(file->target) - file->target);
    if (asprintf(&name, "%.*s.darkconv-%016llx.tmp", folder, file->target, salt) < 0) return fail(file);
    int fd = open(name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, old ? 0600 : 0666);
    if (fd < 0) {
        free(name);
        return fail(file);
    }
    file->temporary = name;
    file->stream = fdopen(fd, "wb");
    if (!file->stream) close(fd);
    if (!file->stream || (old && fchmod(fd, old->st_mode & 0777) != 0)) return fail(file);
    return DC_OK;
}

dc_status dc_atomic_open(dc_atomic_file *file, const char *path) {
    *file = (dc_atomic_file){0};
    struct stat old;
    int exists = stat(path, &old) == 0;
    if (exists && !S_ISREG(old.st_mode)) { /* Renaming would replace /dev/null itself. */
        file->temporary = strdup(path);
        file->stream = file->temporary ? fopen(path, "wbe") : NULL;
        return file->stream ? DC_OK : fail(file);
    }
    if (exists && access(path, W_OK) != 0) return DC_IO_ERROR; /* A rename would ignore that it is read-only. */
    file->target = exists ? realpath(path, NULL) : strdup(path);
    return file->target ? create_temporary(file, exists ? &old : NULL) : DC_IO_ERROR;
}

dc_status dc_atomic_commit(dc_atomic_file *file) {
    if (fflush(file->stream) != 0) return fail(file);
    if (ferror(file->stream)) {
        if (!errno) errno = EIO;
        return fail(file);
    }
    if (file->target && !file->skip_sync && fsync(fileno(file->stream)) != 0) return fail(file);
    int closed = fclose(file->stream);
    file->stream = NULL;
    if (closed != 0 || (file->target && rename(file->temporary, file->target) != 0)) return fail(file);
    free(file->temporary);
    free(file->target);
    *file = (dc_atomic_file){0};
    return DC_OK;
}

void dc_atomic_abort(dc_atomic_file *file) {
    int cause = errno;
    if (file->stream) fclose(file->stream);
    if (file->target && file->temporary) unlink(file->temporary);
    free(file->temporary);
    free(file->target);
    *file = (dc_atomic_file){0};
    errno = cause;
}
