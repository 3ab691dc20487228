#include "data/images/effects.h"

#include "base/integers.h"
#include "data/images/kernels.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

dc_colour_shift dc_draw_colour_shift(const dc_augmentation *how, dc_draws draws) {
    dc_colour_shift shift = {.hue = dc_draw_uniform(draws, -how->hue, how->hue)};
    shift.saturation = dc_draw_factor(draws, how->saturation);
    shift.exposure = dc_draw_factor(draws, how->exposure);
    return shift;
}

dc_cross dc_draw_cross(dc_draws draws, dc_planes image) {
    const float margin = 0.2F, width = (float)image.width, height = (float)image.height;
    dc_cross cross = {.x = dc_draw_integer(draws, (int)(width * margin), (int)(width * (1 - margin)))};
    cross.y = dc_draw_integer(draws, (int)(height * margin), (int)(height * (1 - margin)));
    return cross;
}

dc_rectangle dc_mosaic_tile(dc_cross cross, int tile, dc_planes image) {
    bool right = tile % 2, lower = tile / 2;
    return (dc_rectangle){.left = right ? cross.x : 0,
                          .top = lower ? cross.y : 0,
                          .width = right ? image.width - cross.x : cross.x,
                          .height = lower ? image.height - cross.y : cross.y};
}

dc_planes dc_planes_like(dc_planes model) {
    model.values = malloc(dc_planes_floats(model) * sizeof *model.values);
    return model;
}

void dc_planes_copy(dc_planes from, int left, int top, dc_planes to, dc_rectangle part) {
    for (int c = 0; c < to.channels; c++)
        for (int y = 0; y < part.height; y++)
            memcpy(dc_planes_row(to, c, part.top + y) + part.left, dc_planes_row(from, c, top + y) + left,
                   (size_t)part.width * sizeof *to.values);
}

void dc_planes_average(dc_planes from, dc_planes to) {
    size_t count = dc_planes_floats(to);
    for (size_t i = 0; i < count; i++) to.values[i] = (to.values[i] + from.values[i]) / 2;
}

/* Past an edge come the pixels before it, in reverse: ... 2 1 | 0 1 2 ... */
static int mirrored(int at, int length) {
    int period = (int)dc_max(2 * length - 2, 1);
    at = abs(at) % period;
    return at < length ? at : period - at;
}

static void gaussian_weights(int reach, float *weights) {
    float deviation = 0.3F * (float)(reach - 1) + 0.8F, sum = 0;
    for (int i = 0; i <= 2 * reach; i++) {
        float away = (float)(i - reach) / deviation;
        weights[i] = expf(-away * away / 2);
        sum += weights[i];
    }
    for (int i = 0; i <= 2 * reach; i++) weights[i] /= sum;
}

dc_status dc_blur(dc_planes from, int size, dc_planes to) {
    const int width = from.width, height = from.height;
    const int reach = (int)dc_min(abs(size / 2), dc_max(width, height)), length = 2 * reach + 1;
    float *weights =
        malloc(sizeof(float) * (length + (size_t)(width + 2 * reach) + (size_t)width * (height + 2 * reach)));
    if (!weights) return DC_NO_MEMORY;
    float *line = weights + length;           /* one row, with its mirrored ends */
    float *across = line + width + 2 * reach; /* a channel after the first pass, with its mirrored rows */
    gaussian_weights(reach, weights);
    const dc_pixel_kernels *kernels = dc_pixel_kernels_in_use();
    for (int c = 0; c < from.channels; c++) {
        for (int y = -reach; y < height + reach; y++) {
            const float *row = dc_planes_row(from, c, mirrored(y, height));
            memcpy(line + reach, row, (size_t)width * sizeof *row);
            for (int i = 1; i <= reach; i++) {
                line[reach - i] = row[mirrored(-i, width)];
                line[reach + width - 1 + i] = row[mirrored(width - 1 + i, width)];
            }
            kernels->filter(line, 1, weights, length, across + (ptrdiff_t)(y + reach) * width, width);
        }
        kernels->filter(across, width, weights, length, dc_planes_row(to, c, 0), (ptrdiff_t)width * height);
    }
    free(weights);
    return DC_OK;
}
