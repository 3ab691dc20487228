/* How each Darknet departs from the schema, which is AlexeyAB's. A list of names has a space between them. */
#ifndef DC_PARSER_HOSTS_H
#define DC_PARSER_HOSTS_H

#include "schema.h"

typedef struct dc_host_section {
    bool absent;
    const char *instead;   /* what to use in its place, if anything */
    const char *only_keys; /* of the schema's, all that the host reads; null if that is all but `lacking_keys` */
    const char *lacking_keys;
    const dc_key *own_keys; /* those that only this host reads */
} dc_host_section;

typedef struct dc_host_rules {
    const char *name;  /* for --host */
    const char *title; /* in messages */
    dc_host_section sections[DC_LAYER_TYPE_COUNT];
    dc_host_section every_layer; /* the same for dc_layer_keys */
    const char *own_sections;    /* those that only it has, and that we do not model */
    const char *lacking_words;   /* activations, policies and other names */
    /* It refuses any key or value that it does not read, ends a line at #, and takes numbers in plain digits alone. */
    bool strict;
    int size_step; /* a network that ends in [yolo] or [region] needs sides that are multiples of this; or 0 */
    bool needs_whole_weights;
} dc_host_rules;

extern const dc_host_rules dc_hosts[DC_HOST_COUNT];

bool dc_is_listed(const char *list, const char *name);
/* Whether the host reads this key of the schema. */
bool dc_host_reads(const dc_host_rules *host, dc_layer_type type, const dc_key *key);
/* A key that only this host reads in such a section, or null. */
const dc_key *dc_find_host_key(const dc_host_rules *host, dc_layer_type type, const char *name);

#endif
