/* Hooks on making, resizing, clearing and freeing layers, where stock gets a size wrong or leaks. */
#include "layers/elementwise.h"
#include "plugin/alexeyab/host.h"

/* For xnor, stock takes nweights as the size of one filter, and so writes far past its binary weights. */
DC_HOOK(void, forward_convolutional_layer, (layer l, network_state state)) {
    if (dc_plugin_enabled() && l.xnor) l.nweights /= l.n;
    DC_STOCK(forward_convolutional_layer)(l, state);
}

void resize_convolutional_layer(layer *l, int w, int h);

/* Sizes the blur inside an antialiased layer that stock has just made or resized, and gives the layer the blur's
 * output size, which is what routes and shortcuts should see. */
static void fit_blur(layer *l) {
    if (!l->antialiasing || !dc_plugin_enabled() || dc_host_on_gpu(l)) return;
    layer *blur = l->input_layer;
    if (blur->w != l->out_w || blur->h != l->out_h || blur->batch != l->batch) {
        blur->batch = l->batch;
        DC_STOCK(resize_convolutional_layer)(blur, l->out_w, l->out_h);
    }
    l->out_w = blur->out_w;
    l->out_h = blur->out_h;
    l->outputs = blur->outputs;
}

DC_HOOK(void, resize_convolutional_layer, (layer * l, int w, int h)) {
    DC_STOCK(resize_convolutional_layer)(l, w, h);
    if (dc_conv_is_ours(l)) fit_blur(l);
}

DC_HOOK(layer, make_convolutional_layer,
        (int batch, int steps, int h, int w, int c, int n, int groups, int size, int stride_x, int stride_y,
         int dilation, int padding, ACTIVATION activation, int batch_normalize, int binary, int xnor, int adam,
         int use_bin_output, int index, int antialiasing, layer *share_layer, int assisted_excitation, int deform,
         int train)) {
    dc_plugin_enabled(); /* Check the structs before one is returned to us. */
    layer l = DC_STOCK(make_convolutional_layer)(
        batch, steps, h, w, c, n, groups, size, stride_x, stride_y, dilation, padding, activation, batch_normalize,
        binary, xnor, adam, use_bin_output, index, antialiasing, share_layer, assisted_excitation, deform, train);
    /* A fork may reorder fields and keep the size. */
    if (l.type != CONVOLUTIONAL || l.batch != batch || l.steps != steps || l.h != h || l.w != w || l.c != c ||
        l.n != n || l.size != size || l.dilation != dilation || l.pad != padding || l.activation != activation ||
        l.batch_normalize != batch_normalize || l.xnor != xnor || l.index != index || l.train != train ||
        l.learning_rate_scale != 1 || !l.weights || !l.biases || !l.output ||
        (batch_normalize && !share_layer && !l.rolling_variance))
        dc_refuse_host("the fields of `layer` are in other places");
    if (dc_conv_is_ours(&l)) fit_blur(&l);
    if (dc_plugin_enabled() && xnor) l.forward = dc_hook_forward_convolutional_layer;
    return l;
}

DC_HOOK(layer, make_maxpool_layer,
        (int batch, int h, int w, int c, int size, int stride_x, int stride_y, int padding, int maxpool_depth,
         int out_channels, int antialiasing, int avgpool, int train)) {
    dc_plugin_enabled();
    layer l = DC_STOCK(make_maxpool_layer)(batch, h, w, c, size, stride_x, stride_y, padding, maxpool_depth,
                                           out_channels, antialiasing, avgpool, train);
    fit_blur(&l);
    return l;
}

DC_HOOK(void, resize_maxpool_layer, (layer * l, int w, int h)) {
    DC_STOCK(resize_maxpool_layer)(l, w, h);
    fit_blur(l);
}

/* The old state is of another shape, and stock leaves the new room uninitialised. */
DC_HOOK(void, resize_conv_lstm_layer, (layer * l, int w, int h)) {
    DC_STOCK(resize_conv_lstm_layer)(l, w, h);
    if (!dc_plugin_enabled()) return;
    dc_zero(l->h_cpu, (size_t)l->outputs * (size_t)l->batch);
    dc_zero(l->c_cpu, (size_t)l->outputs * (size_t)l->batch);
}

/* How stock clears a delta: on one thread, and keeping any NaN. */
DC_HOOK(void, scal_cpu, (int count, float factor, float *x, int step)) {
    if (factor == 0 && step == 1 && count > 0 && dc_plugin_enabled())
        dc_clear_delta(x, (size_t)count);
    else
        DC_STOCK(scal_cpu)(count, factor, x, step);
}

/* What is left for stock to free. It frees nothing of a layer that shares weights, not even that layer's own. */
static layer released(layer *l) {
    if (!dc_plugin_enabled()) return *l;
    dc_adapter_release_layer(l);
    if (l->type == LOCAL) { /* Stock forgets this. */
        free(l->col_image);
        l->col_image = NULL;
    }
    if (!l->share_layer || dc_host_on_gpu(l)) return *l;
    return (layer){.output = l->output,
                   .delta = l->delta,
                   .x = l->x,
                   .x_norm = l->x_norm,
                   .activation_input = l->activation_input,
                   .m = l->m,
                   .v = l->v,
                   .antialiasing = l->antialiasing,
                   .input_layer = l->input_layer};
}

DC_HOOK(void, free_layer, (layer l)) { DC_STOCK(free_layer)(released(&l)); }

DC_HOOK(void, free_layer_custom, (layer l, int keep_descriptors)) {
    DC_STOCK(free_layer_custom)(released(&l), keep_descriptors);
}
