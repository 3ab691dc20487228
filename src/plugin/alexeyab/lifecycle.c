/* Hooks on the life of a convolutional layer, wherever in Darknet or in a user's program it is made. */
#include "plugin/alexeyab/convolution.h"
#include "plugin/optimiser.h"
#include "plugin/view.h"

static bool takes_over(const layer *l) { return dc_plugin_enabled() && dc_conv_is_ours(l); }

/* Other layers call the two passes by name on the convolutions inside them. */
DC_HOOK(void, forward_convolutional_layer, (layer l, network_state state)) {
    /* For xnor, stock takes nweights as the size of one filter, and so writes far past its binary weights. */
    if (dc_plugin_enabled() && l.xnor) l.nweights /= l.n;
    if (takes_over(&l))
        dc_conv_forward(&l, &state);
    else
        DC_STOCK(forward_convolutional_layer)(l, state);
}

DC_HOOK(void, backward_convolutional_layer, (layer l, network_state state)) {
    if (takes_over(&l))
        dc_conv_backward(&l, &state);
    else
        DC_STOCK(backward_convolutional_layer)(l, state);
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
    if (takes_over(&l)) dc_conv_adopt(&l);
    if (dc_plugin_enabled() && xnor) l.forward = dc_hook_forward_convolutional_layer;
    return l;
}

DC_HOOK(void, resize_convolutional_layer, (layer * l, int w, int h)) {
    DC_STOCK(resize_convolutional_layer)(l, w, h);
    if (!takes_over(l) || dc_host_on_gpu(l)) return;
    if (l->antialiasing) dc_blur_fit(l);
    dc_conv_shed(l);
    dc_conv_reserve(l);
    DC_PREFER_HUGE_PAGES(l);
}

static layer own_buffers(const layer *l) {
    return (layer){.output = l->output,
                   .delta = l->delta,
                   .x = l->x,
                   .activation_input = l->activation_input,
                   .mean = l->mean,
                   .variance = l->variance,
                   .m = l->m,
                   .v = l->v,
                   .antialiasing = l->antialiasing,
                   .input_layer = l->input_layer};
}

/* Stock frees nothing of a layer that shares weights. */
DC_HOOK(void, free_layer, (layer l)) {
    if (takes_over(&l) && !dc_host_on_gpu(&l)) {
        dc_free_small_moments(&DC_PARAMETERS(&l, 0, 0));
        if (l.share_layer) l = own_buffers(&l);
    }
    DC_STOCK(free_layer)(l);
}
