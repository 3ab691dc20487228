/* Winograd's transforms in two dimensions, on squares of vectors. */
#ifndef DC_CONV_SQUARES_H
#define DC_CONV_SQUARES_H

#include "conv/transforms.h"

enum { DC_LONGEST_SIDE = 9 };

/* Down the columns, then along the rows. `load` gives value (i, j) of the input, and `store` puts result[j] at (i, j)
 * of the output. */
/* NOLINTBEGIN(bugprone-macro-parentheses): a statement */
#define DC_TRANSFORM_SQUARE(function, tile, in, out, load, store)                                                      \
    {                                                                                                                  \
        dc_vec half[out][in], line[in], result[out];                                                                   \
        DC_UNROLL                                                                                                      \
        for (int j = 0; j < (in); j++) {                                                                               \
            DC_UNROLL                                                                                                  \
            for (int i = 0; i < (in); i++) line[i] = (load);                                                           \
            function(tile, line, result);                                                                              \
            DC_UNROLL                                                                                                  \
            for (int i = 0; i < (out); i++) half[i][j] = result[i];                                                    \
        }                                                                                                              \
        DC_UNROLL                                                                                                      \
        for (int i = 0; i < (out); i++) {                                                                              \
            function(tile, half[i], result);                                                                           \
            DC_UNROLL                                                                                                  \
            for (int j = 0; j < (out); j++) store;                                                                     \
        }                                                                                                              \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* Walks over a square a line at a time. */
typedef struct dc_walk {
    float *at, *next_line;
    ptrdiff_t step, line_step;
} dc_walk;

/* The next value's place, which is number `index` in its line. */
DC_INLINE float *dc_walk_on(dc_walk *walk, int index) {
    walk->at = index ? walk->at + walk->step : walk->next_line;
    if (index == 0) walk->next_line += walk->line_step;
    DC_ONE_POINTER(walk->at);
    DC_ONE_POINTER(walk->next_line);
    return walk->at;
}

/* A run of squares: value (i, j) of square n is data[n * next + i * row + j * column]. */
typedef struct dc_squares {
    float *data;
    ptrdiff_t next, row, column;
} dc_squares;

typedef struct dc_square_transform {
    void (*apply)(dc_squares from, dc_squares to, ptrdiff_t count);
    ptrdiff_t in, out; /* values along a side */
} dc_square_transform;

/* By the ids of tilings.h. */
#define dc_square_transforms DC_ISA(dc_square_transforms)
extern const dc_square_transform dc_square_transforms[];

#endif
