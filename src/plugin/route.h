/* What differs between the two ways in: preload.c has one side, link.c the other. */
#ifndef DC_PLUGIN_ROUTE_H
#define DC_PLUGIN_ROUTE_H

#include <stdbool.h>
#include <stdio.h>

/* The C library's fopen and fclose, which we hook. */
FILE *dc_route_fopen(const char *path, const char *mode);
int dc_route_fclose(FILE *stream);

/* Whether this return address is in a Darknet that our hooks reach. Says so if it is in one that they cannot. */
bool dc_route_from_darknet(const void *address);

/* Whether this Darknet has its own copy of the plugin linked in, which then does all the work. */
bool dc_route_is_redundant(void);

#endif
