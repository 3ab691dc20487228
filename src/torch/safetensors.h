/* The safetensors format: a 64-bit length, that much JSON listing the tensors, then their bytes. */
#ifndef DC_TORCH_SAFETENSORS_H
#define DC_TORCH_SAFETENSORS_H

#include "torch/parameters.h"

#include <jansson.h>

/* What the metadata keeps of a .weights file, so that an import can give the same bytes. */
typedef struct dc_origin {
    dc_weights_header header;
    int layers; /* how many leading layers it filled */
} dc_origin;

/* For a model that came from no file. */
#define DC_NO_ORIGIN ((dc_origin){.header = {0, 2, 5, 0}, .layers = DC_MAX_LAYERS})

/* Writes all that comes before the values, which must follow in the order of `parameters`. */
dc_status dc_safetensors_begin(FILE *stream, const dc_origin *origin, const dc_torch_tensor *parameters, size_t count);

typedef struct dc_safetensors {
    json_t *tensors;           /* by name; dc_safetensors_entry reads each. The caller releases it */
    int64_t data_start, bytes; /* where the values begin, and how many bytes of them the file has */
    dc_origin origin;
} dc_safetensors;

/* Reads the list of tensors. DC_INVALID and DC_IO_ERROR come with a diagnostic. */
dc_status dc_safetensors_read(FILE *stream, const char *name, dc_diagnostics *diagnostics, dc_safetensors *out);

typedef struct dc_entry {
    const char *dtype;
    const json_t *shape; /* an array */
    int64_t begin, end;  /* bytes from data_start, in order and not negative, but maybe past the end of the file */
} dc_entry;

/* False if it is malformed. */
bool dc_safetensors_entry(json_t *tensor, dc_entry *out);

/* A parameter's shape as an entry has it; null when out of memory. */
json_t *dc_shape_json(const dc_torch_tensor *parameter);

#endif
