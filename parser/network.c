/* The public face of the parser: runs the stages, and answers questions about the result. */
#include "bytes.h"
#include "model.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct parse_job {
    dc_network *network;
    const char *text, *name;
    size_t size;
} parse_job;

static void make_clean_text(dc_network *network) {
    dc_source *source = &network->source;
    const dc_change *change = source->changes;
    while (change && !change->clean_text) change = change->next;
    if (change || source->recoded) network->clean_text = dc_apply_changes(&source->arena, source, change, true);
}

static void find_classifier(dc_network *network) {
    const dc_node *softmax = NULL;
    for (const dc_node *node = network->nodes; node < network->nodes + network->size; node++) {
        if (dc_is_head(node)) return;
        if (node->layer.type == DC_LAYER_SOFTMAX) softmax = node;
    }
    network->classifier = softmax;
}

static dc_status parse(void *context) {
    const parse_job *job = context;
    dc_network *network = job->network;
    dc_source *source = &network->source;
    source->name = dc_copy_text(&source->arena, job->name, strlen(job->name));
    dc_status status = dc_decode(source, job->text, job->size, "cfg");
    if (status == DC_UNSUPPORTED) return status;
    status = dc_outline(network, status == DC_OK ? dc_read_parts(source) : NULL);
    if (status != DC_OK) return status;

    for (int i = -1; i < network->size; i++) dc_bind_keys(&network->nodes[i]);
    find_classifier(network);
    dc_infer_shapes(network);
    dc_check_options(network);
    dc_check_heads(network);
    dc_check_training(network);
    dc_check_host_network(network);
    dc_measure(network);
    make_clean_text(network);
    return source->counts[DC_ERROR] ? DC_INVALID : DC_OK;
}

dc_status dc_network_parse(const char *text, size_t size, const char *name, const dc_read_options *options,
                           dc_diagnostics *diagnostics, dc_network **out) {
    dc_network *network = *out = calloc(1, sizeof *network);
    if (!network) return DC_NO_MEMORY;
    if (options) network->options = *options;
    if (!dc_host_name(network->options.host)) network->options.host = DC_HOST_ALEXEYAB;
    network->source.host = &dc_hosts[network->options.host];
    network->source.as_darknet = network->options.as_darknet;
    network->source.lenient_anchors = network->options.lenient_anchors;
    network->source.diagnostics = diagnostics;
    size_t first = dc_diagnostics_size(diagnostics);
    parse_job job = {network, size ? text : "", name ? name : "<cfg>", size};
    dc_status status = dc_arena_run(&network->source.arena, parse, &job);
    network->source.diagnostics = NULL;
    dc_diagnostics_sort(diagnostics, first);
    if (status != DC_OK && status != DC_INVALID) {
        dc_network_destroy(network);
        *out = NULL;
    }
    return status;
}

static dc_status parse_and_free(char *bytes, size_t size, const char *name, const dc_read_options *options,
                                dc_diagnostics *diagnostics, dc_network **out) {
    dc_status status = dc_network_parse(bytes, size, name, options, diagnostics, out);
    free(bytes);
    return status;
}

dc_status dc_network_read(FILE *stream, const char *name, const dc_read_options *options, dc_diagnostics *diagnostics,
                          dc_network **out) {
    char *bytes;
    size_t size;
    *out = NULL;
    dc_status status = dc_read_stream(stream, DC_MAX_CFG_BYTES, &bytes, &size);
    if (status == DC_IO_ERROR) return dc_unreadable(name ? name : "<cfg>", diagnostics);
    return status == DC_OK ? parse_and_free(bytes, size, name, options, diagnostics, out) : status;
}

dc_status dc_network_load(const char *path, const dc_read_options *options, dc_diagnostics *diagnostics,
                          dc_network **out) {
    char *bytes;
    size_t size;
    *out = NULL;
    dc_status status = dc_read_path(path, DC_MAX_CFG_BYTES, &bytes, &size);
    if (status == DC_IO_ERROR) return dc_unreadable(path, diagnostics);
    return status == DC_OK ? parse_and_free(bytes, size, path, options, diagnostics, out) : status;
}

dc_status dc_network_resize(const dc_network *network, int width, int height, dc_diagnostics *diagnostics,
                            dc_network **out) {
    dc_read_options options = network->options;
    if (width) options.width = width;
    if (height) options.height = height;
    const dc_source *source = &network->source;
    return dc_network_parse(source->text, source->size, source->name, &options, diagnostics, out);
}

void dc_network_destroy(dc_network *network) {
    if (network) dc_arena_free(&network->source.arena);
    free(network);
}

const char *dc_network_name(const dc_network *network) { return network->source.name; }
int dc_network_size(const dc_network *network) { return network->size; }
const char *dc_network_clean_text(const dc_network *network) { return network->clean_text; }
dc_totals dc_network_totals(const dc_network *network) { return network->totals; }

const dc_layer *dc_network_layer(const dc_network *network, int index) {
    return index >= -1 && index < network->size ? &network->nodes[index].layer : NULL;
}

int dc_network_mini_batch(const dc_network *network) {
    const dc_node *net = &network->nodes[-1];
    int images = dc_int(net, "batch") / dc_int(net, "subdivisions");
    return (int)fmin(fmax(images, 1) * fmax(dc_int(net, "time_steps"), 1), INT_MAX);
}

const char *dc_layer_type_name(dc_layer_type type) {
    return dc_sections[(unsigned)type < DC_LAYER_TYPE_COUNT ? type : DC_LAYER_UNKNOWN].name;
}
