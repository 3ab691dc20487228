#include "conv/nhwc/costs.h"

#include <math.h>

double dc_cycles_of(const dc_costs *counts, const dc_target_cpu *target) {
    double cycles = 0;
#define ADD(name) cycles += counts->name * target->cycles->name;
    DC_EACH_COST(ADD)
    return cycles;
}

static double lesser(double a, double b) { return a < b ? a : b; }
static double greater(double a, double b) { return a > b ? a : b; }
static double parts_of(ptrdiff_t length, ptrdiff_t size) { return (double)dc_max(dc_ceil_div(length, size), 1); }
static double lines(double floats) { return floats / DC_LINE_FLOATS; }

/* The share of a working set that has left a cache by the time it is used again. */
static double lost(double floats, double cache) { return lesser(greater((floats / cache - 0.4) / 1.2, 0), 1); }

/* A product's sizes, in floats unless they say otherwise. */
typedef struct sizes {
    double points, cells, depth, groups, lanes;
    double columns;        /* of all groups, in whole vectors */
    double source, result; /* of one cell, over all points */
    double weights;        /* packed */
    double block_depth, block_columns, depth_blocks, column_blocks;
} sizes;

static sizes sizes_of(const dc_nhwc_product *p) {
    const dc_nhwc_schedule *s = p->schedule;
    sizes z = {.points = (double)p->points,
               .cells = (double)p->cells,
               .depth = (double)p->depth,
               .groups = (double)p->groups,
               .lanes = (double)p->lanes,
               .columns = (double)(p->groups * dc_round_up(dc_padded(p->result.channels), p->lanes)),
               .depth_blocks = parts_of(p->depth, s->depth),
               .column_blocks = parts_of(p->panels, s->panels)};
    z.source = z.points * z.groups * z.depth;
    z.result = z.points * z.columns;
    z.weights = (double)p->weight_points * z.columns * z.depth;
    z.block_depth = z.depth / z.depth_blocks;
    z.block_columns = z.columns / z.column_blocks;
    return z;
}

/* `times` runs of the kernel over every panel and point, each with this many rows and this depth. */
static void count_kernel(dc_costs *c, const dc_nhwc_product *p, const dc_target_cpu *t, double times, double rows,
                         double depth) {
    ptrdiff_t padded = dc_padded(p->result.channels), panel = p->schedule->panel;
    const ptrdiff_t widths[2] = {panel, padded % panel}, counts[2] = {padded / panel, padded % panel > 0};
    for (int i = 0; i < 2; i++) {
        if (!counts[i]) continue;
        double calls = times * (double)(p->points * p->groups * counts[i]);
        double vectors = (double)dc_ceil_div(widths[i], t->lanes);
        double most = (double)dc_panel_rows(dc_round_up(widths[i], t->lanes), t->lanes, t->registers);
        double tiles = ceil(rows / most), panel_floats = depth * vectors * (double)t->lanes;
        c->fma += calls * depth * greater(rows * vectors, 8 * tiles); /* fewer than 8 sums wait on each other */
        c->load += calls * depth * (rows + tiles * vectors);
        c->tile += calls * tiles;
        c->tile_vector += calls * rows * vectors;
        c->panel += calls;
        c->from_l2 += calls * lines(panel_floats) * (1 + (tiles - 1) * lost(panel_floats + most * depth, t->l1));
        c->from_l2 += calls * lines(rows * depth) * lost(panel_floats + rows * depth, t->l1);
    }
}

static void count_source(dc_costs *c, const dc_nhwc_product *p, const sizes *z, double times) {
    double taps = (double)(p->source.y.taps * p->source.x.taps), cells = times * z->cells;
    double vectors = z->groups * (double)dc_ceil_div(p->source.channels, p->lanes);
    if (p->schedule->method == DC_GATHERED) c->gathered += cells * taps * (vectors + 2 * z->groups);
    if (p->call->plan->activates_input) c->gathered += cells * vectors;
    if (p->schedule->method == DC_PLANAR) c->gathered += cells * z->depth / z->lanes * 2;
    if (p->schedule->method != DC_WINOGRAD) return;
    c->image_point += cells * z->points * vectors * sqrt(z->points) / 8;
    c->tile_pixel += cells * taps;
}

static void count_packing(dc_costs *c, const dc_nhwc_product *p, const sizes *z, double times) {
    const dc_geometry *g = &p->call->plan->geometry;
    double weights = times * (double)dc_weight_floats(g);
    bool one_by_one = p->groups != g->groups || (p->schedule->method == DC_GATHERED && g->y.taps * g->x.taps > 1);
    if (p->schedule->method == DC_WINOGRAD) c->kernel_point += times * z->weights / z->lanes;
    if (one_by_one)
        c->weight += weights;
    else
        c->weight_vector += weights / z->lanes;
}

/* Returns how many tasks the work comes in. */
static double count_results(dc_costs *c, const dc_nhwc_product *p, const dc_target_cpu *t) {
    const dc_nhwc_schedule *s = p->schedule;
    const sizes z = sizes_of(p);
    bool shared = s->shares_source, copies = !dc_source_in_place(p);
    double parts = (double)s->cell_parts, workers = s->workers;
    double rounds = parts_of(p->cells, s->cells * s->cell_parts), blocks = parts * rounds, rows = z.cells / blocks;
    count_kernel(c, p, t, blocks * z.depth_blocks, rows, z.block_depth);
    c->block += blocks * z.column_blocks * z.depth_blocks;
    c->fork += workers * (shared ? 2 * rounds : 1);
    double readers =
        s->by_columns
            ? lesser(z.column_blocks,
                     shared ? workers : greater(ceil(workers / parts), 1 + (fmod(parts, workers) > 0) / parts))
            : 1;
    double makings = shared ? 1 : readers;
    count_source(c, p, &z, makings);
    if (s->method == DC_WINOGRAD) {
        c->result_point += z.cells * z.result / z.lanes * sqrt(z.points) / 8;
        c->tile_pixel += z.cells * z.column_blocks * (double)(p->result.y.taps * p->result.x.taps);
    } else if (!dc_result_in_place(p)) {
        c->gathered += z.cells * z.result / z.lanes;
    }

    double source = rows * z.source, result = rows * z.points * z.block_columns;
    double weights = (double)p->weight_points * z.block_depth * z.block_columns,
           raw = (double)dc_weight_floats(&p->call->plan->geometry);
    double rereads = greater(z.column_blocks / z.groups, 1);
    double source_lost = lost(source + result + weights * (s->packs_ahead ? z.depth_blocks : 1), t->l2);
    c->from_l3 += blocks * lines(source) * rereads * source_lost;
    if (copies) c->spilt += makings * blocks * lines(source) * source_lost;
    double pixels =
        (double)(p->call->pass == DC_FORWARD ? dc_input_floats : dc_output_floats)(&p->call->plan->geometry);
    if (s->by_columns)
        c->exchanged += lines(pixels) * (lesser(rereads, readers) - 0.5) + lines(z.cells * z.columns) * 0.5;
    if (shared) c->shared += blocks * lines(source) * lesser(rereads, readers);
    double step_lost = lost(source / z.depth_blocks / z.groups + result + weights, t->l2);
    c->spilt += blocks * z.column_blocks * lines(result) * (z.depth_blocks - !copies) * step_lost;

    dc_packing packing = p->call->pass == DC_FORWARD ? p->call->plan->packing : DC_PACKED_EACH_PASS;
    if (!s->packs_ahead || packing != DC_PACKED_ONCE) c->from_memory += lines(raw);
    if (!s->packs_ahead) {
        count_packing(c, p, &z, blocks);
        c->from_l3 += (blocks - 1) * lines(raw);
        c->spilt += blocks * lines(z.weights) * step_lost;
    } else {
        double met = s->by_columns ? z.weights / z.column_blocks : z.weights;
        double first_reads = s->by_columns ? parts : workers;
        c->from_l3 += lines(z.weights) * (first_reads + (blocks - first_reads) * lost(source + result + met, t->l2));
        if (packing == DC_PACKED_EACH_PASS) {
            count_packing(c, p, &z, 1);
            c->spilt += lines(z.weights) * lost(z.weights / workers, t->l2);
            c->shared += lines(z.weights) * first_reads;
            c->fork += workers;
        } else {
            c->from_memory += lines(z.weights);
        }
    }
    double held = source * (shared ? parts : 1) + result + (s->packs_ahead ? z.weights : weights);
    c->past_l3 = (c->spilt + c->from_l3) * lost(held, t->l3 / workers);
    return parts * (s->by_columns ? z.column_blocks : 1);
}

static double count_weight_gradient(dc_costs *c, const dc_nhwc_product *p, const dc_target_cpu *t) {
    const dc_nhwc_schedule *s = p->schedule;
    const sizes z = sizes_of(p);
    double parts = (double)s->cell_parts, workers = s->workers, tasks = z.depth_blocks * z.column_blocks;
    double rounds = parts_of(p->cells, s->cells * s->cell_parts), cells = z.cells / rounds / parts;
    double runs = ceil(cells / DC_LONGEST_RUN), raw = (double)dc_weight_floats(&p->call->plan->geometry);
    double copied = (dc_source_in_place(p) ? 0 : z.source) + (dc_result_in_place(p) ? 0 : z.result);
    count_source(c, p, &z, 1);
    if (s->method == DC_WINOGRAD) {
        c->image_point += z.cells * z.result / z.lanes * sqrt(z.points) / 10;
        c->tile_pixel += z.cells * (double)(p->result.y.taps * p->result.x.taps);
    }
    if (!s->by_columns) {
        count_kernel(c, p, t, parts * rounds * runs, z.depth, cells / runs);
        double l2_lost = lost(z.weights + cells * (z.source + z.result), t->l2);
        c->spilt += lines(z.weights * parts * rounds * runs + z.cells * copied) * l2_lost;
        c->past_l3 = c->spilt * lost(z.weights * parts / workers + cells * copied, t->l3 / workers);
        c->from_memory += 2 * lines(raw);
        c->exchanged += lines(z.weights) * parts;
        c->block += parts * rounds + tasks;
        c->fork += 2 * workers;
        count_packing(c, p, &z, 1);
        return parts;
    }
    count_kernel(c, p, t, rounds * runs * z.depth_blocks, z.block_depth, cells / runs);
    double source = cells * z.points * z.block_depth * greater(z.groups / z.column_blocks, 1);
    double result = cells * z.points * z.block_columns,
           sums = (double)p->weight_points * z.block_depth * z.block_columns;
    double l2_lost = lost(source + result + sums, t->l2);
    c->from_l3 += rounds * tasks * lines(source) * lost(source * z.depth_blocks + result + sums, t->l2);
    c->from_l3 += rounds * tasks * lines(result) * l2_lost;
    c->spilt += rounds * tasks * lines(sums) * l2_lost + lines(z.cells * copied);
    *(copied > 0 ? &c->shared : &c->exchanged) +=
        lines(z.cells * (z.source * lesser(z.column_blocks / z.groups, workers - 1) + z.result));
    c->from_memory += 2 * lines(raw) * (1 + (rounds - 1) * lost(raw, t->l3));
    c->past_l3 = (c->spilt + c->from_l3) * lost(cells * (z.source + z.result) + sums, t->l3 / workers);
    c->block += rounds * tasks;
    c->fork += rounds * workers * (copied > 0 ? 3 : 1);
    count_packing(c, p, &z, rounds);
    return tasks;
}

void dc_find_far_blocks(const dc_nhwc_product *p, const dc_target_cpu *t, dc_nhwc_schedule *s) {
    const sizes z = sizes_of(p);
    double cells = (double)s->cells, room = 0.6 * t->l2;
    double source = cells * z.source, result = cells * z.points * z.block_columns;
    double weights = (double)p->weight_points * z.block_depth * z.block_columns;
    if (p->call->pass != DC_BACKWARD_WEIGHTS) {
        s->source_is_far = source + result + weights * (s->packs_ahead ? z.depth_blocks : 1) > room;
        s->weights_are_far = source + result + z.weights > room;
        s->result_is_far = source / z.depth_blocks / z.groups + result + weights > room;
    } else if (s->by_columns) {
        s->source_is_far = source + result + weights > room;
        s->weights_are_far = s->result_is_far = source / z.depth_blocks + result + weights > room;
    } else {
        s->source_is_far = s->weights_are_far = s->result_is_far = source + cells * z.result + z.weights > room;
    }
}

dc_costs dc_count_costs(const dc_nhwc_product *p, const dc_target_cpu *target, double *busy) {
    dc_costs c = {0};
    bool sums = p->call->pass == DC_BACKWARD_WEIGHTS;
    double tasks = sums ? count_weight_gradient(&c, p, target) : count_results(&c, p, target);
    double workers = p->schedule->workers, share = ceil(tasks / workers) / tasks;
    if (p->schedule->by_columns && p->groups == 1) { /* the last block of columns may be a narrow one */
        double block = (double)(p->schedule->panels * p->schedule->panel),
               columns = (double)dc_padded(p->result.channels);
        double blocks = ceil(columns / block), each = ceil(tasks / workers) * blocks / tasks;
        share = greater(share, lesser(each * block / columns, share + 0.5 / tasks));
    }
    if (p->schedule->panel % DC_LINE_FLOATS && p->group_panels > 1) c.half_line = c.tile_vector + c.kernel_point;
    if (workers == 1) c.fork = c.exchanged = c.shared = 0;
    *busy = 1 / (share * workers);
#define SHARE(name) c.name *= share;
    DC_EACH_COST(SHARE)
    return c;
}
