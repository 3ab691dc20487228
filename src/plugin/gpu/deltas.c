/* Darknet zeroes every delta and has each reader of the layer add to it. Where the first to add is one of ours and
 * covers the whole delta, it overwrites instead: that saves writing the zeros, and reading them back. */
#include "plugin/adapter/describe.h"
#include "plugin/gpu/gpu.h"

/* The layer that overwrites this one's delta, or 0; in a field that Darknet never uses. */
#define OVERWRITER(l) ((l)->extra)

static int times_read(const dc_description *layers, int reader, int index) {
    int count = 0;
    for (int edge = 0; edge < dc_edge_count(&layers[reader]); edge++)
        count += dc_edge(&layers[reader], reader, edge) == index;
    return count;
}

/* Not a loss, which writes its own delta, nor a layer that shares one with the next, as before [dropout]. */
static bool has_plain_delta(const layer *l) {
    bool plain = dc_gpu_owns(l) || l->type == ROUTE || l->type == SHORTCUT || l->type == UPSAMPLE ||
                 l->type == AVGPOOL || l->type == SCALE_CHANNELS || (l->type == MAXPOOL && !l->antialiasing);
    return plain && l[1].output_gpu != l->output_gpu;
}

void dc_gpu_plan_deltas(network *net) {
    dc_host_layer *mirrors = dc_need(calloc(net->n, sizeof *mirrors));
    dc_description *layers = dc_need(calloc(net->n, sizeof *layers));
    for (int i = 0; i < net->n; i++) {
        dc_host_read_layer(&net->layers[i], &mirrors[i]);
        dc_describe_layer(&mirrors[i], dc_input_shape(&mirrors[i]), &layers[i]);
    }
    for (int index = 0; index < net->n - 1 && !net->optimized_memory; index++) {
        int first = net->n - 1; /* The backward pass starts at the end. */
        while (first > index && !times_read(layers, first, index)) first--;
        const layer *reader = &net->layers[first];
        bool overwrites = first > index && times_read(layers, first, index) == 1 &&
                          has_plain_delta(&net->layers[index]) &&
                          (dc_gpu_owns(reader) || dc_gpu_covers_its_sources(reader));
        OVERWRITER(&net->layers[index]) = overwrites ? first : 0;
    }
    free(layers);
    free(mirrors);
}

dc_write dc_gpu_delta_mode(const network_state *state, int index, const float *delta) {
    if (index < 0) return DC_ACCUMULATE;
    const layer *l = &state->net.layers[index];
    return OVERWRITER(l) == state->index && delta == l->delta_gpu ? DC_OVERWRITE : DC_ACCUMULATE;
}

float *dc_gpu_idle_delta(const network *net, int reader) {
    const layer *l = &net->layers[reader];
    return reader > 0 && OVERWRITER(l - 1) == reader && !l->onlyforward ? l[-1].delta_gpu : NULL;
}

/* Darknet zeroes a delta just before the layer's forward pass, where a hook sees nothing but its address. */
enum { MOST_EXCUSED = 8 };
static _Thread_local const float *excused[MOST_EXCUSED];

void dc_gpu_excuse_next_deltas(const network_state *state) {
    const network *net = &state->net;
    memset(excused, 0, sizeof excused);
    for (int i = 0; i < MOST_EXCUSED && state->index + 1 + i < net->n; i++) {
        const layer *l = &net->layers[state->index + 1 + i];
        if (OVERWRITER(l) && !net->layers[OVERWRITER(l)].onlyforward) excused[i] = l->delta_gpu;
    }
}

static bool is_excused(const float *delta) {
    for (int i = 0; i < MOST_EXCUSED; i++)
        if (excused[i] == delta) return excused[i] = NULL, true;
    return false;
}

/* The deltas that remain are zeroed by the driver, which is faster at it than stock's kernel. */
DC_HOOK(void, fill_ongpu, (int count, float value, float *array, int step)) {
    if (!dc_gpu_enabled() || value != 0 || step != 1 || count < 1)
        return DC_STOCK(fill_ongpu)(count, value, array, step);
    cudaError_t error =
        is_excused(array) ? cudaSuccess : cudaMemsetAsync(array, 0, count * sizeof *array, dc_gpu_stream());
    if (error) dc_fatal("cannot zero GPU memory: %s", cudaGetErrorString(error));
}
