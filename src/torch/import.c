/* model.safetensors back to .weights. Everything is checked before a byte is written. */
#include "torch/safetensors.h"
#include "torch/transfer.h"

#include <darkconv/torch.h>

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_ERRORS = 10 }; /* The wrong model's file has one for every tensor. */

/* Bytes of the file that a tensor claims. */
typedef struct extent {
    int64_t begin, end;
    const char *name;
} extent;

typedef struct importer {
    dc_transfer *transfer;
    dc_safetensors file;
    json_t *unclaimed; /* the file's tensors by plain name, until a parameter takes each */
    int64_t *offsets;  /* in the file, for each parameter */
    int errors;
} importer;

/* The layer that a name such as "layer3.conv.weight" belongs to, or null. */
static const dc_layer *layer_named(const dc_network *network, const char *name) {
    if (strncmp(name, "layer", strlen("layer")) != 0) return NULL;
    const char *digits = name + strlen("layer");
    char *end = NULL;
    long index = strtol(digits, &end, 10);
    return end != digits && index >= 0 && index < DC_MAX_LAYERS ? dc_network_layer(network, (int)index) : NULL;
}

/* Reports an error in a tensor, at its layer's line if it has one. */
DC_PRINTF(4) static void reject(importer *im, const char *code, const char *name, const char *format, ...) {
    if (im->errors++ >= MOST_ERRORS) return;
    char *problem = NULL;
    va_list args;
    va_start(args, format);
    int size = vasprintf(&problem, format, args);
    va_end(args);
    if (size < 0) return;
    const dc_transfer *transfer = im->transfer;
    const dc_layer *layer = layer_named(transfer->network, name);
    if (layer)
        dc_layer_report(layer, NULL, transfer->diagnostics, DC_ERROR, code, "layer %d: tensor %.100s in %s %s",
                        layer->index, name, transfer->from_name, problem);
    else
        dc_diagnostics_add(transfer->diagnostics, DC_ERROR, code, transfer->from_name, "tensor %.100s %s", name,
                           problem);
    free(problem);
}

/* DistributedDataParallel and torch.compile put these before every key. */
static const char *plain_name(const char *name) {
    for (;;) {
        size_t size = strcspn(name, ".") + 1;
        if (strncmp(name, "module.", size) != 0 && strncmp(name, "_orig_mod.", size) != 0) return name;
        name += size;
    }
}

static int by_position(const void *a, const void *b) {
    const extent *first = a, *second = b;
    if (first->begin != second->begin) return first->begin < second->begin ? -1 : 1;
    return (first->end > second->end) - (first->end < second->end);
}

/* The tensors must tile the rest of the file. Only the first fault is reported, as it shifts all that follows. */
static void check_extents(importer *im, extent *extents, size_t count) {
    qsort(extents, count, sizeof *extents, by_position);
    int64_t reached = 0, bytes = im->file.bytes;
    for (const extent *each = extents; each < extents + count && !im->errors; reached = each++->end) {
        if (each->begin != reached)
            reject(im, "safetensors-format", each->name, "overlaps the one before it, or follows a gap");
        else if (each->end > bytes)
            reject(im, "safetensors-cut", each->name, "is cut short, and so is the file, by %" PRId64 " bytes",
                   extents[count - 1].end - bytes);
    }
    if (im->errors || reached == bytes) return;
    im->errors++;
    dc_diagnostics_add(im->transfer->diagnostics, DC_ERROR, "safetensors-format", im->transfer->from_name,
                       "%" PRId64 " bytes follow the last tensor", bytes - reached);
}

static dc_status gather_tensors(importer *im) {
    extent *extents = calloc(json_object_size(im->file.tensors) + 1, sizeof *extents);
    if (!extents) return DC_NO_MEMORY;
    size_t count = 0;
    int failed = 0;
    const char *key = NULL;
    json_t *tensor = NULL;
    json_object_foreach(im->file.tensors, key, tensor) {
        const char *name = plain_name(key);
        dc_entry entry;
        if (!dc_safetensors_entry(tensor, &entry)) {
            reject(im, "safetensors-format", name, "has no valid dtype, shape and data_offsets");
        } else if (json_object_get(im->unclaimed, name)) {
            reject(im, "tensor-extra", name, "is there twice");
        } else {
            extents[count++] = (extent){entry.begin, entry.end, name};
            failed |= json_object_set(im->unclaimed, name, tensor);
        }
    }
    check_extents(im, extents, count);
    free(extents);
    return failed ? DC_NO_MEMORY : DC_OK;
}

static void reject_shape(importer *im, const char *name, const json_t *found, const json_t *needed) {
    char texts[2][96] = {{0}};
    json_dumpb(found, texts[0], sizeof texts[0] - 1, 0);
    json_dumpb(needed, texts[1], sizeof texts[1] - 1, 0);
    reject(im, "tensor-shape", name, "has shape %s, but the cfg calls for %s", texts[0], texts[1]);
}

static dc_status claim(importer *im, const dc_torch_tensor *parameter, int64_t *offset) {
    const char *name = parameter->name;
    json_t *shape = dc_shape_json(parameter);
    if (!shape) return DC_NO_MEMORY;
    dc_entry entry;
    if (!dc_safetensors_entry(json_object_get(im->unclaimed, name), &entry))
        reject(im, "tensor-missing", name, "is missing");
    else if (!json_equal(entry.shape, shape))
        reject_shape(im, name, entry.shape, shape);
    else if (strcmp(entry.dtype, "F32") != 0)
        reject(im, "tensor-type", name, "is %.16s, not F32; use save() from model.py, which converts", entry.dtype);
    else if (entry.end - entry.begin != parameter->count * (int64_t)sizeof(float))
        reject(im, "safetensors-format", name, "has %" PRId64 " bytes for %" PRId64 " values", entry.end - entry.begin,
               parameter->count);
    else
        *offset = im->file.data_start + entry.begin;
    json_object_del(im->unclaimed, name);
    json_decref(shape);
    return DC_OK;
}

/* PyTorch's batch norm counts its batches; Darknet has no place for that. */
static bool is_batch_counter(const dc_network *network, const char *name) {
    const dc_layer *layer = layer_named(network, name);
    return layer && (layer->batch_normalize || layer->type == DC_LAYER_BATCHNORM) &&
           strcmp(name + strcspn(name, "."), ".norm.num_batches_tracked") == 0;
}

static dc_status match_tensors(importer *im) {
    const dc_transfer *transfer = im->transfer;
    dc_status status = gather_tensors(im);
    if (im->errors) return status;
    for (size_t i = 0; status == DC_OK && i < transfer->count; i++)
        status = claim(im, &transfer->parameters[i], &im->offsets[i]);
    if (status != DC_OK) return status;
    for (void *at = json_object_iter(im->unclaimed); at; at = json_object_iter_next(im->unclaimed, at)) {
        const char *name = json_object_iter_key(at);
        if (!is_batch_counter(transfer->network, name))
            reject(im, "tensor-extra", name, "is extra: no layer of the cfg has a place for it");
    }
    return DC_OK;
}

/* The layers that export made up for a backbone are left out again, unless any of them has changed. */
static size_t count_to_write(const importer *im) {
    const dc_transfer *transfer = im->transfer;
    size_t count = transfer->count;
    for (; count > 0 && transfer->parameters[count - 1].layer->index >= im->file.origin.layers; count--)
        if (fseeko(transfer->from, im->offsets[count - 1], SEEK_SET) != 0 ||
            !dc_values_are_fresh(&transfer->parameters[count - 1], transfer->from))
            return transfer->count;
    return count;
}

static dc_status write_weights(const importer *im) {
    dc_transfer *transfer = im->transfer;
    const dc_weights_header *header = &im->file.origin.header;
    unsigned char bytes[DC_WEIGHTS_HEADER_MAX];
    fwrite(bytes, 1, dc_weights_header_encode(header, bytes), transfer->to);
    dc_status status = DC_OK;
    for (size_t i = 0, count = count_to_write(im); status == DC_OK && i < count; i++) {
        const dc_torch_tensor *parameter = &transfer->parameters[i];
        if (fseeko(transfer->from, im->offsets[i], SEEK_SET) != 0)
            return dc_report_io(transfer->diagnostics, "read", transfer->from_name);
        status =
            dc_transfer_copy(transfer, parameter, dc_stored_transposed(parameter, header) ? parameter->dims[0] : 1);
    }
    return status;
}

dc_status dc_import_streams(dc_transfer *transfer) {
    importer im = {.transfer = transfer, .unclaimed = json_object()};
    im.offsets = calloc(transfer->count + 1, sizeof *im.offsets);
    dc_status status = im.unclaimed && im.offsets ? DC_OK : DC_NO_MEMORY;
    if (status == DC_OK)
        status = dc_safetensors_read(transfer->from, transfer->from_name, transfer->diagnostics, &im.file);
    if (status == DC_OK) status = match_tensors(&im);
    if (im.errors > MOST_ERRORS)
        dc_diagnostics_add(transfer->diagnostics, DC_ERROR, "tensor-shape", transfer->from_name,
                           "%d more tensors do not fit; was this model exported from another cfg?",
                           im.errors - MOST_ERRORS);
    if (status == DC_OK) status = im.errors ? DC_INVALID : write_weights(&im);
    json_decref(im.unclaimed);
    json_decref(im.file.tensors);
    free(im.offsets);
    return status;
}

dc_status dc_torch_import(const dc_network *network, const char *safetensors, const char *weights,
                          dc_diagnostics *diagnostics) {
    dc_transfer transfer;
    dc_atomic_file file = {0};
    dc_status status = dc_transfer_begin(&transfer, network, diagnostics);
    transfer.from_name = safetensors, transfer.to_name = weights;
    if (status == DC_OK) transfer.from = fopen(safetensors, "rbe");
    if (status == DC_OK && !transfer.from) status = dc_report_io(diagnostics, "read", safetensors);
    if (status == DC_OK) status = dc_transfer_open(&transfer, &file, weights);
    transfer.to = file.stream;
    if (status == DC_OK) status = dc_import_streams(&transfer);
    if (status == DC_OK && dc_atomic_commit(&file) != DC_OK) status = dc_report_io(diagnostics, "write", weights);
    dc_atomic_abort(&file);
    dc_transfer_end(&transfer);
    return status;
}
