/* [crop]. Stock's has no backward pass, which is right only when no layer before it learns. */
#include "plugin/layers/passes.h"
#include "plugin/view.h"

/* The last forward pass's choice, kept in `indexes`. */
enum { FLIPPED, TOP, LEFT, CHOICES };

/* Where a row of the output starts in the input, and the step from there. */
static ptrdiff_t row_start(const layer *l, size_t row, ptrdiff_t *step) {
    ptrdiff_t plane = (ptrdiff_t)row / l->out_h, y = (ptrdiff_t)row % l->out_h + l->indexes[TOP];
    *step = l->indexes[FLIPPED] ? -1 : 1;
    return (plane * l->h + y) * l->w + (l->indexes[FLIPPED] ? l->w - 1 - l->indexes[LEFT] : l->indexes[LEFT]);
}

static size_t rows_of(const layer *l) { return dc_all_outputs(l) / (size_t)l->out_w; }

static void forward(layer l, network_state state) {
    int spare_rows = l.h - l.out_h, spare_columns = l.w - l.out_w;
    l.indexes[FLIPPED] = state.train && l.flip && rand() % 2;
    l.indexes[TOP] = state.train ? rand() % (spare_rows + 1) : spare_rows / 2;
    l.indexes[LEFT] = state.train ? rand() % (spare_columns + 1) : spare_columns / 2;
    for (size_t row = 0; row < rows_of(&l); row++) {
        ptrdiff_t step;
        const float *x = state.input + row_start(&l, row, &step);
        float *y = l.output + row * (size_t)l.out_w;
        for (int j = 0; j < l.out_w; j++) y[j] = l.noadjust ? x[j * step] : 2 * x[j * step] - 1;
    }
}

static void backward(layer l, network_state state) {
    float *delta = dc_input_to_add_to(&l, &state);
    for (size_t row = 0; delta && l.delta && row < rows_of(&l); row++) {
        ptrdiff_t step;
        float *dx = delta + row_start(&l, row, &step);
        const float *dy = l.delta + row * (size_t)l.out_w;
        for (int j = 0; j < l.out_w; j++) dx[j * step] += l.noadjust ? dy[j] : 2 * dy[j];
    }
}

static void prepare(layer *l, int index) {
    l->indexes = dc_reallocate(l->indexes, CHOICES * sizeof *l->indexes, index);
    if (index > 0) dc_reserve(&l->delta, dc_all_outputs(l), index);
}

const dc_passes dc_crop_passes = {forward, backward, prepare};

DC_HOOK(void, resize_crop_layer, (layer * l, int w, int h)) {
    DC_STOCK(resize_crop_layer)(l, w, h);
    if (l->delta && dc_plugin_enabled()) dc_reserve(&l->delta, dc_all_outputs(l), l->index);
}
