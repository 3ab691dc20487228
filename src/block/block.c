/* The layer around the convolution. In training, batch norm needs a sum over each channel before it can go on, in
 * both directions. One thread does both steps for a channel, so that the second finds it still in cache. */
#include "block/kernels.h"
#include "conv/scratch.h"

#include <math.h>

typedef struct job job;
struct job {
    const dc_block_kernels *kernels;
    const dc_block *block;
    dc_block_saved saved;
    dc_block_gradients gradients;
    float *out; /* y, or dy */
    ptrdiff_t batch, filters, area;
    ptrdiff_t images_per_piece, pieces_per_image, pieces; /* a channel's pieces; one of the first two is 1 */
    int threads;
    ptrdiff_t parts; /* threads per channel, where there are too few channels to go round */
    dc_sums *sums;   /* [filters, parts] */
    dc_sums (*reduce)(const job *j, ptrdiff_t filter, dc_range pieces);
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

static dc_piece piece_of(const job *j, ptrdiff_t filter, ptrdiff_t index) {
    ptrdiff_t image = index / j->pieces_per_image * j->images_per_piece;
    ptrdiff_t first = index % j->pieces_per_image * DC_PIECE_FLOATS;
    return (dc_piece){.start = (image * j->filters + filter) * j->area + first,
                      .rows = dc_min(j->images_per_piece, j->batch - image),
                      .stride = j->filters * j->area,
                      .count = dc_min(j->area - first, DC_PIECE_FLOATS)};
}

static dc_range pieces_of(const job *j, ptrdiff_t part) { return dc_part((dc_range){0, j->pieces}, 1, j->parts, part); }

static void reduce_part(const void *context, ptrdiff_t index) {
    const job *j = context;
    if (j->reduce) j->sums[index] = j->reduce(j, index / j->parts, pieces_of(j, index % j->parts));
}

static void apply_part(const void *context, ptrdiff_t index) {
    const job *j = context;
    j->apply(j, index / j->parts, index % j->parts);
}

static void whole_channel(const void *context, ptrdiff_t filter) {
    reduce_part(context, filter);
    apply_part(context, filter);
}

static void run(const job *j) {
    if (j->parts == 1) {
        dc_parallel(j->threads, j->filters, whole_channel, j);
    } else {
        dc_parallel(j->threads, j->filters * j->parts, reduce_part, j);
        dc_parallel(j->threads, j->filters * j->parts, apply_part, j);
    }
}

static dc_status prepare(const dc_plan *plan, const dc_block *block, const dc_block_saved *saved, float *out, job *j) {
    dc_block_saved kept = saved ? *saved : (dc_block_saved){0};
    if (!is_valid(block) || (!kept.z && !is_affine(block)) || (block->scales && !(kept.mean && kept.variance)))
        return DC_INVALID;
    const dc_geometry *g = dc_plan_geometry(plan);
    *j = (job){.kernels = dc_block_kernels_for(dc_plan_isa(plan)), .block = block, .saved = kept, .out = out};
    j->batch = g->batch, j->filters = g->groups * g->filters, j->area = g->y.cells * g->x.cells;
    j->images_per_piece = dc_max(DC_PIECE_FLOATS / j->area, 1);
    j->pieces_per_image = dc_ceil_div(j->area, DC_PIECE_FLOATS);
    j->pieces = dc_ceil_div(j->batch, j->images_per_piece) * j->pieces_per_image;
    j->threads = dc_output_floats(g) < DC_THREADED_FLOATS ? 1 : dc_plan_threads(plan);
    bool uneven = dc_round_up(j->filters, j->threads) * 4 > j->filters * 5;
    j->parts = uneven ? dc_min(j->threads, j->pieces) : 1;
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

/* The values of a channel that come before a piece. */
static double values_before(const job *j, ptrdiff_t piece) {
    ptrdiff_t images = dc_min(piece / j->pieces_per_image * j->images_per_piece, j->batch);
    return (double)(images * j->area + piece % j->pieces_per_image * DC_PIECE_FLOATS);
}

/* Chan's formula: adds the moments of the pieces in `added` to those of the pieces from `first` up to them. */
static dc_sums merge_moments(const job *j, dc_sums a, ptrdiff_t first, dc_sums b, dc_range added) {
    double start = values_before(j, first), middle = values_before(j, added.first);
    double share = 1 - (middle - start) / (values_before(j, added.first + added.count) - start),
           gap = b.first - a.first;
    return (dc_sums){a.first + gap * share, a.second + b.second + gap * gap * (middle - start) * share};
}

static dc_sums measure(const job *j, ptrdiff_t filter, dc_range pieces) {
    dc_sums all = j->kernels->moments(piece_of(j, filter, pieces.first), j->saved.z);
    for (ptrdiff_t i = pieces.first + 1; i < pieces.first + pieces.count; i++)
        all = merge_moments(j, all, pieces.first, j->kernels->moments(piece_of(j, filter, i), j->saved.z),
                            (dc_range){i, 1});
    return all;
}

static dc_channel normalised_channel(const job *j, ptrdiff_t filter, bool record) {
    const dc_block *b = j->block;
    const dc_sums *sums = j->sums + filter * j->parts;
    dc_sums all = sums[0];
    for (ptrdiff_t part = 1; part < j->parts; part++) all = merge_moments(j, all, 0, sums[part], pieces_of(j, part));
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
    dc_range pieces = pieces_of(j, part);
    for (ptrdiff_t i = pieces.first; i < pieces.first + pieces.count; i++)
        j->kernels->activate(piece_of(j, filter, i), &c, j->saved.z, j->out);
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

static dc_sums deactivate(const job *j, ptrdiff_t filter, dc_range pieces) {
    dc_channel c = saved_channel(j, filter);
    const float *z = is_affine(j->block) ? j->out : j->saved.z; /* without batch norm the second sum goes unused */
    dc_sums all = {0};
    for (ptrdiff_t i = pieces.first; i < pieces.first + pieces.count; i++) {
        dc_sums sums = j->kernels->deactivate(piece_of(j, filter, i), &c, z, j->out);
        all.first += sums.first, all.second += sums.second;
    }
    return all;
}

static void denormalise(const job *j, ptrdiff_t filter, ptrdiff_t part) {
    dc_sums all = {0};
    for (ptrdiff_t i = filter * j->parts; i < (filter + 1) * j->parts; i++)
        all.first += j->sums[i].first, all.second += j->sums[i].second;
    if (part == 0 && j->gradients.biases) j->gradients.biases[filter] += (float)all.first;
    if (!j->block->scales) return;

    double inverse = inverse_deviation(j->block, j->saved.variance[filter]), count = (double)(j->batch * j->area);
    if (part == 0 && j->gradients.scales) j->gradients.scales[filter] += (float)(all.second * inverse);
    float offset = (float)(all.first / count), slope = (float)(all.second * inverse * inverse / count);
    dc_channel c = saved_channel(j, filter);
    dc_range pieces = pieces_of(j, part);
    for (ptrdiff_t i = pieces.first; i < pieces.first + pieces.count; i++)
        j->kernels->denormalise(piece_of(j, filter, i), &c, offset, slope, j->saved.z, j->out);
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
