/* Searches for the schedule of a product with the lowest estimated time. */
#include "conv/estimate.h"

#include <math.h>

/* Longer sums are cut into slabs, to keep their rounding error down. */
enum { LONGEST_SUM = 1 << 18 };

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
    ptrdiff_t size = dc_max(dc_slab_size(p, s, dimension), 1), unit = dc_unit_of(p, dimension);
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

/* Bit o of `shared` says whether operand o is. */
static void try_keeping(search *t, dc_schedule s, const dc_blocking *b) {
    for (int shared = 0; shared < 4; shared++) {
        int sharable = s.workers > 1 ? t->whole[DC_A] | t->whole[DC_B] << 1 : 0;
        if (shared & ~sharable) continue;
        double kept = 0;
        for (int o = DC_A; o <= DC_B; o++) {
            s.keeping[o] = !t->whole[o] ? DC_LAST_BLOCK : shared >> o & 1 ? DC_SHARED : DC_KEPT;

            if (s.keeping[o] == DC_KEPT)
                kept += b->floats[o] * b->count[DC_DEPTH] * (dc_stays(&s, o) ? 1 : b->count[dc_outer_of(o)]);
        }
        if (kept * s.workers > (double)room_of(t->machine)) continue;
        s.cycles = dc_estimate(t->product, t->machine, &s, b);
        if (s.cycles < t->best.cycles) t->best = s;
    }
}

/* One thread, or all of them; and for a weight gradient, as many slices as give each a task, or one each. */
static void try_teams(search *t, dc_schedule s) {
    const dc_product *p = t->product;
    int threads = t->machine->threads;
    dc_blocking b = dc_blocking_of(p, t->machine, &s);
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
