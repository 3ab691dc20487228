/* A whole training set-up: a network, its .data file with the lists, images and labels, and the run to come. */
#ifndef DARKCONV_SETUP_H
#define DARKCONV_SETUP_H

#include <darkconv/edit.h>

DC_BEGIN_DECLS

/* All zero, or a null pointer, checks everything as `darkconv check --data` does. */
typedef struct dc_setup_options {
    const char *weights; /* the file that training starts from, or null */
    bool clear;          /* its count of images seen is reset, as by Darknet's -clear */
    /* A run is about to start. Only what would end or ruin it is an error: a mistake in fewer than half of a list's
     * files is a warning, and what only validation needs is checked only if the run `validates`. */
    bool before_training, validates;
    bool without_darknet; /* darkconv trains by itself: it takes batch=1, needs no names and makes the backup folder */
    FILE *progress;       /* a terminal to show progress on, or null */
} dc_setup_options;

typedef struct dc_class_summary {
    char *name;                             /* safe to print; null if the set-up gives none */
    int64_t train_examples, valid_examples; /* boxes, or a classifier's images */
} dc_class_summary;

/* The 5th, 50th and 95th percentile. */
typedef struct dc_percentiles {
    float low, median, high;
} dc_percentiles;

typedef struct dc_setup_summary {
    int train_images, valid_images; /* the second is 0 unless that list is another file */
    int class_count;
    dc_class_summary *classes;
    /* A detector's training list: */
    int64_t boxes;
    int background_images;                /* those with no box */
    int most_boxes;                       /* in one image */
    dc_percentiles box_width, box_height; /* in pixels of the network's input */
    double anchor_fit; /* the mean overlap (IoU) of a box with its best anchor; 0 where there are none */
} dc_setup_summary;

/* Reads what training will read, from where Darknet looks for it, and adds what is wrong to `diagnostics`. With a null
 * `data_path` it checks only the files that the cfg itself names (tree=, map=). `summary` may be null.
 *   DC_OK          no errors; there may be warnings
 *   DC_INVALID     errors
 *   DC_IO_ERROR    the .data file is unreadable;  DC_UNSUPPORTED  it is past a limit;  both with a diagnostic
 *   DC_NO_MEMORY */
DC_API dc_status dc_setup_check(const dc_network *network, const char *data_path, const dc_setup_options *options,
                                dc_diagnostics *diagnostics, dc_setup_summary *summary);
/* Call it on every summary that dc_setup_check was given, whatever that returned. */
DC_API void dc_setup_summary_free(dc_setup_summary *summary);

/* dc_edit_text, which also prepares the cfg to train on a data set: classes and filters, max, anchors, batch and
 * schedule. A note gives the reason for each change, and keys in edit->settings stay as they are set. Where the data
 * set has errors, as dc_setup_check finds them before_training, *out is null. */
DC_API dc_status dc_setup_prepare(const char *text, size_t size, const char *name, const dc_edit *edit,
                                  const char *data_path, FILE *progress, dc_diagnostics *diagnostics, char **out);

DC_END_DECLS

#endif
