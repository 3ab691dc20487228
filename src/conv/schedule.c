/* Chooses a product's blocks by estimating the time of each candidate, in cycles of a core with two FMA units. */
#include "conv/product.h"

#include <math.h>

/* Longer sums are cut into slabs, to keep their rounding error down. */
enum { LONGEST_SUM = 1 << 18 };

/* An odd number of cache lines, so that successive lines and points fall in different cache sets. */
static ptrdiff_t staggered(ptrdiff_t floats) { return (dc_ceil_div(floats, DC_LINE_FLOATS) | 1) * DC_LINE_FLOATS; }

static ptrdiff_t slab_size(const dc_product *p, const dc_schedule *s, int dimension) {
    return dimension == p->batched ? s->slab : p->size[dimension];
}

static ptrdiff_t block_count(const dc_product *p, const dc_schedule *s, int dimension) {
    return dc_max(dc_ceil_div(slab_size(p, s, dimension), s->block[dimension]), 1);
}

/* Whether successive tasks use the same blocks of A or B. */
static bool stays(const dc_schedule *s, int operand) { return (operand == DC_A) != s->rows_fastest; }

static ptrdiff_t slots_of(const dc_product *p, const dc_schedule *s, int operand) {
    if (operand == DC_C || s->keeping[operand] == DC_LAST_BLOCK) return 1;
    ptrdiff_t outer = block_count(p, s, dc_outer_of(operand)), depth = block_count(p, s, DC_DEPTH);
    return s->keeping[operand] == DC_SHARED ? p->groups * outer * depth : stays(s, operand) ? depth : outer * depth;
}

dc_layout dc_layout_of(const dc_product *p, const dc_schedule *s) {
    dc_layout l = {.worker_floats = DC_AHEAD_FLOATS};
    for (int o = 0; o < DC_OPERANDS; o++) {
        int lines = dc_lines_of(p, o), lanes = dc_lanes_of(p, o);
        l.blocks[o].line = s->block[lanes] <= 64 ? s->block[lanes] : staggered(s->block[lanes]);
        l.blocks[o].point = staggered(s->block[lines] * l.blocks[o].line);
        l.blocks[o].floats = p->points * l.blocks[o].point;
        l.blocks[o].slots = slots_of(p, s, o);
        l.blocks[o].tags = l.worker_floats;
        l.worker_floats +=
            dc_round_up(l.blocks[o].slots * (ptrdiff_t)(sizeof(ptrdiff_t) / sizeof(float)), DC_LINE_FLOATS);
        ptrdiff_t *used = o != DC_C && s->keeping[o] == DC_SHARED ? &l.partials : &l.worker_floats;
        l.blocks[o].offset = *used;
        *used += l.blocks[o].floats * l.blocks[o].slots;
    }
    l.workers = dc_round_up(l.partials + (s->slices - 1) * p->operands[DC_C].floats, DC_LINE_FLOATS);
    l.total = l.workers + s->workers * l.worker_floats;
    return l;
}

/* Like the movers' costs, fitted to the times of 9000 schedules of layers with 3 to 2048 channels and 8 to 416 pixels
 * a side, on two Zen 5 cores. They need only rank the candidates. */
static const struct {
    double tile, tile_vector, outside_l1, step, move; /* overheads, in cycles */
    double near, far;                                 /* cycles per float from L2 and from L3 */
    double spill_from, spill_to;                      /* footprints, in L2s, between which blocks start to leave it */
    double unhidden;                                  /* cycles per float of a move that no prefetch precedes */
} cost = {14, 1.7, 0.13, 300, 150, 0.04, 0.12, 0.35, 2.2, 0.07};

/* What the estimate needs to know of one candidate set of blocks. */
typedef struct blocking {
    double count[DC_DIMENSIONS];
    double floats[DC_OPERANDS], footprint; /* in a block, and in all three */
    double move_cycles[DC_OPERANDS];       /* of a block */
    double multiply_cycles;
} blocking;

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

static blocking blocking_of(const dc_product *p, const dc_machine *m, const dc_schedule *s) {
    blocking b = {.footprint = 0};
    double size[DC_DIMENSIONS], lanes = (double)p->lanes;
    for (int d = 0; d < DC_DIMENSIONS; d++) {
        b.count[d] = (double)block_count(p, s, d);
        size[d] = (double)dc_round_up(slab_size(p, s, d), d == DC_COLUMNS ? p->lanes : 1) / b.count[d];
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
static double operand_cycles(const dc_product *p, const dc_machine *m, const dc_schedule *s, const blocking *b,
                             const load *l, int o) {
    int outer = dc_outer_of(o), other = DC_ROWS + DC_COLUMNS - outer;
    double floats = b->floats[o], steps = l->tasks * l->depth, tasks_each = b->count[other];
    /* The blocks that a worker meets, and how many of them lie between two uses of one. */
    double cycle = l->depth * (stays(s, o) ? 1 : b->count[outer]);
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
static double foreign_cycles(const dc_product *p, const dc_schedule *s, const blocking *b, const load *l) {
    int other = DC_ROWS + DC_COLUMNS - p->batched;
    bool by_pixel = p->batched == DC_DEPTH ? s->slices == s->workers
                                           : b->count[other] == 1 || s->rows_fastest == (p->batched == DC_COLUMNS);
    if (by_pixel && p->groups == 1 && l->slabs == 1 && b->count[p->batched] >= s->workers) return 0;
    double floats = 0;
    for (int o = 0; o < DC_OPERANDS; o++) {
        if (p->operands[o].channels == 0) continue;
        bool read_by_all = o != DC_C && !by_pixel && p->groups == 1 && s->keeping[o] != DC_SHARED && !stays(s, o);
        floats += (double)p->operands[o].floats / (read_by_all ? 1 : s->workers);
    }
    return floats * (1 - 1.0 / s->workers) * DC_EXCHANGE_CYCLES;
}

static double estimate(const dc_product *p, const dc_machine *m, const dc_schedule *s, const blocking *b) {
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

/* The largest size that cutting `size` into `parts` gives. */
static ptrdiff_t part_size(ptrdiff_t size, ptrdiff_t unit, ptrdiff_t parts) {
    return dc_max(dc_ceil_div(dc_ceil_div(size, unit), parts), 1) * unit;
}

enum { MOST_CANDIDATES = 12 };
typedef struct candidates {
    int count;
    ptrdiff_t sizes[MOST_CANDIDATES];
} candidates;

/* Even cuts near 1, 2, 4, ... times the register tile, in numbers that share out well among the threads. */
static candidates candidates_of(const dc_product *p, const dc_machine *m, const dc_schedule *s, int dimension) {
    ptrdiff_t size = dc_max(slab_size(p, s, dimension), 1), unit = dc_unit_of(p, dimension);
    ptrdiff_t target = dimension == DC_ROWS ? 12 : dimension == DC_COLUMNS ? 16 : 32;
    candidates c = {0};
    for (; c.count < MOST_CANDIDATES && target <= 4096; target *= 2) {
        ptrdiff_t parts = dc_ceil_div(size, dc_round_up(target, unit));
        if (dimension == p->batched && parts > m->threads) parts = dc_round_up(parts, m->threads);
        ptrdiff_t block = part_size(size, unit, parts);
        if (c.count == 0 || block != c.sizes[c.count - 1]) c.sizes[c.count++] = block;
        if (parts == 1) break;
    }
    return c;
}

/* A search through the schedules in which the operands marked `whole` are kept or shared. */
typedef struct search {
    const dc_product *product;
    const dc_machine *machine;
    bool whole[2];
    dc_schedule best;
} search;

/* Kept and shared operands get this much of L3 between them. */
static ptrdiff_t room_of(const dc_machine *m) { return m->l3 / 3; }

static void try_keeping(search *t, dc_schedule s, const blocking *b) {
    for (int shared = 0; shared < 4; shared++) {
        double kept = 0;
        for (int o = DC_A; o <= DC_B; o++) {
            s.keeping[o] = !t->whole[o] ? DC_LAST_BLOCK : shared >> o & 1 ? DC_SHARED : DC_KEPT;
            if (shared >> o & 1 && (!t->whole[o] || s.workers == 1)) kept = INFINITY;
            if (s.keeping[o] == DC_KEPT)
                kept += b->floats[o] * b->count[DC_DEPTH] * (stays(&s, o) ? 1 : b->count[dc_outer_of(o)]);
        }
        if (kept * s.workers > (double)room_of(t->machine)) continue;
        s.cycles = estimate(t->product, t->machine, &s, b);
        if (s.cycles < t->best.cycles) t->best = s;
    }
}

static void try_teams(search *t, dc_schedule s) {
    const dc_product *p = t->product;
    int threads = t->machine->threads;
    blocking b = blocking_of(p, t->machine, &s);
    double tasks = (double)p->groups * b.count[DC_ROWS] * b.count[DC_COLUMNS];
    double multiplying =
        tasks * b.count[DC_DEPTH] * b.multiply_cycles * (double)dc_ceil_div(p->size[p->batched], s.slab);
    ptrdiff_t most = p->batched != DC_DEPTH
                         ? 1
                         : dc_min((ptrdiff_t)b.count[DC_DEPTH], 1 + t->machine->l3 / p->operands[DC_C].floats);
    const ptrdiff_t teams[][2] = {{1, 1},
                                  {threads, 1},
                                  {threads, dc_min((ptrdiff_t)ceil(threads / tasks), most)},
                                  {threads, dc_min(threads, most)}};
    for (int i = 3; i >= 0; i--) {
        s.workers = (int)teams[i][0], s.slices = teams[i][1];
        bool repeated = i > 0 && teams[i - 1][0] == s.workers && teams[i - 1][1] == s.slices;
        if (repeated || multiplying / s.workers > t->best.cycles) continue;
        for (int order = 0; order < 2; order++) s.rows_fastest = order, try_keeping(t, s, &b);
    }
}

static void try_blocks(search *t, dc_schedule s) {
    const dc_product *p = t->product;
    candidates c[DC_DIMENSIONS];
    for (int d = 0; d < DC_DIMENSIONS; d++) c[d] = candidates_of(p, t->machine, &s, d);
    for (int i = 0; i < c[DC_ROWS].count; i++)
        for (int j = 0; j < c[DC_COLUMNS].count; j++)
            for (int k = 0; k < c[DC_DEPTH].count; k++) {
                ptrdiff_t rows = c[DC_ROWS].sizes[i], columns = c[DC_COLUMNS].sizes[j], depth = c[DC_DEPTH].sizes[k];
                ptrdiff_t floats = p->points * (rows * columns + rows * depth + depth * columns);
                if (i + j + k > 0 && (floats > 3 * t->machine->l2 || depth > 512)) break;
                s.block[DC_ROWS] = rows, s.block[DC_COLUMNS] = columns, s.block[DC_DEPTH] = depth;
                try_teams(t, s);
            }
}

/* The longest slab with which the whole operands fit; 0 if there is none. */
static ptrdiff_t longest_slab(const search *t) {
    const dc_product *p = t->product;
    ptrdiff_t room = room_of(t->machine), per_index = 0, unit = dc_unit_of(p, p->batched), size = p->size[p->batched];
    for (int o = DC_A; o <= DC_B; o++) {
        if (!t->whole[o]) continue;
        int lines = dc_lines_of(p, o), lanes = dc_lanes_of(p, o);
        ptrdiff_t floats = p->groups * p->points * (lines == p->batched ? 1 : p->size[lines]) *
                           (lanes == p->batched ? 1 : dc_round_up(p->size[lanes], DC_LINE_FLOATS));
        if (lines == p->batched || lanes == p->batched)
            per_index += floats;
        else
            room -= floats;
    }
    ptrdiff_t longest = per_index ? room / per_index : room < 0 ? 0 : dc_round_up(size, unit);
    if (p->batched == DC_DEPTH) longest = dc_min(longest, LONGEST_SUM / p->points * t->machine->threads);
    longest = longest / unit * unit;
    return longest <= 0 ? 0 : part_size(size, unit, dc_ceil_div(size, longest));
}

dc_schedule dc_schedule_product(const dc_product *product, const dc_machine *machine) {
    search t = {product, machine, .best = {.cycles = INFINITY}};
    for (int whole = 0; whole < 4; whole++) {
        t.whole[DC_A] = whole & 1, t.whole[DC_B] = whole & 2;
        dc_schedule s = {.slab = longest_slab(&t)};
        if (s.slab > 0) try_blocks(&t, s);
    }
    t.best.scratch = dc_layout_of(product, &t.best).total;
    return t.best;
}
