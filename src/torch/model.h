/* A network as the source of a PyTorch module. */
#ifndef DC_TORCH_MODEL_H
#define DC_TORCH_MODEL_H

#include "torch/graph.h"

/* Writes model.py for a network that dc_check_translation accepts. */
dc_status dc_write_model(const dc_network *network, const dc_use *uses, FILE *stream);

#endif
