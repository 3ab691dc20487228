/* The operations that only move values: between the two layouts, and into a [route]. */
#ifndef DC_ENGINE_MOVES_H
#define DC_ENGINE_MOVES_H

#include "engine/op.h"

/* x has one layout and y the other. */
extern const dc_op_kind dc_layout_op;

/* Copies a part of each input into y. Its state is one dc_route_part for each input. */
extern const dc_op_kind dc_route_op;

/* In floats: within a pixel where the maps are channels-last, within an image where they are planar. */
typedef struct dc_route_part {
    ptrdiff_t from, to, count;
} dc_route_part;

/* Zeroes a map's real channels, in either layout. */
void dc_clear_map(const dc_map *map);

#endif
