#include "data/images/kernels.h"

#include "base/integers.h"
#include "base/random.h"
#include "simd/vec.h"

#include <string.h>

enum { STRIP = 512 }; /* columns at a time; a multiple of every DC_LANES */

typedef int32_t integers __attribute__((vector_size(sizeof(dc_vec))));
typedef float floats __attribute__((vector_size(sizeof(dc_vec)))); /* dc_vec, but a vector even with one lane */

/* Along one axis, for each output of a strip: the first of the two neighbours that it mixes, and their weights. Near
 * an edge the weights add up to less than 1, and the outside colour has the rest. */
typedef struct taps {
    float index[STRIP], first[STRIP], second[STRIP];
} taps;

DC_INLINE dc_vec clamp(dc_vec value, float low, float high) {
    return dc_vmin(dc_vmax(value, dc_vsplat(low)), dc_vsplat(high));
}

DC_INLINE dc_vec weight_at(dc_vec distance) { return dc_vmax(1.F - dc_vmax(distance, -distance), dc_vzero()); }

static void find_taps(const dc_coordinate *along, int length, int left, int row, ptrdiff_t count, taps *out) {
    static const float lanes[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    float start = along->start + (float)row * along->per_row;
    for (ptrdiff_t i = 0; i < count; i += DC_LANES) {
        dc_vec column = dc_vload(lanes) + (float)(left + i);
        dc_vec place = clamp(column * along->per_column + start, along->low, along->high);
        dc_vec index = clamp(dc_vfloor(place), 0, (float)dc_max(length - 2, 0));
        dc_vstore(out->index + i, index);
        dc_vstore(out->first + i, weight_at(place - index));
        dc_vstore(out->second + i, length > 1 ? weight_at(place - index - 1.F) : dc_vzero());
    }
}

/* Byte `n` of the 8 that each lane has in its two words. */
DC_INLINE dc_vec byte_of(const dc_vec words[2], int n) {
    integers bits;
    memcpy(&bits, &words[n / 4], sizeof bits);
    floats converted = __builtin_convertvector(bits >> n % 4 * 8 & 0xff, floats);
    dc_vec value;
    memcpy(&value, &converted, sizeof value);
    return value;
}

/* In HSV, with the hue in sixths of a turn. */
DC_INLINE void shift_colour(const dc_colour_shift *shift, dc_vec rgb[3]) {
    const dc_vec tiny = dc_vsplat(1e-9F);
    dc_vec value = dc_vmax(rgb[0], dc_vmax(rgb[1], rgb[2]));
    dc_vec chroma = value - dc_vmin(rgb[0], dc_vmin(rgb[1], rgb[2]));
    dc_vec if_red = dc_vif_less(rgb[1], rgb[2], 6.F * chroma, dc_vzero()) + rgb[1] - rgb[2];
    dc_vec if_green = 2.F * chroma + rgb[2] - rgb[0];
    dc_vec if_blue = 4.F * chroma + rgb[0] - rgb[1];
    dc_vec hue = dc_vif_less(rgb[0], value, dc_vif_less(rgb[1], value, if_blue, if_green), if_red);
    hue = hue / dc_vmax(chroma, tiny) + 6 * shift->hue;
    dc_vec saturation = chroma / dc_vmax(value, tiny) * shift->saturation;
    value *= shift->exposure;
    if (shift->in_bytes) {
        hue = dc_vmax(hue, dc_vzero());
        saturation = dc_vmin(saturation, dc_vsplat(1));
        value = dc_vmin(value, dc_vsplat(1));
    }
    chroma = value * saturation;
    hue -= 6.F * dc_vfloor(hue * (1.F / 6));
    /* A channel has the whole value within one sixth of its own hue, and lacks the whole chroma from two away. */
    DC_UNROLL
    for (int c = 0; c < 3; c++) {
        dc_vec away = hue - 2.F * (float)c;
        away = dc_vmax(away, -away);
        away = dc_vmin(away, 6.F - away);
        rgb[c] = clamp(value - chroma * clamp(away - 1.F, 0, 1), 0, 1);
    }
}

/* `upper` and `lower` have 8 bytes for each output, which start with its two neighbours in that row. */
DC_INLINE void mix_row(int channels, const dc_view *view, const float *upper, const float *lower, const taps *x,
                       const taps *y, float *out, ptrdiff_t plane, ptrdiff_t count) {
    for (ptrdiff_t i = 0; i < count; i += DC_LANES) {
        dc_vec above[2], below[2], colour[3];
        dc_vunzip(dc_vload(upper + 2 * i), dc_vload(upper + 2 * i + DC_LANES), above);
        dc_vunzip(dc_vload(lower + 2 * i), dc_vload(lower + 2 * i + DC_LANES), below);
        dc_vec left = dc_vload(x->first + i), right = dc_vload(x->second + i);
        dc_vec up = dc_vload(y->first + i), down = dc_vload(y->second + i);
        dc_vec outside = 1.F - (left + right) * (up + down);
        DC_UNROLL
        for (int c = 0; c < channels; c++) {
            dc_vec top = left * byte_of(above, c) + right * byte_of(above, channels + c);
            dc_vec bottom = left * byte_of(below, c) + right * byte_of(below, channels + c);
            colour[c] = (up * top + down * bottom + outside * view->outside[c]) * (1.F / 255);
        }
        if (view->shift && channels == 3) shift_colour(view->shift, colour);
        if (view->shift && channels == 1) colour[0] = clamp(colour[0] * view->shift->exposure, 0, 1);
        DC_UNROLL
        for (int c = 0; c < channels; c++) dc_vstore_first(out + c * plane + i, colour[c], count - i);
    }
}

static void resample_strip(const dc_view *view, dc_planes out, dc_rectangle strip) {
    const dc_image *image = view->image;
    const int32_t pixel = image->channels, line = pixel * image->width;
    const unsigned char *pixels = image->pixels, *next_line = pixels + (image->height > 1 ? line : 0);
    const ptrdiff_t padded = dc_round_up(strip.width, DC_LANES), plane = (ptrdiff_t)out.width * out.height;
    taps x, y;
    int32_t offsets[STRIP];
    float upper[2 * STRIP], lower[2 * STRIP];
    for (int row = strip.top; row < strip.top + strip.height; row++) {
        if (row == strip.top || view->x.per_row != 0) find_taps(&view->x, image->width, strip.left, row, padded, &x);
        find_taps(&view->y, image->height, strip.left, row, padded, &y);
        for (ptrdiff_t i = 0; i < padded; i++) offsets[i] = (int32_t)y.index[i] * line + (int32_t)x.index[i] * pixel;
        for (ptrdiff_t i = 0; i < padded; i++) {
            memcpy(upper + 2 * i, pixels + offsets[i], 8);
            memcpy(lower + 2 * i, next_line + offsets[i], 8);
        }
        float *first = dc_planes_row(out, 0, row) + strip.left;
        if (pixel == 3)
            mix_row(3, view, upper, lower, &x, &y, first, plane, strip.width);
        else
            mix_row(1, view, upper, lower, &x, &y, first, plane, strip.width);
    }
}

static void resample(const dc_view *view, dc_planes out, dc_rectangle part) {
    for (int done = 0; done < part.width; done += STRIP) {
        dc_rectangle strip = part;
        strip.left += done;
        strip.width = (int)dc_min(STRIP, part.width - done);
        resample_strip(view, out, strip);
    }
}

static void filter(const float *in, ptrdiff_t step, const float *weights, int length, float *out, ptrdiff_t count) {
    for (ptrdiff_t i = 0; i < count; i += DC_LANES) {
        dc_vec sum = dc_vzero();
        for (int t = 0; t < length; t++) sum += dc_vload_first(in + i + t * step, count - i) * weights[t];
        dc_vstore_first(out + i, sum, count - i);
    }
}

/* The sum of four random bytes is close to Gaussian, with a mean of 510 and a deviation of 147.8. */
static void add_noise(float *values, uint32_t count, float deviation, uint32_t seed) {
    for (uint32_t i = 0; i < count; i++) {
        uint32_t bits = dc_scramble(seed + i);
        int sum = (int)((bits & 0xff) + (bits >> 8 & 0xff) + (bits >> 16 & 0xff) + (bits >> 24)) - 510;
        float noisy = values[i] + (float)(sum > 0 ? sum : 0) * (deviation / 147.8F);
        values[i] = noisy < 1 ? noisy : 1;
    }
}

const dc_pixel_kernels DC_ISA(dc_pixel_loops) = {.resample = resample, .filter = filter, .add_noise = add_noise};
