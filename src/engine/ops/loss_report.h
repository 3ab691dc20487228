/* What a loss layer found in one batch. */
#ifndef DC_ENGINE_OPS_LOSS_REPORT_H
#define DC_ENGINE_OPS_LOSS_REPORT_H

#include "layers/loss_types.h"

typedef struct dc_loss_report {
    bool present;        /* false with no truth, and for a [softmax] with noloss */
    float cost;          /* as Darknet's l.cost */
    int skipped_labels;  /* [yolo] and [region] leave out a box off the image, of no size, or of an unknown class */
    dc_yolo_totals yolo; /* [region] fills `iou` and `assigned` */
} dc_loss_report;

#endif
