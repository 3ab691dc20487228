/* The plugin linked into Darknet with --wrap, where every hooked call is Darknet's own. */
#include "plugin/route.h"

#include "plugin/hook.h"

FILE *dc_route_fopen(const char *path, const char *mode) { return DC_STOCK(fopen)(path, mode); }

int dc_route_fclose(FILE *stream) { return DC_STOCK(fclose)(stream); }

bool dc_route_from_darknet(const void *address) {
    (void)address;
    return true;
}

bool dc_route_is_redundant(void) { return false; }
