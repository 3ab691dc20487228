/* What each type of layer has beyond its window, activation and batch norm. Names are the cfg's keys. */
#ifndef DC_ENGINE_OPS_OPTIONS_H
#define DC_ENGINE_OPS_OPTIONS_H

#include <stdbool.h>

/* Plans are compared by these bytes, so start from all zeros. */
typedef union dc_layer_options {
    struct {
        int assisted_excitation; /* the iteration at which it has faded out; 0 for none */
    } convolutional;
    struct {
        int groups, group_id;
    } route;
    struct {
        bool depth; /* maxpool_depth */
    } maxpool;
    struct {
        float probability;
    } dropout;
} dc_layer_options;

#endif
