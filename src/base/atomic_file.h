/* Replaces a file all at once: after a failure or a kill, the old one is whole. */
#ifndef DC_BASE_ATOMIC_FILE_H
#define DC_BASE_ATOMIC_FILE_H

#include <darkconv/base.h>

#include <stdbool.h>
#include <stdio.h>

typedef struct dc_atomic_file {
    FILE *stream;    /* write here, */
    char *temporary; /* or hand this path to code that opens it itself */
    char *target;    /* null for a device or a pipe, which is written directly */
    bool skip_sync;  /* set after opening to do without fsync: safe against a kill, but not against a power cut */
} dc_atomic_file;

/* Starts a temporary file beside `path`. Symbolic links are followed, and an existing file's permissions are kept.
 * On DC_OK, end with either commit or abort. Failures are DC_IO_ERROR, with errno set. */
dc_status dc_atomic_open(dc_atomic_file *file, const char *path);

/* Flushes to disk and renames. Any earlier failed write on the stream fails it; then the old file stays. */
dc_status dc_atomic_commit(dc_atomic_file *file);

/* Removes the temporary file and keeps errno. Does nothing to a zeroed, committed or aborted file. */
void dc_atomic_abort(dc_atomic_file *file);

#endif
