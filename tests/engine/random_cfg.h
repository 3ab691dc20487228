/* Seeded random networks, of the layers that the twin has. */
#ifndef DC_TEST_RANDOM_CFG_H
#define DC_TEST_RANDOM_CFG_H

#include <darkconv/network.h>

typedef struct random_cfg {
    char text[8192];
    int batch;
    int other_width, other_height; /* a second size at which it works, with the same weights */
} random_cfg;

typedef struct random_cfg_rules {
    bool dropout;
    bool ends_in_cost;
} random_cfg_rules;

void make_random_cfg(uint64_t *random, random_cfg_rules rules, random_cfg *out);

#endif
