/* A [yolo] layer in the terms of layers/yolo_formulas.h, for the CPU's loss and the GPU's. */
#ifndef DC_PLUGIN_LAYERS_YOLO_H
#define DC_PLUGIN_LAYERS_YOLO_H

#include "layers/yolo_formulas.h"
#include "plugin/alexeyab/host.h"

/* Its pointers are the layer's own, in host memory. */
dc_yolo dc_yolo_of(const layer *l, const network *net);

/* Whether our loss covers this layer's options and this batch's labels, which are in host memory. If not, stock's must
 * run; it also warns of bad labels. */
bool dc_yolo_covered(const layer *l, const network *net, const float *truth);

/* Sets the layer's cost and the network's box counts, and writes stock's line to stderr. */
void dc_yolo_report(const layer *l, const network_state *state, dc_yolo_totals totals);

#endif
