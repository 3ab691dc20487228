/* How each Darknet departs from the schema, which is AlexeyAB's. */
#ifndef DC_PARSER_HOSTS_H
#define DC_PARSER_HOSTS_H

#include "schema.h"

typedef struct dc_host_section {
    const char
        *keys; /* those of the schema that the host reads too, each after a space; null if it lacks the section */
    const dc_key *own_keys; /* those that only it reads */
} dc_host_section;

typedef struct dc_host_rules {
    const char *name;
    const dc_host_section *sections; /* by layer type; null if it reads the whole schema */
    dc_host_section every_layer;
} dc_host_rules;

extern const dc_host_rules dc_hosts[DC_HOST_COUNT];

/* A key that only this host reads in such a section, or null. */
const dc_key *dc_find_host_key(dc_host host, const dc_section *section, const char *name);

#endif
