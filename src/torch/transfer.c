#include "torch/transfer.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

dc_status dc_transfer_begin(dc_transfer *transfer, const dc_network *network, dc_diagnostics *diagnostics) {
    *transfer = (dc_transfer){.network = network, .diagnostics = diagnostics, .uses = dc_find_uses(network)};
    if (!transfer->uses) return DC_NO_MEMORY;
    dc_status status = dc_check_translation(network, transfer->uses, diagnostics);
    if (status != DC_OK) return status;
    transfer->parameters = dc_list_parameters(network, &transfer->count);
    return transfer->parameters ? DC_OK : DC_NO_MEMORY;
}

void dc_transfer_end(dc_transfer *transfer) {
    if (transfer->from) fclose(transfer->from);
    free(transfer->uses);
    free(transfer->parameters);
}

dc_status dc_report_io(dc_diagnostics *diagnostics, const char *verb, const char *path) {
    dc_diagnostics_add(diagnostics, DC_ERROR, "io", path, "cannot %s it: %s", verb, strerror(errno));
    return DC_IO_ERROR;
}

dc_status dc_transfer_copy(dc_transfer *transfer, const dc_torch_tensor *parameter, int64_t rows) {
    bool finite = true;
    errno = ENODATA; /* the cause of a short read that sets none: the file shrank after it was measured */
    dc_status status = dc_copy_values(transfer->from, parameter->count, rows, transfer->to, &finite);
    if (status == DC_IO_ERROR && ferror(transfer->to))
        return dc_report_io(transfer->diagnostics, "write", transfer->to_name);
    if (status == DC_IO_ERROR) return dc_report_io(transfer->diagnostics, "read", transfer->from_name);
    if (!finite && !transfer->warned)
        dc_layer_report(parameter->layer, NULL, transfer->diagnostics, DC_WARNING, "torch-not-finite",
                        "%s is the first tensor with a NaN or an infinity, as after training that diverged; the "
                        "values are copied as they are",
                        parameter->name);
    transfer->warned |= !finite;
    return status;
}

static bool same_file(const char *a, const char *b) {
    struct stat first, second;
    return a && stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

dc_status dc_transfer_open(const dc_transfer *transfer, dc_atomic_file *file, const char *path) {
    if (same_file(transfer->from_name, path) || same_file(dc_network_name(transfer->network), path)) {
        dc_diagnostics_add(transfer->diagnostics, DC_ERROR, "io", path, "the output would replace this input");
        errno = EEXIST;
        return DC_IO_ERROR;
    }
    if (dc_atomic_open(file, path) != DC_OK) return dc_report_io(transfer->diagnostics, "write", path);
    /* Waiting for the disk would take longer than the copy, for a file that its input can make again. */
    file->skip_sync = true;
    return DC_OK;
}
