/* The plugin's GPU passes: what their adapters share. */
#ifndef DC_PLUGIN_GPU_GPU_H
#define DC_PLUGIN_GPU_GPU_H

#include "cuda/block.h"
#include "plugin/alexeyab/host.h"

/* Darknet's, from headers that it does not install. */
cudaStream_t get_cuda_stream(void);
cudaStream_t switch_stream(int stream);
void wait_stream(int stream);
void cuda_free(float *array);

typedef void dc_gpu_pass(layer l, network_state state);

static inline cudaStream_t dc_gpu_stream(void) { return DC_STOCK(get_cuda_stream)(); }

/* card.c: whether the plugin is on, and has kernels for this thread's current device. Says so if it has none. */
bool dc_gpu_enabled(void);
/* That device's compute capability: 86 for 8.6. */
int dc_gpu_capability(void);

/* The context for Darknet's current device and stream. */
dc_cuda *dc_gpu_context(void);

/* What DARKCONV_GPU_PRECISION asks for. */
dc_cuda_precision dc_gpu_precision(void);

/* Obeys the layer's stream= and wait_stream= keys. */
void dc_gpu_follow_streams(const layer *l);

/* Both are fatal on failure, naming the layer. */
void dc_gpu_require(dc_cuda *cuda, dc_status status, const network *net, int index);
void dc_gpu_require_cuda(cudaError_t error, const network *net, int index);

/* Each replaces the passes of one layer if it can, and only while they are still stock's. */
void dc_gpu_adopt_convolution(network *net, int index);
void dc_gpu_adopt_yolo(network *net, int index);
void dc_gpu_adopt_connected(network *net, int index); /* and [local] */
void dc_gpu_adopt_other(network *net, int index);

/* Which convolutions, this one among them, stay with stock, such as "with cbn"; null if it need not. */
const char *dc_gpu_obstacle(const layer *l, const network *net);
#define DC_GPU_OBSTACLE_NOTICE "on the GPU, convolutions %s stay with stock Darknet"
bool dc_gpu_owns(const layer *l);

/* Whether this is a route or shortcut of ours whose backward pass writes all of each source's delta. */
bool dc_gpu_covers_its_sources(const layer *l);

/* deltas.c. The mode is how the running layer writes `delta`, which it takes for that of layer `index`.
 * A training forward pass excuses the deltas that follow it from being zeroed, where they will be overwritten. */
void dc_gpu_plan_deltas(network *net);
dc_write dc_gpu_delta_mode(const network_state *state, int index, const float *delta);
void dc_gpu_excuse_next_deltas(const network_state *state);

/* The delta of the layer before `reader`, if nothing touches it until that reader overwrites it; else null. */
float *dc_gpu_idle_delta(const network *net, int reader);

/* After parsing or resizing: frees what only stock's passes need, and decides what ours keep in its place. */
void dc_gpu_fit(network *net);
void dc_gpu_fit_convolutions(network *net);

/* Frees what our convolutions keep; they allocate it again when they need it. */
void dc_gpu_release_convolutions(network *net);

void dc_gpu_release(float **array);
bool dc_gpu_trains(const network *net);

#endif
