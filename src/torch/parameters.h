/* The arrays of a .weights file as the tensors of the exported model, and their values. */
#ifndef DC_TORCH_PARAMETERS_H
#define DC_TORCH_PARAMETERS_H

#include <darkconv/weights.h>

typedef struct dc_torch_tensor {
    const dc_layer *layer;
    const dc_tensor *stored;
    char name[48]; /* its key in the state_dict, such as "layer3.norm.running_var" */
    int rank;
    int64_t dims[4], count;
} dc_torch_tensor;

/* All of a translatable network's, in the order of a .weights file. To free(); null when out of memory. */
dc_torch_tensor *dc_list_parameters(const dc_network *network, size_t *count);

/* Whether a .weights file with this header holds it as the transpose of [dims[0], the rest]. */
bool dc_stored_transposed(const dc_torch_tensor *parameter, const dc_weights_header *header);

/* These start at the streams' current positions. DC_IO_ERROR is a short read, or ferror(to). */

/* Copies `count` values, transposing them if they form more than one row. Clears *finite on a NaN or an infinity. */
dc_status dc_copy_values(FILE *from, int64_t count, int64_t rows, FILE *to, bool *finite);
dc_status dc_write_fresh_values(const dc_torch_tensor *parameter, FILE *to);
/* Whether the stream holds what dc_write_fresh_values writes. */
bool dc_values_are_fresh(const dc_torch_tensor *parameter, FILE *from);

#endif
