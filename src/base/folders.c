#include "base/folders.h"

#include <string.h>
#include <sys/stat.h>

size_t dc_make_folders_for(char *path) {
    size_t first = 0;
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(path, 0777) == 0 && !first) first = (size_t)(slash - path);
        *slash = '/';
    }
    return first;
}
