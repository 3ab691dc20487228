#include "base/atomic_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

enum { MOST_LINKS = 40 }; /* as in Linux */

static dc_status fail(dc_atomic_file *file) {
    dc_atomic_abort(file);
    return DC_IO_ERROR;
}

/* The path of `name` in the folder of `path`, to free(). */
static char *beside(const char *path, const char *name) {
    int folder = (int)(basename(path) - path);
    char *joined = NULL;
    return asprintf(&joined, "%.*s%s", folder, path, name) < 0 ? NULL : joined;
}

/* Not realpath, which needs the file to exist. */
static char *follow_links(const char *path) {
    char *current = strdup(path);
    for (int i = 0; current && i < MOST_LINKS; i++) {
        char link[PATH_MAX];
        ssize_t length = readlink(current, link, sizeof link - 1);
        if (length < 0) break;
        link[length] = '\0';
        char *next = link[0] == '/' ? strdup(link) : beside(current, link);
        free(current);
        current = next;
    }
    return current;
}

/* Not mkstemp: its mode of 0600 would have to be widened by the umask, which cannot be read safely among threads. */
static char *hidden_name(const char *target) {
    unsigned long long salt = 0;
    if (getrandom(&salt, sizeof salt, 0) < 0) return NULL;
    char name[48];
    snprintf(name, sizeof name, ".darkconv-%016llx.tmp", salt);
    return beside(target, name);
}

static int open_folder_of(const char *path, int flags, mode_t mode) {
    char *folder = beside(path, ".");
    int fd = folder ? open(folder, flags | O_CLOEXEC, mode) : -1;
    free(folder);
    return fd;
}

/* Whether errno says that the folder's entries may not change. The file itself may still be writable. */
static bool folder_refuses(void) { return errno == EACCES || errno == EPERM || errno == EROFS || errno == EBUSY; }

/* Returns the descriptor, and sets the route and, for a named file, the name. */
static int create_temporary(dc_atomic_file *file, mode_t mode, bool target_exists) {
    bool can_name_later = access("/proc/self/fd", F_OK) == 0;
    int fd = can_name_later ? open_folder_of(file->target, O_TMPFILE | O_RDWR, mode) : -1;
    file->route = DC_ATOMIC_UNNAMED;
    if (fd >= 0) return fd;

    char *name = hidden_name(file->target);
    fd = name ? open(name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode) : -1;
    if (fd >= 0) {
        file->route = DC_ATOMIC_NAMED;
        file->temporary = name;
        return fd;
    }
    free(name);

    file->route = DC_ATOMIC_COPIED;
    return target_exists && folder_refuses() ? memfd_create("darkconv", MFD_CLOEXEC) : -1;
}

/* For a file in another group than the old one's, which must gain nothing that everyone else lacks. */
static mode_t without_group_rights(mode_t mode) { return (mode & 0707) | (mode & (mode << 3) & 0070); }

/* Any of these may be refused, as on CIFS and exFAT, where the mount decides them. That is no reason not to save. */
static void copy_ownership(int fd, const char *target, const struct stat *old) {
    static const char access_list[] = "system.posix_acl_access";
    bool same_group = fchown(fd, old->st_uid, old->st_gid) == 0 || fchown(fd, (uid_t)-1, old->st_gid) == 0;
    fchmod(fd, same_group ? old->st_mode & 0777 : without_group_rights(old->st_mode));
    char entries[4096];
    ssize_t size = same_group ? getxattr(target, access_list, entries, sizeof entries) : 0;
    if (size > 0) fsetxattr(fd, access_list, entries, (size_t)size, 0);
}

dc_status dc_atomic_open(dc_atomic_file *file, const char *path) {
    *file = (dc_atomic_file){.route = DC_ATOMIC_DIRECT};
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (!exists && (errno != ENOENT || !*path)) return DC_IO_ERROR;
    if (exists && !S_ISREG(old.st_mode)) { /* Renaming would replace /dev/null itself. */
        file->temporary = strdup(path);
        file->stream = file->temporary ? fopen(path, "wbe") : NULL;
        return file->stream ? DC_OK : fail(file);
    }
    /* A rename would ignore that it is read-only. */
    if (exists && faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) != 0) return DC_IO_ERROR;

    file->target = follow_links(path);
    int fd = file->target ? create_temporary(file, exists ? without_group_rights(old.st_mode) : 0666, exists) : -1;
    if (fd < 0) return fail(file);
    file->stream = fdopen(fd, "wb");
    if (!file->stream) {
        close(fd);
        return fail(file);
    }
    if (!file->temporary && asprintf(&file->temporary, "/proc/self/fd/%d", fd) < 0) {
        file->temporary = NULL;
        return fail(file);
    }
    if (exists) copy_ownership(fd, file->target, &old);
    return DC_OK;
}

static bool copy_in_place(const dc_atomic_file *file) {
    int from = fileno(file->stream);
    struct stat contents;
    int to = fstat(from, &contents) == 0 ? open(file->target, O_WRONLY | O_CLOEXEC) : -1;
    if (to < 0) return false;
    off_t size = contents.st_size;
    bool good = size == 0 || fallocate(to, FALLOC_FL_KEEP_SIZE, 0, size) == 0 || errno == EOPNOTSUPP;
    for (off_t copied = 0; good && copied < size;) good = sendfile(to, from, &copied, (size_t)(size - copied)) > 0;
    good = good && ftruncate(to, size) == 0 && (file->skip_sync || fsync(to) == 0);
    return close(to) == 0 && good;
}

/* A link cannot replace a file, so an unnamed one takes a hidden name first. */
static bool give_hidden_name(dc_atomic_file *file) {
    char *name = hidden_name(file->target);
    if (!name || linkat(AT_FDCWD, file->temporary, AT_FDCWD, name, AT_SYMLINK_FOLLOW) != 0) {
        free(name);
        return false;
    }
    free(file->temporary);
    file->temporary = name;
    file->route = DC_ATOMIC_NAMED;
    return true;
}

static bool replace_target(dc_atomic_file *file) {
    if (file->route == DC_ATOMIC_COPIED) return copy_in_place(file);
    bool named = file->route == DC_ATOMIC_NAMED || give_hidden_name(file);
    if (!named || rename(file->temporary, file->target) != 0) return folder_refuses() && copy_in_place(file);
    free(file->temporary);
    file->temporary = NULL;
    return true;
}

/* Until then a power cut could undo the rename. The file is saved even where a folder cannot be read or synced. */
static void sync_folder_of(const char *path) {
    int folder = open_folder_of(path, O_RDONLY | O_DIRECTORY, 0);
    if (folder < 0) return;
    fsync(folder);
    close(folder);
}

dc_status dc_atomic_commit(dc_atomic_file *file) {
    if (fflush(file->stream) != 0) return fail(file);
    if (ferror(file->stream)) {
        if (!errno) errno = EIO;
        return fail(file);
    }
    /* A network file system may report a failed write only on a close, which must come before the rename. */
    int copy = dup(fileno(file->stream));
    if (copy >= 0 && close(copy) != 0) return fail(file);

    if (file->route != DC_ATOMIC_DIRECT) {
        if (!file->skip_sync && fsync(fileno(file->stream)) != 0) return fail(file);
        sigset_t all, before; /* A signal waits until there is neither a hidden name nor half a copy. */
        sigfillset(&all);
        pthread_sigmask(SIG_BLOCK, &all, &before);
        bool replaced = replace_target(file);
        pthread_sigmask(SIG_SETMASK, &before, NULL);
        if (!replaced) return fail(file);
        if (!file->skip_sync) sync_folder_of(file->target);
    }
    dc_atomic_abort(file); /* of what is left */
    return DC_OK;
}

void dc_atomic_abort(dc_atomic_file *file) {
    int cause = errno;
    if (file->stream) fclose(file->stream);
    if (file->route == DC_ATOMIC_NAMED && file->temporary) unlink(file->temporary);
    free(file->temporary);
    free(file->target);
    *file = (dc_atomic_file){0};
    errno = cause;
}
