#include "conv/reference.h"

#include "conv/geometry.h"

#include <string.h>

/* Every product of one weight, between one input plane and one output plane. */
static void one_weight(const dc_geometry *g, dc_pass pass, ptrdiff_t r, ptrdiff_t s, double *x, double *w, double *y) {
    double weight = *w, sum = 0;
    ptrdiff_t left = g->x.origin + s * g->x.tap_step, step = g->x.step;
    ptrdiff_t first = dc_max(0, dc_ceil_div(-left, step));
    ptrdiff_t end = dc_min(g->x.cells, dc_ceil_div(g->x.extent - left, step));
    for (ptrdiff_t p = 0; p < g->y.cells; p++) {
        ptrdiff_t row = g->y.origin + p * g->y.step + r * g->y.tap_step;
        if (row < 0 || row >= g->y.extent) continue;
        for (ptrdiff_t q = first; q < end; q++) {
            double *in = &x[row * g->x.extent + left + q * step], *out = &y[p * g->x.cells + q];
            if (pass == DC_FORWARD) *out += weight * *in;
            if (pass == DC_BACKWARD_INPUT) *in += weight * *out;
            if (pass == DC_BACKWARD_WEIGHTS) sum += *in * *out;
        }
    }
    if (pass == DC_BACKWARD_WEIGHTS) *w += sum;
}

void dc_reference_conv(const dc_conv_shape *shape, dc_pass pass, double *x, double *w, double *y) {
    dc_conv_shape s = *shape;
    dc_geometry g;
    if (dc_geometry_of(&s, &g) != DC_OK) return;
    if (pass == DC_FORWARD) memset(y, 0, dc_output_floats(&g) * sizeof *y);
    if (pass == DC_BACKWARD_INPUT) memset(x, 0, dc_input_floats(&g) * sizeof *x);
    if (pass == DC_BACKWARD_WEIGHTS) memset(w, 0, dc_weight_floats(&g) * sizeof *w);
    for (ptrdiff_t n = 0; n < s.batch; n++)
        for (ptrdiff_t k = 0; k < s.filters; k++)
            for (ptrdiff_t c = 0; c < g.channels; c++) {
                double *in = x + (n * s.channels + k / g.filters * g.channels + c) * s.height * s.width;
                double *out = y + (n * s.filters + k) * g.y.cells * g.x.cells;
                double *kernel = w + (k * g.channels + c) * s.size_y * s.size_x;
                for (ptrdiff_t t = 0; t < g.y.taps * g.x.taps; t++)
                    one_weight(&g, pass, t / s.size_x, t % s.size_x, in, kernel + t, out);
            }
}
