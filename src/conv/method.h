/* What an algorithm offers to the planner, and what a plan holds. */
#ifndef DC_CONV_METHOD_H
#define DC_CONV_METHOD_H

#include "base/parallel.h"
#include "conv/geometry.h"
#include <darkconv/block.h>

typedef struct dc_machine {
    int threads;
    ptrdiff_t l1, l2, l3; /* in floats */
} dc_machine;

/* What a team costs, in cycles: 1.3 us to start and wait for it, and more to bring its caches up. With less, networks
 * of small layers (yoloface-50k, on two Zen 5 cores) run slower on two threads than on one. */
enum { DC_FORK_CYCLES = 20000 };

/* Every pass would rather give worker i the i-th part of the batch's pixels, since the next finds them in that core's
 * cache. A float that has to come from another core costs about this many cycles (two Zen 5 cores on separate dies). */
#define DC_EXCHANGE_CYCLES 0.45

/* How one pass is cut up. See product.h; the direct algorithm uses block[DC_ROWS] and block[DC_COLUMNS] for a patch. */
enum { DC_ROWS, DC_COLUMNS, DC_DEPTH, DC_DIMENSIONS };
typedef enum dc_keeping { DC_LAST_BLOCK, DC_KEPT, DC_SHARED } dc_keeping;
typedef struct dc_schedule {
    double cycles;     /* estimated wall time */
    ptrdiff_t scratch; /* floats */
    int workers;       /* 1 or all the threads */
    ptrdiff_t block[DC_DIMENSIONS], slab;
    ptrdiff_t slices;
    int scheme; /* Winograd's */
    dc_keeping keeping[2];
    bool rows_fastest;
} dc_schedule;

/* Applied as the forward pass writes: y = activation(scale[filter] * y + shift[filter]). A null scale is 1. */
typedef struct dc_epilogue {
    dc_activation activation;
    const float *scale, *shift;
} dc_epilogue;

/* One pass: it writes one of the three tensors and reads the other two. y stands for dy as well, and so on. */
typedef struct dc_call {
    const dc_geometry *geometry;
    dc_pass pass;
    float *x, *w, *y;
    dc_write mode;
    const dc_epilogue *epilogue; /* may be null; only with DC_OVERWRITE */
    float *scratch;
} dc_call;

typedef struct dc_method {
    /* Reads only the call's geometry and pass. False if the algorithm cannot do them. */
    bool (*plan)(const dc_call *call, const dc_machine *machine, dc_schedule *out);
    void (*run)(const dc_call *call, const dc_schedule *schedule);
} dc_method;

/* dc_forward, overwriting, with an epilogue. */
dc_status dc_forward_fused(const dc_plan *plan, const float *x, const float *w, const dc_epilogue *epilogue, float *y);
const dc_geometry *dc_plan_geometry(const dc_plan *plan);

#endif
