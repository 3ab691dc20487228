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

/* One block of cells, on one worker. */
typedef struct work {
    const job *job;
    int worker;
    ptrdiff_t part;
    dc_range cells;
    dc_matrices source;
    bool weights_are_far; /* not in this core's cache */
} work;

static void multiply_block(const work *w, ptrdiff_t block, dc_matrices result) {
    const job *j = w->job;
    const dc_nhwc_product *p = j->product;
    const dc_nhwc_schedule *s = p->schedule;
    dc_range panels = panels_of(j, block), depth = depth_of(j, block);
    ptrdiff_t tiles = dc_ceil_div(w->cells.count, j->tile_rows) * panels.count * p->points;
    bool is_last = block + 1 == j->column_blocks * j->depth_blocks;
    dc_prefetcher ahead = {0};
    dc_matrices weights;
    if (s->packs_ahead) {
        weights = packed_block(j, block);
        if (w->weights_are_far)
            ahead = dc_prefetcher_for(weights.data + s->depth * s->panel, 1, j->layout.weights.floats, 0, tiles);
    } else {
        weights = dc_block_in(p, &j->layout, &j->layout.weights, w->worker);
        pack_block(j, block, weights);
        if (!is_last) ahead = dc_weights_ahead(p, panels_of(j, block + 1), depth_of(j, block + 1), tiles);
    }

    bool in_place = dc_result_in_place(p), completes = depth.first + depth.count == p->depth;
    dc_panel_product m = {.a_row = w->source.row_step,
                          .a_depth = w->source.column_step,
                          .b_row = s->panel,
                          .c_row = result.row_step,
                          .rows = w->cells.count,
                          .depth = depth.count,
                          .mode = depth.first > 0 ? DC_ACCUMULATE : DC_OVERWRITE,
                          .pixel = w->cells.first,
                          .prefetcher = ahead.left ? &ahead : NULL};
    if (in_place && p->call->mode == DC_ACCUMULATE) m.mode = DC_ACCUMULATE;
    if (in_place && completes && dc_finishes_in_registers(&p->call->finish)) m.finish = &p->call->finish;
    dc_panel_cursor first = dc_panel_at(p, panels.first);
    for (ptrdiff_t point = 0; point < p->points; point++) {
        dc_panel_cursor panel = first;
        m.b = weights.data + point * weights.point_step;
        for (ptrdiff_t i = 0; i < panels.count; i++, dc_next_panel(p, &panel), m.b += s->depth * s->panel) {
            m.a = w->source.data + point * w->source.point_step + (panel.group * p->depth + depth.first) * m.a_depth;
            m.c = result.data + point * result.point_step + panel.channel - first.channel;
            m.columns = panel.columns;
            m.channel = panel.channel;
            dc_multiply_panel(&m);
        }
    }
}

static void make_columns(const work *w, ptrdiff_t column_block) {
    const job *j = w->job;
    const dc_nhwc_product *p = j->product;
    ptrdiff_t first = column_block * j->depth_blocks;
    dc_range channels = dc_panel_channels(p, panels_of(j, first));
    dc_matrices result = dc_block_in(p, &j->layout, &j->layout.result, w->worker);
    if (dc_result_in_place(p)) {
        result = dc_pixels_from(&p->result.map, w->cells.first);
        result.data += channels.first;
    }
    for (ptrdiff_t block = first; block < first + j->depth_blocks; block++) multiply_block(w, block, result);

    if (p->schedule->method == DC_WINOGRAD)
        dc_write_tiles(p, w->cells, channels, result, dc_worker_scratch(p, &j->layout, w->worker), w->part);
    else if (!dc_result_in_place(p))
        dc_scatter_cells(p, w->cells, channels, result);
    else if (!dc_finishes_in_registers(&p->call->finish))
        dc_finish_patch(&p->call->finish, &p->result.map, (dc_patch){w->cells.first, w->cells.count, 1, channels},
                        w->part);
}

static void run_task(const job *j, int worker, ptrdiff_t task) {
    const dc_nhwc_product *p = j->product;
    const dc_nhwc_schedule *s = p->schedule;
    dc_range columns = s->by_columns ? (dc_range){task % j->column_blocks, 1} : (dc_range){0, j->column_blocks};
    work w = {.job = j, .worker = worker, .part = s->by_columns ? task / j->column_blocks : task};
    dc_range cells = dc_part(j->cells, j->layout.source.shared ? 1 : j->tile_rows, s->cell_parts, w.part);
    dc_matrices room = dc_block_in(p, &j->layout, &j->layout.source, worker);
    ptrdiff_t blocks = dc_ceil_div(cells.count, s->cells);
    for (ptrdiff_t i = 0; i < blocks; i++) {
        w.cells = dc_part(cells, j->tile_rows, blocks, i);
        w.weights_are_far = j->layout.packed > 32768;
        if (j->layout.source.shared) {
            w.source = room;
            w.source.data += (w.cells.first - j->cells.first) * room.row_step;
        } else {
            w.source = dc_source_rows(p, w.cells, room);
        }
        for (ptrdiff_t k = 0; k < columns.count; k++) make_columns(&w, columns.first + k);
    }
}

static void run_tasks(const void *context, int worker, dc_queue *queue) {
    for (ptrdiff_t task; (task = dc_take(queue)) >= 0;) run_task(context, worker, task);
}

void dc_run_results(const dc_nhwc_product *p) {
    const dc_nhwc_schedule *s = p->schedule;
    job j = job_of(p);
    dc_clear_outside_pixel(p, &j.layout);
    ptrdiff_t rounds = j.layout.source.shared ? dc_ceil_div(p->cells, s->cells * s->cell_parts) : 1;
    for (ptrdiff_t i = 0; i < rounds; i++) {
        j.cells = dc_part((dc_range){0, p->cells}, 1, rounds, i);
        if (j.layout.source.shared)
            dc_share_tiles(p, &p->source, j.cells, dc_block_in(p, &j.layout, &j.layout.source, 0));
        dc_share_out(s->workers, s->cell_parts * (s->by_columns ? j.column_blocks : 1), run_tasks, &j);
    }
}
