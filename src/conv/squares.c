#include "conv/squares.h"

#define DEFINE(name, function, tile, in, out)                                                                          \
    static void name##_squares(dc_squares from, dc_squares to, ptrdiff_t count) {                                      \
        for (; count > 0; count--, from.data += from.next, to.data += to.next) {                                       \
            dc_walk source = {from.data, from.data, from.row, from.column},                                            \
                    target = {to.data, to.data, to.column, to.row};                                                    \
            DC_TRANSFORM_SQUARE(function, tile, in, out, dc_vload(dc_walk_on(&source, i)),                             \
                                dc_vstore(dc_walk_on(&target, j), result[j]))                                          \
        }                                                                                                              \
    }
DC_EACH_TRANSFORM(DEFINE)

#define ROW(name, function, tile, in, out) {name##_squares, in, out},
const dc_square_transform dc_square_transforms[] = {DC_EACH_TRANSFORM(ROW)};
