/* Convolution with one group in each lane: for depthwise layers, and others whose groups are too thin to fill a
 * register tile. A task is one patch of one image in DC_LANES groups. It turns the patch into strips, where every tap
 * is a whole vector at a fixed offset, so that one kernel serves any size, stride and dilation. */
#include "conv/operands.h"

#include <math.h>
#include <string.h>

enum { RUN = 9 };             /* sums that a kernel keeps in registers */
enum { MOST_WEIGHTS = 4096 }; /* per group */

/* Offsets, in floats, of a tap's pixel in the source strips and of its weight. */
typedef struct tap {
    int pixel, weight;
} tap;

/* Patches tile the result of the pass, or dy for the weight gradient. The source is what the kernel slides over. */
typedef struct job {
    const dc_call *call;
    const dc_schedule *schedule;
    dc_operand source, tiled;
    ptrdiff_t bundles;      /* of DC_LANES groups */
    ptrdiff_t down, across; /* patches in an image */
    ptrdiff_t weights;      /* floats in a bundle's strip of weights */
    struct {
        ptrdiff_t taps, weights, source, tiled, end;
    } at; /* in a worker's scratch */
} job;

typedef struct patch {
    ptrdiff_t bundle, image;
    dc_region tiled, source;
} patch;

/* One worker's buffers, and its place in the prefetch list. */
typedef struct workspace {
    dc_ahead *ahead;
    ptrdiff_t fetched, share;
    tap *taps;
    float *weights, *source, *tiled;
} workspace;

static dc_range source_range(const dc_axis *a, dc_pass pass, dc_range tiled) {
    if (pass != DC_BACKWARD_INPUT) return dc_axis_reach(a, tiled);
    ptrdiff_t first = dc_floor_div(tiled.first - a->origin - (a->taps - 1) * a->tap_step, a->step);
    return (dc_range){first, dc_floor_div(tiled.first + tiled.count - 1 - a->origin, a->step) - first + 1};
}

/* Patches of dx start at the first phase. */
static ptrdiff_t unit_of(const dc_axis *a, dc_pass pass) { return pass == DC_BACKWARD_INPUT ? a->step : 1; }

static ptrdiff_t floats_in(dc_region w) { return w.y.count * w.x.count * DC_LANES; }

static job job_of(const dc_call *call, const dc_schedule *s) {
    const dc_geometry *g = call->geometry;
    dc_operand x = dc_input_operand(call, NULL, dc_axis_plain(g->y.extent), dc_axis_plain(g->x.extent));
    dc_operand y = dc_output_operand(call, NULL, dc_axis_plain(g->y.cells), dc_axis_plain(g->x.cells));
    job j = {call, s, call->pass == DC_BACKWARD_INPUT ? y : x, call->pass == DC_BACKWARD_INPUT ? x : y};
    j.bundles = dc_ceil_div(g->groups, DC_LANES), j.weights = g->filters * dc_filter_floats(g) * DC_LANES;
    j.down = dc_ceil_div(j.tiled.y.extent, s->block[DC_ROWS]),
    j.across = dc_ceil_div(j.tiled.x.extent, s->block[DC_COLUMNS]);
    dc_region tiled = {{0, s->block[DC_ROWS]}, {0, s->block[DC_COLUMNS]}};
    dc_region source = {source_range(&g->y, call->pass, tiled.y), source_range(&g->x, call->pass, tiled.x)};
    j.at.taps = DC_AHEAD_FLOATS;
    j.at.weights = j.at.taps + dc_round_up(2 * j.source.channels * g->y.taps * g->x.taps, DC_LINE_FLOATS);
    j.at.source = j.at.weights + j.weights;
    j.at.tiled = j.at.source + j.source.channels * floats_in(source);
    j.at.end = dc_round_up(j.at.tiled + floats_in(tiled), DC_LINE_FLOATS);
    return j;
}

static ptrdiff_t patches_per_bundle(const job *j) { return j->call->geometry->batch * j->down * j->across; }

static patch patch_of(const job *j, ptrdiff_t bundle, ptrdiff_t index) {
    const dc_geometry *g = j->call->geometry;
    dc_pass pass = j->call->pass;
    patch p = {.bundle = bundle, .image = index / (j->down * j->across)};
    p.tiled.y = dc_part((dc_range){0, j->tiled.y.extent}, unit_of(&g->y, pass), j->down, index / j->across % j->down);
    p.tiled.x = dc_part((dc_range){0, j->tiled.x.extent}, unit_of(&g->x, pass), j->across, index % j->across);
    p.source = (dc_region){source_range(&g->y, pass, p.tiled.y), source_range(&g->x, pass, p.tiled.x)};
    return p;
}

static dc_range groups_of(const job *j, ptrdiff_t bundle) {
    return (dc_range){bundle * DC_LANES, dc_min(j->call->geometry->groups - bundle * DC_LANES, DC_LANES)};
}

/* The same channel of each group in the bundle. */
static dc_planes lanes_of(const job *j, const dc_operand *image, const patch *p, ptrdiff_t channel) {
    dc_range groups = groups_of(j, p->bundle);
    dc_planes planes = dc_planes_of(image, p->image, groups.first, (dc_range){channel, groups.count});
    planes.stride *= image->channels;
    return planes;
}

static dc_planes weights_of(const job *j, ptrdiff_t bundle) {
    dc_range groups = groups_of(j, bundle);
    ptrdiff_t length = j->weights / DC_LANES;
    return dc_runs(j->call->w + groups.first * length, groups.count, length, length);
}

static void touch(const job *j, const dc_operand *image, const patch *p, dc_region region, dc_ahead *ahead) {
    dc_range groups = groups_of(j, p->bundle);
    dc_planes planes = dc_planes_of(image, p->image, groups.first, (dc_range){0, groups.count * image->channels});
    dc_planes_touch(&planes, region, ahead);
}

/* ---- Kernels. ---- */

/* A rectangle of pixels in the tiled strip, and the steps in floats between them there and in the source. */
typedef struct sweep {
    const float *source;
    float *tiled;
    ptrdiff_t rows, columns, source_row, source_column, tiled_row, tiled_column;
} sweep;

DC_INLINE void fetch_some(workspace *w) {
    ptrdiff_t end = dc_min(w->fetched + w->share, w->ahead->count);
    for (ptrdiff_t i = w->fetched; i < end; i++) dc_vprefetch(w->ahead->lines[i]);
    w->fetched = end;
}

/* `count` neighbouring pixels of every row, each the sum of weight * source over the taps. */
DC_INLINE void convolve_run(int count, sweep s, const float *weights, ptrdiff_t taps, workspace *w) {
    for (; s.rows > 0; s.rows--, s.source += s.source_row, s.tiled += s.tiled_row) {
        dc_vec sum[RUN];
        DC_UNROLL
        for (int i = 0; i < count; i++) sum[i] = dc_vzero();
        fetch_some(w);
        for (const tap *t = w->taps, *end = t + taps; t != end; t++) {
            dc_vec weight = dc_vload(weights + t->weight);
            const float *pixel = s.source + t->pixel;
            DC_UNROLL
            for (int i = 0; i < count; i++) sum[i] += weight * dc_vload(pixel + i * s.source_column);
        }
        DC_UNROLL
        for (int i = 0; i < count; i++) dc_vstore(s.tiled + i * s.tiled_column, sum[i]);
    }
}

/* `count` weight gradients, each the sum of dy * source over the pixels. */
DC_INLINE void correlate_run(int count, sweep s, float *gradients, const tap *taps, workspace *w) {
    dc_vec sum[RUN];
    ptrdiff_t offset[RUN];
    DC_UNROLL
    for (int i = 0; i < count; i++) sum[i] = dc_vzero(), offset[i] = taps[i].pixel;
    for (; s.rows > 0; s.rows--, s.source += s.source_row, s.tiled += s.tiled_row)
        for (ptrdiff_t x = 0; x < s.columns;) {
            fetch_some(w);
            const float *pixel = s.source + x * s.source_column;
            for (ptrdiff_t end = dc_min(x + RUN, s.columns); x < end; x++, pixel += s.source_column) {
                dc_vec dy = dc_vload(s.tiled + x * DC_LANES);
                DC_UNROLL
                for (int i = 0; i < count; i++) sum[i] += dy * dc_vload(pixel + offset[i]);
            }
        }
    DC_UNROLL
    for (int i = 0; i < count; i++)
        dc_vstore(gradients + taps[i].weight, dc_vload(gradients + taps[i].weight) + sum[i]);
}

#define EACH_COUNT(X) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9)

static void convolve(sweep s, const float *weights, ptrdiff_t taps, workspace *w) {
    for (ptrdiff_t runs = dc_ceil_div(s.columns, RUN); runs > 0; runs--) {
        ptrdiff_t count = s.columns / runs;
        sweep adjacent = s;
        adjacent.source_column = DC_LANES; /* as a constant, it saves a register per sum */
        switch (count) {
#define CONVOLVE(n)                                                                                                    \
    case n:                                                                                                            \
        s.source_column == DC_LANES ? convolve_run(n, adjacent, weights, taps, w)                                      \
                                    : convolve_run(n, s, weights, taps, w);                                            \
        break;
            EACH_COUNT(CONVOLVE)
        default: break;
        }
        s.columns -= count, s.source += count * s.source_column, s.tiled += count * s.tiled_column;
    }
}

static void correlate(sweep s, float *gradients, ptrdiff_t taps, workspace *w) {
    const tap *next = w->taps;
    for (ptrdiff_t runs = dc_ceil_div(taps, RUN); runs > 0; runs--) {
        ptrdiff_t count = taps / runs;
        switch (count) {
#define CORRELATE(n)                                                                                                   \
    case n: correlate_run(n, s, gradients, next, w); break;
            EACH_COUNT(CORRELATE)
        default: break;
        }
        taps -= count, next += count;
    }
}

/* ---- One patch. ---- */

/* Lists the taps of a window that slides over the source strips; `kernel` says which weights they meet. */
static ptrdiff_t list_taps(const job *j, const patch *p, const dc_axis window[2], const dc_taps kernel[2], tap *taps) {
    const dc_geometry *g = j->call->geometry;
    ptrdiff_t count = 0, area = g->y.taps * g->x.taps;
    ptrdiff_t between_channels = j->call->pass == DC_BACKWARD_INPUT ? g->channels * area : area;
    for (ptrdiff_t c = 0; c < j->source.channels; c++)
        for (ptrdiff_t r = 0; r < window[0].taps; r++)
            for (ptrdiff_t s = 0; s < window[1].taps; s++) {
                ptrdiff_t pixel = r * window[0].tap_step * p->source.x.count + s * window[1].tap_step;
                ptrdiff_t weight =
                    (kernel[0].first + r * kernel[0].step) * g->x.taps + kernel[1].first + s * kernel[1].step;
                taps[count++] = (tap){(int)(c * floats_in(p->source) + pixel * DC_LANES),
                                      (int)((c * between_channels + weight) * DC_LANES)};
            }
    return count;
}

/* The forward pass or the weight gradient, for one filter of each group. */
static void slide(const job *j, const patch *p, ptrdiff_t filter, workspace *w) {
    const dc_geometry *g = j->call->geometry;
    ptrdiff_t taps = dc_filter_floats(g);
    if (filter == 0) list_taps(j, p, (dc_axis[]){g->y, g->x}, (dc_taps[]){{.step = 1}, {.step = 1}}, w->taps);
    sweep s = {w->source,
               w->tiled,
               p->tiled.y.count,
               p->tiled.x.count,
               g->y.step * p->source.x.count * DC_LANES,
               g->x.step * DC_LANES,
               p->tiled.x.count * DC_LANES,
               DC_LANES};
    float *weights = w->weights + filter * taps * DC_LANES;
    if (j->call->pass == DC_FORWARD)
        convolve(s, weights, taps, w);
    else
        correlate(s, weights, taps, w);
}

/* The input gradient, for one channel of each group. */
static void slide_back(const job *j, const patch *p, ptrdiff_t channel, workspace *w) {
    const dc_geometry *g = j->call->geometry;
    ptrdiff_t source_row = p->source.x.count * DC_LANES, tiled_row = p->tiled.x.count * DC_LANES;
    for (ptrdiff_t r = 0; r < dc_min(g->y.step, p->tiled.y.count); r++)
        for (ptrdiff_t c = 0; c < dc_min(g->x.step, p->tiled.x.count); c++) {
            dc_phase y = dc_phase_of(&g->y, r), x = dc_phase_of(&g->x, c);
            dc_taps kernel[] = {{y.first_tap, y.tap_step, y.dy.taps}, {x.first_tap, x.tap_step, x.dy.taps}};
            ptrdiff_t taps = list_taps(j, p, (dc_axis[]){y.dy, x.dy}, kernel, w->taps);
            ptrdiff_t top = y.dy.origin + p->tiled.y.first / g->y.step - p->source.y.first;
            ptrdiff_t left = x.dy.origin + p->tiled.x.first / g->x.step - p->source.x.first;
            sweep s = {taps ? w->source + top * source_row + left * DC_LANES : w->source,
                       w->tiled + r * tiled_row + c * DC_LANES,
                       dc_ceil_div(p->tiled.y.count - r, g->y.step),
                       dc_ceil_div(p->tiled.x.count - c, g->x.step),
                       source_row,
                       DC_LANES,
                       g->y.step * tiled_row,
                       g->x.step * DC_LANES};
            convolve(s, w->weights + channel * g->y.taps * g->x.taps * DC_LANES, taps, w);
        }
}

static void run_patch(const job *j, const patch *p, workspace *w) {
    const dc_call *call = j->call;
    for (ptrdiff_t c = 0; c < j->source.channels; c++) {
        dc_planes planes = lanes_of(j, &j->source, p, c);
        dc_planes_load(&planes, p->source, w->source + c * floats_in(p->source), DC_LANES);
    }
    for (ptrdiff_t c = 0; c < j->tiled.channels; c++) {
        dc_planes planes = lanes_of(j, &j->tiled, p, c);
        if (call->pass == DC_BACKWARD_WEIGHTS) dc_planes_load(&planes, p->tiled, w->tiled, DC_LANES);
        (call->pass == DC_BACKWARD_INPUT ? slide_back : slide)(j, p, c, w);
        if (call->pass == DC_BACKWARD_WEIGHTS) continue;
        dc_range filters = {p->bundle * DC_LANES * j->tiled.channels + c, planes.count};
        dc_strip_finish(call->epilogue, filters, j->tiled.channels, w->tiled, p->tiled.y.count * p->tiled.x.count);
        dc_planes_store(&planes, p->tiled, w->tiled, DC_LANES, call->mode);
    }
}

/* ---- Sharing out the patches. A task is one bundle in one slice of them. ---- */

static dc_range patches_of(const job *j, ptrdiff_t task) {
    return dc_part((dc_range){0, patches_per_bundle(j)}, 1, j->schedule->slices, task / j->bundles);
}

/* A task's part of the weight gradient. */
static float *partial_of(const job *j, ptrdiff_t task) {
    return j->call->scratch + j->schedule->workers * j->at.end + task * j->weights;
}

/* Lists what this patch will store and what the next, if there is one, will load. */
static void look_ahead(const job *j, const patch *now, const patch *next, workspace *w) {
    bool stores = j->call->pass != DC_BACKWARD_WEIGHTS;
    w->ahead->count = w->fetched = 0;
    if (stores) touch(j, &j->tiled, now, now->tiled, w->ahead);
    if (next) touch(j, &j->source, next, next->source, w->ahead);
    if (next && !stores) touch(j, &j->tiled, next, next->tiled, w->ahead);
    w->share =
        dc_ceil_div(w->ahead->count, j->tiled.channels * now->tiled.y.count * dc_ceil_div(now->tiled.x.count, RUN));
}

static void run_task(const job *j, ptrdiff_t task, const dc_queue *queue, workspace *w) {
    dc_planes weights = weights_of(j, task % j->bundles);
    if (j->call->pass == DC_BACKWARD_WEIGHTS)
        w->weights = memset(partial_of(j, task), 0, j->weights * sizeof(float));
    else
        dc_planes_load(&weights, dc_whole(&weights), w->weights, DC_LANES);
    dc_range rest = patches_of(j, task);
    for (patch now = patch_of(j, task % j->bundles, rest.first), next = now; rest.count > 0; now = next) {
        rest = dc_after(rest, 1);
        ptrdiff_t coming = rest.count > 0 ? task : dc_peek(queue);
        if (coming >= 0)
            next = patch_of(j, coming % j->bundles, rest.count > 0 ? rest.first : patches_of(j, coming).first);
        look_ahead(j, &now, coming >= 0 ? &next : NULL, w);
        run_patch(j, &now, w);
    }
}

static void run_tasks(const void *context, int worker, dc_queue *queue) {
    const job *j = context;
    float *own = j->call->scratch + worker * j->at.end;
    workspace w = {.ahead = (dc_ahead *)own,
                   .taps = (tap *)(own + j->at.taps),
                   .weights = own + j->at.weights,
                   .source = own + j->at.source,
                   .tiled = own + j->at.tiled};
    for (ptrdiff_t task; (task = dc_take(queue)) >= 0;) run_task(j, task, queue, &w);
}

static void add_partials(const void *context, ptrdiff_t bundle) {
    const job *j = context;
    float *sum = partial_of(j, bundle);
    for (ptrdiff_t slice = 1; slice < j->schedule->slices; slice++) {
        const float *partial = partial_of(j, slice * j->bundles + bundle);
        for (ptrdiff_t i = 0; i < j->weights; i++) sum[i] += partial[i];
    }
    dc_planes dw = weights_of(j, bundle);
    dc_planes_store(&dw, dc_whole(&dw), sum, DC_LANES, j->call->mode);
}

static void run(const dc_call *call, const dc_schedule *schedule) {
    job j = job_of(call, schedule);
    dc_share_out(schedule->workers, schedule->slices * j.bundles, run_tasks, &j);
    if (call->pass == DC_BACKWARD_WEIGHTS) dc_parallel(schedule->workers, j.bundles, add_partials, &j);
}

/* ---- Planning. ---- */

static double estimate(const job *j, const dc_machine *m) {
    const dc_geometry *g = j->call->geometry;
    double workers = j->schedule->workers;
    double tiled = (double)(j->tiled.channels * j->tiled.y.extent * j->tiled.x.extent) / (double)(j->down * j->across);
    double source = (double)(j->at.tiled - j->at.source) / DC_LANES;
    double products = (double)(g->y.cells * g->x.cells * j->weights) / DC_LANES / (double)(j->down * j->across);
    double moving = j->across > 1 ? 8.5 : 6.5; /* part rows are short runs in memory */
    if (j->at.end - j->at.source > m->l1) moving += 1;
    if (j->at.end - j->at.source > m->l2 / 8) moving += 3;
    double each =
        900 + 150 * (double)(j->source.channels + j->tiled.channels) + moving * (source + tiled) + 0.8 * products;
    double slices = (double)j->schedule->slices, tasks = ceil(slices * (double)j->bundles / workers);
    double cycles = tasks * (ceil((double)patches_per_bundle(j) / slices) * each + 8 * (double)j->weights / DC_LANES);
    if (slices < workers)
        cycles += (double)(j->source.floats + j->tiled.floats) / workers * (1 - slices / workers) * DC_EXCHANGE_CYCLES;
    return cycles + (workers > 1 ? DC_FORK_CYCLES : 0);
}

/* An even cut of `extent` into parts of about `most`, that start at the first phase. */
static ptrdiff_t patch_size(ptrdiff_t extent, ptrdiff_t most, ptrdiff_t unit) {
    return dc_round_up(dc_ceil_div(extent, dc_ceil_div(extent, most)), unit);
}

static void try_teams(const dc_call *call, const dc_machine *m, dc_schedule s, dc_schedule *best) {
    const int teams[][2] = {{1, 1}, {m->threads, 1}, {m->threads, m->threads}};
    job j = job_of(call, &s);
    for (int i = 0; i < 3; i++) {
        s.workers = teams[i][0], s.slices = dc_min(teams[i][1], patches_per_bundle(&j));
        ptrdiff_t partials = call->pass == DC_BACKWARD_WEIGHTS ? s.slices * j.bundles * j.weights : 0;
        s.scratch = s.workers * j.at.end + partials;
        s.cycles = estimate(&j, m);
        if (j.at.end <= 4 * m->l2 && (s.slices == 1 || partials <= m->l3) && s.cycles < best->cycles) *best = s;
    }
}

static bool plan(const dc_call *call, const dc_machine *m, dc_schedule *best) {
    const dc_geometry *g = call->geometry;
    if (g->filters * dc_filter_floats(g) > MOST_WEIGHTS) return false;
    bool back = call->pass == DC_BACKWARD_INPUT;
    ptrdiff_t height = back ? g->y.extent : g->y.cells, width = back ? g->x.extent : g->x.cells;
    best->cycles = INFINITY;
    for (ptrdiff_t columns = 32; columns < 2 * width + 32; columns *= 2)
        for (ptrdiff_t rows = 1; rows < 2 * height; rows *= 2) {
            double spread = (double)(g->y.taps * g->y.tap_step + rows * g->y.step) *
                            (double)(g->x.taps * g->x.tap_step + columns * g->x.step);
            if (spread > (double)m->l3) continue; /* before any offset can overflow */
            dc_schedule s = {.block = {patch_size(height, rows, unit_of(&g->y, call->pass)),
                                       patch_size(width, columns, unit_of(&g->x, call->pass))}};
            try_teams(call, m, s, best);
        }
    return best->cycles < INFINITY;
}

const dc_method DC_ISA(dc_direct) = {plan, run};
