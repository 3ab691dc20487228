/* The safetensors reader's libFuzzer target. test_api.c runs it on seeded mutations as well. */
#include "fuzz_safetensors.h"

#include "torch/transfer.h"

#include <stdlib.h>
#include <string.h>

static bool fits(const dc_network *network, char *weights, size_t size) {
    FILE *stream = fmemopen(weights, size, "rb");
    dc_weights_fit fit;
    dc_status status =
        dc_weights_check_stream(network, stream, "out", &(dc_weights_options){.skip_values = true}, NULL, &fit);
    fclose(stream);
    return status == DC_OK;
}

dc_status fuzz_import(const uint8_t *data, size_t size) {
    static dc_network *network;
    if (!network && dc_network_parse(FUZZ_CFG, strlen(FUZZ_CFG), "fuzz.cfg", NULL, NULL, &network) != DC_OK) abort();
    dc_diagnostics *diagnostics = dc_diagnostics_create();
    dc_transfer transfer;
    if (dc_transfer_begin(&transfer, network, diagnostics) != DC_OK) abort();

    char *weights = NULL;
    size_t written = 0;
    transfer.from = fmemopen((void *)data, size, "rb");
    transfer.to = open_memstream(&weights, &written);
    transfer.from_name = transfer.to_name = "fuzz";
    dc_status status = dc_import_streams(&transfer);
    fclose(transfer.to);
    bool reported = dc_diagnostics_count(diagnostics, DC_ERROR) > 0;
    if (status == DC_OK ? reported || !fits(network, weights, written) : !reported || written > 0) abort();

    free(weights);
    dc_transfer_end(&transfer);
    dc_diagnostics_destroy(diagnostics);
    return status;
}

/* Few mutations keep the length in step with the JSON, so the input is also tried as the JSON alone. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_import(data, size);
    uint64_t length = size;
    size_t total = sizeof length + size + FUZZ_VALUES * sizeof(float);
    uint8_t *file = calloc(total, 1);
    memcpy(file, &length, sizeof length);
    memcpy(file + sizeof length, data, size);
    fuzz_import(file, total);
    free(file);
    return 0;
}
