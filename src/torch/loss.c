/* Darknet's losses for a model that runs in PyTorch: a graph of the loss layers alone, each after a foreign layer that
 * holds the model's output. */
#include "engine/api/describe.h"
#include "engine/graph.h"

#include <darkconv/torch.h>

#include <stdlib.h>
#include <string.h>

static size_t floats_in(dc_shape shape, int images) { return (size_t)images * shape.c * shape.h * shape.w; }

static dc_status check_input(const dc_layer *head, const dc_loss_batch *batch, int index, dc_diagnostics *diagnostics) {
    if (index >= batch->input_count) {
        dc_layer_report(head, NULL, diagnostics, DC_ERROR, "loss-input", "there are %d outputs, and none for this head",
                        batch->input_count);
        return DC_INVALID;
    }
    dc_shape given = batch->inputs[index].shape, wanted = head->input;
    if (given.c == wanted.c && given.h == wanted.h && given.w == wanted.w) return DC_OK;
    dc_layer_report(head, NULL, diagnostics, DC_ERROR, "loss-input",
                    "output %d is %dx%dx%d, but at this size of image the head takes %dx%dx%d", index, given.c, given.h,
                    given.w, wanted.c, wanted.h, wanted.w);
    return DC_INVALID;
}

/* `layers` has room for all of the network's and one more. A [cost] after a [softmax] takes no output of its own. */
static dc_status gather_losses(const dc_network *network, const dc_description *all, const dc_loss_batch *batch,
                               dc_diagnostics *diagnostics, dc_description *layers, int *count) {
    for (int i = 0, used = 0; i < dc_network_size(network); i++) {
        if (!dc_has_cost(all[i].type)) continue;
        if (i == 0 || !dc_has_cost(all[i - 1].type)) {
            if (check_input(dc_network_layer(network, i), batch, used, diagnostics) != DC_OK) return DC_INVALID;
            const dc_head_input *input = &batch->inputs[used++];
            memset(input->delta, 0, floats_in(input->shape, batch->images) * sizeof *input->delta);
            layers[(*count)++] = (dc_description){.type = DC_LAYER_CONVOLUTIONAL,
                                                  .foreign = true,
                                                  .visible = true,
                                                  .shape = input->shape,
                                                  .output = (float *)input->values, /* which the losses only read */
                                                  .delta = input->delta};
        }
        layers[(*count)++] = all[i];
    }
    return DC_OK;
}

static dc_status run_losses(const dc_network *network, const dc_graph *graph, const dc_loss_batch *given, float *loss,
                            dc_diagnostics *diagnostics) {
    dc_refusal refusal = {0};
    dc_graph_plan *plan = NULL;
    dc_status status = dc_graph_plan_create(graph, &refusal, &plan);
    if (status != DC_OK) {
        dc_diagnostics_add(diagnostics, DC_ERROR, "unsupported", dc_network_name(network),
                           "its losses cannot be computed: %s", refusal.reason);
        return status;
    }
    dc_batch batch = {.truth = given->truth, .truth_floats = (int)given->truth_floats, .seen = given->seen};
    for (int i = 0; i < graph->count && status == DC_OK; i++) status = dc_graph_forward(plan, &batch, i);
    for (int i = graph->count - 1; i >= 0 && status == DC_OK; i--) status = dc_graph_backward(plan, &batch, i);
    double sum = 0;
    int losses = 0, skipped_labels = 0;
    for (int i = 0; i < graph->count; i++) {
        sum += dc_graph_loss(plan, i)->cost;
        skipped_labels += dc_graph_loss(plan, i)->skipped_labels;
        losses += !graph->layers[i].foreign;
    }
    *loss = (float)(sum / losses / graph->batch);
    if (skipped_labels)
        dc_diagnostics_add(diagnostics, DC_WARNING, "loss-input", dc_network_name(network),
                           "boxes that are off the image, have no size or are of an unknown class are left out");
    dc_graph_plan_destroy(plan);
    return status;
}

dc_status dc_torch_loss(const dc_network *network, const dc_loss_batch *batch, float *loss,
                        dc_diagnostics *diagnostics) {
    dc_status status = dc_check_trainable(network, diagnostics);
    if (status != DC_OK) return status;
    size_t truth_floats = dc_truth_floats(network);
    if (batch->images < 1 || batch->truth_floats != truth_floats || truth_floats > INT32_MAX) {
        dc_diagnostics_add(diagnostics, DC_ERROR, "loss-input", dc_network_name(network),
                           "its losses take %zu values of truth for each image, but got %zu for each of %d",
                           truth_floats, batch->truth_floats, batch->images);
        return DC_INVALID;
    }
    dc_description *all = NULL;
    status = dc_describe_network(network, diagnostics, &all);
    if (status != DC_OK) return status;
    dc_description *layers = calloc((size_t)dc_network_size(network) + 1, sizeof *layers);
    dc_graph graph = {.layers = layers,
                      .input = dc_network_layer(network, -1)->output,
                      .batch = batch->images,
                      .training = true,
                      .backward = true};
    status = layers ? gather_losses(network, all, batch, diagnostics, layers, &graph.count) : DC_NO_MEMORY;
    if (status == DC_OK) status = run_losses(network, &graph, batch, loss, diagnostics);
    free(layers);
    dc_free_descriptions(all, dc_network_size(network));
    return status;
}
