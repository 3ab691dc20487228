/* .cfg and .weights to model.py and model.safetensors. */
#include "base/folders.h"
#include "torch/model.h"
#include "torch/safetensors.h"
#include "torch/transfer.h"

#include <darkconv/torch.h>

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Where the values come from: the file that `fit` describes, if transfer->from is open. */
typedef struct source {
    dc_origin origin;
    dc_weights_fit fit;
} source;

static dc_status open_weights(dc_transfer *transfer, const dc_export_options *chosen, source *weights) {
    const char *path = chosen->weights;
    transfer->from_name = path;
    transfer->from = fopen(path, "rbe");
    if (!transfer->from) return dc_report_io(transfer->diagnostics, "read", path);
    dc_weights_fit *fit = &weights->fit;
    /* The copy looks at the values on its way. */
    dc_weights_options options = {.skip_values = true, .for_training = chosen->for_training};
    dc_status status =
        dc_weights_check_stream(transfer->network, transfer->from, path, &options, transfer->diagnostics, fit);
    if (status != DC_OK) return status;
    weights->origin.header = fit->header;
    if (!fit->other_classes && fit->file_bytes < fit->expected_bytes) {
        weights->origin.layers = fit->layers;
        dc_diagnostics_add(transfer->diagnostics, DC_WARNING, "torch-backbone", path,
                           "the file ends before layer %d; the layers from there on are freshly initialised",
                           fit->layers);
    }
    return DC_OK;
}

static dc_status write_tensors(dc_transfer *transfer, const source *weights) {
    dc_status status = dc_safetensors_begin(transfer->to, &weights->origin, transfer->parameters, transfer->count);
    for (size_t i = 0; status == DC_OK && i < transfer->count; i++) {
        const dc_torch_tensor *parameter = &transfer->parameters[i];
        int64_t position =
            transfer->from ? dc_weights_position(&weights->fit, parameter->layer, parameter->stored) : -1;
        if (position < 0) {
            status = dc_write_fresh_values(parameter, transfer->to);
            continue;
        }
        if (fseeko(transfer->from, position, SEEK_SET) != 0)
            return dc_report_io(transfer->diagnostics, "read", transfer->from_name);
        bool transposed = dc_stored_transposed(parameter, &weights->fit.header);
        status = dc_transfer_copy(transfer, parameter, transposed ? parameter->count / parameter->dims[0] : 1);
        if (status != DC_OK) return status;
    }
    return status == DC_IO_ERROR ? dc_report_io(transfer->diagnostics, "write", transfer->to_name) : status;
}

static bool same_bytes(FILE *a, FILE *b) {
    char first[1 << 14], second[sizeof first];
    size_t size;
    do {
        size = fread(first, 1, sizeof first, a);
        if (fread(second, 1, sizeof second, b) != size || memcmp(first, second, size) != 0) return false;
    } while (size == sizeof first);
    return !ferror(a) && !ferror(b);
}

/* Whether putting the written file in place would lose anything. What cannot be read counts as different. */
static bool replaces_other_contents(const dc_atomic_file *file) {
    if (!file->target) return false;
    FILE *old = fopen(file->target, "rbe");
    if (!old) return errno != ENOENT;
    FILE *written = fopen(file->temporary, "rbe");
    bool same = written && same_bytes(old, written);
    if (written) fclose(written);
    fclose(old);
    return !same;
}

/* Flushes a file that has been written, and checks that it may take the place of what is at `path`. */
static dc_status check_written(const dc_atomic_file *file, const char *path, bool force, dc_diagnostics *diagnostics) {
    if (fflush(file->stream) != 0 || ferror(file->stream)) return dc_report_io(diagnostics, "write", path);
    if (force || !replaces_other_contents(file)) return DC_OK;
    dc_diagnostics_add(diagnostics, DC_ERROR, "export-exists", path,
                       "it exists with other contents, which would be lost; export to another folder, or replace it "
                       "with --force");
    return DC_INVALID;
}

/* Neither file is put in place until both are written and checked. `tensors_path` may be null. */
static dc_status write_files(dc_transfer *transfer, const source *weights, const char *code_path,
                             const char *tensors_path, bool force) {
    dc_atomic_file code = {0}, tensors = {0};
    dc_status status = dc_transfer_open(transfer, &code, code_path);
    if (status == DC_OK) status = dc_write_model(transfer->network, transfer->uses, code.stream);
    if (status == DC_OK) status = check_written(&code, code_path, force, transfer->diagnostics);
    if (status == DC_OK && tensors_path) {
        status = dc_transfer_open(transfer, &tensors, tensors_path);
        transfer->to = tensors.stream;
        transfer->to_name = tensors_path;
        if (status == DC_OK) status = write_tensors(transfer, weights);
        if (status == DC_OK) status = check_written(&tensors, tensors_path, force, transfer->diagnostics);
        if (status == DC_OK && dc_atomic_commit(&tensors) != DC_OK)
            status = dc_report_io(transfer->diagnostics, "write", tensors_path);
    }
    if (status == DC_OK && dc_atomic_commit(&code) != DC_OK)
        status = dc_report_io(transfer->diagnostics, "write", code_path);
    dc_atomic_abort(&code);
    dc_atomic_abort(&tensors);
    return status;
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
    source weights = {.origin = DC_NO_ORIGIN};
    dc_status status = dc_transfer_begin(&transfer, network, diagnostics);
    if (!code_path || !tensors_path) status = DC_NO_MEMORY;
    if (status == DC_OK && chosen.weights) status = open_weights(&transfer, &chosen, &weights);
    if (status == DC_OK) {
        size_t made = dc_make_folders_for(code_path); /* If that fails, so does opening the file, with the reason. */
        status = write_files(&transfer, &weights, code_path, chosen.code_only ? NULL : tensors_path, chosen.force);
        if (status != DC_OK) remove_folders(code_path, made);
    }
    dc_transfer_end(&transfer);
    free(code_path);
    free(tensors_path);
    return status;
}
