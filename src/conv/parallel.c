#include "conv/parallel.h"

void dc_parallel(int threads, ptrdiff_t count, dc_work *work, const void *context) {
    if (threads == 1) { /* even a team of one costs libgomp an allocation */
        for (ptrdiff_t i = 0; i < count; i++) work(context, i);
        return;
    }
#pragma omp parallel for num_threads(threads) schedule(static)
    for (ptrdiff_t i = 0; i < count; i++) work(context, i);
}
