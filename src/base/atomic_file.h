/* Replaces a file all at once: after a failure or a kill, the old one is whole. */
#ifndef DC_BASE_ATOMIC_FILE_H
#define DC_BASE_ATOMIC_FILE_H

#include <darkconv/base.h>

#include <stdbool.h>
#include <stdio.h>

typedef enum dc_atomic_route {
    DC_ATOMIC_DIRECT,  /* a device or a pipe is simply written */
    DC_ATOMIC_UNNAMED, /* a file in the target's folder that gets a name only at the commit, so a kill leaves nothing */
    DC_ATOMIC_NAMED,   /* a hidden file there, on file systems such as NFS that have no unnamed ones */
    DC_ATOMIC_COPIED,  /* a file in memory, copied over the target, whose folder cannot be written */
} dc_atomic_route;

typedef struct dc_atomic_file {
    FILE *stream;    /* write here, */
    char *temporary; /* or hand this path to code in this process that opens it itself */
    char *target;    /* the path, with its links followed */
    dc_atomic_route route;
    bool skip_sync; /* set after opening to do without fsync: safe against a kill, but not against a power cut */
} dc_atomic_file;

/* Starts a temporary file for `path`. Symbolic links are followed, even to a file that does not exist yet. An existing
 * file's owner, group and permissions are kept as far as the system allows.
 * On DC_OK, end with either commit or abort. Failures are DC_IO_ERROR, with errno set. */
dc_status dc_atomic_open(dc_atomic_file *file, const char *path);

/* Flushes to disk and renames. Any earlier failed write on the stream fails it; then the old file stays.
 * A target that may be written but not replaced (a read-only folder, a file mounted into a container) is overwritten
 * in place, once the disk has given room for it. Only a kill during that copy can spoil it. */
dc_status dc_atomic_commit(dc_atomic_file *file);

/* Removes the temporary file and keeps errno. Does nothing to a zeroed, committed or aborted file. */
void dc_atomic_abort(dc_atomic_file *file);

#endif
