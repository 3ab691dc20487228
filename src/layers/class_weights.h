/* [yolo]'s counters_per_class. */
#ifndef DC_LAYERS_CLASS_WEIGHTS_H
#define DC_LAYERS_CLASS_WEIGHTS_H

#include <math.h>

/* A class weighs as many times more than the commonest as it is rarer, up to max_delta. */
static inline void dc_class_weights(const double *counters, int classes, float max_delta, float *weights) {
    double commonest = 1;
    for (int c = 0; c < classes; c++) commonest = fmax(commonest, counters[c]);
    for (int c = 0; c < classes; c++) weights[c] = fminf((float)(commonest / fmax(counters[c], 1)), max_delta);
}

#endif
