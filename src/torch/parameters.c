#include "torch/parameters.h"

#include "engine/api/starting_values.h"

#include <darkconv/torch.h>

#include <math.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "both formats are little-endian, and are copied as they are");

enum {
    CHUNK = 1 << 16, /* values at a time: they stay in L2 between the read and the write */
    BAND = 1 << 22,  /* values that a transposition holds at once */
    FRESH_CHUNK = 1 << 13,
};

static void set_shape(dc_torch_tensor *parameter, int rank, const int64_t *dims) {
    parameter->rank = rank;
    memcpy(parameter->dims, dims, rank * sizeof *dims);
}

static void describe_weights(const dc_tensor *tensor, dc_torch_tensor *parameter) {
    const dc_layer *layer = parameter->layer;
    dc_shape out = layer->output;
    int64_t count = tensor->count, places = (int64_t)out.h * out.w, inputs = layer->source_count + 1;
    if (layer->type == DC_LAYER_SHORTCUT) {
        set_shape(parameter, 2, (int64_t[]){inputs, count / inputs});
    } else if (layer->type == DC_LAYER_IMPLICIT) {
        set_shape(parameter, 3, (int64_t[]){out.c, out.h, out.w});
    } else if (layer->type == DC_LAYER_LOCAL) {
        set_shape(parameter, 3, (int64_t[]){places, out.c, count / places / out.c});
    }
}

static dc_torch_tensor describe(const dc_layer *layer, const dc_tensor *tensor, const char *main_step) {
    dc_torch_tensor parameter = {.layer = layer, .stored = tensor, .rank = tensor->rank, .count = tensor->count};
    for (int i = 0; i < tensor->rank; i++) parameter.dims[i] = tensor->dims[i];
    const char *step = "norm", *name = "running_mean";
    if (strcmp(tensor->name, "weights") == 0) {
        step = main_step, name = "weight";
        describe_weights(tensor, &parameter);
    } else if (strcmp(tensor->name, "biases") == 0) {
        step = layer->batch_normalize ? "norm" : main_step, name = "bias";
        dc_shape out = layer->output;
        if (layer->type == DC_LAYER_LOCAL) set_shape(&parameter, 3, (int64_t[]){out.c, out.h, out.w});
    } else if (strcmp(tensor->name, "rolling_mean") != 0) {
        name = strcmp(tensor->name, "scales") == 0 ? "weight" : "running_var";
    }
    snprintf(parameter.name, sizeof parameter.name, "layer%d.%s.%s", layer->index, step, name);
    return parameter;
}

dc_torch_tensor *dc_list_parameters(const dc_network *network, size_t *count) {
    *count = 0;
    for (int i = 0; i < dc_network_size(network); i++) *count += dc_network_layer(network, i)->tensor_count;
    dc_torch_tensor *parameters = calloc(*count + 1, sizeof *parameters), *next = parameters;
    for (int i = 0; parameters && i < dc_network_size(network); i++) {
        const dc_layer *layer = dc_network_layer(network, i);
        dc_torch_layer mapped;
        dc_torch_map(network, i, &mapped);
        for (int k = 0; k < layer->tensor_count; k++)
            *next++ = describe(layer, &layer->tensors[k], mapped.steps[mapped.main_step].name);
    }
    return parameters;
}

bool dc_stored_transposed(const dc_torch_tensor *parameter, const dc_weights_header *header) {
    const dc_layer *layer = parameter->layer;
    if (parameter->rank == 1) return false;
    if (layer->type == DC_LAYER_CONNECTED) return dc_weights_transposed(header);
    return layer->type == DC_LAYER_CONVOLUTIONAL && dc_layer_int(layer, "flipped");
}

static int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }

static bool write_values(const float *values, int64_t count, FILE *to, bool *finite) {
    int bad = 0;
    for (int64_t i = 0; i < count; i++) bad |= !isfinite(values[i]);
    if (bad) *finite = false;
    return fwrite(values, sizeof *values, count, to) == (size_t)count;
}

static bool copy_straight(FILE *from, int64_t count, float *chunk, FILE *to, bool *finite) {
    for (int64_t size; (size = least(count, CHUNK)) > 0; count -= size)
        if (fread(chunk, sizeof *chunk, size, from) != (size_t)size || !write_values(chunk, size, to, finite))
            return false;
    return true;
}

/* Gathers `width` of the source's columns at a time, which are the result's rows. The last read ends the source. */
static bool copy_transposed(FILE *from, int64_t rows, int64_t columns, int64_t width, float *band, FILE *to,
                            bool *finite) {
    float *piece = band + rows * width;
    off_t start = ftello(from);
    for (int64_t first = 0; first < columns; first += width) {
        int64_t size = least(width, columns - first);
        for (int64_t row = 0; row < rows; row++) {
            if (fseeko(from, start + (row * columns + first) * (off_t)sizeof *band, SEEK_SET) != 0 ||
                fread(piece, sizeof *piece, size, from) != (size_t)size)
                return false;
            for (int64_t i = 0; i < size; i++) band[i * rows + row] = piece[i];
        }
        if (!write_values(band, size * rows, to, finite)) return false;
    }
    return true;
}

dc_status dc_copy_values(FILE *from, int64_t count, int64_t rows, FILE *to, bool *finite) {
    int64_t columns = count / rows, width = least(columns, BAND / rows + 1);
    float *buffer = rows == 1 ? malloc(CHUNK * sizeof *buffer) : calloc((rows + 1) * width, sizeof *buffer);
    if (!buffer) return DC_NO_MEMORY;
    bool copied = rows == 1 ? copy_straight(from, count, buffer, to, finite)
                            : copy_transposed(from, rows, columns, width, buffer, to, finite);
    free(buffer);
    return copied ? DC_OK : DC_IO_ERROR;
}

/* Fills the chunk that starts at `first`, and returns its size. */
static size_t fresh_chunk(const dc_torch_tensor *parameter, int64_t first, float *values) {
    size_t size = (size_t)least(parameter->count - first, FRESH_CHUNK);
    dc_starting_values(parameter->layer, parameter->stored, 0, (size_t)first, size, values);
    return size;
}

dc_status dc_write_fresh_values(const dc_torch_tensor *parameter, FILE *to) {
    float values[FRESH_CHUNK];
    for (int64_t first = 0; first < parameter->count; first += FRESH_CHUNK) {
        size_t size = fresh_chunk(parameter, first, values);
        if (fwrite(values, sizeof *values, size, to) != size) return DC_IO_ERROR;
    }
    return DC_OK;
}

bool dc_values_are_fresh(const dc_torch_tensor *parameter, FILE *from) {
    float fresh[FRESH_CHUNK], found[FRESH_CHUNK];
    for (int64_t first = 0; first < parameter->count; first += FRESH_CHUNK) {
        size_t size = fresh_chunk(parameter, first, fresh);
        if (fread(found, sizeof *found, size, from) != size) return false;
        for (size_t i = 0; i < size; i++)
            if (found[i] != fresh[i]) return false;
    }
    return true;
}
