/* The layer around the convolution. In training, batch norm needs a sum over each channel before it can go on, in
 * both directions: first a step that reduces, then one that applies.
 *
 * Each thread takes the same part of every channel, as it does in the convolution, so that pixels stay with one core.
 * Channels go a few at a time, so that the second step finds them still in L2. On small maps a part would be too
 * short, and one thread does both steps for a whole channel. */
#include "block/kernels.h"
#include "conv/scratch.h"

#include <math.h>

enum { SHORTEST_PART = 4096, FLOATS_IN_L2 = 1 << 16 };

typedef struct job job;
struct job {
    const dc_block_kernels *kernels;
    const dc_block *block;
    dc_block_saved saved;
    dc_block_gradients gradients;
    float *out; /* y, or dy */
    ptrdiff_t batch, filters, area;
    int threads;
    ptrdiff_t parts;             /* of a channel: 1, or one for each thread */
    dc_sums *sums;               /* [parts, filters] */
    dc_range reducing, applying; /* filters */
    dc_sums (*reduce)(const job *j, ptrdiff_t filter, dc_range values);
    void (*apply)(const job *j, ptrdiff_t filter, ptrdiff_t part);
};

static bool is_valid(const dc_block *block) {
    return (unsigned)block->activation < DC_ACTIVATION_COUNT && block->weights && block->biases &&
           (!block->scales || (block->rolling_mean && block->rolling_variance));
}

static bool is_affine(const dc_block *block) { return !block->scales && block->activation == DC_LINEAR; }

static float inverse_deviation(const dc_block *block, float variance) {
    return 1 / sqrtf(variance + (block->epsilon > 0 ? block->epsilon : 1e-5F));
}

static dc_channel channel_of(const dc_block *block, ptrdiff_t filter, float mean, float variance) {
    float scale = block->scales ? block->scales[filter] * inverse_deviation(block, variance) : 1;
    return (dc_channel){block->activation, scale, block->biases[filter] - mean * scale, mean};
}

static dc_channel saved_channel(const job *j, ptrdiff_t filter) {
    bool norm = j->block->scales;
    return channel_of(j->block, filter, norm ? j->saved.mean[filter] : 0, norm ? j->saved.variance[filter] : 0);
}

/* A channel's values run on from one image to the next. */
static dc_range values_of(const job *j, ptrdiff_t part) {
    return dc_part((dc_range){0, j->batch * j->area}, 1, j->parts, part);
}

/* Takes the first piece off some of a channel's values. */
static dc_piece take_piece(const job *j, ptrdiff_t filter, dc_range *values) {
    ptrdiff_t image = values->first / j->area, first = values->first % j->area;
    ptrdiff_t most = dc_min(values->count, DC_PIECE_FLOATS);
    dc_piece piece = {.start = (image * j->filters + filter) * j->area + first,
                      .rows = first == 0 && most >= 2 * j->area ? most / j->area : 1,
                      .stride = j->filters * j->area,
                      .count = dc_min(j->area - first, most)};
    *values = dc_after(*values, piece.rows * piece.count);
    return piece;
}

static void whole_channel(const void *context, ptrdiff_t filter) {
    const job *j = context;
    if (j->reduce) j->sums[filter] = j->reduce(j, filter, values_of(j, 0));
    j->apply(j, filter, 0);
}

static void part_of_channels(const void *context, ptrdiff_t part) {
    const job *j = context;
    for (ptrdiff_t i = 0; i < j->applying.count; i++) j->apply(j, j->applying.first + i, part);
    for (ptrdiff_t i = 0, k = j->reducing.first; i < j->reducing.count; i++, k++)
        j->sums[part * j->filters + k] = j->reduce(j, k, values_of(j, part));
}

static void run(job *j) {
    if (j->parts == 1) {
        dc_parallel(j->threads, j->filters, whole_channel, j);
        return;
    }
    dc_range rest = {0, j->filters};
    ptrdiff_t at_once = dc_max(FLOATS_IN_L2 * j->parts / (j->batch * j->area), 1);
    if (!j->reduce) j->applying = rest, rest.count = 0;
    for (; rest.count > 0 || j->applying.count > 0; j->applying = j->reducing) {
        j->reducing = (dc_range){rest.first, dc_min(rest.count, at_once)};
        rest = dc_after(rest, j->reducing.count);
        dc_each_worker(j->threads, part_of_channels, j);
    }
}

static dc_status prepare(const dc_plan *plan, const dc_block *block, const dc_block_saved *saved, float *out, job *j) {
    dc_block_saved kept = saved ? *saved : (dc_block_saved){0};
    if (!is_valid(block) || (!kept.z && !is_affine(block)) || (block->scales && !(kept.mean && kept.variance)))
        return DC_INVALID;
    const dc_geometry *g = dc_plan_geometry(plan);
    *j = (job){.kernels = dc_block_kernels_for(dc_plan_isa(plan)), .block = block, .saved = kept, .out = out};
    j->batch = g->batch, j->filters = g->groups * g->filters, j->area = g->y.cells * g->x.cells;
    j->threads = dc_output_floats(g) < DC_THREADED_FLOATS ? 1 : dc_plan_threads(plan);
    j->parts = j->batch * j->area >= SHORTEST_PART * j->threads ? j->threads : 1;
    j->sums = dc_scratch(DC_SCRATCH_BLOCK, (size_t)(j->filters * j->parts) * sizeof *j->sums);
    return j->sums ? DC_OK : DC_NO_MEMORY;
}

/* ---- Forward. ---- */

dc_status dc_block_infer(const dc_plan *plan, const dc_block *block, const float *x, float *y) {
    if (!is_valid(block)) return DC_INVALID;
    dc_epilogue epilogue = {.activation = block->activation, .shift = block->biases};
    if (block->scales) {
        ptrdiff_t filters = dc_plan_shape(plan)->filters;
        float *folded = dc_scratch(DC_SCRATCH_BLOCK, 2 * (size_t)filters * sizeof *folded);
        if (!folded) return DC_NO_MEMORY;
        for (ptrdiff_t k = 0; k < filters; k++) {
            dc_channel c = channel_of(block, k, block->rolling_mean[k], block->rolling_variance[k]);
            folded[k] = c.scale, folded[filters + k] = c.shift;
        }
        epilogue.scale = folded, epilogue.shift = folded + filters;
    }
    return dc_forward_fused(plan, x, block->weights, &epilogue, y);
}

/* Chan's formula for the moments of two sets of values together. */
static dc_sums merged(dc_sums a, ptrdiff_t a_count, dc_sums b, ptrdiff_t b_count) {
    double share = (double)b_count / (double)(a_count + b_count), gap = b.first - a.first;
    return (dc_sums){a.first + gap * share, a.second + b.second + gap * gap * (double)a_count * share};
}

static dc_sums measure(const job *j, ptrdiff_t filter, dc_range values) {
    dc_sums all = {0};
    for (ptrdiff_t start = values.first; values.count > 0;) {
        ptrdiff_t done = values.first - start;
        dc_piece piece = take_piece(j, filter, &values);
        all = merged(all, done, j->kernels->moments(piece, j->saved.z), piece.rows * piece.count);
    }
    return all;
}

static dc_channel normalised_channel(const job *j, ptrdiff_t filter, bool record) {
    const dc_block *b = j->block;
    dc_sums all = j->sums[filter];
    for (ptrdiff_t part = 1; part < j->parts; part++) {
        dc_range values = values_of(j, part);
        all = merged(all, values.first, j->sums[part * j->filters + filter], values.count);
    }
    double count = (double)(j->batch * j->area);
    float mean = (float)all.first, variance = (float)(all.second / count);
    if (record) {
        j->saved.mean[filter] = mean, j->saved.variance[filter] = variance;
        b->rolling_mean[filter] += b->rolling_rate * (mean - b->rolling_mean[filter]);
        if (count > 1) /* one value says nothing about the spread */
            b->rolling_variance[filter] +=
                b->rolling_rate * ((float)(all.second / (count - 1)) - b->rolling_variance[filter]);
    }
    return channel_of(b, filter, mean, variance);
}

static void activate(const job *j, ptrdiff_t filter, ptrdiff_t part) {
    dc_channel c = j->block->scales ? normalised_channel(j, filter, part == 0) : saved_channel(j, filter);
    for (dc_range values = values_of(j, part); values.count > 0;)
        j->kernels->activate(take_piece(j, filter, &values), &c, j->saved.z, j->out);
}

dc_status dc_block_forward(const dc_plan *plan, const dc_block *block, const float *x, const dc_block_saved *saved,
                           float *y) {
    job j;
    dc_status status = prepare(plan, block, saved, y, &j);
    if (status != DC_OK) return status;
    if (!j.saved.z) return dc_block_infer(plan, block, x, y);
    status = dc_forward(plan, x, block->weights, j.saved.z, DC_OVERWRITE);
    if (status != DC_OK) return status;
    j.reduce = block->scales ? measure : NULL, j.apply = activate;
    run(&j);
    return DC_OK;
}

/* ---- Backward. With g the gradient before the activation and n = (z - mean) / deviation:
 *   dbias = sum(g)    dscale = sum(g n)    dz = scale / deviation * (g - mean(g) - n mean(g n)) ---- */

static dc_sums deactivate(const job *j, ptrdiff_t filter, dc_range values) {
    dc_channel c = saved_channel(j, filter);
    const float *z = is_affine(j->block) ? j->out : j->saved.z; /* without batch norm the second sum goes unused */
    dc_sums all = {0};
    while (values.count > 0) {
        dc_sums sums = j->kernels->deactivate(take_piece(j, filter, &values), &c, z, j->out);
        all.first += sums.first, all.second += sums.second;
    }
    return all;
}

static void denormalise(const job *j, ptrdiff_t filter, ptrdiff_t part) {
    dc_sums all = {0};
    for (ptrdiff_t i = filter; i < j->parts * j->filters; i += j->filters)
        all.first += j->sums[i].first, all.second += j->sums[i].second;
    if (part == 0 && j->gradients.biases) j->gradients.biases[filter] += (float)all.first;
    if (!j->block->scales) return;

    double inverse = inverse_deviation(j->block, j->saved.variance[filter]), count = (double)(j->batch * j->area);
    if (part == 0 && j->gradients.scales) j->gradients.scales[filter] += (float)(all.second * inverse);
    float offset = (float)(all.first / count), slope = (float)(all.second * inverse * inverse / count);
    dc_channel c = saved_channel(j, filter);
    for (dc_range values = values_of(j, part); values.count > 0;)
        j->kernels->denormalise(take_piece(j, filter, &values), &c, offset, slope, j->saved.z, j->out);
}

dc_status dc_block_backward(const dc_plan *plan, const dc_block *block, const float *x, const dc_block_saved *saved,
                            float *dy, const dc_block_gradients *gradients, float *dx, dc_write dx_mode) {
    job j;
    dc_status status = prepare(plan, block, saved, dy, &j);
    if (status != DC_OK) return status;
    if (gradients) j.gradients = *gradients;
    j.reduce = deactivate, j.apply = denormalise;
    run(&j);
    if (j.gradients.weights) status = dc_backward_weights(plan, x, dy, j.gradients.weights, DC_ACCUMULATE);
    if (dx && status == DC_OK) status = dc_backward_input(plan, dy, block->weights, dx, dx_mode);
    return status;
}
