/* What the stages of dc_setup_check share. */
#ifndef DC_DATA_SETUP_REVIEW_H
#define DC_DATA_SETUP_REVIEW_H

#include "anchors.h"
#include "data/files/classes.h"
#include "data/files/labels.h"
#include "parser/codes.h"

#include <darkconv/setup.h>

typedef struct dc_review {
    const dc_network *network;
    dc_setup_options options;
    dc_diagnostics *diagnostics;
    dc_status status; /* the worst so far */
    dc_findings findings;
    bool raises_max; /* the caller will make room for every box */

    dc_data_file *data;
    const dc_layer *head; /* the last detection head, by which Darknet loads labels; null in other networks */
    bool classifies;
    dc_list names;
    dc_setup_summary summary;
    dc_box_size *sizes; /* of the summary.boxes training boxes, at the network's input */
    size_t size_capacity;
} dc_review;

/* What a list's boxes have in common, which shows how they were written. */
typedef struct dc_box_habits {
    int64_t count;
    int64_t past_edge;
    int64_t like_corners;  /* could be left, top, right, bottom */
    int64_t like_top_left; /* could be left, top, width, height */
} dc_box_habits;

/* One list of images, as it is gone through. */
typedef struct dc_list_review {
    dc_review *review;
    const char *key; /* "train" or "valid" */
    bool trains;
    dc_list list;
    dc_findings missing_findings; /* how bad these two are shows only at the end of the list */
    dc_findings edge_findings;
    dc_box_habits habits;
} dc_list_review;

typedef struct dc_listed_image {
    const dc_list_item *item;
    dc_place place;
    int width, height; /* as it is shown; 0 if unknown */
} dc_listed_image;

/* Reads everything and checks the files, but not yet the run. *review is to dc_review_free, whatever happens. */
void dc_review_files(dc_review *review, const char *data_path);
void dc_review_free(dc_review *review);

/* Moves findings to the diagnostics. An error that Darknet survives is a warning if fewer than `lenient_below` files
 * have it. */
void dc_review_report(dc_review *review, dc_findings *findings, size_t lenient_below);
/* Counts an example of a class for the summary. */
void dc_count_example(dc_list_review *list, int class_index);

/* The stages. */
void dc_review_network_files(dc_review *review);
void dc_review_list(dc_review *review, const char *key, const char *path);
void dc_review_label_file(dc_list_review *list, const dc_listed_image *image);
void dc_review_boxes(dc_list_review *list, const dc_listed_image *image, const char *path, dc_labels *labels);
void dc_review_box_habits(dc_list_review *list);
void dc_review_class_in_path(dc_list_review *list, const dc_listed_image *image);
void dc_review_run(dc_review *review);
void dc_review_anchors(dc_review *review);

#endif
