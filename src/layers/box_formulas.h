/* How boxes overlap, and the slopes that Darknet's IoU losses follow. Valid C and CUDA. */
#ifndef DC_LAYERS_BOX_FORMULAS_H
#define DC_LAYERS_BOX_FORMULAS_H

#include "layers/loss_types.h"
#include "simd/vec.h"

#include <math.h>
#include <stdbool.h>

/* Centre and size, as fractions of the image. */
typedef struct dc_box {
    float x, y, w, h;
} dc_box;

/* A predicted box and a true one along one axis. `shared` is negative where they are apart. */
typedef struct dc_box_axis {
    float length, true_length, distance, shared, hull;
    float low_side, high_side; /* 1 where the predicted edge lies outside the true one, -1 inside, 0 on it */
} dc_box_axis;

typedef struct dc_box_pair {
    dc_box_axis x, y;
} dc_box_pair;

DC_INLINE dc_box_axis dc_box_axis_of(float centre, float length, float true_centre, float true_length) {
    float low = centre - length / 2, high = centre + length / 2;
    float true_low = true_centre - true_length / 2, true_high = true_centre + true_length / 2;
    dc_box_axis axis = {length,
                        true_length,
                        true_centre - centre,
                        fminf(high, true_high) - fmaxf(low, true_low),
                        fmaxf(high, true_high) - fminf(low, true_low),
                        (float)((low < true_low) - (low > true_low)),
                        (float)((high > true_high) - (high < true_high))};
    return axis;
}

DC_INLINE dc_box_pair dc_box_pair_of(dc_box box, dc_box truth) {
    dc_box_pair pair = {dc_box_axis_of(box.x, box.w, truth.x, truth.w), dc_box_axis_of(box.y, box.h, truth.y, truth.h)};
    return pair;
}

DC_INLINE float dc_box_intersection(dc_box_pair p) { return fmaxf(p.x.shared, 0) * fmaxf(p.y.shared, 0); }
DC_INLINE float dc_box_areas(dc_box_pair p) { return p.x.length * p.y.length + p.x.true_length * p.y.true_length; }

DC_INLINE float dc_box_iou(dc_box_pair p) {
    float both = dc_box_intersection(p), either = dc_box_areas(p) - both;
    return both == 0 || either == 0 ? 0 : both / either;
}

DC_INLINE float dc_box_giou(dc_box_pair p) {
    float hull = p.x.hull * p.y.hull;
    return dc_box_iou(p) - (hull == 0 ? 0 : (hull - dc_box_areas(p) + dc_box_intersection(p)) / hull);
}

/* CIoU's penalty for unlike proportions is weight * 4 / pi^2 * angle^2, which is `penalty`. */
typedef struct dc_box_aspect {
    float penalty, slope; /* slope: its derivative by the angle, with the weight held still */
} dc_box_aspect;

DC_INLINE dc_box_aspect dc_box_aspect_of(dc_box_pair p, float iou) {
    float angle = atanf(p.x.true_length / p.y.true_length) - atanf(p.x.length / p.y.length);
    float mismatch = 0.405284735F * angle * angle, weight = mismatch / (1 - iou + mismatch + 1e-6F);
    dc_box_aspect aspect = {weight * mismatch, weight * 0.810569469F * angle};
    return aspect;
}

/* The measure that `kind` names, for two boxes with the same centre. */
DC_INLINE float dc_box_likeness(dc_box_loss kind, float w, float h, dc_box truth) {
    dc_box_pair p = {dc_box_axis_of(0, w, 0, truth.w), dc_box_axis_of(0, h, 0, truth.h)};
    if (kind == DC_BOX_GIOU) return dc_box_giou(p);
    return dc_box_iou(p) - (kind == DC_BOX_CIOU ? dc_box_aspect_of(p, dc_box_iou(p)).penalty : 0);
}

/* The slope of the measure as the high edge along `axis` moves up and the low edge follows it (`grow` false) or goes
 * the other way. These are Darknet's slopes, not all of them true derivatives: boxes that are apart keep a signed
 * intersection under plain IoU, and the distance term has the opposite sign and half the size when growing. */
DC_INLINE float dc_box_slope(dc_box_loss loss, dc_box_axis axis, dc_box_axis other, bool grow) {
    dc_box_pair pair = {axis, other};
    float low = grow ? 1.F : -1.F;
    float d_shared = (float)(axis.high_side < 0) + low * (float)(axis.low_side < 0);
    float d_hull = (float)(axis.high_side > 0) + low * (float)(axis.low_side > 0);
    float both = axis.shared * other.shared, either = dc_box_areas(pair) - both;
    float d_both = d_shared * other.shared, d_either = (1 + low) * other.length - d_both;
    bool meet = loss == DC_BOX_IOU || (axis.shared > 0 && other.shared > 0);
    float slope = meet && either > 0 ? (either * d_both - both * d_either) / (either * either) : 0;
    if (loss == DC_BOX_IOU) return slope;
    if (loss == DC_BOX_GIOU) {
        float hull = axis.hull * other.hull;
        return slope + (hull * d_either - either * d_hull * other.hull) / (hull * hull);
    }
    float diagonal = axis.hull * axis.hull + other.hull * other.hull;
    float widening = axis.hull * d_hull * (axis.distance * axis.distance + other.distance * other.distance) / diagonal;
    return slope + (grow ? widening : 2 * (axis.distance - widening)) / diagonal;
}

/* The slopes for x, y, w and h. Not for DC_BOX_MSE. */
DC_INLINE dc_box dc_box_slopes(dc_box_loss loss, dc_box box, dc_box truth) {
    dc_box_pair p = dc_box_pair_of(box, truth);
    dc_box slopes = {dc_box_slope(loss, p.x, p.y, false), dc_box_slope(loss, p.y, p.x, false),
                     dc_box_slope(loss, p.x, p.y, true), dc_box_slope(loss, p.y, p.x, true)};
    if (loss == DC_BOX_CIOU) {
        float both = p.x.shared * p.y.shared, turn = dc_box_aspect_of(p, both / (dc_box_areas(p) - both)).slope;
        slopes.w += turn * box.h;
        slopes.h -= turn * box.w;
    }
    return slopes;
}

#endif
