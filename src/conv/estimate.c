#include "conv/estimate.h"

#include <math.h>

/* Like the movers' costs, fitted to the times of 9000 schedules of layers with 3 to 2048 channels and 8 to 416 pixels
 * a side, on two Zen 5 cores. They need only rank the candidates. */
static const struct {
    double tile, tile_vector, outside_l1, step, move; /* overheads, in cycles */
    double near, far;                                 /* cycles per float from L2 and from L3 */
    double spill_from, spill_to;                      /* footprints, in L2s, between which blocks start to leave it */
    double unhidden;                                  /* cycles per float of a move that no prefetch precedes */
} cost = {14, 1.7, 0.13, 300, 150, 0.04, 0.12, 0.35, 2.2, 0.07};

static double lesser(double a, double b) { return a < b ? a : b; }
static double greater(double a, double b) { return a > b ? a : b; }

static double multiply_cycles(const dc_product *p, const dc_machine *m, const double size[DC_DIMENSIONS]) {
    double vectors = size[DC_COLUMNS] / (double)p->lanes, panels = ceil(vectors / (double)p->tile_vectors);
    double width = vectors / panels, strips = ceil(size[DC_ROWS] / (width > (double)p->tile_vectors - 1 ? 6 : 8));
    double rows = size[DC_ROWS] / strips, depth = size[DC_DEPTH];
    double step =
        greater(greater(rows * width, 8), (rows + width) * 1.2) / 2; /* FMA units, their latency, load units */
    if (depth * width * (double)p->lanes > 0.7 * (double)m->l1) step += cost.outside_l1 * width;
    return (double)p->points * panels * strips * (depth * step + cost.tile + rows * width * cost.tile_vector);
}

dc_blocking dc_blocking_of(const dc_product *p, const dc_machine *m, const dc_schedule *s) {
    dc_blocking b = {.footprint = 0};
    double size[DC_DIMENSIONS], lanes = (double)p->lanes;
    for (int d = 0; d < DC_DIMENSIONS; d++) {
        b.count[d] = (double)dc_block_count(p, s, d);
        size[d] = (double)dc_round_up(dc_slab_size(p, s, d), d == DC_COLUMNS ? p->lanes : 1) / b.count[d];
    }
    for (int o = 0; o < DC_OPERANDS; o++) {
        const dc_mover *mover = p->operands[o].mover;
        double lines = size[dc_lines_of(p, o)], columns = greater(size[dc_lanes_of(p, o)] / lanes, 1);
        double vectors = (double)p->points * lines * columns;
        b.floats[o] = vectors * lanes, b.footprint += b.floats[o];
        b.move_cycles[o] =
            cost.move + vectors * mover->vector_cycles + lines * mover->line_cycles + columns * mover->column_cycles;
    }
    b.multiply_cycles = cost.step + multiply_cycles(p, m, size);
    return b;
}

/* Cycles per float for data that is used again after `footprint` other floats. */
static double reuse_cycles(const dc_machine *m, double footprint) {
    double spilt = (footprint / (double)m->l2 - cost.spill_from) / (cost.spill_to - cost.spill_from);
    return cost.far * lesser(greater(spilt, 0), 1);
}

/* One worker's load in one slab. */
typedef struct load {
    double slabs, tasks, depth; /* depth: steps in a task */
    double fork;
} load;

/* What A or B costs over all the slabs: packing it and reading it back. */
static double operand_cycles(const dc_product *p, const dc_machine *m, const dc_schedule *s, const dc_blocking *b,
                             const load *l, int o) {
    int outer = dc_outer_of(o), other = DC_ROWS + DC_COLUMNS - outer;
    double floats = b->floats[o], steps = l->tasks * l->depth, tasks_each = b->count[other];
    /* The blocks that a worker meets, and how many of them lie between two uses of one. */
    double cycle = l->depth * (dc_stays(s, o) ? 1 : b->count[outer]);
    double met = lesser(steps, cycle * ceil(l->tasks / (tasks_each * cycle / l->depth)));
    if (s->keeping[o] == DC_LAST_BLOCK && cycle > 1) met = steps, cycle = 1;
    double fresh = reuse_cycles(m, b->footprint), again = reuse_cycles(m, b->footprint + (cycle - 1) * floats);
    double reading = steps * floats * cost.near + (steps - met) * floats * again;
    if (s->keeping[o] != DC_SHARED)
        return l->slabs * (reading + met * (b->move_cycles[o] + floats * (fresh + again)) + floats * cost.unhidden);
    double blocks = (double)p->groups * b->count[outer] * b->count[DC_DEPTH];
    double packing =
        l->fork + blocks * (b->move_cycles[o] + floats * (DC_EXCHANGE_CYCLES + cost.unhidden)) / s->workers;
    return l->slabs * (reading + met * floats * DC_EXCHANGE_CYCLES) + (p->batched == other ? 1 : l->slabs) * packing;
}

/* What each worker pays for the images' pixels that are not its own. */
static double foreign_cycles(const dc_product *p, const dc_schedule *s, const dc_blocking *b, const load *l) {
    int other = DC_ROWS + DC_COLUMNS - p->batched;
    bool by_pixel = p->batched == DC_DEPTH ? s->slices == s->workers
                                           : b->count[other] == 1 || s->rows_fastest == (p->batched == DC_COLUMNS);
    if (by_pixel && p->groups == 1 && l->slabs == 1 && b->count[p->batched] >= s->workers) return 0;
    double floats = 0;
    for (int o = 0; o < DC_OPERANDS; o++) {
        if (p->operands[o].channels == 0) continue;
        bool read_by_all = o != DC_C && !by_pixel && p->groups == 1 && s->keeping[o] != DC_SHARED && !dc_stays(s, o);
        floats += (double)p->operands[o].floats / (read_by_all ? 1 : s->workers);
    }
    return floats * (1 - 1.0 / s->workers) * DC_EXCHANGE_CYCLES;
}

double dc_estimate(const dc_product *p, const dc_machine *m, const dc_schedule *s, const dc_blocking *b) {
    double slices = (double)s->slices, result = b->floats[DC_C];
    load l = {.slabs = (double)dc_ceil_div(p->size[p->batched], s->slab),
              .tasks = ceil((double)p->groups * slices * b->count[DC_ROWS] * b->count[DC_COLUMNS] / s->workers),
              .depth = ceil(b->count[DC_DEPTH] / slices),
              .fork = s->workers > 1 ? DC_FORK_CYCLES : 0};
    double step = b->multiply_cycles + result * (cost.near + 2 * reuse_cycles(m, b->footprint));
    double slab = l.fork + l.tasks * (l.depth * step + b->move_cycles[DC_C]);
    if (s->slices > 1)
        slab += l.fork + (slices - 1) * (double)p->operands[DC_C].floats * 2 * DC_EXCHANGE_CYCLES / s->workers;
    return l.slabs * slab + foreign_cycles(p, s, b, &l) + operand_cycles(p, m, s, b, &l, DC_A) +
           operand_cycles(p, m, s, b, &l, DC_B);
}
