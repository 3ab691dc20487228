#include "data/images/kernels.h"

#include "base/integers.h"
#include "base/random.h"
#include "simd/vec.h"

#include <float.h>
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

static void find_taps(dc_coordinate along, int length, int left, int row, ptrdiff_t count, taps *out) {
    static const float lanes[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    float start = along.start + (float)row * along.per_row;
    dc_vec index = dc_vzero(), first = index, second = index;
    for (ptrdiff_t i = 0; i < count; i += DC_LANES) {
        if (i == 0 || along.per_column != 0) {
            dc_vec column = dc_vload(lanes) + (float)(left + i);
            dc_vec place = clamp(column * along.per_column + start, along.low, along.high);
            index = clamp(dc_vfloor(place), 0, (float)dc_max(length - 2, 0));
            first = weight_at(place - index);
            second = length > 1 ? weight_at(place - index - 1.F) : dc_vzero();
        }
        dc_vstore(out->index + i, index);
        dc_vstore(out->first + i, first);
        dc_vstore(out->second + i, second);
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

/* One row of a strip on its way. Each step is a short loop of its own, so that many of its turns overlap in the CPU. */
typedef struct strip_row {
    ptrdiff_t count; /* a whole number of vectors */
    taps x, y;
    int32_t offsets[STRIP];
    float upper[2 * STRIP], lower[2 * STRIP]; /* 8 bytes for each output, which start with its two neighbours there */
    float colour[3][STRIP];
} strip_row;

static void gather(const dc_image *image, strip_row *row) {
    const int32_t pixel = image->channels, line = pixel * image->width;
    const unsigned char *pixels = image->pixels, *next_line = pixels + (image->height > 1 ? line : 0);
    const ptrdiff_t count = row->count;
    for (ptrdiff_t i = 0; i < count; i++)
        row->offsets[i] = (int32_t)row->y.index[i] * line + (int32_t)row->x.index[i] * pixel;
    for (ptrdiff_t i = 0; i < count; i += DC_LANES) {
        DC_UNROLL
        for (ptrdiff_t k = i; k < i + DC_LANES; k++) {
            ptrdiff_t offset = row->offsets[k];
            __asm__("" : "+r"(offset)); /* Vectorised by GCC 12, these copies take three times as long. */
            memcpy(row->upper + 2 * k, pixels + offset, 8);
            memcpy(row->lower + 2 * k, next_line + offset, 8);
        }
    }
}

/* A cached image comes from main memory. While one row is mixed, the lines `ahead` bytes further on are fetched. */
DC_INLINE void mix(int channels, const dc_view *view, ptrdiff_t ahead, strip_row *row) {
    const ptrdiff_t line = (ptrdiff_t)channels * view->image->width;
    const uintptr_t coming = (uintptr_t)view->image->pixels + (uintptr_t)ahead;
    const float fill[3] = {view->outside[0] / 255, view->outside[1] / 255, view->outside[2] / 255};
    for (ptrdiff_t i = 0; i < row->count; i += DC_LANES) {
        for (int k = 0; k < DC_LANES; k += 4) {
            dc_vprefetch((const void *)(coming + row->offsets[i + k]));        /* NOLINT(performance-no-int-to-ptr) */
            dc_vprefetch((const void *)(coming + row->offsets[i + k] + line)); /* NOLINT(performance-no-int-to-ptr) */
        }
        dc_vec above[2], below[2];
        dc_vunzip(dc_vload(row->upper + 2 * i), dc_vload(row->upper + 2 * i + DC_LANES), above);
        dc_vunzip(dc_vload(row->lower + 2 * i), dc_vload(row->lower + 2 * i + DC_LANES), below);
        dc_vec left = dc_vload(row->x.first + i), right = dc_vload(row->x.second + i);
        dc_vec up = dc_vload(row->y.first + i), down = dc_vload(row->y.second + i);
        dc_vec outside = 1.F - (left + right) * (up + down);
        left *= 1.F / 255;
        right *= 1.F / 255;
        DC_UNROLL
        for (int c = 0; c < channels; c++) {
            dc_vec top = left * byte_of(above, c) + right * byte_of(above, channels + c);
            dc_vec bottom = left * byte_of(below, c) + right * byte_of(below, channels + c);
            dc_vstore(row->colour[c] + i, outside * fill[c] + up * top + down * bottom);
        }
    }
}

/* From red, green and blue to the shifted hue (in sixths of a turn), chroma and value. */
static void shift_colours(dc_colour_shift shift, strip_row *row) {
    const dc_vec tiny = dc_vsplat(1e-9F), most = dc_vsplat(shift.in_bytes ? 1 : FLT_MAX);
    const dc_vec least_hue = dc_vsplat(shift.in_bytes ? 0 : -FLT_MAX);
    for (ptrdiff_t i = 0; i < row->count; i += DC_LANES) {
        dc_vec red = dc_vload(row->colour[0] + i), green = dc_vload(row->colour[1] + i);
        dc_vec blue = dc_vload(row->colour[2] + i);
        dc_vec value = dc_vmax(red, dc_vmax(green, blue));
        dc_vec chroma = value - dc_vmin(red, dc_vmin(green, blue));
        dc_vec if_red = dc_vif_less(green, blue, 6.F * chroma, dc_vzero()) + green - blue;
        dc_vec if_green = 2.F * chroma + blue - red;
        dc_vec if_blue = 4.F * chroma + red - green;
        dc_vec hue = dc_vif_less(red, value, dc_vif_less(green, value, if_blue, if_green), if_red);
        dc_vec saturation = dc_vmin(chroma * shift.saturation / dc_vmax(value, tiny), most);
        value = dc_vmin(value * shift.exposure, most);
        dc_vstore(row->colour[0] + i, dc_vmax(hue / dc_vmax(chroma, tiny) + 6 * shift.hue, least_hue));
        dc_vstore(row->colour[1] + i, value * saturation);
        dc_vstore(row->colour[2] + i, value);
    }
}

/* A channel has the whole value within one sixth of its own hue, and lacks the whole chroma from two away. */
static void write_shifted(const strip_row *row, float *out, ptrdiff_t plane, ptrdiff_t width) {
    for (ptrdiff_t i = 0; i < width; i += DC_LANES) {
        dc_vec hue = dc_vload(row->colour[0] + i), chroma = dc_vload(row->colour[1] + i);
        dc_vec value = dc_vload(row->colour[2] + i);
        hue -= 6.F * dc_vfloor(hue * (1.F / 6));
        dc_vec red = hue - 3.F, green = hue - 2.F, blue = hue - 4.F;
        dc_vec lacks[3] = {2.F - dc_vmax(red, -red), dc_vmax(green, -green) - 1.F, dc_vmax(blue, -blue) - 1.F};
        DC_UNROLL
        for (int c = 0; c < 3; c++)
            dc_vstore_first(out + c * plane + i, clamp(value - chroma * clamp(lacks[c], 0, 1), 0, 1), width - i);
    }
}

static void write_scaled(const float *values, float factor, float *out, ptrdiff_t width) {
    for (ptrdiff_t i = 0; i < width; i += DC_LANES)
        dc_vstore_first(out + i, clamp(dc_vload(values + i) * factor, 0, 1), width - i);
}

static void resample_strip(const dc_view *view, dc_planes out, dc_rectangle strip) {
    const dc_image *image = view->image;
    const ptrdiff_t plane = (ptrdiff_t)out.width * out.height;
    const ptrdiff_t ahead = (ptrdiff_t)(2 * view->y.per_row) * image->width * image->channels;
    strip_row row = {.count = dc_round_up(strip.width, DC_LANES)};
    for (int y = strip.top; y < strip.top + strip.height; y++) {
        if (y == strip.top || view->x.per_row != 0) find_taps(view->x, image->width, strip.left, y, row.count, &row.x);
        find_taps(view->y, image->height, strip.left, y, row.count, &row.y);
        gather(image, &row);
        if (image->channels == 3)
            mix(3, view, ahead, &row);
        else
            mix(1, view, ahead, &row);
        float *first = dc_planes_row(out, 0, y) + strip.left;
        if (view->shift && image->channels == 3) {
            shift_colours(*view->shift, &row);
            write_shifted(&row, first, plane, strip.width);
            continue;
        }
        for (int c = 0; c < image->channels; c++)
            write_scaled(row.colour[c], view->shift ? view->shift->exposure : 1, first + c * plane, strip.width);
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
