/* A host's [yolo] layer, for the engine's loss and the GPU's. */
#ifndef DC_PLUGIN_ADAPTER_YOLO_H
#define DC_PLUGIN_ADAPTER_YOLO_H

#include "engine/ops/loss_report.h"
#include "plugin/adapter/mirror.h"

void dc_describe_yolo(const dc_host_layer *l, dc_yolo_options *options);

/* Whether our loss gives stock's result for these options, and for these labels, which are in host memory. If not,
 * stock's must run; it also warns of bad labels. */
bool dc_yolo_covers_options(const dc_host_layer *l, const dc_host_network *network);
bool dc_yolo_covers_labels(const dc_host_layer *l, const float *truth);

/* Adds to the network's box counts, and writes stock's line to stderr. */
void dc_yolo_report(const dc_host_layer *l, const dc_host_network *network, int index, dc_yolo_totals totals);

#endif
