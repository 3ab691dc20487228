/* A detector's label files: one for each image, with a line `class x y width height` for each box. */
#ifndef DC_DATA_FILES_LABELS_H
#define DC_DATA_FILES_LABELS_H

#include "findings.h"
#include "label_path.h"

enum { DC_MAX_LABEL_MEGABYTES = 16 };

/* The centre and the size, as fractions of the image's sides. The box may reach past an edge. */
typedef struct dc_label {
    int class_index;
    float x, y, width, height;
    int line;
} dc_label;

typedef struct dc_labels {
    dc_label *items; /* to free() */
    int count;
} dc_labels;

/* Reads the boxes that were plainly meant, in the file's order, and leaves out those that cannot be trained on.
 * `classes` of 0 allows any class. Any number of threads may call it, each with its own findings or none.
 *   DC_OK           even with findings
 *   DC_IO_ERROR     errno has the cause, and there is no finding; Darknet takes such an image to have no boxes
 *   DC_INVALID      it is not text;  DC_UNSUPPORTED  it is too large;  both with a finding
 * *out is empty unless DC_OK. */
dc_status dc_labels_read(const char *path, int classes, dc_findings *findings, dc_labels *out);

#endif
