/* The convolution on channels-last maps, which the engine runs. Weights are in Darknet's order, as in conv.h.
 *
 * Lanes run over channels, so pixels are never transposed, and those of a 1x1 convolution are not even copied.
 * A pass allocates nothing: the plan says how much scratch it takes. */
#ifndef DC_CONV_NHWC_NHWC_H
#define DC_CONV_NHWC_NHWC_H

#include "conv/geometry.h"
#include "simd/map.h"

#include <darkconv/block.h>
#include <stdint.h>

enum { DC_NHWC_MOST_CHANNELS = 1 << 16 };

typedef enum dc_nhwc_method {
    DC_POINTWISE, /* 1x1 at stride 1: a matrix product on the maps themselves */
    DC_GATHERED,  /* any shape: each pixel's window is copied into a row first */
    DC_PLANAR,    /* the same from a planar x, which has no input gradient */
    DC_WINOGRAD,
    DC_DEPTHWISE,
} dc_nhwc_method;

/* How one pass is cut up. A cell is a pixel of the result, or one of Winograd's tiles; see product.h. */
typedef struct dc_nhwc_schedule {
    dc_nhwc_method method;
    int scheme; /* Winograd's */
    int workers;
    ptrdiff_t panel;                /* columns in a register tile */
    ptrdiff_t cells, panels, depth; /* in a block */
    ptrdiff_t cell_parts;           /* tasks along the cells */
    bool by_columns;                /* each block of columns is a task of its own */
    bool shares_source;             /* the workers transform its tiles together, rather than each for itself */
    bool streams;
    bool packs_ahead; /* all the weights are packed before the pass, rather than a block at a time */
    bool source_is_far, weights_are_far, result_is_far; /* blocks that leave L2 between uses, and are prefetched */
    ptrdiff_t own_scratch;                              /* floats for each worker */
    ptrdiff_t scratch, packed;                          /* floats; `packed` is 0 unless it packs ahead */
    double cycles;                                      /* estimated wall time */
    double busy;                                        /* the share of that time for which the workers have tasks */
} dc_nhwc_schedule;

/* What becomes of the forward pass's packed weights, which decides whether packing them ahead pays. */
typedef enum dc_packing { DC_PACKED_EACH_PASS, DC_PACKED_ONCE, DC_PACKED_AND_CHECKED } dc_packing;

typedef struct dc_nhwc_plan {
    /* The caller sets these. */
    dc_geometry geometry;
    bool planar_input;
    bool activates_input; /* see dc_nhwc_call; only where dc_nhwc_can_stream() */
    bool makes_input;     /* the same, where dc_nhwc_can_make_input() */
    dc_packing packing;
    dc_algorithm algorithm; /* taken wherever it applies */
    int threads;
    /* From dc_nhwc_plan_pass(). */
    dc_nhwc_schedule schedules[DC_PASS_COUNT];
} dc_nhwc_plan;

void dc_nhwc_plan_pass(dc_nhwc_plan *plan, dc_pass pass);

/* A thin layer's training is bound by memory. So it streams: one sweep over its pixels makes dz, both gradients, and
 * what the layer before needs, each while the last is still in cache. */
bool dc_nhwc_can_stream(const dc_nhwc_plan *plan);
/* In place of dc_nhwc_plan_pass() for the two gradients. */
void dc_nhwc_plan_stream(dc_nhwc_plan *plan, bool has_dx);

/* Outside training, a depthwise layer can run the 1x1 layer before it a row at a time, as it needs those rows. The wide
 * map between them then never leaves a core's cache. */
bool dc_nhwc_can_make_input(const dc_nhwc_plan *plan, const dc_nhwc_plan *before);
/* In place of dc_nhwc_plan_pass() for the forward pass of that 1x1 layer. */
void dc_nhwc_plan_by_rows(dc_nhwc_plan *plan);

const char *dc_nhwc_method_name(const dc_nhwc_schedule *schedule);

/* What happens to each result while it is in cache. Arrays have one value for each filter, padded as below. */
typedef struct dc_finish {
    const float *scale, *shift; /* y = activation(scale * z + shift); null leaves z as it is */
    dc_activation activation;
    dc_map addend;   /* is added too, unless its data is null */
    bool adds_first; /* before the activation rather than after it */
    double *sums;    /* or null. [cell_parts, 2, filters]: z and z^2 are added to them */
} dc_finish;

/* The length of an array with one value for each channel. */
static inline ptrdiff_t dc_lined(ptrdiff_t channels) { return dc_round_up(channels, DC_LINE_FLOATS); }

/* One pass. It writes y, dx or dw; x and y stand for their gradients where the pass has those. */
typedef struct dc_nhwc_call {
    const dc_nhwc_plan *plan;
    dc_pass pass;
    dc_map x, y;
    float *weights;   /* or their gradient, which is added to */
    float *packed;    /* from pack(), where the schedule packs ahead; a backward pass packs its own there */
    dc_write mode;    /* of dx */
    dc_finish finish; /* of y */
    const dc_finish *input_finish; /* or null. x holds the z of the layer before, and gets this as it is read */
    const struct dc_nhwc_call *input_maker; /* or null. x holds nothing, and this forward pass makes its rows */
    float *scratch;
    float *own_scratch; /* worker 0's; the next worker's is `own_pitch` further on */
    ptrdiff_t own_pitch;
} dc_nhwc_call;

/* Some rows of pixels in a map, and some of their channels, from a multiple of DC_CHANNEL_STEP. */
typedef struct dc_patch {
    ptrdiff_t first_pixel, width, rows; /* a single row may run on through the batch */
    dc_range channels;
} dc_patch;

/* The gradient through `finish` and batch norm, in two steps. With n = z - mean:
 *   g = dy * activation'(scale * z + shift)      sums += (g, g n)
 *   dz = scale * (g - offset - slope * n) */
typedef struct dc_unfinish {
    dc_finish finish;
    const float *mean, *offset, *slope;
    dc_map z, dy, g, dz; /* g may be dy, and dz may be g */
} dc_unfinish;

/* The backward pass of a layer that streams. */
typedef struct dc_nhwc_stream {
    dc_nhwc_call dw, dx;       /* the second is left out if its x has no data */
    const dc_unfinish *output; /* the second step, which makes dz; or null where the calls' y is dz already */
    const dc_unfinish *input;  /* the first step of the layer before, which is applied to dx; or null */
    double *input_sums;        /* [dw's cell_parts, 2, channels] */
} dc_nhwc_stream;

/* One instruction set's passes. */
typedef struct dc_nhwc_kernels {
    ptrdiff_t lanes, registers;
    void (*pack)(const dc_nhwc_call *call);
    void (*run)(const dc_nhwc_call *call);
    void (*stream)(const dc_nhwc_stream *stream);
    /* These run on the calling thread. z may be y. */
    void (*activate)(const dc_finish *finish, const dc_map *z, const dc_map *y, dc_patch patch);
    void (*deactivate)(const dc_unfinish *step, dc_patch patch, double *sums);
    void (*denormalise)(const dc_unfinish *step, dc_patch patch);
    /* Tells whether values have changed. */
    uint64_t (*checksum)(const float *values, ptrdiff_t count);
} dc_nhwc_kernels;

const dc_nhwc_kernels *dc_nhwc(void);

#endif
