/* A libFuzzer target: any cfg, with or without errors, through the mapping and the writer of model.py. */
#include "torch/model.h"
#include "torch/transfer.h"

#include <darkconv/torch.h>

#include <stdlib.h>

static void translate(const dc_network *network, bool valid, FILE *sink) {
    dc_torch_layer mapped;
    for (int i = 0; dc_torch_map(network, i, &mapped) == DC_OK; i++)
        for (int k = 0; k < mapped.step_count; k++) dc_torch_step_write(&mapped.steps[k], sink);
    if (!valid) return;
    dc_transfer transfer;
    if (dc_transfer_begin(&transfer, network, NULL) == DC_OK) {
        if (dc_write_model(network, transfer.uses, sink) != DC_OK) abort();
        int64_t bytes = 0;
        for (const dc_torch_tensor *each = transfer.parameters; each < transfer.parameters + transfer.count; each++) {
            int64_t size = sizeof(float);
            for (int i = 0; i < each->rank; i++) size *= each->dims[i];
            bytes += size;
        }
        if (bytes != dc_weights_bytes(network)) abort();
    }
    dc_transfer_end(&transfer);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    FILE *sink = fopen("/dev/null", "w");
    for (int as_darknet = 0; as_darknet < 2; as_darknet++) {
        dc_network *network = NULL;
        dc_read_options options = {.as_darknet = as_darknet};
        dc_status status = dc_network_parse((const char *)data, size, "fuzz.cfg", &options, NULL, &network);
        if (network) translate(network, status == DC_OK, sink);
        dc_network_destroy(network);
    }
    fclose(sink);
    return 0;
}
