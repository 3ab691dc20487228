#include "timing.h"

#include "base/clock.h"
#include "base/parallel.h"
#include "base/random.h"

#include <math.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { MOST_CANDIDATES = 1 << 15, ROUNDS = 3 };

/* In a network a layer's weights come from memory, so each run takes the next copy of them in a pool this large. */
enum { POOL_FLOATS = 24 << 20, MAP_FLOATS = 16 << 20, OWN_FLOATS = 24 << 20 };

typedef struct candidates {
    sample *all;
    int count;
} candidates;

static void collect(void *context, const dc_nhwc_schedule *schedule, const dc_costs *counts) {
    candidates *c = context;
    if (c->count < MOST_CANDIDATES) c->all[c->count++] = (sample){.schedule = *schedule, .counts = *counts};
}

static int by_estimate(const void *a, const void *b) {
    double first = ((const sample *)a)->schedule.cycles, second = ((const sample *)b)->schedule.cycles;
    return (first > second) - (first < second);
}

static int pick(const dc_nhwc_plan *plan, dc_pass pass, const dc_target_cpu *target, uint64_t *seed, sample *samples,
                int most) {
    static sample all[MOST_CANDIDATES];
    candidates c = {all, 0};
    dc_each_schedule(plan, pass, target, collect, &c);
    qsort(all, (size_t)c.count, sizeof *all, by_estimate);
    int distinct = 1;
    for (int i = 1; i < c.count && all[i].schedule.cycles < 2 * all[0].schedule.cycles; i++)
        if (all[i].schedule.cycles != all[distinct - 1].schedule.cycles) all[distinct++] = all[i];
    int count = (int)dc_min(distinct, most);
    for (int i = 0; i < count; i++) {
        int drawn = 2 * i < count ? i : dc_random_between(seed, i, distinct - 1);
        samples[i] = all[drawn];
        all[drawn] = all[i];
    }
    return count;
}

static float *filled(ptrdiff_t floats) {
    float *data = aligned_alloc(2 << 20, (size_t)floats * sizeof(float));
    if (!data) abort();
    madvise(data, (size_t)floats * sizeof(float), MADV_HUGEPAGE);
    for (ptrdiff_t i = 0; i < floats; i++) data[i] = (float)(dc_scramble((uint32_t)i) >> 8) * 0x1p-24F - 0.5F;
    return data;
}

static float *next_copy(float *pool, ptrdiff_t *used, ptrdiff_t floats) {
    if (*used + floats > POOL_FLOATS) *used = 0;
    float *copy = pool + *used;
    *used += dc_lined(floats);
    return copy;
}

static int threads;

/* Leaves each worker's part of a map in its own cache, as the layer before would. */
static void touch_part(const void *context, ptrdiff_t worker) {
    const dc_map *map = context;
    ptrdiff_t floats = dc_map_pixels(map) * (map->pitch ? map->pitch : map->channels);
    dc_range part = dc_part((dc_range){0, floats}, DC_LINE_FLOATS, threads, worker);
    for (ptrdiff_t i = 0; i < part.count; i += DC_LINE_FLOATS) map->data[part.first + i] = 0.25F;
}

static double time_once(const dc_nhwc_plan *plan, dc_pass pass) {
    static float *x, *y, *scratch, *own_scratch, *weights, *packed;
    static ptrdiff_t weights_used, packed_used;
    if (!x) {
        x = filled(MAP_FLOATS);
        y = filled(MAP_FLOATS) + 5 * DC_LINE_FLOATS;
        scratch = filled(MAP_FLOATS);
        own_scratch = filled((ptrdiff_t)OWN_FLOATS * plan->threads);
        weights = filled(POOL_FLOATS);
        packed = filled(POOL_FLOATS);
    }
    const dc_geometry *g = &plan->geometry;
    const dc_nhwc_schedule *s = &plan->schedules[pass];
    ptrdiff_t channels = g->groups * g->channels, filters = g->groups * g->filters;
    bool packs = pass != DC_FORWARD || plan->packing == DC_PACKED_EACH_PASS;
    dc_nhwc_call call = {
        .plan = plan,
        .pass = pass,
        .x = {x, g->batch, channels, g->y.extent, g->x.extent, plan->planar_input ? 0 : dc_pitch_for(channels)},
        .y = {y, g->batch, filters, g->y.cells, g->x.cells, dc_pitch_for(filters)},
        .weights = next_copy(weights, &weights_used, dc_weight_floats(g)),
        .packed = packs ? scratch + dc_lined(s->scratch) : next_copy(packed, &packed_used, s->packed),
        .scratch = scratch,
        .own_scratch = own_scratch,
        .own_pitch = OWN_FLOATS};
    if (pass == DC_FORWARD) call.finish = (dc_finish){.scale = packed, .shift = packed, .activation = DC_LEAKY};
    threads = plan->threads;
    dc_each_worker(plan->threads, touch_part, pass == DC_FORWARD ? &call.y : &call.x);
    dc_each_worker(plan->threads, touch_part, pass == DC_FORWARD ? &call.x : &call.y);
    int64_t start = dc_nanoseconds();
    if (pass == DC_FORWARD && packs) dc_nhwc()->pack(&call);
    dc_nhwc()->run(&call);
    return (double)(dc_nanoseconds() - start) / DC_SECOND;
}

int time_schedules(dc_nhwc_plan plan, dc_pass pass, uint64_t *seed, sample *samples, int most) {
    dc_target_cpu target = dc_target_for(dc_this_cpu(), dc_nhwc(), plan.threads);
    int count = pick(&plan, pass, &target, seed, samples, most);
    for (int round = 0; round < ROUNDS; round++)
        for (int i = 0; i < count; i++) {
            dc_use_schedule(&plan, pass, &target, &samples[i].schedule);
            double seconds = time_once(&plan, pass);
            if (round == 0 || seconds < samples[i].seconds) samples[i].seconds = seconds;
        }
    return count;
}
