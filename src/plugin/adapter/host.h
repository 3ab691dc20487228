/* What the adapter needs of a host. Darknet's structs are opaque here; plugin/structs.h defines most of these. */
#ifndef DC_PLUGIN_ADAPTER_HOST_H
#define DC_PLUGIN_ADAPTER_HOST_H

#include "plugin/adapter/mirror.h"

/* One layer's part of its network's state. Each of the host's layers points to its own. */
typedef struct dc_adapted_layer dc_adapted_layer;

/* A call of a layer's forward or backward pointer. */
typedef struct dc_host_call {
    dc_adapted_layer *adapted;
    void *layer;         /* the host's, often a copy */
    const void *state;   /* the host's other argument */
    const void *network; /* the host's; all zeros where the caller left it out */
    float *output, *delta;
    float *input, *input_delta, *truth;
    bool train;
} dc_host_call;

/* A forward or backward pointer, whose real type only the host knows. */
typedef void (*dc_host_pass)(void);

typedef struct dc_host_passes {
    dc_host_pass forward, backward;
} dc_host_passes;

void *dc_host_layer_at(void *layers, int index);
void dc_host_read_network(const void *network, dc_host_network *out);
void dc_host_read_layer(const void *layer, dc_host_layer *out);
void dc_host_read_recurrent(const void *layer, dc_host_recurrent *out);

/* Stores the few fields that the adapter changes. */
void dc_host_write_layer(void *layer, const dc_host_layer *changed);

/* The one field of a layer that is ours. */
dc_adapted_layer *dc_host_adapted(const void *layer);
void dc_host_set_adapted(void *layer, dc_adapted_layer *adapted);

/* Points the layer's passes, and its update if asked, at the adapter's. Returns the passes that it had. */
dc_host_passes dc_host_take_over(void *layer, bool with_update);

/* Runs one of those, with the call's layer, input and input_delta. */
void dc_host_run(dc_host_pass pass, const dc_host_call *call);

/* Whether this host's [yolo] writes a line for each training pass. */
bool dc_host_reports_yolo(void);

#endif
