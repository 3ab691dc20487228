/* Until the parser is there. */
#include "plugin/files.h"
#include <unistd.h>
FILE *dc_check_cfg(FILE *stream, const char *path) {
    (void)path;
    return fdopen(dup(fileno(stream)), "r");
}
dc_cfg_source *dc_take_cfg(void) { return NULL; }
void dc_check_weights(const dc_cfg_source *source, const char *path, int cutoff) {
    (void)source, (void)path, (void)cutoff;
}
