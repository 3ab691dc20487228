#include "data/images/fit.h"

#include "base/integers.h"

#include <limits.h>
#include <math.h>

static int in_proportion(int side, int to, int from) {
    return (int)dc_min(dc_max((ptrdiff_t)side * to / from, 1), INT_MAX / 2);
}

dc_rectangle dc_fit_place(dc_fit fit, int image_width, int image_height, int width, int height) {
    dc_rectangle place = {.width = width, .height = height};
    if (fit == DC_FIT_LETTERBOX) {
        if ((float)width / (float)image_width < (float)height / (float)image_height)
            place.height = in_proportion(image_height, width, image_width);
        else
            place.width = in_proportion(image_width, height, image_height);
    } else if (fit == DC_FIT_CENTRE_CROP) {
        int shorter = (int)dc_min(image_width, image_height);
        place.width = in_proportion(image_width, width, shorter);
        place.height = in_proportion(image_height, width, shorter);
    }
    place.left = (width - place.width) / 2;
    place.top = (height - place.height) / 2;
    return place;
}

/* resize_image gives its last row only the upper of its two neighbours. Where rounding puts that row just above the
 * image's last, the upper one's weight is near 0, and the row comes out black. */
static void darken_last_row(const dc_view *view, dc_rectangle place, dc_planes out, dc_rectangle part) {
    float last = (float)(place.height - 1) * view->y.per_row;
    float weight = 1 - (last - floorf(last));
    for (int c = 0; c < out.channels; c++) {
        for (int y = place.top + place.height - 1; y < part.top + part.height; y++) {
            float *row = dc_planes_row(out, c, y);
            for (int x = part.left; x < part.left + part.width; x++) row[x] *= weight;
        }
    }
}

void dc_image_fit(const dc_image *image, dc_fit fit, dc_planes out) {
    int width = image->full_width, height = image->full_height;
    dc_rectangle place = dc_fit_place(fit, width, height, out.width, out.height);
    dc_view view = {.image = image,
                    .x = {.per_column = dc_corner_step(width, place.width), .high = (float)width - 1},
                    .y = {.per_row = dc_corner_step(height, place.height), .high = (float)height - 1}};
    dc_view_move(&view, place.left, place.top);
    dc_rectangle part = dc_whole(out);
    if (fit == DC_FIT_LETTERBOX) {
        part = place;
        for (size_t i = 0; i < dc_planes_floats(out); i++) out.values[i] = 0.5F;
    }
    dc_resample(&view, out, part);
    darken_last_row(&view, place, out, part);
}
