/* The time that a schedule takes, estimated in cycles of a core with two FMA units. */
#ifndef DC_CONV_ESTIMATE_H
#define DC_CONV_ESTIMATE_H

#include "conv/product.h"

/* What the estimate needs to know of one candidate set of blocks. */
typedef struct dc_blocking {
    double count[DC_DIMENSIONS];
    double floats[DC_OPERANDS], footprint; /* in a block, and in all three */
    double move_cycles[DC_OPERANDS];       /* of a block */
    double multiply_cycles;
} dc_blocking;

/* Reads only the schedule's slab and blocks, so that one result serves all its other choices. */
dc_blocking dc_blocking_of(const dc_product *p, const dc_machine *m, const dc_schedule *s);

double dc_estimate(const dc_product *p, const dc_machine *m, const dc_schedule *s, const dc_blocking *b);

#endif
