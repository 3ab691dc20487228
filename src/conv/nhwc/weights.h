/* Between weights in Darknet's order and a panel of a product. */
#ifndef DC_CONV_NHWC_WEIGHTS_H
#define DC_CONV_NHWC_WEIGHTS_H

#include "conv/nhwc/multiply.h"

#define dc_pack_panel DC_ISA(dc_pack_panel)
#define dc_add_panel DC_ISA(dc_add_panel)
#define dc_weights_ahead DC_ISA(dc_weights_ahead)
#define dc_checksum DC_ISA(dc_checksum)

/* Fills whole vectors, with zeros past the last column. Row 0 is the first of `depth`. */
void dc_pack_panel(const dc_nhwc_product *p, ptrdiff_t panel, dc_range depth, dc_matrices to);
/* Adds a panel of products to the weights' gradient. */
void dc_add_panel(const dc_nhwc_product *p, ptrdiff_t panel, dc_range depth, dc_matrices from);

/* Prefetches the weights that those two would use for some panels, over this many register tiles. */
dc_prefetcher dc_weights_ahead(const dc_nhwc_product *p, dc_range panels, dc_range depth, ptrdiff_t tiles);

uint64_t dc_checksum(const float *values, ptrdiff_t count);

#endif
