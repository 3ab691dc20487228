#include "engine/api/weights_file.h"

#include "base/atomic_file.h"
#include "engine/api/parameters.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool is_transposed(const dc_layer *layer, const dc_tensor *tensor, const dc_weights_header *header) {
    if (strcmp(tensor->name, "weights") != 0) return false;
    return layer->type == DC_LAYER_CONNECTED ? dc_weights_transposed(header) : dc_layer_int(layer, "flipped");
}

/* A transposed file holds the columns of [dims[0], the rest], one after another. */
static dc_status read_columns(FILE *stream, const dc_tensor *tensor, float *values) {
    size_t rows = (size_t)tensor->dims[0], columns = (size_t)tensor->count / rows;
    for (size_t column = 0; column < columns; column++)
        for (size_t row = 0; row < rows; row++)
            if (fread_unlocked(&values[row * columns + column], sizeof *values, 1, stream) != 1) return DC_IO_ERROR;
    return DC_OK;
}

static void write_columns(FILE *stream, const dc_tensor *tensor, const float *values) {
    size_t rows = (size_t)tensor->dims[0], columns = (size_t)tensor->count / rows;
    for (size_t column = 0; column < columns; column++)
        for (size_t row = 0; row < rows; row++)
            fwrite_unlocked(&values[row * columns + column], sizeof *values, 1, stream);
}

static dc_status read_tensor(const dc_stored_model *model, FILE *stream, const dc_weights_fit *fit,
                             const dc_layer *layer, const dc_tensor *tensor) {
    const dc_description *description = &model->layers[layer->index];
    int64_t position = dc_weights_position(fit, layer, tensor);
    if (position < 0 || tensor->load_count < tensor->count) dc_draw_tensor(layer, tensor, model->seed, description);
    if (position < 0) return DC_OK;
    float *values = dc_find_array(description, tensor->name, DC_VALUES);
    size_t count = (size_t)tensor->load_count;
    errno = EIO; /* for a file that shrinks while it is read */
    if (fseeko(stream, position, SEEK_SET) != 0) return DC_IO_ERROR;
    if (is_transposed(layer, tensor, &fit->header)) return read_columns(stream, tensor, values);
    return fread(values, sizeof *values, count, stream) == count ? DC_OK : DC_IO_ERROR;
}

static dc_status read_tensors(const dc_stored_model *model, FILE *stream, const dc_weights_fit *fit) {
    for (int i = 0; i < dc_network_size(model->network); i++) {
        const dc_layer *layer = dc_network_layer(model->network, i);
        for (int k = 0; k < layer->tensor_count; k++)
            if (read_tensor(model, stream, fit, layer, &layer->tensors[k]) != DC_OK) return DC_IO_ERROR;
    }
    return DC_OK;
}

static dc_status report_errno(const char *code, const char *what, const char *path, dc_diagnostics *diagnostics) {
    int error = errno;
    dc_diagnostics_add(diagnostics, DC_ERROR, code, path, "cannot %s the file: %s", what, strerror(error));
    errno = error;
    return DC_IO_ERROR;
}

dc_status dc_read_weights_file(const dc_stored_model *model, const char *path, dc_weights_use use,
                               dc_diagnostics *diagnostics, uint64_t *seen) {
    FILE *stream = fopen(path, "rbe");
    if (!stream) return report_errno("unreadable", "read", path, diagnostics);
    dc_weights_options options = {.need_complete = use != DC_WEIGHTS_TO_TRAIN,
                                  .for_training = use == DC_WEIGHTS_TO_TRAIN};
    dc_weights_fit fit;
    dc_status status = dc_weights_check_stream(model->network, stream, path, &options, diagnostics, &fit);
    if (status == DC_OK && read_tensors(model, stream, &fit) != DC_OK)
        status = report_errno("unreadable", "read", path, diagnostics);
    if (status == DC_OK)
        *seen = fit.layers == dc_network_size(model->network) && !fit.other_classes ? fit.header.seen : 0;
    fclose(stream);
    return status;
}

static bool all_finite(const float *values, size_t count) {
    int not_finite = 0;
    for (size_t i = 0; i < count; i++) not_finite |= !(fabsf(values[i]) < INFINITY);
    return !not_finite;
}

static dc_status check_finite(const dc_stored_model *model, const char *path, dc_diagnostics *diagnostics) {
    for (int i = 0; i < dc_network_size(model->network); i++) {
        const dc_layer *layer = dc_network_layer(model->network, i);
        for (const dc_tensor *tensor = layer->tensors; tensor < layer->tensors + layer->tensor_count; tensor++) {
            if (all_finite(dc_find_array(&model->layers[i], tensor->name, DC_VALUES), (size_t)tensor->count)) continue;
            dc_diagnostics_add(diagnostics, DC_ERROR, "weights-nan", path,
                               "not saved: the %s of layer %d hold NaN or infinity, so the training has diverged",
                               tensor->name, i);
            return DC_INVALID;
        }
    }
    return DC_OK;
}

dc_status dc_write_weights_file(const dc_stored_model *model, const char *path, uint64_t seen,
                                dc_diagnostics *diagnostics) {
    if (check_finite(model, path, diagnostics) != DC_OK) return DC_INVALID;
    dc_atomic_file file;
    if (dc_atomic_open(&file, path) != DC_OK) return report_errno("unwritable", "write", path, diagnostics);
    dc_weights_header header = {.major = 0, .minor = 2, .revision = 5, .seen = seen};
    unsigned char bytes[DC_WEIGHTS_HEADER_MAX];
    fwrite(bytes, 1, dc_weights_header_encode(&header, bytes), file.stream);
    for (int i = 0; i < dc_network_size(model->network) && !ferror(file.stream); i++) {
        const dc_layer *layer = dc_network_layer(model->network, i);
        for (const dc_tensor *tensor = layer->tensors; tensor < layer->tensors + layer->tensor_count; tensor++) {
            const float *values = dc_find_array(&model->layers[i], tensor->name, DC_VALUES);
            /* Darknet transposes a flipped layer when it loads, but not when it saves, and so spoils its own files. */
            if (is_transposed(layer, tensor, &header))
                write_columns(file.stream, tensor, values);
            else
                fwrite(values, sizeof *values, (size_t)tensor->count, file.stream);
        }
    }
    return dc_atomic_commit(&file) == DC_OK ? DC_OK : report_errno("unwritable", "write", path, diagnostics);
}
