#include "data/images/resample.h"

#include "data/images/kernels.h"
#include "simd/isa.h"

#include <math.h>

DC_ISA_TABLE(dc_pixel_kernels, dc_pixel_loops);

const dc_pixel_kernels *dc_pixel_kernels_in_use(void) { return dc_pixel_loops[dc_isa_default()]; }

void dc_view_move(dc_view *view, int right, int down) {
    view->x.start -= (float)right * view->x.per_column + (float)down * view->x.per_row;
    view->y.start -= (float)right * view->y.per_column + (float)down * view->y.per_row;
}

/* The same places in an image that was decoded at a reduced scale. A bound within the image stays within it. */
static dc_coordinate reduced(dc_coordinate full, int full_length, int length) {
    if (length == full_length) return full;
    float scale = (float)length / (float)full_length, offset = (scale - 1) / 2;
    dc_coordinate result = {.start = full.start * scale + offset,
                            .per_column = full.per_column * scale,
                            .per_row = full.per_row * scale,
                            .low = full.low * scale + offset,
                            .high = full.high * scale + offset};
    if (full.low >= 0) result.low = fmaxf(result.low, 0);
    if (full.high <= (float)full_length - 1) result.high = fminf(result.high, (float)length - 1);
    return result;
}

void dc_resample(const dc_view *view, dc_planes out, dc_rectangle part) {
    dc_view stored = *view;
    stored.x = reduced(view->x, view->image->full_width, view->image->width);
    stored.y = reduced(view->y, view->image->full_height, view->image->height);
    const dc_colour_shift *shift = view->shift;
    if (shift && shift->hue == 0 && shift->saturation == 1 && shift->exposure == 1) stored.shift = NULL;
    dc_pixel_kernels_in_use()->resample(&stored, out, part);
}
