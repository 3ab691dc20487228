#include "conv/geometry.h"

#include <limits.h>

dc_range dc_axis_reach(const dc_axis *axis, dc_range cells) {
    ptrdiff_t spread = dc_max(axis->taps - 1, 0) * axis->tap_step;
    return (dc_range){axis->origin + cells.first * axis->step + dc_min(spread, 0),
                      (cells.count - 1) * axis->step + dc_max(spread, -spread) + 1};
}

static dc_axis kernel_axis(int extent, int size, int stride, int padding, int dilation) {
    return (dc_axis){.extent = extent,
                     .cells = (ptrdiff_t)dc_conv_extent(extent, size, stride, padding, dilation),
                     .origin = -padding,
                     .step = stride,
                     .taps = size,
                     .tap_step = dilation};
}

static bool fits_int(ptrdiff_t a, ptrdiff_t b, ptrdiff_t c, ptrdiff_t d) {
    return (double)a * (double)b * (double)c * (double)d <= INT_MAX;
}

dc_status dc_geometry_of(dc_conv_shape *s, dc_geometry *out) {
    int *defaulted[] = {&s->groups, &s->stride_y, &s->stride_x, &s->dilation};
    for (int i = 0; i < 4; i++) {
        if (*defaulted[i] < 0) return DC_INVALID;
        if (*defaulted[i] == 0) *defaulted[i] = 1;
    }
    if (s->batch < 1 || s->channels < 1 || s->height < 1 || s->width < 1 || s->filters < 1 || s->size_y < 1 ||
        s->size_x < 1 || s->padding_y < 0 || s->padding_x < 0 || s->channels % s->groups || s->filters % s->groups)
        return DC_INVALID;
    dc_geometry g = {.batch = s->batch,
                     .groups = s->groups,
                     .channels = s->channels / s->groups,
                     .filters = s->filters / s->groups,
                     .y = kernel_axis(s->height, s->size_y, s->stride_y, s->padding_y, s->dilation),
                     .x = kernel_axis(s->width, s->size_x, s->stride_x, s->padding_x, s->dilation)};
    if (g.y.cells < 1 || g.x.cells < 1) return DC_INVALID;
    if (!fits_int(1, s->channels, s->height, s->width) || !fits_int(1, s->filters, g.y.cells, g.x.cells) ||
        !fits_int(s->filters, g.channels, s->size_y, s->size_x) || s->batch > 1 << 20)
        return DC_UNSUPPORTED;
    *out = g;
    return DC_OK;
}

static dc_geometry geometry_or_zero(const dc_conv_shape *shape) {
    dc_conv_shape copy = *shape;
    dc_geometry g = {0};
    dc_geometry_of(&copy, &g);
    return g;
}

int dc_conv_out_height(const dc_conv_shape *shape) { return (int)geometry_or_zero(shape).y.cells; }
int dc_conv_out_width(const dc_conv_shape *shape) { return (int)geometry_or_zero(shape).x.cells; }

/* Input pixel i gets w[t] * dy[(i - origin - t * tap_step) / step] from each tap t for which that division is exact. */
dc_phase dc_phase_of(const dc_axis *axis, ptrdiff_t index) {
    ptrdiff_t cells = dc_ceil_div(axis->extent - index, axis->step);
    dc_phase phase = {.dy = {.extent = axis->cells, .cells = cells, .step = 1},
                      .dx = {.extent = axis->extent, .cells = cells, .origin = index, .step = axis->step, .taps = 1}};
    for (ptrdiff_t t = 0; t < axis->taps; t++) {
        ptrdiff_t distance = index - axis->origin - t * axis->tap_step;
        if (distance % axis->step) continue;
        if (phase.dy.taps == 0) phase.first_tap = t, phase.dy.origin = distance / axis->step;
        if (phase.dy.taps == 1)
            phase.tap_step = t - phase.first_tap, phase.dy.tap_step = distance / axis->step - phase.dy.origin;
        phase.dy.taps++;
    }
    return phase;
}
