/* [maxpool], [local_avgpool], [avgpool] and [upsample]. */
#include "layers/pool.h"
#include "plugin/alexeyab/blur.h"
#include "plugin/layers/passes.h"

static size_t planes_of(const layer *l) { return (size_t)l->batch * (size_t)l->c; }
static size_t pixels_of(const layer *l) { return (size_t)l->h * (size_t)l->w; }

static dc_pool pool_of(const layer *l) {
    return (dc_pool){planes_of(l), l->h, l->w, l->size, l->stride_y, l->stride_x, l->pad};
}

static dc_depth_pool depth_pool_of(const layer *l) {
    return (dc_depth_pool){(size_t)l->batch, (size_t)l->c, (size_t)l->out_c, pixels_of(l)};
}

/* Only this layer reads `indexes`, so it holds our winners. The -map network borrows it and has no use for them. */
static float *winners_of(const layer *l) { return l->train && !l->onlyforward ? (float *)l->indexes : NULL; }

static void maxpool_forward(layer l, network_state state) {
    dc_pool pool = pool_of(&l);
    dc_depth_pool depth = depth_pool_of(&l);
    if (l.antialiasing &&
        (dc_pool_out_width(&pool) != l.input_layer->w || dc_pool_out_height(&pool) != l.input_layer->h))
        dc_fatal("layer %d: resizing an antialiased layer needs the plugin preloaded or linked in", l.index);
    if (l.maxpool_depth)
        dc_depthpool_forward(&depth, state.input, l.output, winners_of(&l));
    else
        dc_maxpool_forward(&pool, state.input, l.output, winners_of(&l));
    if (l.antialiasing) dc_blur_forward(&l);
}

static void maxpool_backward(layer l, network_state state) {
    dc_pool pool = pool_of(&l);
    dc_depth_pool depth = depth_pool_of(&l);
    dc_target target = dc_claim_input(&state);
    if (!target.dx) return;
    if (l.antialiasing) dc_blur_backward(&l);
    if (l.maxpool_depth)
        dc_depthpool_backward(&depth, l.delta, (float *)l.indexes, target.dx, target.mode);
    else
        dc_maxpool_backward(&pool, l.delta, (float *)l.indexes, target.dx, target.mode);
}

/* Stock resizes a pool over channels as if it had a window, so give it one that keeps the size. */
static void prepare_maxpool(layer *l, int index) {
    l->index = index;
    if (l->maxpool_depth) l->size = l->stride_x = l->stride_y = 1, l->pad = 0;
}

const dc_passes dc_maxpool_passes = {maxpool_forward, maxpool_backward, prepare_maxpool};

/* Stock gives routes and shortcuts the size from before the blur. */
DC_HOOK(layer, make_maxpool_layer,
        (int batch, int h, int w, int c, int size, int stride_x, int stride_y, int padding, int maxpool_depth,
         int out_channels, int antialiasing, int avgpool, int train)) {
    bool enabled = dc_plugin_enabled();
    layer l = DC_STOCK(make_maxpool_layer)(batch, h, w, c, size, stride_x, stride_y, padding, maxpool_depth,
                                           out_channels, antialiasing, avgpool, train);
    if (enabled && !dc_host_on_gpu(&l) && antialiasing) dc_blur_fit(&l);
    return l;
}

/* Stock leaves the blur at its old size. */
DC_HOOK(void, resize_maxpool_layer, (layer * l, int w, int h)) {
    DC_STOCK(resize_maxpool_layer)(l, w, h);
    if (dc_plugin_enabled() && !dc_host_on_gpu(l) && l->antialiasing) dc_blur_fit(l);
}

static void local_avgpool_forward(layer l, network_state state) {
    dc_pool pool = pool_of(&l);
    dc_meanpool_forward(&pool, state.input, l.output);
}

static void local_avgpool_backward(layer l, network_state state) {
    dc_pool pool = pool_of(&l);
    dc_target target = dc_claim_input(&state);
    if (target.dx) dc_meanpool_backward(&pool, l.delta, target.dx, target.mode);
}

const dc_passes dc_local_avgpool_passes = {.forward = local_avgpool_forward, .backward = local_avgpool_backward};

static void avgpool_forward(layer l, network_state state) {
    dc_avgpool_forward(planes_of(&l), pixels_of(&l), state.input, l.output);
}

static void avgpool_backward(layer l, network_state state) {
    dc_target target = dc_claim_input(&state);
    if (target.dx) dc_avgpool_backward(planes_of(&l), pixels_of(&l), l.delta, target.dx, target.mode);
}

const dc_passes dc_avgpool_passes = {.forward = avgpool_forward, .backward = avgpool_backward};

/* A negative stride sets `reverse`: the input is then the larger side. */
static dc_resampling resampling_of(const layer *l) {
    bool shrinks = l->reverse != 0;
    return (dc_resampling){planes_of(l), (size_t)(shrinks ? l->h : l->out_h), (size_t)(shrinks ? l->w : l->out_w),
                           (size_t)l->stride, l->scale};
}

static void upsample_forward(layer l, network_state state) {
    dc_resampling shape = resampling_of(&l);
    (l.reverse != 0 ? dc_gather : dc_spread)(&shape, state.input, l.output, DC_OVERWRITE);
}

static void upsample_backward(layer l, network_state state) {
    dc_resampling shape = resampling_of(&l);
    dc_target target = dc_claim_input(&state);
    if (target.dx) (l.reverse != 0 ? dc_spread : dc_gather)(&shape, l.delta, target.dx, target.mode);
}

const dc_passes dc_upsample_passes = {.forward = upsample_forward, .backward = upsample_backward};
