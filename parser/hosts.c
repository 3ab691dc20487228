#include "hosts.h"

#include <string.h>

static const dc_key pjreddie_layer_keys[] = {
    {.name = "numload", .doc = "Filters that the weights file holds for this convolution."},
    {.name = "dontsave", .doc = "Leave this layer out of saved weights."},
    {0}};

const dc_host_rules dc_hosts[DC_HOST_COUNT] = {
    [DC_HOST_ALEXEYAB] = {.name = "alexeyab"},
    [DC_HOST_HANK_AI] = {.name = "hank-ai"},
    [DC_HOST_PJREDDIE] = {.name = "pjreddie", .every_layer = {.own_keys = pjreddie_layer_keys}},
};

const char *dc_host_name(dc_host host) { return (unsigned)host < DC_HOST_COUNT ? dc_hosts[host].name : NULL; }

const dc_key *dc_find_host_key(dc_host host, const dc_section *section, const char *name) {
    if (section == &dc_data_section || section == &dc_sections[DC_LAYER_NET]) return NULL;
    for (const dc_key *key = dc_hosts[host].every_layer.own_keys; key && key->name; key++)
        if (strcmp(key->name, name) == 0) return key;
    return NULL;
}
