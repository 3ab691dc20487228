/* After load_data_detection in Darknet's data.c, whose roundings to whole pixels are kept. */
#include "base/integers.h"
#include "data/images/effects.h"
#include "data/images/fit.h"
#include "data/images/kernels.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct truth_box {
    float x, y, width, height, class_index, track;
} truth_box;
_Static_assert(sizeof(truth_box) == DC_TRUTH_BOX_FLOATS * sizeof(float), "a sample's truth is an array of these");

/* Along one axis: the pixels that are cut off each end of an image. A negative number adds some. */
typedef struct crop {
    int length, before, after;
} crop;

static int kept(crop along) { return along.length - along.before - along.after; }

/* One image's share of a sample. */
typedef struct piece {
    dc_example example;
    crop x, y;
    bool flip, noisy;
    dc_colour_shift shift;
    int blur; /* 1 for the background alone; more for a kernel's size */
    truth_box *boxes;
    int box_count;
} piece;

static int plus_share(int pixels, int low, int high, float share) {
    return (int)((float)pixels + (share * (float)abs(high - low) + (float)dc_min(low, high)));
}

/* `shake` and `zoom` hold a draw from 0 to 1 for each end. */
static crop jittered(const dc_augmentation *how, int length, const float shake[2], const float zoom[2]) {
    int most_shake = (int)((float)length * how->jitter);
    float shrink = how->resize > 1 ? 1 / how->resize : how->resize;
    int zoom_out = (int)((float)length * (1 - 1 / shrink) / 2);
    int zoom_in = how->resize < 1 ? 0 : (int)((float)length * (1 - 1 / how->resize) / 2);
    int ends[2];
    for (int i = 0; i < 2; i++)
        ends[i] = plus_share(plus_share(0, -most_shake, most_shake, shake[i]), zoom_out, zoom_in, zoom[i]);
    return (crop){.length = length, .before = ends[0], .after = ends[1]};
}

static void widen(crop *along, float length) {
    float bar = (length - (float)along->length) / 2;
    along->before = (int)((float)along->before - bar);
    along->after = (int)((float)along->after - bar);
}

static void add_bars(piece *it, dc_planes out) {
    float width = (float)it->x.length, height = (float)it->y.length;
    float proportion = (float)out.width / (float)out.height;
    if (width / height / proportion > 1)
        widen(&it->y, width / proportion);
    else
        widen(&it->x, height * proportion);
}

static void push_to_end(crop *along, bool far_end) {
    int both = along->before + along->after;
    along->before = far_end ? both : 0;
    along->after = far_end ? 0 : both;
}

/* `tile` is the piece's place in a mosaic, or -1. */
static void draw_choices(const dc_augmentation *how, const dc_sample *sample, int tile, piece *it) {
    dc_draws draws = sample->draws;
    float zoom[2], shake[4];
    for (int i = 0; i < 2; i++) zoom[i] = dc_draw_uniform(draws, 0, 1);
    for (int i = 0; i < 4; i++) shake[i] = dc_draw_uniform(draws, 0, 1);
    it->flip = how->flip && dc_draw_coin(draws);
    (void)dc_draw_uniform(draws, 0, 1); /* Darknet draws a scale that it does not use. */
    it->shift = dc_draw_colour_shift(how, draws);
    it->shift.in_bytes = !how->without_opencv;
    int kind_of_blur = how->blur ? dc_draw_integer(draws, 0, 2) : 0;
    it->blur = kind_of_blur == 2 ? how->blur : kind_of_blur;
    it->noisy = how->gaussian_noise && dc_draw_coin(draws);

    it->x = jittered(how, it->example.image.full_width, shake, zoom);
    it->y = jittered(how, it->example.image.full_height, shake + 2, zoom);
    if (how->letter_box) add_bars(it, sample->image);
    if (tile >= 0 && !dc_draw_coin(draws)) {
        push_to_end(&it->x, (tile % 2 == 1) != it->flip);
        push_to_end(&it->y, tile >= 2);
    }
    if (kept(it->x) <= 0 || kept(it->y) <= 0 || it->x.before >= it->x.length || it->y.before >= it->y.length) {
        it->x = (crop){.length = it->x.length};
        it->y = (crop){.length = it->y.length};
    }
}

/* Moves one axis of a box from fractions of the image to fractions of the crop, and cuts off what sticks out. */
static void follow_crop(crop along, bool flip, float *centre, float *size) {
    float share = (float)kept(along) / (float)along.length;
    float offset = (float)along.before / (float)along.length / share;
    float low = (*centre - *size / 2) / share - offset;
    float high = (*centre + *size / 2) / share - offset;
    float first = fminf(fmaxf(flip ? 1 - high : low, 0), 1);
    float last = fminf(fmaxf(flip ? 1 - low : high, 0), 1);
    *centre = (first + last) / 2;
    *size = last - first;
}

/* The boxes are shuffled, so that over time all of them are learnt, even past the cfg's max. */
static dc_status place_boxes(const dc_augmentation *how, const dc_sample *sample, piece *it) {
    enum { TRACKS = 4000 }; /* for each image, and images with tracks of their own: a float holds them all exactly */
    const dc_labels labels = it->example.boxes;
    it->boxes = calloc((size_t)labels.count + 1, sizeof *it->boxes);
    if (!it->boxes) return DC_NO_MEMORY;
    for (int i = 0; i < labels.count; i++)
        it->boxes[i] = (truth_box){.x = labels.items[i].x,
                                   .y = labels.items[i].y,
                                   .width = labels.items[i].width,
                                   .height = labels.items[i].height,
                                   .class_index = (float)labels.items[i].class_index,
                                   .track = (float)(it->example.index % TRACKS * TRACKS + i)};
    for (int i = 0; i < labels.count; i++) {
        int other = dc_draw_integer(sample->draws, 0, labels.count - 1);
        truth_box box = it->boxes[i];
        it->boxes[i] = it->boxes[other];
        it->boxes[other] = box;
    }
    float width = (float)sample->image.width, height = (float)sample->image.height;
    int smallest_side = 0;
    for (int i = 0; i < labels.count && i < how->max_boxes; i++) {
        truth_box box = it->boxes[i];
        follow_crop(it->x, it->flip, &box.x, &box.width);
        follow_crop(it->y, false, &box.y, &box.height);
        if (box.width < 1 / width || box.height < 1 / height) continue;
        it->boxes[it->box_count++] = box;
        int side = (int)fminf(box.width * width, box.height * height);
        if (smallest_side == 0 || side < smallest_side) smallest_side = side;
    }
    if (it->blur > 1) it->blur = (int)dc_min(it->blur, smallest_side / 8);
    return DC_OK;
}

/* The place that output 0 is read from, and in *step the distance to the next. */
static dc_coordinate along_crop(const dc_augmentation *how, crop along, int outputs, float *step) {
    dc_coordinate result = {
        .start = (float)along.before, .low = (float)along.before, .high = (float)(along.length - along.after - 1)};
    if (how->without_opencv) {
        *step = dc_corner_step(kept(along), outputs);
        result.low = fmaxf(result.low, 0);
        result.high = fmaxf(fminf(result.high, (float)along.length - 1), 0);
    } else {
        *step = (float)kept(along) / (float)outputs;
        result.start += (*step - 1) / 2;
    }
    return result;
}

static dc_view view_of(const dc_augmentation *how, const piece *it, dc_planes out) {
    float across, down;
    dc_view view = {.image = &it->example.image,
                    .x = along_crop(how, it->x, out.width, &across),
                    .y = along_crop(how, it->y, out.height, &down),
                    .shift = &it->shift};
    memcpy(view.outside, it->example.mean, sizeof view.outside);
    view.x.per_column = it->flip ? -across : across;
    view.y.per_row = down;
    if (it->flip) view.x.start += across * (float)(out.width - 1);
    return view;
}

static dc_status blur_piece(const piece *it, const dc_view *view, dc_planes out) {
    enum { BACKGROUND_BLUR = 17 };
    dc_status status = dc_blur(out, it->blur == 1 ? BACKGROUND_BLUR : it->blur, out);
    for (int i = 0; it->blur == 1 && i < it->box_count; i++) {
        truth_box box = it->boxes[i];
        dc_rectangle sharp = {.left = (int)((box.x - box.width / 2) * (float)out.width),
                              .top = (int)((box.y - box.height / 2) * (float)out.height)};
        sharp.width = (int)dc_min((int)(box.width * (float)out.width), out.width - sharp.left);
        sharp.height = (int)dc_min((int)(box.height * (float)out.height), out.height - sharp.top);
        dc_resample(view, out, sharp);
    }
    return status;
}

static dc_status paint_whole(const dc_augmentation *how, const dc_sample *sample, const piece *it, dc_planes out) {
    dc_view view = view_of(how, it, out);
    dc_resample(&view, out, dc_whole(out));
    dc_status status = it->blur ? blur_piece(it, &view, out) : DC_OK;
    if (it->noisy) {
        float deviation = (float)dc_min(dc_max(how->gaussian_noise, 0), 127) / 255;
        uint32_t seed = (uint32_t)sample->draws.next(sample->draws.state);
        dc_pixel_kernels_in_use()->add_noise(out.values, (uint32_t)dc_planes_floats(out), deviation, seed);
    }
    return status;
}

/* The sample so far. */
typedef struct assembly {
    const dc_augmentation *how;
    const dc_sample *sample;
    dc_cross cross;
    int box_count;
} assembly;

static void add_box(assembly *whole, truth_box box) {
    if (whole->box_count == whole->how->max_boxes) return;
    memcpy(whole->sample->truth + (size_t)whole->box_count++ * DC_TRUTH_BOX_FLOATS, &box, sizeof box);
}

/* The first image of a sample; or, in a mixup, the second. */
static dc_status add_layer(assembly *whole, const piece *it, bool second) {
    for (int i = 0; i < it->box_count; i++) add_box(whole, it->boxes[i]);
    dc_planes out = whole->sample->image;
    if (!second) return paint_whole(whole->how, whole->sample, it, out);
    dc_planes layer = dc_planes_like(out);
    dc_status status = layer.values ? paint_whole(whole->how, whole->sample, it, layer) : DC_NO_MEMORY;
    if (status == DC_OK) dc_planes_average(layer, out);
    free(layer.values);
    return status;
}

/* How far a piece moves along one axis to lie against the cross, less any filling that would lie between them. */
static int move_to_cross(crop along, bool flip, bool after_cross, int cross, int outputs) {
    int cut = after_cross != flip ? along.before : along.after;
    ptrdiff_t filling = dc_max(0, -(ptrdiff_t)cut * outputs / along.length);
    return (int)(after_cross ? cross - dc_min(filling, cross) : dc_min(filling, outputs - cross) - (outputs - cross));
}

/* Cuts one axis of a box to the pixels from `first` to `end`, or without `bound` to the sample.
 * False if nothing is left. */
static bool cut_box(bool bound, int first, int end, int outputs, float *centre, float *size) {
    float pixels = (float)outputs;
    int low = (int)((*centre - *size / 2) * pixels), high = (int)((*centre + *size / 2) * pixels);
    if (bound) {
        low = (int)dc_max(low, first);
        high = (int)dc_min(high, end);
        *centre = (float)(low + high) / 2 / pixels;
        *size = (float)(high - low) / pixels;
    } else {
        float before = (float)dc_max(-low, 0) / pixels, after = (float)dc_max(high - outputs, 0) / pixels;
        *centre += (before - after) / 2;
        *size -= before + after;
    }
    return *size > 1 / pixels && *size < 1 && *centre > 0 && *centre < 1;
}

static dc_status add_tile(assembly *whole, const piece *it, int tile) {
    const dc_augmentation *how = whole->how;
    dc_planes out = whole->sample->image;
    dc_rectangle part = dc_mosaic_tile(whole->cross, tile, out);
    int right = move_to_cross(it->x, it->flip, tile % 2, whole->cross.x, out.width);
    int down = move_to_cross(it->y, false, tile / 2, whole->cross.y, out.height);
    int room = how->max_boxes - whole->box_count;
    for (int i = 0; i < it->box_count && i < room; i++) {
        truth_box box = it->boxes[i];
        box.x += (float)right / (float)out.width;
        box.y += (float)down / (float)out.height;
        if (cut_box(how->mosaic_bound, part.left, part.left + part.width, out.width, &box.x, &box.width) &&
            cut_box(how->mosaic_bound, part.top, part.top + part.height, out.height, &box.y, &box.height))
            add_box(whole, box);
    }
    if (!it->blur && !it->noisy) {
        dc_view view = view_of(how, it, out);
        dc_view_move(&view, right, down);
        dc_resample(&view, out, part);
        return DC_OK;
    }
    dc_planes layer = dc_planes_like(out);
    dc_status status = layer.values ? paint_whole(how, whole->sample, it, layer) : DC_NO_MEMORY;
    if (status == DC_OK) dc_planes_copy(layer, part.left - right, part.top - down, out, part);
    free(layer.values);
    return status;
}

dc_status dc_augment_for_detector(const dc_augmentation *how, const dc_sample *sample) {
    bool mixed = dc_draw_coin(sample->draws);
    bool mosaic = mixed && how->mixing >= DC_MOSAIC; /* A detector has no cutmix. */
    int pieces = mosaic ? 4 : mixed && how->mixing == DC_MIXUP ? 2 : 1;
    assembly whole = {.how = how, .sample = sample};
    if (mosaic) whole.cross = dc_draw_cross(sample->draws, sample->image);
    memset(sample->truth, 0, (size_t)how->max_boxes * sizeof(truth_box));

    dc_status status = DC_OK;
    for (int i = 0; i < pieces && status == DC_OK; i++) {
        piece it = {0};
        status = dc_image_set_take(sample->set, i == 0 ? sample->index : -1, sample->draws, &it.example);
        if (status != DC_OK) break;
        draw_choices(how, sample, mosaic ? i : -1, &it);
        status = place_boxes(how, sample, &it);
        if (status == DC_OK) status = mosaic ? add_tile(&whole, &it, i) : add_layer(&whole, &it, i == 1);
        free(it.boxes);
        dc_example_release(&it.example);
    }
    return status;
}
