/* How values flow through a network, and whether an exported model can follow. */
#ifndef DC_TORCH_GRAPH_H
#define DC_TORCH_GRAPH_H

#include <darkconv/network.h>

/* The forward pass returns a head's input. */
bool dc_is_output_head(const dc_layer *layer);
bool dc_is_loss(const dc_layer *layer);
bool dc_takes_previous(const dc_layer *layer);

/* What becomes of a layer's output. */
typedef struct dc_use {
    bool read;     /* by a layer that runs, or by the caller */
    bool kept;     /* beyond the next layer, so it needs a name of its own */
    bool returned; /* by the forward pass */
} dc_use;

/* Element i + 1 is for layer i, and element 0 for the input. To free(); null when out of memory. */
dc_use *dc_find_uses(const dc_network *network);

/* Reports by line what has no exact translation (DC_INVALID), and warns of what training in PyTorch would not do. */
dc_status dc_check_translation(const dc_network *network, const dc_use *uses, dc_diagnostics *diagnostics);

#endif
