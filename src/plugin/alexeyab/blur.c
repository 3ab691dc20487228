#include "plugin/alexeyab/blur.h"

#include "plugin/alexeyab/convolution.h"
#include "plugin/plans.h"

void resize_convolutional_layer(layer *l, int w, int h);

void dc_blur_fit(layer *l) {
    layer *blur = l->input_layer;
    if (blur->w != l->out_w || blur->h != l->out_h || blur->batch != l->batch) {
        blur->batch = l->batch;
        DC_STOCK(resize_convolutional_layer)(blur, l->out_w, l->out_h);
    }
    l->out_w = blur->out_w;
    l->out_h = blur->out_h;
    l->outputs = blur->outputs;
}

static dc_plan_loan borrow(const layer *l) {
    dc_conv_shape shape = dc_conv_shape_of(l->input_layer, l->batch);
    return dc_plan_borrow(&shape, l->index);
}

/* The blur's own output is the scratch for both passes. */
void dc_blur_forward(const layer *l) {
    const layer *blur = l->input_layer;
    dc_plan_loan loan = borrow(l);
    dc_require(dc_forward(loan.plan, l->output, blur->weights, blur->output, DC_OVERWRITE), l->index);
    dc_plan_return(loan);
    memcpy(l->output, blur->output, (size_t)l->batch * blur->outputs * sizeof(float));
}

void dc_blur_backward(const layer *l) {
    const layer *blur = l->input_layer;
    memcpy(blur->output, l->delta, (size_t)l->batch * blur->outputs * sizeof(float));
    dc_plan_loan loan = borrow(l);
    dc_require(dc_backward_input(loan.plan, blur->output, blur->weights, l->delta, DC_OVERWRITE), l->index);
    dc_plan_return(loan);
}
