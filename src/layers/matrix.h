/* A connected layer on one image, where reading the weights is all the work and packing them would double it. */
#ifndef DC_LAYERS_MATRIX_H
#define DC_LAYERS_MATRIX_H

#include <stddef.h>

/* y = w x + biases, with w: [rows, columns] */
void dc_matrix_times_vector(size_t rows, size_t columns, const float *w, const float *x, const float *biases, float *y);

#endif
