#include "conv/nhwc/finish.h"

/* A patch goes a few pixels at a time, and within them a vector of channels at a time, so that each channel's constants
 * stay in registers and the pixels in L1. */
static ptrdiff_t pixels_at_once(dc_patch patch) { return dc_min(dc_max(2048 / patch.channels.count, 16), 128); }

#define EACH_STRIP(patch, strip)                                                                                       \
    for (ptrdiff_t done = 0, most = pixels_at_once(patch); done < (patch).width; done += most)                         \
        for (pixel_strip strip = {(patch).first_pixel + done, dc_min(most, (patch).width - done), (patch).rows,        \
                                  (patch).channels.first, dc_padded((patch).channels.count)};                          \
             (strip).left > 0; (strip).channel += DC_LANES, (strip).left -= DC_LANES)

typedef struct pixel_strip {
    ptrdiff_t pixel, count, rows, channel, left;
} pixel_strip;

/* Walks along a row of a strip in one map. */
typedef struct cursor {
    float *at;
    ptrdiff_t pitch;
} cursor;

DC_INLINE cursor cursor_in(const dc_map *map, pixel_strip strip, ptrdiff_t row) {
    if (!map->data) return (cursor){0};
    return (cursor){map->data + (strip.pixel + row * map->width) * map->pitch + strip.channel, map->pitch};
}

DC_INLINE dc_vec take(cursor *c, pixel_strip strip) {
    dc_vec v = dc_vload_padded(c->at, strip.left);
    c->at += c->pitch;
    return v;
}

/* The same for a map that may have left the caches: it also asks for the next strip's pixel. */
DC_INLINE dc_vec take_far(cursor *c, pixel_strip strip) {
    dc_vprefetch(c->at + strip.count * c->pitch);
    return take(c, strip);
}

DC_INLINE void put(cursor *c, dc_vec v, pixel_strip strip) {
    dc_vstore_padded(c->at, v, strip.left);
    c->at += c->pitch;
}

DC_INLINE void add_to_doubles(double *sums, dc_vec v) {
    float lanes[DC_LANES];
    dc_vstore(lanes, v);
    for (int i = 0; i < DC_LANES; i++) sums[i] += lanes[i];
}

/* ---- Forward. ---- */

typedef enum adding { ADDS_NOTHING, ADDS_FIRST, ADDS_LAST } adding;

DC_INLINE void activate_as(dc_activation activation, adding adds, const dc_finish *f, const dc_map *z, const dc_map *y,
                           dc_patch patch) {
    EACH_STRIP(patch, strip) {
        dc_vec scale = dc_vload(f->scale + strip.channel), shift = dc_vload(f->shift + strip.channel);
        for (ptrdiff_t row = 0; row < strip.rows; row++) {
            cursor in = cursor_in(z, strip, row), out = cursor_in(y, strip, row);
            cursor addend = cursor_in(&f->addend, strip, row);
            for (ptrdiff_t i = 0; i < strip.count; i++) {
                dc_vec v = take_far(&in, strip) * scale + shift;
                if (adds == ADDS_FIRST) v += take(&addend, strip);
                v = dc_activation_value(activation, v);
                if (adds == ADDS_LAST) v += take(&addend, strip);
                put(&out, v, strip);
            }
        }
    }
}

void dc_activate_patch(const dc_finish *f, const dc_map *z, const dc_map *y, dc_patch patch) {
    switch (f->activation) {
#define ACTIVATE(name)                                                                                                 \
    case name:                                                                                                         \
        if (f->addend.data)                                                                                            \
            activate_as(name, f->adds_first ? ADDS_FIRST : ADDS_LAST, f, z, y, patch);                                 \
        else                                                                                                           \
            activate_as(name, ADDS_NOTHING, f, z, y, patch);                                                           \
        break;
        DC_EACH_ACTIVATION(ACTIVATE)
    default: break;
    }
}

/* The sums in float32 are of distances from a strip's first pixel, so that a large mean costs no accuracy. */
static void add_moments(const dc_map *z, dc_patch patch, double *sums) {
    double *squares = sums + dc_lined(z->channels);
    EACH_STRIP(patch, strip) {
        dc_vec pivot = dc_vload_padded(cursor_in(z, strip, 0).at, strip.left);
        dc_vec sum[2] = {dc_vzero(), dc_vzero()}, square[2] = {dc_vzero(), dc_vzero()};
        for (ptrdiff_t row = 0; row < strip.rows; row++) {
            cursor in = cursor_in(z, strip, row);
            for (ptrdiff_t i = 0; i < strip.count; i += 2) {
                dc_vec first = take(&in, strip) - pivot;
                dc_vec second = i + 1 < strip.count ? take(&in, strip) - pivot : dc_vzero();
                sum[0] += first;
                sum[1] += second;
                square[0] += first * first;
                square[1] += second * second;
            }
        }
        float p[DC_LANES], s[DC_LANES], q[DC_LANES];
        dc_vstore(p, pivot);
        dc_vstore(s, sum[0] + sum[1]);
        dc_vstore(q, square[0] + square[1]);
        double count = (double)(strip.count * strip.rows);
        ptrdiff_t lanes = DC_LANES <= DC_CHANNEL_STEP ? DC_LANES : dc_min(strip.left, DC_LANES);
        for (ptrdiff_t i = 0; i < lanes; i++) {
            double total = s[i] + count * p[i];
            sums[strip.channel + i] += total;
            squares[strip.channel + i] += q[i] + p[i] * (s[i] + total);
        }
    }
}

void dc_finish_patch(const dc_finish *finish, const dc_map *y, dc_patch patch, ptrdiff_t part) {
    if (finish->sums) add_moments(y, patch, finish->sums + part * 2 * dc_lined(y->channels));
    if (finish->scale) dc_activate_patch(finish, y, y, patch);
}

/* ---- Backward. Its patches have one row and all the channels. ---- */

DC_INLINE void deactivate_as(dc_activation activation, const dc_unfinish *u, dc_patch patch, double *sums) {
    const dc_finish *f = &u->finish;
    bool adds = activation != DC_LINEAR && f->addend.data && f->adds_first;
    bool stores = activation != DC_LINEAR || u->g.data != u->dy.data;
    EACH_STRIP(patch, strip) {
        dc_vec scale = dc_vload(f->scale + strip.channel), shift = dc_vload(f->shift + strip.channel);
        dc_vec mean = dc_vload(u->mean + strip.channel), sum = dc_vzero(), products[2] = {dc_vzero(), dc_vzero()};
        cursor z = cursor_in(&u->z, strip, 0), dy = cursor_in(&u->dy, strip, 0), out = cursor_in(&u->g, strip, 0);
        cursor addend = cursor_in(&f->addend, strip, 0);
        for (ptrdiff_t i = 0; i < strip.count; i++) {
            dc_vec in = take_far(&z, strip), g = take_far(&dy, strip), v = in * scale + shift;
            if (adds) v += take_far(&addend, strip);
            if (activation != DC_LINEAR) g *= dc_activation_at(activation, v).slope;
            if (stores) put(&out, g, strip);
            dc_vec newer = products[0] + g * (in - mean);
            products[0] = products[1];
            products[1] = newer;
            sum += g;
        }
        add_to_doubles(sums + strip.channel, sum);
        add_to_doubles(sums + dc_lined(u->dy.channels) + strip.channel, products[0] + products[1]);
    }
}

void dc_deactivate_patch(const dc_unfinish *step, dc_patch patch, double *sums) {
    switch (step->finish.activation) {
#define DEACTIVATE(name)                                                                                               \
    case name: deactivate_as(name, step, patch, sums); break;
        DC_EACH_ACTIVATION(DEACTIVATE)
    default: break;
    }
}

void dc_denormalise_patch(const dc_unfinish *u, dc_patch patch) {
    EACH_STRIP(patch, strip) {
        dc_vec scale = dc_vload(u->finish.scale + strip.channel), mean = dc_vload(u->mean + strip.channel);
        dc_vec offset = dc_vload(u->offset + strip.channel), slope = dc_vload(u->slope + strip.channel);
        cursor z = cursor_in(&u->z, strip, 0), g = cursor_in(&u->g, strip, 0), dz = cursor_in(&u->dz, strip, 0);
        /* The small terms go together: subtracting a constant alone would round every value the same way. */
        for (ptrdiff_t i = 0; i < strip.count; i++)
            put(&dz, (take_far(&g, strip) - (offset + (take_far(&z, strip) - mean) * slope)) * scale, strip);
    }
}
