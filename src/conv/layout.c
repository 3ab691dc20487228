/* Places a product's buffers in scratch. */
#include "conv/product.h"

static ptrdiff_t slots_of(const dc_product *p, const dc_schedule *s, int operand) {
    if (operand == DC_C || s->keeping[operand] == DC_LAST_BLOCK) return 1;
    ptrdiff_t outer = dc_block_count(p, s, dc_outer_of(operand)), depth = dc_block_count(p, s, DC_DEPTH);
    return s->keeping[operand] == DC_SHARED ? p->groups * outer * depth : dc_stays(s, operand) ? depth : outer * depth;
}

dc_layout dc_layout_of(const dc_product *p, const dc_schedule *s) {
    dc_layout l = {.worker_floats = DC_AHEAD_FLOATS};
    for (int o = 0; o < DC_OPERANDS; o++) {
        int lines = dc_lines_of(p, o), lanes = dc_lanes_of(p, o);
        l.blocks[o].line = s->block[lanes] <= 64 ? s->block[lanes] : dc_staggered(s->block[lanes]);
        l.blocks[o].point = dc_staggered(s->block[lines] * l.blocks[o].line);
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
