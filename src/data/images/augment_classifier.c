/* After load_data_augment in Darknet's data.c. */
#include "data/images/effects.h"
#include "data/images/fit.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

/* One image's share of a sample. */
typedef struct piece {
    dc_example example;
    dc_colour_shift shift;
    dc_view view;
} piece;

/* A square crop, as large as the network's longer side, of the image once it is scaled, stretched and turned. */
static void draw_view(const dc_augmentation *how, dc_draws draws, dc_planes out, piece *it) {
    float width = (float)it->example.image.full_width, height = (float)it->example.image.full_height;
    int side = out.width > out.height ? out.width : out.height;
    float aspect = dc_draw_factor(draws, how->aspect);
    float shorter = fmaxf(floorf(fminf(height, width * aspect)), 1);
    float scale = fmaxf((float)dc_draw_integer(draws, how->min_crop, how->max_crop), 1) / shorter;
    float angle = dc_draw_uniform(draws, -how->angle, how->angle) * (float)M_PI / 180;
    float spare_width = fmaxf((width * scale / aspect - (float)side) / 2, 0);
    float spare_height = fmaxf((height * scale - (float)side) / 2, 0);
    float left = dc_draw_uniform(draws, -spare_width, spare_width) - (float)side / 2;
    float top = dc_draw_uniform(draws, -spare_height, spare_height) - (float)side / 2;
    bool flip = how->flip && dc_draw_coin(draws);
    it->shift = dc_draw_colour_shift(how, draws);

    /* From the image's centre, in its pixels, before turning */
    float first_x = (flip ? left + (float)side - 1 : left) / scale * aspect, first_y = top / scale;
    float across = (flip ? -1.F : 1.F) * dc_corner_step(side, out.width) / scale * aspect;
    float down = dc_corner_step(side, out.height) / scale;
    float cosine = cosf(angle), sine = sinf(angle);
    it->view = (dc_view){.image = &it->example.image,
                         .x = {.start = cosine * first_x - sine * first_y + width / 2,
                               .per_column = cosine * across,
                               .per_row = -sine * down,
                               .low = -FLT_MAX,
                               .high = FLT_MAX},
                         .y = {.start = sine * first_x + cosine * first_y + height / 2,
                               .per_column = sine * across,
                               .per_row = cosine * down,
                               .low = -FLT_MAX,
                               .high = FLT_MAX},
                         .shift = &it->shift};
}

static dc_status take_piece(const dc_augmentation *how, const dc_sample *sample, int index, piece *it) {
    dc_status status = dc_image_set_take(sample->set, index, sample->draws, &it->example);
    if (status == DC_OK) draw_view(how, sample->draws, sample->image, it);
    return status;
}

static void add_target(const dc_augmentation *how, const dc_sample *sample, const piece *it, float share) {
    float other = how->classes > 1 ? how->label_smoothing / (float)(how->classes - 1) : 0;
    int next = dc_example_next_class(sample->set, &it->example, 0);
    for (int i = 0; i < how->classes; i++) {
        sample->truth[i] += share * (i == next ? 1 - how->label_smoothing : other);
        if (i == next) next = dc_example_next_class(sample->set, &it->example, i + 1);
    }
}

static float share_of(dc_rectangle part, dc_planes out) {
    return (float)part.width * (float)part.height / ((float)out.width * (float)out.height);
}

static dc_rectangle draw_patch(dc_draws draws, dc_planes out) {
    dc_rectangle patch = {.width =
                              dc_draw_integer(draws, (int)((float)out.width * 0.3F), (int)((float)out.width * 0.8F))};
    patch.height = dc_draw_integer(draws, (int)((float)out.height * 0.3F), (int)((float)out.height * 0.8F));
    patch.left = dc_draw_integer(draws, 0, out.width - patch.width - 1);
    patch.top = dc_draw_integer(draws, 0, out.height - patch.height - 1);
    return patch;
}

/* Paints the pieces, and gives the share of the target that each has. */
static dc_status paint(dc_mixing mixing, const dc_sample *sample, const piece pieces[4], float shares[4]) {
    dc_planes out = sample->image;
    if (mixing == DC_MOSAIC) {
        dc_cross cross = dc_draw_cross(sample->draws, out);
        for (int i = 0; i < 4; i++) {
            dc_rectangle tile = dc_mosaic_tile(cross, i, out);
            dc_resample(&pieces[i].view, out, tile);
            shares[i] = share_of(tile, out);
        }
        return DC_OK;
    }
    dc_resample(&pieces[0].view, out, dc_whole(out));
    if (mixing == DC_CUTMIX) {
        dc_rectangle patch = draw_patch(sample->draws, out);
        dc_resample(&pieces[1].view, out, patch);
        shares[1] = share_of(patch, out);
    } else if (mixing == DC_MIXUP) {
        dc_planes layer = dc_planes_like(out);
        if (!layer.values) return DC_NO_MEMORY;
        dc_resample(&pieces[1].view, layer, dc_whole(out));
        dc_planes_average(layer, out);
        free(layer.values);
        shares[1] = 0.5F;
    }
    shares[0] = 1 - shares[1];
    return DC_OK;
}

dc_status dc_augment_for_classifier(const dc_augmentation *how, const dc_sample *sample) {
    enum { DEFAULT_BLUR = 15 };
    piece pieces[4] = {0};
    dc_status status = take_piece(how, sample, sample->index, &pieces[0]);
    dc_mixing mixing = how->mixing != DC_NO_MIXING && dc_draw_coin(sample->draws) ? how->mixing : DC_NO_MIXING;
    int count = mixing >= DC_MOSAIC ? 4 : mixing != DC_NO_MIXING ? 2 : 1;
    for (int i = 1; i < count && status == DC_OK; i++) status = take_piece(how, sample, -1, &pieces[i]);
    if (mixing == DC_CUTMIX_OR_MOSAIC) mixing = dc_draw_coin(sample->draws) ? DC_MOSAIC : DC_CUTMIX;

    float shares[4] = {0};
    if (status == DC_OK) status = paint(mixing, sample, pieces, shares);
    for (int i = 0; i < how->classes; i++) sample->truth[i] = 0;
    for (int i = 0; i < count; i++) {
        if (status == DC_OK) add_target(how, sample, &pieces[i], shares[i]);
        dc_example_release(&pieces[i].example);
    }
    if (status == DC_OK && how->blur && dc_draw_integer(sample->draws, 0, 3) == 0)
        status = dc_blur(sample->image, how->blur == 1 ? DEFAULT_BLUR : how->blur, sample->image);
    return status;
}
