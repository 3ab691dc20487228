/* The forward pass and the input gradient. A task is a part of the cells, with all the columns or with one block of
 * them. For each block of cells: its rows of the source; then for each block of columns, the products over the blocks
 * of depth; then the results. */
#include "base/parallel.h"
#include "conv/nhwc/cells.h"
#include "conv/nhwc/finish.h"
#include "conv/nhwc/passes.h"
#include "conv/nhwc/weights.h"

typedef struct job {
    const dc_nhwc_product *product;
    dc_nhwc_layout layout;
    ptrdiff_t column_blocks, depth_blocks, tile_rows;
    dc_range cells; /* all of them, or as many as a shared source holds */
} job;

static job job_of(const dc_nhwc_product *p) {
    const dc_nhwc_schedule *s = p->schedule;
    return (job){.product = p,
                 .layout = dc_nhwc_layout_of(p),
                 .column_blocks = dc_ceil_div(p->panels, s->panels),
                 .depth_blocks = dc_max(dc_ceil_div(p->depth, s->depth), 1),
                 .tile_rows = dc_panel_rows(s->panel, DC_LANES, DC_REGISTERS)};
}

/* Blocks of weights are numbered along the depth first. */
static dc_range panels_of(const job *j, ptrdiff_t block) {
    return dc_nth_block(j->product->panels, j->product->schedule->panels, block / j->depth_blocks);
}

static dc_range depth_of(const job *j, ptrdiff_t block) {
    return dc_nth_block(j->product->depth, j->product->schedule->depth, block % j->depth_blocks);
}

static dc_matrices packed_block(const job *j, ptrdiff_t block) {
    dc_matrices weights = j->layout.weights.shape;
    weights.data = j->product->call->packed + block * j->layout.weights.floats;
    return weights;
}

static void pack_block(const job *j, ptrdiff_t block, dc_matrices to) {
    const dc_nhwc_schedule *s = j->product->schedule;
    dc_range panels = panels_of(j, block);
    for (ptrdiff_t i = 0; i < panels.count; i++, to.data += s->depth * s->panel)
        dc_pack_panel(j->product, panels.first + i, depth_of(j, block), to);
}

static void pack_ahead(const void *context, ptrdiff_t block) {
    pack_block(context, block, packed_block(context, block));
}

void dc_pack_weights(const dc_nhwc_product *p) {
    job j = job_of(p);
    ptrdiff_t blocks = j.column_blocks * j.depth_blocks;
    dc_parallel(blocks > 1 && j.layout.packed > 8192 ? p->schedule->workers : 1, blocks, pack_ahead, &j);
}

/* One block of cells times one block of weights. */
typedef struct step {
    ptrdiff_t task, part; /* the task is -1 where there is no step */
    dc_range task_cells, task_blocks;
    ptrdiff_t cell_blocks, cell_block, block;
    dc_range cells, panels, depth, channels;
} step;

static void place(const job *j, step *s) {
    s->panels = panels_of(j, s->block);
    s->depth = depth_of(j, s->block);
    s->channels = dc_panel_channels(j->product, s->panels);
    if (s->block == s->task_blocks.first)
        s->cells = dc_part(s->task_cells, j->tile_rows, s->cell_blocks, s->cell_block);
}

static step first_step(const job *j, ptrdiff_t task) {
    const dc_nhwc_schedule *schedule = j->product->schedule;
    step s = {.task = task, .part = task, .task_blocks = {0, j->column_blocks * j->depth_blocks}};
    if (task < 0) return s;
    if (schedule->by_columns) {
        s.part = task / j->column_blocks;
        s.task_blocks = (dc_range){task % j->column_blocks * j->depth_blocks, j->depth_blocks};
    }
    s.task_cells = dc_part(j->cells, j->layout.source.shared ? 1 : j->tile_rows, schedule->cell_parts, s.part);
    s.cell_blocks = dc_ceil_div(s.task_cells.count, schedule->cells);
    s.block = s.task_blocks.first;
    if (s.cell_blocks > 0) place(j, &s);
    return s;
}

/* False at the end of the task. */
static bool advance(const job *j, step *s) {
    if (++s->block == s->task_blocks.first + s->task_blocks.count) {
        s->block = s->task_blocks.first;
        if (++s->cell_block == s->cell_blocks) return false;
    }
    place(j, s);
    return true;
}

/* Where a step's three matrices are, on one worker. */
typedef struct operands {
    dc_matrices source, weights, result;
} operands;

static operands operands_of(const job *j, int worker, const step *s) {
    const dc_nhwc_product *p = j->product;
    operands o = {.source = dc_block_in(p, &j->layout.source, worker),
                  .weights = dc_block_in(p, &j->layout.weights, worker),
                  .result = dc_block_in(p, &j->layout.result, worker)};
    if (dc_source_in_place(p)) o.source = dc_pixels_from(&p->source.map, s->cells.first);
    if (j->layout.source.shared) o.source.data += (s->cells.first - j->cells.first) * o.source.row_step;
    if (p->schedule->packs_ahead) o.weights = packed_block(j, s->block);
    if (dc_result_in_place(p)) {
        o.result = dc_pixels_from(&p->result.map, s->cells.first);
        o.result.data += s->channels.first;
    }
    return o;
}

/* The parts of a step's matrices that are likely to be outside L2, at point 0. The others have no rows. */
typedef struct far_parts {
    dc_matrix source, weights, result, addend;
} far_parts;

/* The rows of each plane that some cells are the first to reach. */
static dc_matrix new_plane_rows(const dc_side *side, dc_range cells) {
    dc_cell_run run = dc_first_run(side, cells);
    ptrdiff_t area = dc_map_area(&side->map), top = run.y * side->y.step + side->y.origin + side->y.taps - side->y.step;
    ptrdiff_t rows = dc_ceil_div(cells.count, side->x.cells) * side->y.step;
    float *first = side->map.data + run.image * side->channels * area + dc_max(top, 0) * side->map.width;
    return (dc_matrix){first, side->channels, rows * side->map.width, area};
}

static far_parts far_parts_of(const job *j, const step *s, const operands *o) {
    const dc_nhwc_product *p = j->product;
    const dc_nhwc_schedule *schedule = p->schedule;
    far_parts far = {0};
    if (s->task < 0 || s->cell_blocks == 0) return far;
    bool starts_row = s->block < s->task_blocks.first + j->depth_blocks || p->groups > 1;
    bool is_made_here = !dc_source_in_place(p) && !j->layout.source.shared;
    if (schedule->method != DC_PLANAR && (schedule->source_is_far || (starts_row && !is_made_here))) {
        ptrdiff_t group = s->panels.first / p->group_panels;
        ptrdiff_t more_groups = (s->panels.first + s->panels.count - 1) / p->group_panels - group;
        far.source = (dc_matrix){o->source.data + group * p->depth + s->depth.first, s->cells.count,
                                 more_groups * p->depth + s->depth.count, o->source.row_step};
    }
    if (s->block == s->task_blocks.first) {
        if (p->call->input_finish) far.source = dc_pixel_rows(&p->source.map, s->cells);
        if (schedule->method == DC_PLANAR) far.source = new_plane_rows(&p->source, s->cells);
    }
    if (schedule->packs_ahead &&
        (schedule->weights_are_far || (s->cell_block == 0 && schedule->cell_parts <= schedule->workers)))
        far.weights = (dc_matrix){o->weights.data, 1, s->panels.count * schedule->depth * schedule->panel, 0};
    if (schedule->result_is_far || (dc_result_in_place(p) && s->depth.first == 0))
        far.result = (dc_matrix){o->result.data, s->cells.count, s->channels.count, o->result.row_step};
    const dc_map *addend = &p->call->finish.addend;
    if (addend->data && dc_result_in_place(p) && s->depth.first == 0)
        far.addend = (dc_matrix){dc_pixels_from(addend, s->cells.first).data + s->channels.first, s->cells.count,
                                 s->channels.count, addend->pitch};
    return far;
}

DC_INLINE void list_moved(dc_ahead *ahead, const dc_matrix *m, ptrdiff_t distance) {
    if (m->rows) dc_list_lines(ahead, (dc_matrix){m->data + distance, m->rows, m->columns, m->pitch});
}

static void list_point(dc_ahead *ahead, const dc_nhwc_product *p, const far_parts *far, const operands *o,
                       ptrdiff_t point) {
    list_moved(ahead, &far->source, point * o->source.point_step);
    if (dc_first_at_weights(p, point))
        list_moved(ahead, &far->weights, dc_weight_point(p, point) * o->weights.point_step);
    list_moved(ahead, &far->result, point * o->result.point_step);
    list_moved(ahead, &far->addend, 0);
}

/* While a few points are multiplied, the next points' matrices are prefetched, and a share of the next weights to pack.
 */
static void multiply(const job *j, int worker, const step *now, const operands *o, const step *next) {
    const dc_nhwc_product *p = j->product;
    const dc_nhwc_schedule *s = p->schedule;
    operands following = next->task < 0 ? *o : operands_of(j, worker, next);
    far_parts far = far_parts_of(j, now, o), far_next = far_parts_of(j, next, &following);
    dc_matrix unpacked = {0};
    if (!s->packs_ahead && next->task >= 0 && next->cell_blocks > 0)
        unpacked = dc_weights_of(p, next->panels, next->depth);

    bool in_place = dc_result_in_place(p), completes = now->depth.first + now->depth.count == p->depth;
    dc_prefetcher prefetcher;
    dc_panel_product m = {.a_row = o->source.row_step,
                          .a_depth = o->source.column_step,
                          .b_row = s->panel,
                          .c_row = o->result.row_step,
                          .rows = now->cells.count,
                          .depth = now->depth.count,
                          .mode = now->depth.first > 0 ? DC_ACCUMULATE : DC_OVERWRITE,
                          .pixel = now->cells.first,
                          .prefetcher = &prefetcher};
    if (in_place && p->call->mode == DC_ACCUMULATE) m.mode = DC_ACCUMULATE;
    if (in_place && completes && dc_finishes_in_registers(&p->call->finish)) m.finish = &p->call->finish;
    ptrdiff_t tiles = dc_ceil_div(m.rows, j->tile_rows) * now->panels.count;
    dc_panel_cursor first = dc_panel_at(p, now->panels.first);
    ptrdiff_t at_once = dc_points_in_a_list(p, tiles * m.depth), lists = dc_ceil_div(p->points, at_once);
    dc_ahead ahead;
    for (ptrdiff_t point = 0, listed = 0; point < p->points; point++) {
        if (point == listed) {
            ahead.count = 0;
            listed = dc_min(point + at_once, p->points);
            for (ptrdiff_t i = point + at_once; i < listed + at_once; i++)
                list_point(&ahead, p, i < p->points ? &far : &far_next, i < p->points ? o : &following,
                           i < p->points ? i : i - p->points);
            if (unpacked.rows) dc_list_lines(&ahead, dc_share_of_rows(unpacked, lists, point / at_once));
            prefetcher = dc_prefetcher_for(&ahead, tiles * (listed - point), m.depth);
        }
        dc_panel_cursor panel = first;
        const float *source = o->source.data + point * o->source.point_step;
        m.b = o->weights.data + dc_weight_point(p, point) * o->weights.point_step;
        for (ptrdiff_t i = 0; i < now->panels.count; i++, dc_next_panel(p, &panel), m.b += s->depth * s->panel) {
            m.a = source + (panel.group * p->depth + now->depth.first) * m.a_depth;
            m.c = o->result.data + point * o->result.point_step + panel.channel - first.channel;
            m.columns = panel.columns;
            m.channel = panel.channel;
            dc_multiply_panel(&m);
        }
    }
}

static void run_step(const job *j, int worker, const step *now, const step *next, ptrdiff_t *made_cell) {
    const dc_nhwc_product *p = j->product;
    operands o = operands_of(j, worker, now);
    if (now->cells.first != *made_cell && !j->layout.source.shared) dc_source_rows(p, now->cells, o.source);
    *made_cell = now->cells.first;
    if (!p->schedule->packs_ahead) pack_block(j, now->block, o.weights);
    multiply(j, worker, now, &o, next);
    if (now->depth.first + now->depth.count < p->depth) return;

    dc_patch written = {
        .first_pixel = now->cells.first, .width = now->cells.count, .rows = 1, .channels = now->channels};
    if (p->schedule->method == DC_WINOGRAD)
        dc_write_tiles(p, now->cells, now->channels, o.result, dc_own_scratch(p->call, worker), now->part);
    else if (!dc_result_in_place(p))
        dc_scatter_cells(p, now->cells, now->channels, o.result);
    else if (!dc_finishes_in_registers(&p->call->finish))
        dc_finish_patch(&p->call->finish, &p->result.map, written, now->part);
}

static void run_tasks(const void *context, int worker, dc_queue *queue) {
    const job *j = context;
    ptrdiff_t made_cell = -1; /* the first of the cells whose source rows this worker holds */
    for (ptrdiff_t task; (task = dc_take(queue)) >= 0;) {
        step now = first_step(j, task);
        for (bool more = now.cell_blocks > 0; more;) {
            step next = now;
            more = advance(j, &next);
            if (!more) next = first_step(j, dc_peek(queue));
            run_step(j, worker, &now, &next, &made_cell);
            now = next;
        }
    }
}

void dc_run_results(const dc_nhwc_product *p) {
    const dc_nhwc_schedule *s = p->schedule;
    job j = job_of(p);
    ptrdiff_t rounds = j.layout.source.shared ? dc_ceil_div(p->cells, s->cells * s->cell_parts) : 1;
    for (ptrdiff_t i = 0; i < rounds; i++) {
        j.cells = dc_part((dc_range){0, p->cells}, 1, rounds, i);
        if (j.layout.source.shared) dc_share_tiles(p, &p->source, j.cells, dc_block_in(p, &j.layout.source, 0));
        dc_share_out(s->workers, s->cell_parts * (s->by_columns ? j.column_blocks : 1), run_tasks, &j);
    }
}
