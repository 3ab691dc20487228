/* The weight gradient, whose sum runs over the cells. A small gradient is made whole by each part of the cells, and the
 * parts are then added in a fixed order. A large one goes by columns: each task makes one block of it. */
#include "base/parallel.h"
#include "conv/nhwc/cells.h"
#include "conv/nhwc/passes.h"
#include "conv/nhwc/weights.h"

typedef struct job {
    const dc_nhwc_product *product;
    dc_nhwc_layout layout;
    ptrdiff_t depth_blocks, blocks;
    const dc_nhwc_stream *stream;
    const dc_nhwc_product *dx;
    /* By columns: the present cells. */
    dc_range cells;
    dc_matrices source, result;
} job;

/* A block of the gradient, and the cells that add to it. */
typedef struct block {
    dc_range panels, depth;
    dc_matrices sums, source, result;
    ptrdiff_t cells;
    dc_write mode;
    bool far_source, far_result, far_sums; /* to be prefetched */
    dc_matrix later[2];                    /* more to prefetch */
    int later_count;
} block;

/* Lists what a run of cells needs at one point. Past the last point come the cells after the block's. */
static void list_run(dc_ahead *ahead, const dc_nhwc_product *p, const block *b, ptrdiff_t point, dc_range cells) {
    if (!b->far_source && !b->far_result && !b->far_sums) return;
    dc_range channels = dc_panel_channels(p, b->panels);
    ptrdiff_t group = b->panels.first / p->group_panels;
    ptrdiff_t more_groups = (b->panels.first + b->panels.count - 1) / p->group_panels - group;
    float *source = b->source.data + point * b->source.point_step + cells.first * b->source.row_step;
    float *result = b->result.data + point * b->result.point_step + cells.first * b->result.row_step;
    if (b->far_source)
        dc_list_lines(ahead, (dc_matrix){source + group * p->depth + b->depth.first, cells.count,
                                         more_groups * p->depth + b->depth.count, b->source.row_step});
    if (b->far_result)
        dc_list_lines(ahead, (dc_matrix){result + channels.first, cells.count, channels.count, b->result.row_step});
    if (b->far_sums && cells.first == 0 && dc_first_at_weights(p, point))
        dc_list_lines(ahead, (dc_matrix){b->sums.data + dc_weight_point(p, point) * b->sums.point_step, b->depth.count,
                                         channels.count, b->sums.row_step});
}

static void multiply_block(const dc_nhwc_product *p, const block *b) {
    dc_prefetcher prefetcher;
    dc_panel_product m = {.a_row = b->source.column_step,
                          .a_depth = b->source.row_step,
                          .b_row = b->result.row_step,
                          .c_row = b->sums.row_step,
                          .rows = b->depth.count,
                          .prefetcher = &prefetcher};
    dc_panel_cursor first = dc_panel_at(p, b->panels.first);
    ptrdiff_t runs = dc_ceil_div(b->cells, DC_LONGEST_RUN), run = dc_ceil_div(b->cells, runs);
    ptrdiff_t tiles = b->panels.count * dc_ceil_div(m.rows, dc_panel_rows(p->schedule->panel, DC_LANES, DC_REGISTERS));
    ptrdiff_t at_once = runs > 1 ? 1 : dc_points_in_a_list(p, tiles * run),
              lists = dc_ceil_div(p->points * runs, at_once);
    dc_ahead ahead;
    for (ptrdiff_t point = 0, done = 0; point < p->points; point++)
        for (ptrdiff_t cell = 0; cell < b->cells; cell += run, done++) {
            m.depth = dc_min(run, b->cells - cell);
            m.mode = cell > 0 || !dc_first_at_weights(p, point) ? DC_ACCUMULATE : b->mode;
            if (done % at_once == 0) {
                ahead.count = 0;
                if (cell + run < b->cells || (p->points == 1 && !p->schedule->by_columns))
                    list_run(&ahead, p, b, point, (dc_range){cell + m.depth, run});
                else
                    for (ptrdiff_t i = point + at_once; i < dc_min(point + 2 * at_once, p->points); i++)
                        list_run(&ahead, p, b, i, (dc_range){0, run});
                for (int i = 0; i < b->later_count; i++)
                    dc_list_lines(&ahead, dc_share_of_rows(b->later[i], lists, done / at_once));
                prefetcher = dc_prefetcher_for(&ahead, tiles * at_once, b->cells - (runs - 1) * run);
            }
            const float *source = b->source.data + point * b->source.point_step + cell * m.a_depth;
            const float *result = b->result.data + point * b->result.point_step + cell * m.b_row;
            dc_panel_cursor panel = first;
            for (ptrdiff_t i = 0; i < b->panels.count; i++, dc_next_panel(p, &panel)) {
                m.a = source + (panel.group * p->depth + b->depth.first) * m.a_row;
                m.b = result + panel.channel;
                m.c = b->sums.data + dc_weight_point(p, point) * b->sums.point_step + panel.channel - first.channel;
                m.columns = panel.columns;
                dc_multiply_panel(&m);
            }
        }
}

static void add_block(const dc_nhwc_product *p, const block *b) {
    dc_panel_cursor panel = dc_panel_at(p, b->panels.first);
    dc_matrices from = b->sums;
    for (ptrdiff_t i = 0; i < b->panels.count; i++, from.data += panel.columns, dc_next_panel(p, &panel))
        dc_add_panel(p, b->panels.first + i, b->depth, from);
}

static block nth_block(const job *j, ptrdiff_t index) {
    const dc_nhwc_product *p = j->product;
    return (block){.panels = dc_nth_block(p->panels, p->schedule->panels, index / j->depth_blocks),
                   .depth = dc_nth_block(p->depth, p->schedule->depth, index % j->depth_blocks)};
}

/* ---- By columns. ---- */

static void make_blocks(const void *context, int worker, dc_queue *queue) {
    const job *j = context;
    const dc_nhwc_product *p = j->product;
    for (ptrdiff_t task; (task = dc_take(queue)) >= 0;) {
        block b = nth_block(j, task);
        b.later[0] = dc_weights_of(p, b.panels, b.depth);
        b.later_count = b.later[0].rows > 0;
        b.far_source = p->schedule->source_is_far;
        b.far_result = p->schedule->result_is_far || b.depth.first == 0;
        b.far_sums = p->schedule->weights_are_far && p->points > 1;
        b.sums = dc_block_in(p, &j->layout.weights, worker);
        b.source = j->source;
        b.result = j->result;
        b.cells = j->cells.count;
        multiply_block(p, &b);
        add_block(p, &b);
    }
}

static void gather_part(const void *context, ptrdiff_t part) {
    const job *j = context;
    dc_range cells = dc_part(j->cells, 1, j->product->schedule->workers, part);
    dc_matrices to = j->source;
    to.data += (cells.first - j->cells.first) * to.row_step;
    dc_gather_cells(j->product, cells, to);
}

static void run_by_columns(job *j) {
    const dc_nhwc_product *p = j->product;
    const dc_nhwc_schedule *s = p->schedule;
    for (ptrdiff_t i = 0, rounds = dc_ceil_div(p->cells, s->cells); i < rounds; i++) {
        j->cells = dc_part((dc_range){0, p->cells}, 1, rounds, i);
        j->source = dc_source_in_place(p) ? dc_pixels_from(&p->source.map, j->cells.first)
                                          : dc_block_in(p, &j->layout.source, 0);
        j->result = dc_result_in_place(p) ? dc_pixels_from(&p->result.map, j->cells.first)
                                          : dc_block_in(p, &j->layout.result, 0);
        if (s->method == DC_WINOGRAD) {
            dc_share_tiles(p, &p->source, j->cells, j->source);
            dc_share_tiles(p, &p->result, j->cells, j->result);
        } else if (s->method == DC_GATHERED) {
            dc_each_worker(s->workers, gather_part, j);
        }
        dc_share_out(s->workers, j->blocks, make_blocks, j);
    }
}

/* ---- By parts of the cells. ---- */

static dc_matrices sums_of(const job *j, ptrdiff_t part) {
    ptrdiff_t each = dc_parts_each(j->product->schedule);
    dc_matrices sums = dc_block_in(j->product, &j->layout.weights, part / each);
    sums.data += part % each * j->product->weight_points * sums.point_step;
    return sums;
}

static block whole_block(const job *j, int worker, ptrdiff_t part, dc_range cells) {
    const dc_nhwc_product *p = j->product;
    return (block){.panels = {0, p->panels},
                   .depth = {0, p->depth},
                   .sums = sums_of(j, part),
                   .source = dc_source_rows(p, cells, dc_block_in(p, &j->layout.source, worker)),
                   .result = dc_block_in(p, &j->layout.result, worker),
                   .cells = cells.count};
}

static void sum_cells(const job *j, block *b, dc_range cells) {
    const dc_nhwc_product *p = j->product;
    b->far_source = p->points > 1 ? p->schedule->source_is_far : dc_source_in_place(p);
    b->far_result = p->points == 1 || p->schedule->result_is_far;
    b->far_sums = p->points > 1 && p->schedule->weights_are_far;
    if (dc_result_in_place(p))
        b->result = dc_pixels_from(&p->result.map, cells.first);
    else
        dc_read_tiles(&p->result, cells, (dc_range){0, p->result.map.channels}, b->result);
    multiply_block(p, b);
}

/* The two products share the prefetching of the next cells' four maps. */
static void stream_cells(const job *j, block *b, dc_range cells, ptrdiff_t part) {
    const dc_nhwc_product *p = j->product;
    const dc_unfinish *output = j->stream->output;
    dc_range next = {cells.first + cells.count, cells.count};
    if (output)
        dc_denormalise_into(output, cells, b->result.data, b->result.row_step);
    else
        b->result = dc_pixels_from(&p->result.map, cells.first);
    b->later[b->later_count++] = dc_pixel_rows(output ? &output->z : &p->result.map, next);
    if (j->dx) b->later[b->later_count++] = dc_pixel_rows(&j->dx->result.map, next);
    multiply_block(p, b);
    if (!j->dx) return;

    dc_ahead ahead;
    ahead.count = 0;
    dc_list_lines(&ahead, dc_pixel_rows(&p->source.map, next));
    if (output) dc_list_lines(&ahead, dc_pixel_rows(&output->g, next));
    dc_multiply_rows(j->dx, b->result, dc_pixels_from(&j->dx->result.map, cells.first), cells.count, &ahead);
    dc_deactivate_input(j->stream, cells, part);
}

static void sum_parts(const void *context, int worker, dc_queue *queue) {
    const job *j = context;
    const dc_nhwc_product *p = j->product;
    for (ptrdiff_t part; (part = dc_take(queue)) >= 0;) {
        dc_range mine = dc_part((dc_range){0, p->cells}, 1, p->schedule->cell_parts, part);
        for (dc_range rest = mine; rest.count > 0;) {
            dc_range cells = {rest.first, dc_min(rest.count, p->schedule->cells)};
            block b = whole_block(j, worker, part, cells);
            b.mode = rest.first == mine.first ? DC_OVERWRITE : DC_ACCUMULATE;
            if (j->stream)
                stream_cells(j, &b, cells, part);
            else
                sum_cells(j, &b, cells);
            rest = dc_after(rest, cells.count);
        }
    }
}

static void add_parts(const void *context, ptrdiff_t index) {
    const job *j = context;
    const dc_nhwc_product *p = j->product;
    block b = nth_block(j, index);
    dc_range channels = dc_panel_channels(p, b.panels);
    b.sums = sums_of(j, index * p->schedule->cell_parts / j->blocks); /* most likely this worker's own */
    float *totals = b.sums.data;
    b.sums.data += b.depth.first * b.sums.row_step + channels.first;
    for (ptrdiff_t part = 0; part < p->schedule->cell_parts; part++) {
        ptrdiff_t distance = sums_of(j, part).data - totals;
        for (ptrdiff_t point = 0; distance != 0 && point < p->weight_points; point++)
            for (ptrdiff_t i = 0; i < b.depth.count; i++) {
                float *row = b.sums.data + point * b.sums.point_step + i * b.sums.row_step;
                for (ptrdiff_t c = 0; c < channels.count; c += DC_LANES) {
                    dc_vprefetch(row + distance + c + b.sums.point_step);
                    dc_vstore_padded(row + c, dc_vload(row + c) + dc_vload(row + distance + c), channels.count - c);
                }
            }
    }
    add_block(p, &b);
}

void dc_run_weight_gradient(const dc_nhwc_product *p, const dc_nhwc_stream *stream, const dc_nhwc_product *dx) {
    const dc_nhwc_schedule *s = p->schedule;
    job j = {.product = p,
             .stream = stream,
             .dx = dx,
             .layout = dc_nhwc_layout_of(p),
             .depth_blocks = dc_ceil_div(p->depth, s->depth)};
    j.blocks = j.depth_blocks * dc_ceil_div(p->panels, s->panels);
    if (s->by_columns) {
        run_by_columns(&j);
        return;
    }
    dc_share_out(s->workers, s->cell_parts, sum_parts, &j);
    dc_parallel(j.blocks > 1 ? s->workers : 1, j.blocks, add_parts, &j);
}
