/* .cfg and .weights to model.py and model.safetensors. */
#include "torch/model.h"
#include "torch/safetensors.h"
#include "torch/transfer.h"

#include <darkconv/torch.h>

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Leaves the stream at the first value. */
static dc_status open_weights(dc_transfer *transfer, const char *path, dc_origin *origin) {
    transfer->from_name = path;
    transfer->from = fopen(path, "rbe");
    if (!transfer->from) return dc_report_io(transfer->diagnostics, "read", path);
    dc_weights_fit fit;
    dc_weights_options options = {.skip_values = true}; /* The copy looks at them on its way. */
    dc_status status =
        dc_weights_check_stream(transfer->network, transfer->from, path, &options, transfer->diagnostics, &fit);
    if (status != DC_OK) return status;
    origin->header = fit.header;
    if (fit.file_bytes < fit.expected_bytes) {
        origin->layers = fit.layers;
        dc_diagnostics_add(transfer->diagnostics, DC_WARNING, "torch-backbone", path,
                           "the file ends before layer %d; the layers from there on are freshly initialised",
                           fit.layers);
    }
    if (fseeko(transfer->from, (off_t)dc_weights_header_size(&fit.header), SEEK_SET) == 0) return DC_OK;
    return dc_report_io(transfer->diagnostics, "read", path);
}

static dc_status write_tensors(dc_transfer *transfer, const dc_origin *origin) {
    dc_status status = dc_safetensors_begin(transfer->to, origin, transfer->parameters, transfer->count);
    for (size_t i = 0; status == DC_OK && i < transfer->count; i++) {
        const dc_parameter *parameter = &transfer->parameters[i];
        if (!transfer->from || parameter->layer->index >= origin->layers) {
            status = dc_write_fresh_values(parameter, transfer->to);
            continue;
        }
        bool transposed = dc_stored_transposed(parameter, &origin->header);
        status = dc_transfer_copy(transfer, parameter, transposed ? parameter->count / parameter->dims[0] : 1);
        if (status != DC_OK) return status;
    }
    return status == DC_IO_ERROR ? dc_report_io(transfer->diagnostics, "write", transfer->to_name) : status;
}

/* Neither file is put in place until both are written. `tensors_path` may be null. */
static dc_status write_files(dc_transfer *transfer, const dc_origin *origin, const char *code_path,
                             const char *tensors_path) {
    dc_atomic_file code = {0}, tensors = {0};
    dc_status status = dc_transfer_open(transfer, &code, code_path);
    if (status == DC_OK) status = dc_write_model(transfer->network, transfer->uses, code.stream);
    if (status == DC_OK && (fflush(code.stream) != 0 || ferror(code.stream)))
        status = dc_report_io(transfer->diagnostics, "write", code_path);
    if (status == DC_OK && tensors_path) {
        status = dc_transfer_open(transfer, &tensors, tensors_path);
        transfer->to = tensors.stream, transfer->to_name = tensors_path;
        if (status == DC_OK) status = write_tensors(transfer, origin);
        if (status == DC_OK && dc_atomic_commit(&tensors) != DC_OK)
            status = dc_report_io(transfer->diagnostics, "write", tensors_path);
    }
    if (status == DC_OK && dc_atomic_commit(&code) != DC_OK)
        status = dc_report_io(transfer->diagnostics, "write", code_path);
    dc_atomic_abort(&code);
    dc_atomic_abort(&tensors);
    return status;
}

/* Makes the folders above a file, and returns the length of the path of the first that it made, or 0. */
static size_t make_folders(char *path) {
    size_t first = 0;
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(path, 0777) == 0 && !first) first = (size_t)(slash - path);
        *slash = '/';
    }
    return first;
}

static void remove_folders(char *path, size_t first) {
    int cause = errno;
    for (char *slash; first && (slash = strrchr(path, '/')) && slash >= path + first;) {
        *slash = '\0';
        rmdir(path);
    }
    errno = cause;
}

static char *join_path(const char *folder, const char *name) {
    char *path = NULL;
    return asprintf(&path, "%s/%s", *folder ? folder : ".", name) < 0 ? NULL : path;
}

dc_status dc_torch_export(const dc_network *network, const char *folder, const dc_export_options *options,
                          dc_diagnostics *diagnostics) {
    dc_export_options chosen = options ? *options : (dc_export_options){0};
    char *code_path = join_path(folder, "model.py"), *tensors_path = join_path(folder, "model.safetensors");
    dc_transfer transfer;
    dc_origin origin = DC_NO_ORIGIN;
    dc_status status = dc_transfer_begin(&transfer, network, diagnostics);
    if (!code_path || !tensors_path) status = DC_NO_MEMORY;
    if (status == DC_OK && chosen.weights) status = open_weights(&transfer, chosen.weights, &origin);
    if (status == DC_OK) {
        size_t made = make_folders(code_path); /* If that fails, so does opening the file, with the reason. */
        status = write_files(&transfer, &origin, code_path, chosen.code_only ? NULL : tensors_path);
        if (status != DC_OK) remove_folders(code_path, made);
    }
    dc_transfer_end(&transfer);
    free(code_path);
    free(tensors_path);
    return status;
}
