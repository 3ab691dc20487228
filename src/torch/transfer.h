/* What export and import share: a checked network's parameters, and the reports of a copy. */
#ifndef DC_TORCH_TRANSFER_H
#define DC_TORCH_TRANSFER_H

#include "base/atomic_file.h"
#include "torch/graph.h"
#include "torch/parameters.h"

typedef struct dc_transfer {
    const dc_network *network;
    dc_diagnostics *diagnostics;
    dc_use *uses;
    dc_torch_tensor *parameters;
    size_t count;
    FILE *from, *to;
    const char *from_name, *to_name;
    bool warned; /* of values that are not finite */
} dc_transfer;

/* Checks that the network translates and lists its parameters. Call dc_transfer_end whatever it returns. */
dc_status dc_transfer_begin(dc_transfer *transfer, const dc_network *network, dc_diagnostics *diagnostics);
/* Closes `from`, but not `to`. */
void dc_transfer_end(dc_transfer *transfer);

/* Copies a parameter, which `from` holds in `rows` rows if it is to be transposed, and else in 1. */
dc_status dc_transfer_copy(dc_transfer *transfer, const dc_torch_tensor *parameter, int64_t rows);

/* Starts an output that will replace `path`, unless that is one of the inputs. */
dc_status dc_transfer_open(const dc_transfer *transfer, dc_atomic_file *file, const char *path);

/* Reports errno as why `path` could not be read or written, and returns DC_IO_ERROR. */
dc_status dc_report_io(dc_diagnostics *diagnostics, const char *verb, const char *path);

/* The work of dc_torch_import, from `from` to `to`. */
dc_status dc_import_streams(dc_transfer *transfer);

#endif
