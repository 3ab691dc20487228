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
    if (task < 0) return s;
    int fast = j->schedule->rows_fastest ? DC_ROWS : DC_COLUMNS, slow = DC_ROWS + DC_COLUMNS - fast;
    place(j, &s, fast, task % j->blocks[fast]), task /= j->blocks[fast];
    place(j, &s, slow, task % j->blocks[slow]), task /= j->blocks[slow];
    s.slice = task % j->slices, s.group = task / j->slices;
    s.depths = dc_part((dc_range){0, j->blocks[DC_DEPTH]}, 1, j->slices, s.slice);
    place(j, &s, DC_DEPTH, s.depths.first);
    return s;
}

static dc_submatrix box_of(const job *j, const step *s, int operand) {
    return (dc_submatrix){s->group, s->range[dc_lines_of(j->product, operand)],
                          s->range[dc_lanes_of(j->product, operand)]};
}

/* Numbers an operand's blocks. */
static ptrdiff_t block_number(const job *j, const step *s, int operand) {
    int outer = dc_outer_of(operand);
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
        int outer = dc_outer_of(o), workers = j->schedule->workers;
        ptrdiff_t blocks = j->product->groups * j->blocks[outer] * j->blocks[DC_DEPTH];
        ptrdiff_t parts = blocks % workers == 0 || blocks > 8 * workers ? 1 : workers;
        dc_range mine = dc_part((dc_range){0, blocks * parts}, 1, workers, worker);
        for (ptrdiff_t i = mine.first; i < mine.first + mine.count; i++) {
            ptrdiff_t block = i / parts, rest = block / j->blocks[DC_DEPTH];
            step s = {.group = rest / j->blocks[outer]};
            place(j, &s, outer, rest % j->blocks[outer]);
            place(j, &s, DC_DEPTH, block % j->blocks[DC_DEPTH]);
            dc_submatrix box = box_of(j, &s, o);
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

/* One worker's part of scratch. */
typedef struct workspace {
    const job *job;
    float *own;
    dc_ahead *ahead;
} workspace;

static ptrdiff_t *tag_of(const workspace *w, int operand, ptrdiff_t block) {
    const dc_layout *l = &w->job->layout;
    return (ptrdiff_t *)(w->own + l->blocks[operand].tags) + block % l->blocks[operand].slots;
}

/* The step's block of A or B, packed now if need be. Lists what the next step, if there is one, will have to pack. */
static dc_view block_for(const workspace *w, int o, const step *now, const step *next) {
    const job *j = w->job;
    const dc_operand *operand = &j->product->operands[o];
    ptrdiff_t block = block_number(j, now, o), *tag = tag_of(w, o, block);
    if (j->schedule->keeping[o] == DC_SHARED) return view_of(j, o, j->scratch, block);
    dc_view view = view_of(j, o, w->own, block % j->layout.blocks[o].slots);
    if (j->product->size[DC_DEPTH] == 0) return view;
    dc_submatrix box = box_of(j, now, o);
    if (*tag != block) operand->mover->move(operand, &box, view);
    *tag = block;
    if (next->task < 0) return view;
    block = block_number(j, next, o), box = box_of(j, next, o);
    if (*tag_of(w, o, block) != block) operand->mover->touch(operand, &box, w->ahead);
    return view;
}

static void run_task(const workspace *w, ptrdiff_t task, const dc_queue *queue) {
    const job *j = w->job;
    step now = first_step(j, task);
    dc_operand result = result_of(j, now.slice);
    dc_submatrix box = box_of(j, &now, DC_C);
    dc_view views[DC_OPERANDS] = {[DC_C] = view_of(j, DC_C, w->own, 0)};
    for (ptrdiff_t i = 0, count = now.depths.count; i < count; i++) {
        step next = now;
        w->ahead->count = 0;
        if (i + 1 < count) {
            place(j, &next, DC_DEPTH, now.index[DC_DEPTH] + 1);
        } else {
            next = first_step(j, dc_peek(queue));
            result.mover->touch(&result, &box, w->ahead);
        }
        for (int o = DC_A; o <= DC_B; o++) views[o] = block_for(w, o, &now, &next);
        ptrdiff_t size[DC_DIMENSIONS] = {now.range[0].count, now.range[1].count, now.range[2].count};
        dc_multiply(j->product, size, views, i == 0 ? DC_OVERWRITE : DC_ACCUMULATE, w->ahead);
        now = next;
    }
    result.mover->move(&result, &box, views[DC_C]);
}

static void run_tasks(const void *context, int worker, dc_queue *queue) {
    const job *j = context;
    float *own = j->scratch + j->layout.workers + worker * j->layout.worker_floats;
    workspace w = {j, own, (dc_ahead *)own};
    for (int o = DC_A; o <= DC_B; o++)
        for (ptrdiff_t slot = 0; slot < j->layout.blocks[o].slots; slot++) *tag_of(&w, o, slot) = -1;
    for (ptrdiff_t task; (task = dc_take(queue)) >= 0;) run_task(&w, task, queue);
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
        j.packs[DC_A] = schedule->keeping[DC_A] == DC_SHARED && (slab == 0 || batched != DC_COLUMNS);
        j.packs[DC_B] = schedule->keeping[DC_B] == DC_SHARED && (slab == 0 || batched != DC_ROWS);
        if (j.packs[DC_A] || j.packs[DC_B]) dc_each_worker(workers, pack_shared, &j);
        dc_share_out(workers, p->groups * j.slices * j.blocks[DC_ROWS] * j.blocks[DC_COLUMNS], run_tasks, &j);
        if (j.slices > 1) dc_each_worker(workers, add_partials, &j);
    }
}
