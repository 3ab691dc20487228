/* The one place where the convolution and the layer start threads. */
#ifndef DC_CONV_PARALLEL_H
#define DC_CONV_PARALLEL_H

#include <stddef.h>

typedef void dc_work(const void *context, ptrdiff_t index);

/* Runs work(context, index) for every index below count, in contiguous shares. */
void dc_parallel(int threads, ptrdiff_t count, dc_work *work, const void *context);

#endif
