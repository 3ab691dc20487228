#include "conv/squares.h"

#define DEFINE(name, function, tile, in, out)                                                                          \
    static void name##_squares(dc_squares from, dc_squares to, ptrdiff_t count) {                                      \
        for (; count > 0; count--, from.data += from.next, to.data += to.next)                                         \
            DC_TRANSFORM_SQUARE(function, tile, in, out, dc_vload(from.data + j * from.column + i * from.row),         \
                                dc_vstore(to.data + i * to.row + j * to.column, result[j]))                            \
    }
DC_EACH_TRANSFORM(DEFINE)

#define ROW(name, function, tile, in, out) {name##_squares, in, out},
const dc_square_transform dc_square_transforms[] = {DC_EACH_TRANSFORM(ROW)};
