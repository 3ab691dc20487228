/* Chooses a product's blocks by estimating the time of each candidate, in cycles of a core with two FMA units. */
#include "conv/product.h"

#include <math.h>

/* Longer sums are cut into slabs, to keep their rounding error down. */
enum { LONGEST_SUM = 1 << 16 };

/* An odd number of cache lines, so that successive lines and points fall in different cache sets. */
static ptrdiff_t staggered(ptrdiff_t floats) { return (dc_ceil_div(floats, DC_LINE_FLOATS) | 1) * DC_LINE_FLOATS; }

static ptrdiff_t slab_size(const dc_product *p, const dc_schedule *s, int dimension) {
    return dimension == p->batched ? s->slab : p->size[dimension];
}

static ptrdiff_t block_count(const dc_product *p, const dc_schedule *s, int dimension) {
    return dc_max(dc_ceil_div(slab_size(p, s, dimension), s->block[dimension]), 1);
}

dc_layout dc_layout_of(const dc_product *p, const dc_schedule *s) {
    dc_layout l = {.worker_floats = DC_AHEAD_FLOATS};
    for (int o = 0; o < DC_OPERANDS; o++) {
        int lines = dc_lines_of(p, o), lanes = dc_lanes_of(p, o);
        l.blocks[o].line = s->block[lanes] <= 64 ? s->block[lanes] : staggered(s->block[lanes]);
        l.blocks[o].point = staggered(s->block[lines] * l.blocks[o].line);
        l.blocks[o].floats = p->points * l.blocks[o].point;
        bool shared = o != DC_C && s->shared[o];
        ptrdiff_t *used = shared ? &l.partials : &l.worker_floats;
        l.blocks[o].offset = *used;
        *used += l.blocks[o].floats * (shared ? p->groups * block_count(p, s, lines) * block_count(p, s, lanes) : 1);
    }
    l.workers = dc_round_up(l.partials + (s->slices - 1) * p->operands[DC_C].floats, DC_LINE_FLOATS);
    l.total = l.workers + s->workers * l.worker_floats;
    return l;
}

/* What the estimate needs to know of one candidate set of blocks. */
typedef struct blocking {
    double count[DC_DIMENSIONS];
    double floats[DC_OPERANDS];      /* in a block */
    double move_cycles[DC_OPERANDS]; /* of a block */
    double multiply_cycles;
} blocking;

static double multiply_cycles(const dc_product *p, const dc_machine *m, const double size[DC_DIMENSIONS]) {
    double vectors = size[DC_COLUMNS] / (double)p->lanes, panels = ceil(vectors / (double)p->tile_vectors);
    double width = vectors / panels, strips = ceil(size[DC_ROWS] / (width > (double)p->tile_vectors - 1 ? 6 : 8));
    double rows = size[DC_ROWS] / strips, depth = size[DC_DEPTH];
    double step = fmax(fmax(rows * width, 8), (rows + width) * 1.2) / 2; /* FMA units, their latency, load units */
    if (depth * width * (double)p->lanes > 0.7 * (double)m->l1) step += 0.25 * width;
    return (double)p->points * panels * strips * (depth * step + 14 + rows * width * 0.8);
}

static blocking blocking_of(const dc_product *p, const dc_machine *m, const dc_schedule *s) {
    blocking b;
    double size[DC_DIMENSIONS], lanes = (double)p->lanes;
    for (int d = 0; d < DC_DIMENSIONS; d++) {
        b.count[d] = (double)block_count(p, s, d);
        size[d] = (double)dc_round_up(slab_size(p, s, d), d == DC_COLUMNS ? p->lanes : 1) / b.count[d];
    }
    for (int o = 0; o < DC_OPERANDS; o++) {
        const dc_mover *mover = p->operands[o].mover;
        double lines = size[dc_lines_of(p, o)], columns = fmax(size[dc_lanes_of(p, o)] / lanes, 1);
        double vectors = (double)p->points * lines * columns;
        b.floats[o] = vectors * lanes;
        b.move_cycles[o] =
            100 + vectors * mover->vector_cycles + lines * mover->line_cycles + columns * mover->column_cycles;
    }
    b.multiply_cycles = 200 + multiply_cycles(p, m, size);
    return b;
}

static double estimate(const dc_product *p, const dc_machine *m, const dc_schedule *s, const blocking *b) {
    double workers = s->workers, slices = (double)s->slices, groups = (double)p->groups;
    double slabs = (double)dc_ceil_div(p->size[p->batched], s->slab);
    double tasks = ceil(groups * slices * b->count[DC_ROWS] * b->count[DC_COLUMNS] / workers);
    double steps = tasks * ceil(b->count[DC_DEPTH] / slices), fork = s->workers > 1 ? DC_FORK_CYCLES : 0;
    bool one_step = b->count[DC_DEPTH] <= slices;

    /* The share of the blocks that has left L2 by the time that they are used again. */
    double footprint = b->floats[DC_A] + b->floats[DC_B] + b->floats[DC_C];
    double spill = fmin(fmax((footprint / (double)m->l2 - 0.5) / 1.0, 0), 1);
    const double near = 0.04, far = 0.12; /* cycles per float from L2 and from L3 */

    double cycles =
        fork + steps * (b->multiply_cycles + b->floats[DC_C] * 2 * spill * far) + tasks * b->move_cycles[DC_C];
    double once = 0;
    for (int o = DC_A; o <= DC_B; o++) {
        int outer = o == DC_A ? DC_ROWS : DC_COLUMNS, other = DC_ROWS + DC_COLUMNS - outer;
        bool stays = (outer == DC_ROWS) != s->rows_fastest || b->count[outer] == 1;
        double changes = one_step && stays ? ceil(tasks / b->count[other]) : steps;
        cycles += steps * b->floats[o] * near + (steps - changes) * b->floats[o] * spill * far;
        if (!s->shared[o]) {
            cycles += changes * (b->move_cycles[o] + b->floats[o] * 2 * spill * far);
            continue;
        }
        double blocks = groups * b->count[outer] * b->count[DC_DEPTH];
        bool fits = blocks * b->floats[o] + footprint < 0.7 * (double)m->l2;
        double packing = fork + blocks * (b->move_cycles[o] + b->floats[o] * 2 * far) / workers;
        cycles += (fits ? fmin(changes, blocks) : changes) * b->floats[o] * far;
        *(p->batched == other ? &once : &cycles) += packing;
    }
    if (s->slices > 1) cycles += fork + (slices - 1) * (double)p->operands[DC_C].floats * 3 * far / workers;
    return once + slabs * cycles;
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

/* Tries each order, team and number of slices on one set of blocks. */
static void try_teams(const dc_product *p, const dc_machine *m, dc_schedule s, dc_schedule *best) {
    blocking b = blocking_of(p, m, &s);
    double tasks = (double)p->groups * b.count[DC_ROWS] * b.count[DC_COLUMNS];
    ptrdiff_t most_slices = dc_min((ptrdiff_t)b.count[DC_DEPTH], 1 + m->l3 / p->operands[DC_C].floats);
    ptrdiff_t slices = p->batched == DC_DEPTH ? dc_min((ptrdiff_t)ceil(m->threads / tasks), most_slices) : 1;
    ptrdiff_t teams[][2] = {
        {1, 1}, {m->threads, 1}, {m->threads, slices}, {m->threads, dc_min(m->threads, most_slices)}};
    for (int t = 0; t < (p->batched == DC_DEPTH ? 4 : 2); t++)
        for (int order = 0; order < (b.count[DC_DEPTH] <= (double)teams[t][1] ? 2 : 1); order++) {
            s.workers = (int)teams[t][0], s.slices = teams[t][1], s.rows_fastest = order;
            s.cycles = estimate(p, m, &s, &b);
            if (s.cycles < best->cycles) *best = s;
        }
}

static void try_blocks(const dc_product *p, const dc_machine *m, dc_schedule s, dc_schedule *best) {
    candidates c[DC_DIMENSIONS];
    for (int d = 0; d < DC_DIMENSIONS; d++) c[d] = candidates_of(p, m, &s, d);
    for (int i = 0; i < c[DC_ROWS].count; i++)
        for (int j = 0; j < c[DC_COLUMNS].count; j++)
            for (int k = 0; k < c[DC_DEPTH].count; k++) {
                ptrdiff_t rows = c[DC_ROWS].sizes[i], columns = c[DC_COLUMNS].sizes[j], depth = c[DC_DEPTH].sizes[k];
                ptrdiff_t own =
                    rows * columns + (s.shared[DC_A] ? 0 : rows * depth) + (s.shared[DC_B] ? 0 : depth * columns);
                if (i + j + k > 0 && (p->points * own > 2 * m->l2 || depth > 512)) break;
                s.block[DC_ROWS] = rows, s.block[DC_COLUMNS] = columns, s.block[DC_DEPTH] = depth;
                try_teams(p, m, s, best);
            }
}

/* The longest slab with which the shared operands fit in a third of L3; 0 if there is none. */
static ptrdiff_t longest_slab(const dc_product *p, const dc_machine *m, const bool shared[2]) {
    ptrdiff_t room = m->l3 / 3, per_index = 0, unit = dc_unit_of(p, p->batched), size = p->size[p->batched];
    for (int o = DC_A; o <= DC_B; o++) {
        if (!shared[o]) continue;
        int lines = dc_lines_of(p, o), lanes = dc_lanes_of(p, o);
        ptrdiff_t floats = p->groups * p->points * (lines == p->batched ? 1 : p->size[lines]) *
                           (lanes == p->batched ? 1 : dc_round_up(p->size[lanes], DC_LINE_FLOATS));
        if (lines == p->batched || lanes == p->batched)
            per_index += floats;
        else
            room -= floats;
    }
    ptrdiff_t longest = per_index ? room / per_index : room < 0 ? 0 : dc_round_up(size, unit);
    if (p->batched == DC_DEPTH) longest = dc_min(longest, LONGEST_SUM * m->threads);
    return longest < unit ? 0 : part_size(size, unit, dc_ceil_div(size, longest / unit * unit));
}

dc_schedule dc_schedule_product(const dc_product *p, const dc_machine *m) {
    dc_schedule best = {.cycles = INFINITY};
    for (int sharing = 0; sharing < 4; sharing++) {
        dc_schedule s = {.shared = {sharing & 1, sharing & 2}};
        s.slab = longest_slab(p, m, s.shared);
        if (s.slab > 0) try_blocks(p, m, s, &best);
    }
    best.scratch = dc_layout_of(p, &best).total;
    return best;
}
