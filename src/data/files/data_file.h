/* A .data file, which names the files of a data set. */
#ifndef DC_DATA_FILES_DATA_FILE_H
#define DC_DATA_FILES_DATA_FILE_H

#include <darkconv/network.h>

typedef struct dc_data_file {
    const char *name;
    /* Where its relative paths start: "", as in Darknet, unless its train list is found only from the .data file's own
     * folder or the one above. Then it is that folder, with a slash at the end. */
    const char *folder;
    /* As they are opened from the current folder; null where the key is absent. They need not exist. */
    const char *train, *valid, *names, *labels, *backup;
    /* For dc_layer_int, dc_layer_has and dc_layer_report: classes, top, saveweights, savelast and the other keys. */
    const dc_layer *keys;
} dc_data_file;

/* Reads the keys as a cfg's are read, adding what it finds to `diagnostics`.
 *   DC_OK           no errors; there may be warnings
 *   DC_INVALID      errors; *out is null if it is no .data file at all
 *   DC_UNSUPPORTED  past a limit;  DC_IO_ERROR  unreadable;  both with a diagnostic, and *out is null
 *   DC_NO_MEMORY    *out is null */
dc_status dc_data_file_read(const char *path, bool as_darknet, dc_diagnostics *diagnostics, dc_data_file **out);
void dc_data_file_destroy(dc_data_file *data);

#endif
