#include "conv/product.h"

#include "conv/tile.h"

/* One slab's work. */
typedef struct job {
    const dc_product *product;
    const dc_schedule *schedule;
    dc_layout layout;
    float *scratch;
    dc_range range[DC_DIMENSIONS];
    ptrdiff_t blocks[DC_DIMENSIONS], slices;
    dc_write mode;
    bool packs[2]; /* the shared operands that this slab changes */
} job;

/* One multiplication of blocks. */
typedef struct step {
    ptrdiff_t task, group, slice;
    ptrdiff_t index[DC_DIMENSIONS];
    dc_range depths; /* the task's blocks along the depth */
    dc_range range[DC_DIMENSIONS];
} step;

static dc_range block_range(const job *j, int dimension, ptrdiff_t index) {
    return dc_part(j->range[dimension], dc_unit_of(j->product, dimension), j->blocks[dimension], index);
}

static void place(const job *j, step *s, int dimension, ptrdiff_t index) {
    s->index[dimension] = index;
    s->range[dimension] = block_range(j, dimension, index);
}

static step first_step(const job *j, ptrdiff_t task) {
    step s = {.task = task};
    int fast = j->schedule->rows_fastest ? DC_ROWS : DC_COLUMNS, slow = DC_ROWS + DC_COLUMNS - fast;
    place(j, &s, fast, task % j->blocks[fast]), task /= j->blocks[fast];
    place(j, &s, slow, task % j->blocks[slow]), task /= j->blocks[slow];
    s.slice = task % j->slices, s.group = task / j->slices;
    s.depths = dc_part((dc_range){0, j->blocks[DC_DEPTH]}, 1, j->slices, s.slice);
    place(j, &s, DC_DEPTH, s.depths.first);
    return s;
}

static bool ends_task(const step *s) { return s->index[DC_DEPTH] == s->depths.first + s->depths.count - 1; }

static step next_step(const job *j, step s) {
    if (ends_task(&s)) return first_step(j, s.task + 1);
    place(j, &s, DC_DEPTH, s.index[DC_DEPTH] + 1);
    return s;
}

static dc_box box_of(const job *j, const step *s, int operand) {
    return (dc_box){s->group, s->range[dc_lines_of(j->product, operand)], s->range[dc_lanes_of(j->product, operand)]};
}

/* Numbers an operand's blocks. */
static ptrdiff_t block_number(const job *j, const step *s, int operand) {
    int outer = operand == DC_A ? DC_ROWS : DC_COLUMNS;
    return (s->group * j->blocks[outer] + s->index[outer]) * j->blocks[DC_DEPTH] + s->index[DC_DEPTH];
}

static dc_view view_of(const job *j, int operand, float *base, ptrdiff_t block) {
    const dc_layout *l = &j->layout;
    return (dc_view){base + l->blocks[operand].offset + block * l->blocks[operand].floats, l->blocks[operand].point,
                     l->blocks[operand].line};
}

/* Blocks are cut by lanes as well when there are too few to go round. */
static void pack_shared(const void *context, ptrdiff_t worker) {
    const job *j = context;
    for (int o = DC_A; o <= DC_B; o++) {
        if (!j->packs[o]) continue;
        int outer = o == DC_A ? DC_ROWS : DC_COLUMNS, workers = j->schedule->workers;
        ptrdiff_t blocks = j->product->groups * j->blocks[outer] * j->blocks[DC_DEPTH];
        ptrdiff_t parts = blocks % workers == 0 || blocks > 8 * workers ? 1 : workers;
        dc_range mine = dc_part((dc_range){0, blocks * parts}, 1, workers, worker);
        for (ptrdiff_t i = mine.first; i < mine.first + mine.count; i++) {
            ptrdiff_t block = i / parts, rest = block / j->blocks[DC_DEPTH];
            step s = {.group = rest / j->blocks[outer]};
            place(j, &s, outer, rest % j->blocks[outer]);
            place(j, &s, DC_DEPTH, block % j->blocks[DC_DEPTH]);
            dc_box box = box_of(j, &s, o);
            dc_view view = view_of(j, o, j->scratch, block);
            dc_range lanes = dc_part(box.lanes, DC_LANES, parts, i % parts);
            view.data += lanes.first - box.lanes.first, box.lanes = lanes;
            const dc_operand *operand = &j->product->operands[o];
            if (box.lines.count > 0 && box.lanes.count > 0) operand->mover->move(operand, &box, view);
        }
    }
}

static dc_operand result_of(const job *j, ptrdiff_t slice) {
    dc_operand result = j->product->operands[DC_C];
    result.mode = slice == 0 ? j->mode : DC_OVERWRITE;
    if (slice > 0) result.data = j->scratch + j->layout.partials + (slice - 1) * result.floats;
    return result;
}

static void run_tasks(const void *context, ptrdiff_t worker) {
    const job *j = context;
    const dc_product *p = j->product;
    ptrdiff_t tasks = p->groups * j->slices * j->blocks[DC_ROWS] * j->blocks[DC_COLUMNS];
    dc_range mine = dc_part((dc_range){0, tasks}, 1, j->schedule->workers, worker);
    float *own = j->scratch + j->layout.workers + worker * j->layout.worker_floats;
    dc_ahead *ahead = (dc_ahead *)own;
    ptrdiff_t held[2] = {-1, -1}, end = mine.first + mine.count;

    for (step now = first_step(j, mine.first), next; now.task < end; now = next) {
        next = next_step(j, now);
        ahead->count = 0;
        dc_view views[DC_OPERANDS] = {[DC_C] = view_of(j, DC_C, own, 0)};
        dc_operand result = result_of(j, now.slice);
        dc_box result_box = box_of(j, &now, DC_C);
        if (ends_task(&now)) result.mover->touch(&result, &result_box, ahead);
        for (int o = DC_A; o <= DC_B; o++) {
            const dc_operand *operand = &p->operands[o];
            ptrdiff_t block = block_number(j, &now, o);
            views[o] = j->schedule->shared[o] ? view_of(j, o, j->scratch, block) : view_of(j, o, own, 0);
            if (j->schedule->shared[o] || p->size[DC_DEPTH] == 0) continue;
            dc_box box = box_of(j, &now, o), next_box = box_of(j, &next, o);
            if (held[o] != block) operand->mover->move(operand, &box, views[o]);
            held[o] = block;
            if (next.task < end && block_number(j, &next, o) != block) operand->mover->touch(operand, &next_box, ahead);
        }
        ptrdiff_t size[DC_DIMENSIONS] = {now.range[0].count, now.range[1].count, now.range[2].count};
        dc_multiply(p, size, views, now.index[DC_DEPTH] == now.depths.first ? DC_OVERWRITE : DC_ACCUMULATE, ahead);
        if (ends_task(&now)) result.mover->move(&result, &result_box, views[DC_C]);
    }
}

static void add_partials(const void *context, ptrdiff_t worker) {
    const job *j = context;
    const dc_operand *result = &j->product->operands[DC_C];
    dc_range mine = dc_part((dc_range){0, result->floats}, DC_LINE_FLOATS, j->schedule->workers, worker);
    for (ptrdiff_t slice = 1; slice < j->slices; slice++) {
        const float *partial = result_of(j, slice).data;
        for (ptrdiff_t i = mine.first; i < mine.first + mine.count; i++) result->data[i] += partial[i];
    }
}

void dc_product_run(const dc_product *p, const dc_schedule *schedule, float *scratch) {
    job j = {.product = p, .schedule = schedule, .layout = dc_layout_of(p, schedule), .scratch = scratch};
    int workers = schedule->workers, batched = p->batched;
    ptrdiff_t slabs = dc_ceil_div(p->size[batched], schedule->slab);
    for (ptrdiff_t slab = 0; slab < slabs; slab++) {
        for (int d = 0; d < DC_DIMENSIONS; d++) {
            j.range[d] = dc_part((dc_range){0, p->size[d]}, dc_unit_of(p, d), d == batched ? slabs : 1, slab);
            j.blocks[d] = dc_max(dc_ceil_div(j.range[d].count, schedule->block[d]), 1);
        }
        j.slices = dc_min(schedule->slices, j.blocks[DC_DEPTH]);
        j.mode = batched == DC_DEPTH && slab > 0 ? DC_ACCUMULATE : p->operands[DC_C].mode;
        j.packs[DC_A] = schedule->shared[DC_A] && (slab == 0 || batched != DC_COLUMNS);
        j.packs[DC_B] = schedule->shared[DC_B] && (slab == 0 || batched != DC_ROWS);
        if (j.packs[DC_A] || j.packs[DC_B]) dc_parallel(workers, workers, pack_shared, &j);
        dc_parallel(workers, workers, run_tasks, &j);
        if (j.slices > 1) dc_parallel(workers, workers, add_partials, &j);
    }
}
