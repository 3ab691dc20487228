/* The training loader and the schedule, one sample or one iteration at a time, as PyTorch's loops ask for them. */
#include "data/images/loader.h"
#include "train/data_set.h"
#include "train/schedule.h"

#include <darkconv/torch.h>

#include <stdlib.h>

struct dc_torch_dataset {
    dc_data_set lists;
    dc_loader *loader;
    dc_shape input;
};

dc_status dc_torch_dataset_open(const dc_network *network, const char *data, bool as_darknet,
                                dc_diagnostics *diagnostics, dc_torch_dataset **out) {
    dc_torch_dataset *dataset = *out = calloc(1, sizeof *dataset);
    if (!dataset) return DC_NO_MEMORY;
    dataset->input = dc_network_layer(network, -1)->output;
    dc_loader_setup setup = {0};
    dc_status status = dc_loader_setup_for(network, diagnostics, &setup);
    if (status == DC_OK)
        status = dc_data_set_open(network, data, DC_DATA_TO_TRAIN, as_darknet, diagnostics, &dataset->lists);
    setup.files.images = &dataset->lists.train;
    setup.files.labels = &dataset->lists.names;
    setup.largest_width = dataset->input.w;
    setup.largest_height = dataset->input.h;
    setup.files.report_labels = true;
    if (status == DC_OK) status = dc_loader_create(&setup, &dataset->loader);
    if (status == DC_OK) return DC_OK;
    dc_torch_dataset_destroy(dataset);
    *out = NULL;
    return status;
}

void dc_torch_dataset_destroy(dc_torch_dataset *dataset) {
    if (!dataset) return;
    if (dataset->loader) dc_loader_destroy(dataset->loader);
    dc_data_set_close(&dataset->lists);
    free(dataset);
}

int dc_torch_dataset_size(const dc_torch_dataset *dataset) { return dataset->lists.train.count; }

size_t dc_torch_dataset_truth_floats(const dc_torch_dataset *dataset) {
    return dc_loader_truth_floats(dataset->loader);
}

dc_status dc_torch_dataset_sample(dc_torch_dataset *dataset, int index, uint64_t draw, float *image, float *truth,
                                  dc_diagnostics *diagnostics) {
    if (index < 0 || index >= dc_torch_dataset_size(dataset)) return DC_INVALID;
    dc_sample_batch one = {
        .first = draw, .count = 1, .width = dataset->input.w, .height = dataset->input.h, .indices = &index};
    one.images = image;
    one.truth = truth;
    return dc_loader_fill(dataset->loader, &one, 1, diagnostics);
}

float dc_torch_learning_rate(const dc_network *network, int iteration) {
    return dc_learning_rate(network, iteration, 0);
}
