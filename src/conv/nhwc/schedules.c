/* Lists the schedules that are worth weighing for a pass, and picks the one with the lowest estimate. */
#include "conv/nhwc/costs.h"

#include "conv/nhwc/depthwise.h"
#include "conv/tilings.h"
#include "simd/isa.h"

#include <math.h>

DC_ISA_TABLE(dc_nhwc_kernels, dc_nhwc_table);

const dc_nhwc_kernels *dc_nhwc(void) { return dc_nhwc_table[dc_isa_default()]; }

/* A worker with less to do than this many vector operations would cost more than it gives. */
enum { LEAST_WORK = 3000 };
/* Tasks for each worker, so that one that is held up leaves little for the others to wait on. */
enum { TASKS_EACH = 4 };
/* But a worker with less to do than this takes it as one task, since sharing tasks out would cost more than the wait.
 */
enum { SHORT_WORK = 400000 };
/* A float32 sum takes at most this many additions in a row, to keep its rounding error down. */
enum { LONGEST_SUM = 4096 };
/* A layer's packed weights may be this many floats, or twice the weights' own size. */
enum { MOST_PACKED = 3 << 20 };

typedef struct search {
    dc_nhwc_call call;
    const dc_target_cpu *target;
    dc_schedule_visitor *visit;
    void *context;
} search;

static bool is_depthwise(const dc_geometry *g) { return g->channels == 1 && g->filters == 1; }

static bool is_pointwise(const dc_geometry *g) {
    return g->y.taps * g->x.taps * g->y.step * g->x.step == 1 && g->y.origin == 0 && g->x.origin == 0;
}

/* Roughly, in vector operations. */
static double work_of(const dc_nhwc_plan *plan, const dc_target_cpu *target) {
    const dc_geometry *g = &plan->geometry;
    double work = (double)dc_output_floats(g) * (double)(dc_filter_floats(g) + 4) + 4 * (double)dc_weight_floats(g);
    return work / (double)target->lanes * (plan->makes_input ? 3 : 1);
}

static int workers_for(const dc_nhwc_plan *plan, const dc_target_cpu *target) {
    return (int)fmax(fmin(work_of(plan, target) / LEAST_WORK, plan->threads), 1);
}

static ptrdiff_t most_tasks(const search *t, int workers) {
    return workers == 1 || work_of(t->call.plan, t->target) < (double)SHORT_WORK * workers ? workers
                                                                                           : TASKS_EACH * workers;
}

/* The size of the blocks that cut a length evenly into pieces of at most `most`, in whole units. */
static ptrdiff_t even_block(ptrdiff_t length, ptrdiff_t most, ptrdiff_t unit) {
    length = dc_max(length, 1);
    return dc_round_up(dc_ceil_div(length, dc_ceil_div(length, most)), unit);
}

/* The first few phases stand for all of them. */
static void offer(const search *t, dc_nhwc_schedule *s, const dc_nhwc_product *first) {
    ptrdiff_t phases = dc_nhwc_phases(&t->call, s), weighed = dc_min(phases, 4);
    dc_costs counts = dc_count_costs(first, t->target, &s->busy);
    for (ptrdiff_t phase = 1; phase < weighed; phase++) {
        dc_nhwc_product p = dc_nhwc_product_of(&t->call, s, t->target->lanes, phase);
        dc_costs more = dc_count_costs(&p, t->target, &s->busy);
#define ADD(name) counts.name += more.name;
        DC_EACH_COST(ADD)
    }
    s->cycles = dc_cycles_of(&counts, t->target) * (double)phases / (double)weighed;
    t->visit(t->context, s, &counts);
}

static void offer_result_tasks(const search *t, dc_nhwc_schedule *s, const dc_nhwc_product *p, ptrdiff_t most_cells) {
    ptrdiff_t rows = dc_panel_rows(s->panel, p->lanes, t->target->registers), workers = s->workers;
    ptrdiff_t weights = p->weight_points * p->depth * p->panels * s->panel,
              column_blocks = dc_ceil_div(p->panels, s->panels);
    bool may_pack_ahead = weights <= dc_max(MOST_PACKED, 2 * dc_weight_floats(&t->call.plan->geometry));
    enum { BY_CELLS, BY_COLUMNS, SHARING_SOURCE };
    int last_way = column_blocks == 1                        ? BY_CELLS
                   : s->method == DC_WINOGRAD && workers > 1 ? SHARING_SOURCE
                                                             : BY_COLUMNS;
    for (int way = BY_CELLS; way <= last_way; way++) {
        ptrdiff_t blocks = dc_ceil_div(p->cells, most_cells), parts = dc_ceil_div(workers, column_blocks);
        if (way == BY_CELLS) parts = dc_min(dc_round_up(blocks, workers), most_tasks(t, s->workers));
        if (way == BY_COLUMNS && s->method != DC_POINTWISE) parts = dc_max(parts, blocks);
        if (way == BY_COLUMNS && parts > TASKS_EACH * workers) continue;
        s->by_columns = way != BY_CELLS;
        s->shares_source = way == SHARING_SOURCE;
        s->cell_parts = dc_min(parts, dc_ceil_div(p->cells, rows));
        s->cells = even_block(dc_ceil_div(p->cells, s->cell_parts), most_cells, rows);
        ptrdiff_t held = s->cells * (s->shares_source ? s->cell_parts : workers) * p->points * p->groups * p->depth;
        if ((double)held > t->target->l3 && most_cells > 12) continue;
        for (int ahead = 0; ahead <= may_pack_ahead; ahead++) {
            s->packs_ahead = ahead;
            offer(t, s, p);
        }
    }
}

static void offer_gradient_tasks(const search *t, dc_nhwc_schedule *s, const dc_nhwc_product *p, ptrdiff_t most_cells) {
    ptrdiff_t weights = p->weight_points * p->depth * p->panels * s->panel;
    ptrdiff_t cell = p->points * p->groups * (p->depth + p->result.channels);
    if (s->method != DC_PLANAR && ((double)(most_cells * cell) <= t->target->l3 || most_cells <= 12)) {
        s->by_columns = true;
        s->cell_parts = 1;
        s->cells = even_block(p->cells, most_cells, 1);
        if (p->cells / dc_min(s->cells, DC_LONGEST_RUN) <= LONGEST_SUM || weights > MOST_PACKED) offer(t, s, p);
    }
    /* Here the blocks of weights only share out the last step, so one size will do. */
    bool is_first_size = s->panels == even_block(p->panels, 2, 1) && s->depth == even_block(p->depth, 32, 8);
    if (!is_first_size || most_cells > 2 * DC_LONGEST_RUN || (weights > MOST_PACKED && s->method != DC_PLANAR)) return;
    s->by_columns = false;
    ptrdiff_t additions = dc_ceil_div(p->cells, dc_min(most_cells, DC_LONGEST_RUN));
    s->cell_parts = dc_min(dc_round_up(dc_ceil_div(additions, LONGEST_SUM), s->workers), p->cells);
    if ((double)weights < t->target->l1 && additions >= 4 * TASKS_EACH * s->workers)
        s->cell_parts = dc_max(s->cell_parts, TASKS_EACH * s->workers);
    s->cells = even_block(dc_ceil_div(p->cells, s->cell_parts), most_cells, 1);
    offer(t, s, p);
}

/* Each loop ends with the first size that covers its whole length. */
static void offer_blocks(const search *t, dc_nhwc_schedule s) {
    dc_nhwc_product p = dc_nhwc_product_of(&t->call, &s, t->target->lanes, 0);
    bool sums = t->call.pass == DC_BACKWARD_WEIGHTS;
    ptrdiff_t depth = p.depth;
    for (ptrdiff_t phase = 1; phase < dc_min(dc_nhwc_phases(&t->call, &s), 4); phase++)
        depth = dc_max(depth, dc_nhwc_product_of(&t->call, &s, t->target->lanes, phase).depth);
    for (ptrdiff_t panels = 1; panels <= 16 && panels < 2 * p.panels; panels *= 2)
        for (ptrdiff_t most_depth = 32; most_depth <= 512 && most_depth < dc_max(2 * depth, 33); most_depth *= 2) {
            s.panels = even_block(p.panels, panels, 1);
            s.depth = even_block(depth, most_depth, 8);
            if (!sums && s.method != DC_WINOGRAD && most_depth < dc_min(depth, 128)) continue;
            for (ptrdiff_t cells = 12; cells <= (sums ? 6144 : 768) && cells < dc_max(2 * p.cells, 13); cells *= 2)
                (sums ? offer_gradient_tasks : offer_result_tasks)(t, &s, &p, cells);
        }
}

static void offer_panels(const search *t, dc_nhwc_schedule s) {
    ptrdiff_t lanes = t->target->lanes, widest = dc_max((t->target->registers == 32 ? 4 : 3) * lanes, DC_CHANNEL_STEP);
    ptrdiff_t unit = dc_max(lanes, DC_CHANNEL_STEP);
    s.panel = unit;
    ptrdiff_t columns = dc_round_up(dc_nhwc_product_of(&t->call, &s, lanes, 0).result.channels, unit);
    for (s.panel = dc_min(dc_max(2 * lanes, unit), columns); s.panel <= dc_min(widest, columns); s.panel += unit)
        offer_blocks(t, s);
}

static void offer_depthwise(const search *t, dc_nhwc_schedule s) {
    const dc_geometry *g = &t->call.plan->geometry;
    ptrdiff_t rows = g->batch * (t->call.pass == DC_BACKWARD_INPUT ? g->y.extent : g->y.cells);
    s.method = DC_DEPTHWISE;
    s.packs_ahead = t->call.pass != DC_BACKWARD_WEIGHTS;
    s.cell_parts = rows >= 8 * TASKS_EACH * s.workers ? most_tasks(t, s.workers) : s.workers;
    if (!s.packs_ahead)
        s.cell_parts = dc_max(s.cell_parts, dc_round_up(rows * g->x.cells / 8 / LONGEST_SUM, s.workers));
    s.cell_parts = dc_min(s.cell_parts, rows);
    s.busy = (double)rows / (double)dc_round_up(rows, s.workers);
    double vectors = (double)dc_output_floats(g) / (double)t->target->lanes / s.workers / s.busy;
    dc_costs counts = {.fma = vectors * (double)dc_filter_floats(g), .tile_vector = 4 * vectors, .fork = s.workers > 1};
    s.cycles = dc_cycles_of(&counts, t->target);
    t->visit(t->context, &s, &counts);
}

void dc_each_schedule(const dc_nhwc_plan *plan, dc_pass pass, const dc_target_cpu *target, dc_schedule_visitor *visit,
                      void *context) {
    const dc_geometry *g = &plan->geometry;
    const search t = {{.plan = plan, .pass = pass}, target, visit, context};
    dc_nhwc_schedule s = {.method = DC_GATHERED, .workers = workers_for(plan, target)};
    if (plan->planar_input) {
        s.method = DC_PLANAR;
    } else if (is_depthwise(g)) {
        offer_depthwise(&t, s);
        return;
    } else if (is_pointwise(g)) {
        s.method = DC_POINTWISE;
    }
    bool has_tiles = false;
    for (int i = 0; i < DC_SCHEMES && !plan->planar_input && plan->algorithm != DC_ALGORITHM_GEMM; i++) {
        if (!dc_scheme_applies(&dc_schemes[i], g)) continue;
        offer_panels(&t, (dc_nhwc_schedule){.method = DC_WINOGRAD, .scheme = i, .workers = s.workers});
        has_tiles = true;
    }
    if (!has_tiles || plan->algorithm != DC_ALGORITHM_WINOGRAD) offer_panels(&t, s);
}

const char *dc_nhwc_method_name(const dc_nhwc_schedule *schedule) {
    static const char *const schemes[DC_SCHEMES] = {"winograd 4", "winograd 5", "winograd 6", "winograd 4"};
    if (schedule->method == DC_WINOGRAD) return schemes[schedule->scheme];
    return schedule->method == DC_DEPTHWISE ? "direct" : "gemm";
}

void dc_use_schedule(dc_nhwc_plan *plan, dc_pass pass, const dc_target_cpu *target, const dc_nhwc_schedule *schedule) {
    const dc_geometry *g = &plan->geometry;
    dc_nhwc_schedule *s = &plan->schedules[pass];
    *s = *schedule;
    if (s->method == DC_DEPTHWISE) {
        ptrdiff_t taps = g->y.taps * g->x.taps * dc_staggered(g->groups);
        s->packed = s->packs_ahead ? taps : 0;
        s->own_scratch = s->packs_ahead ? 0 : taps * dc_parts_each(s);
        if (plan->activates_input || plan->makes_input) s->own_scratch += dc_row_cache_floats(g, g->x.extent);
        if (s->streams) s->own_scratch += dc_row_cache_floats(g, g->x.cells);
        return;
    }
    dc_nhwc_call call = {.plan = plan, .pass = pass};
    for (ptrdiff_t phase = 0; phase < dc_nhwc_phases(&call, s); phase++) {
        dc_nhwc_product p = dc_nhwc_product_of(&call, s, target->lanes, phase);
        dc_nhwc_layout layout = dc_nhwc_layout_of(&p);
        s->scratch = dc_max(s->scratch, layout.scratch);
        s->own_scratch = dc_max(s->own_scratch, layout.own_scratch);
        s->packed = dc_max(s->packed, layout.packed);
        if (phase == 0) dc_find_far_blocks(&p, target, s);
    }
}

static void keep_fastest(void *context, const dc_nhwc_schedule *schedule, const dc_costs *counts) {
    (void)counts;
    dc_nhwc_schedule *best = context;
    if (schedule->cycles < best->cycles) *best = *schedule;
}

void dc_choose_schedule(dc_nhwc_plan *plan, dc_pass pass, const dc_target_cpu *target) {
    dc_nhwc_schedule best = {.cycles = INFINITY};
    dc_each_schedule(plan, pass, target, keep_fastest, &best);
    dc_use_schedule(plan, pass, target, &best);
}

/* Its weights stay in L2 beside the pixels. */
static bool is_thin_pointwise(const dc_nhwc_plan *plan, const dc_target_cpu *target) {
    const dc_geometry *g = &plan->geometry;
    return is_pointwise(g) && !is_depthwise(g) && g->groups == 1 && (double)dc_weight_floats(g) <= target->l2 / 3;
}

bool dc_nhwc_can_stream(const dc_nhwc_plan *plan) {
    enum { FEWEST_PIXELS_EACH = 192 };
    const dc_geometry *g = &plan->geometry;
    dc_target_cpu target = dc_target_for(dc_this_cpu(), dc_nhwc(), plan->threads);
    if (g->batch * g->y.cells * g->x.cells < FEWEST_PIXELS_EACH * workers_for(plan, &target)) return false;
    if (plan->planar_input) return true;
    if (is_depthwise(g)) return dc_depthwise_has_blocks(g);
    return is_thin_pointwise(plan, &target);
}

static void keep_fastest_by_cells(void *context, const dc_nhwc_schedule *schedule, const dc_costs *counts) {
    if (!schedule->by_columns) keep_fastest(context, schedule, counts);
}

static dc_nhwc_schedule fastest_by_cells(const dc_nhwc_plan *plan, dc_pass pass, const dc_target_cpu *target) {
    dc_nhwc_schedule s = {.cycles = INFINITY};
    dc_each_schedule(plan, pass, target, keep_fastest_by_cells, &s);
    return s;
}

static void pack_as_one_block(dc_nhwc_schedule *s, ptrdiff_t depth, ptrdiff_t columns) {
    s->packs_ahead = true;
    s->panels = dc_ceil_div(dc_padded(columns), s->panel);
    s->depth = depth;
}

/* Rows where two workers' shares meet are made by both, which may add up to a fifth. */
bool dc_nhwc_can_make_input(const dc_nhwc_plan *plan, const dc_nhwc_plan *before) {
    const dc_geometry *g = &plan->geometry;
    dc_target_cpu target = dc_target_for(dc_this_cpu(), dc_nhwc(), plan->threads);
    ptrdiff_t made_twice = (g->y.taps - g->y.step) * (workers_for(before, &target) - 1);
    return is_depthwise(g) && dc_depthwise_has_blocks(g) && !before->planar_input &&
           is_thin_pointwise(before, &target) && 5 * made_twice <= g->batch * g->y.extent;
}

void dc_nhwc_plan_by_rows(dc_nhwc_plan *plan) {
    dc_target_cpu target = dc_target_for(dc_this_cpu(), dc_nhwc(), plan->threads);
    dc_nhwc_schedule s = fastest_by_cells(plan, DC_FORWARD, &target);
    pack_as_one_block(&s, plan->geometry.channels, plan->geometry.filters);
    dc_use_schedule(plan, DC_FORWARD, &target, &s);
}

/* The estimates choose the panels. The blocks are as many pixels as L1 holds, within what the register tiles need. */
void dc_nhwc_plan_stream(dc_nhwc_plan *plan, bool has_dx) {
    enum { ROWS_OF_ANY_TILE = 24, FEWEST_CELLS = 48 };
    const dc_geometry *g = &plan->geometry;
    dc_target_cpu target = dc_target_for(dc_this_cpu(), dc_nhwc(), plan->threads);
    for (dc_pass pass = has_dx ? DC_BACKWARD_INPUT : DC_BACKWARD_WEIGHTS; pass <= DC_BACKWARD_WEIGHTS; pass++) {
        dc_nhwc_schedule s = fastest_by_cells(plan, pass, &target);
        s.streams = true;
        if (s.method != DC_DEPTHWISE && pass == DC_BACKWARD_INPUT) {
            pack_as_one_block(&s, g->filters, g->channels);
        } else if (s.method != DC_DEPTHWISE) {
            ptrdiff_t cells = (ptrdiff_t)target.l1 / (dc_filter_floats(g) + g->filters);
            s.cells = dc_max(dc_min(cells, DC_LONGEST_RUN) / ROWS_OF_ANY_TILE * ROWS_OF_ANY_TILE, FEWEST_CELLS);
        }
        dc_use_schedule(plan, pass, &target, &s);
    }
}

void dc_nhwc_plan_pass(dc_nhwc_plan *plan, dc_pass pass) {
    dc_target_cpu target = dc_target_for(dc_this_cpu(), dc_nhwc(), plan->threads);
    dc_choose_schedule(plan, pass, &target);
}
