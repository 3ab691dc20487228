/* Each sweep goes through memory in order, a few pixels at a time. They share the loading of each channel's constants,
 * and a smooth activation is so long a chain of operations that a CPU overlaps several only if they come together. */
#include "conv/nhwc/finish.h"

#include <string.h>

enum { TOGETHER = DC_LANES > 1 ? 4 : 1 };

/* Sums are kept in float32 for this many pixels of this many channels, and then added to sums in double. */
enum { SUMMED_PIXELS = 128, SUMMED_CHANNELS = 512 };

/* One vector of channels in `count` successive pixels. */
typedef struct spot {
    ptrdiff_t pixel, channel, left;
    int count;
} spot;

/* Runs the statement for each `spot` of a patch's first row. */
/* NOLINTBEGIN(bugprone-macro-parentheses): a statement */
#define EACH_SPOT(patch, together, statement)                                                                          \
    {                                                                                                                  \
        const ptrdiff_t first = (patch).channels.first, end = first + dc_padded((patch).channels.count);               \
        ptrdiff_t pixel = (patch).first_pixel, last = pixel + (patch).width;                                           \
        for (; (together) > 1 && pixel + (together) <= last; pixel += (together))                                      \
            for (spot at = {pixel, first, end - first, together}; at.left > 0;                                         \
                 at.channel += DC_LANES, at.left -= DC_LANES)                                                          \
                statement;                                                                                             \
        for (; pixel < last; pixel++)                                                                                  \
            for (spot at = {pixel, first, end - first, 1}; at.left > 0; at.channel += DC_LANES, at.left -= DC_LANES)   \
                statement;                                                                                             \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

DC_INLINE float *place(dc_map map, spot at, int i) { return map.data + (at.pixel + i) * map.pitch + at.channel; }
DC_INLINE dc_vec get(dc_map map, spot at, int i) { return dc_vload_padded(place(map, at, i), at.left); }

DC_INLINE void put(dc_map map, spot at, const dc_vec *v) {
    DC_UNROLL
    for (int i = 0; i < at.count; i++) dc_vstore_padded(place(map, at, i), v[i], at.left);
}

/* The other activations are not worth the code that taking pixels together needs. */
DC_INLINE int pixels_together(dc_activation a) {
    bool is_common = a == DC_LINEAR || a == DC_LEAKY || a == DC_RELU || a == DC_RELU6 || a == DC_MISH ||
                     a == DC_SWISH || a == DC_LOGISTIC;
    return is_common ? TOGETHER : 1;
}

/* Two sums for each channel of a piece of a patch. */
typedef struct partial_sums {
    float first[SUMMED_CHANNELS], second[SUMMED_CHANNELS];
} partial_sums;

/* Piece `index` of a patch, small enough for partial sums, which start from zero. False past the last. */
static bool take_piece(dc_patch patch, ptrdiff_t index, dc_patch *piece, partial_sums *sums) {
    ptrdiff_t across = dc_ceil_div(patch.channels.count, SUMMED_CHANNELS), done = index / across * SUMMED_PIXELS;
    if (done >= patch.width) return false;
    dc_range channels = dc_after(patch.channels, index % across * SUMMED_CHANNELS);
    channels.count = dc_min(channels.count, SUMMED_CHANNELS);
    *piece = (dc_patch){patch.first_pixel + done, dc_min(SUMMED_PIXELS, patch.width - done), patch.rows, channels};
    memset(sums->first, 0, (size_t)dc_lined(channels.count) * sizeof(float));
    memset(sums->second, 0, (size_t)dc_lined(channels.count) * sizeof(float));
    return true;
}

/* Adds up a[i], and a[i] * b[i]. */
DC_INLINE void add_sums(partial_sums *sums, ptrdiff_t index, const dc_vec *a, const dc_vec *b, int count) {
    dc_vec first = a[0], second = a[0] * b[0];
    DC_UNROLL
    for (int i = 1; i < count; i++) {
        first += a[i];
        second += a[i] * b[i];
    }
    dc_vstore(sums->first + index, dc_vload(sums->first + index) + first);
    dc_vstore(sums->second + index, dc_vload(sums->second + index) + second);
}

/* ---- Forward. ---- */

DC_INLINE void activate_spot(dc_activation activation, bool adds, dc_finish f, dc_map z, dc_map y, spot at) {
    dc_vec v[TOGETHER], scale = dc_vload(f.scale + at.channel), shift = dc_vload(f.shift + at.channel);
    DC_UNROLL
    for (int i = 0; i < at.count; i++) {
        v[i] = get(z, at, i) * scale + shift;
        dc_vec addend = adds ? get(f.addend, at, i) : v[i];
        v[i] = dc_activation_value(activation, adds && f.adds_first ? v[i] + addend : v[i]);
        if (adds && !f.adds_first) v[i] += addend;
    }
    put(y, at, v);
}

DC_INLINE void activate_as(dc_activation activation, dc_finish f, dc_map z, dc_map y, dc_patch patch) {
    for (ptrdiff_t row = 0; row < patch.rows; row++, patch.first_pixel += z.width) {
        if (f.addend.data)
            EACH_SPOT(patch, pixels_together(activation), activate_spot(activation, true, f, z, y, at))
        else
            EACH_SPOT(patch, pixels_together(activation), activate_spot(activation, false, f, z, y, at))
    }
}

void dc_activate_patch(const dc_finish *f, const dc_map *z, const dc_map *y, dc_patch patch) {
    switch (f->activation) {
#define ACTIVATE(name)                                                                                                 \
    case name: activate_as(name, *f, *z, *y, patch); break;
        DC_EACH_ACTIVATION(ACTIVATE)
    default: break;
    }
}

DC_INLINE void measure_spot(dc_map z, const float *pivots, partial_sums *sums, ptrdiff_t first_channel, spot at) {
    dc_vec distances[TOGETHER], pivot = dc_vload_padded(pivots + at.channel, at.left);
    DC_UNROLL
    for (int i = 0; i < at.count; i++) distances[i] = get(z, at, i) - pivot;
    add_sums(sums, at.channel - first_channel, distances, distances, at.count);
}

/* The partial sums are of distances from a piece's first pixel, so that a large mean costs no accuracy. */
static void add_moments(dc_map z, dc_patch patch, double *restrict sums) {
    double *restrict squares = sums + dc_lined(z.channels);
    partial_sums partial;
    dc_patch piece;
    for (ptrdiff_t index = 0; take_piece(patch, index, &piece, &partial); index++) {
        const float *pivots = z.data + piece.first_pixel * z.pitch;
        const ptrdiff_t channel = piece.channels.first;
        const double count = (double)(piece.width * piece.rows);
        for (ptrdiff_t row = 0; row < piece.rows; row++, piece.first_pixel += z.width)
            EACH_SPOT(piece, TOGETHER, measure_spot(z, pivots, &partial, channel, at))
        for (ptrdiff_t i = 0; i < piece.channels.count; i++) {
            double total = partial.first[i] + count * pivots[channel + i];
            sums[channel + i] += total;
            squares[channel + i] += partial.second[i] + pivots[channel + i] * (partial.first[i] + total);
        }
    }
}

void dc_finish_patch(const dc_finish *finish, const dc_map *y, dc_patch patch, ptrdiff_t part) {
    if (finish->sums) add_moments(*y, patch, finish->sums + part * 2 * dc_lined(y->channels));
    if (finish->scale) dc_activate_patch(finish, y, y, patch);
}

/* ---- Backward. Its patches have one row and all the channels. ---- */

DC_INLINE void deactivate_spot(dc_activation activation, bool adds, const dc_unfinish *u, partial_sums *sums,
                               ptrdiff_t first_channel, spot at) {
    dc_vec scale = dc_vload(u->finish.scale + at.channel), shift = dc_vload(u->finish.shift + at.channel);
    dc_vec g[TOGETHER], centred[TOGETHER], mean = dc_vload(u->mean + at.channel);
    DC_UNROLL
    for (int i = 0; i < at.count; i++) {
        dc_vec z = get(u->z, at, i), v = z * scale + shift;
        if (adds) v += get(u->finish.addend, at, i);
        g[i] = get(u->dy, at, i);
        if (activation != DC_LINEAR) g[i] *= dc_activation_at(activation, v).slope;
        centred[i] = z - mean;
    }
    add_sums(sums, at.channel - first_channel, g, centred, at.count);
    if (activation != DC_LINEAR || u->g.data != u->dy.data) put(u->g, at, g);
}

DC_INLINE void deactivate_as(dc_activation activation, dc_unfinish u, dc_patch piece, partial_sums *sums) {
    const ptrdiff_t channel = piece.channels.first;
    if (activation != DC_LINEAR && u.finish.addend.data && u.finish.adds_first)
        EACH_SPOT(piece, pixels_together(activation), deactivate_spot(activation, true, &u, sums, channel, at))
    else
        EACH_SPOT(piece, pixels_together(activation), deactivate_spot(activation, false, &u, sums, channel, at))
}

void dc_deactivate_patch(const dc_unfinish *step, dc_patch patch, double *sums) {
    double *products = sums + dc_lined(step->dy.channels);
    partial_sums partial;
    dc_patch piece;
    for (ptrdiff_t index = 0; take_piece(patch, index, &piece, &partial); index++) {
        switch (step->finish.activation) {
#define DEACTIVATE(name)                                                                                               \
    case name: deactivate_as(name, *step, piece, &partial); break;
            DC_EACH_ACTIVATION(DEACTIVATE)
        default: break;
        }
        for (ptrdiff_t i = 0; i < piece.channels.count; i++) sums[piece.channels.first + i] += partial.first[i];
        for (ptrdiff_t i = 0; i < piece.channels.count; i++) products[piece.channels.first + i] += partial.second[i];
    }
}

DC_INLINE void denormalise_spot(const dc_unfinish *u, spot at) {
    dc_vec scale = dc_vload(u->finish.scale + at.channel), mean = dc_vload(u->mean + at.channel);
    dc_vec dz[TOGETHER], offset = dc_vload(u->offset + at.channel), slope = dc_vload(u->slope + at.channel);
    /* The small terms go together: subtracting a constant alone would round every value the same way. */
    DC_UNROLL
    for (int i = 0; i < at.count; i++)
        dz[i] = (get(u->g, at, i) - (offset + (get(u->z, at, i) - mean) * slope)) * scale;
    put(u->dz, at, dz);
}

void dc_denormalise_patch(const dc_unfinish *step, dc_patch patch) {
    const dc_unfinish u = *step;
    EACH_SPOT(patch, TOGETHER, denormalise_spot(&u, at))
}
