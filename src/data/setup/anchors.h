/* Anchors against the sizes of a set's boxes, all in pixels of the network's input. */
#ifndef DC_DATA_SETUP_ANCHORS_H
#define DC_DATA_SETUP_ANCHORS_H

#include <darkconv/network.h>

enum { DC_MOST_ANCHORS = 64 };

typedef struct dc_box_size {
    float width, height;
} dc_box_size;

typedef struct dc_box_sizes {
    const dc_box_size *items;
    size_t count;
} dc_box_sizes;

typedef struct dc_anchors {
    int count;
    dc_box_size sizes[DC_MOST_ANCHORS];
} dc_anchors;

/* Every distinct list of anchors in the heads, one after another; none if there are too many. */
dc_anchors dc_anchors_of(const dc_network *network);

/* The overlap (IoU) of a box with the anchor that is most like it, and, unless null, which one that is. */
double dc_best_overlap(const dc_anchors *anchors, dc_box_size box, int *best);
/* Its mean over the boxes. */
double dc_anchor_fit(const dc_anchors *anchors, dc_box_sizes boxes);

/* Up to `count` anchors that fit the boxes well, from small to large: fewer if the boxes have fewer sizes. The same
 * boxes always give the same anchors. False when out of memory. */
bool dc_cluster_anchors(dc_box_sizes boxes, int count, dc_anchors *out);

#endif
