/* Making folders. */
#ifndef DC_BASE_FOLDERS_H
#define DC_BASE_FOLDERS_H

#include <stddef.h>

/* Makes each missing folder on the way to a file. Whether that worked shows when the file is opened. Returns the length
 * of the path of the first one that it made, or 0. `path` is changed only during the call. */
size_t dc_make_folders_for(char *path);

#endif
