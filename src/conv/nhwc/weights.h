/* Between weights in Darknet's order and a panel of a product. */
#ifndef DC_CONV_NHWC_WEIGHTS_H
#define DC_CONV_NHWC_WEIGHTS_H

#include "conv/nhwc/multiply.h"

#define dc_pack_panel DC_ISA(dc_pack_panel)
#define dc_add_panel DC_ISA(dc_add_panel)
#define dc_weights_of DC_ISA(dc_weights_of)
#define dc_checksum DC_ISA(dc_checksum)

/* Fills whole vectors, with zeros past the last column. Row 0 is the first of `depth`. */
void dc_pack_panel(const dc_nhwc_product *p, ptrdiff_t panel, dc_range depth, dc_matrices to);
/* Adds a panel of products to the weights' gradient. */
void dc_add_panel(const dc_nhwc_product *p, ptrdiff_t panel, dc_range depth, dc_matrices from);

/* The weights that those two would use for some panels; no rows where they are not one matrix. */
dc_matrix dc_weights_of(const dc_nhwc_product *p, dc_range panels, dc_range depth);

uint64_t dc_checksum(const float *values, ptrdiff_t count);

#endif
