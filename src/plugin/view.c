#include "plugin/view.h"

#include "plugin/plans.h"
#include "plugin/plugin.h"

#include <malloc.h>
#include <math.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

enum { HUGE_PAGE = 2 << 20 };

void dc_view_forward(const dc_conv_view *view, const float *x, float *y) {
    dc_plan_loan loan = dc_plan_borrow(&view->shape, view->index);
    dc_require(view->training ? dc_block_forward(loan.plan, &view->block, x, &view->saved, y)
                              : dc_block_infer(loan.plan, &view->block, x, y),
               view->index);
    dc_plan_return(loan);
}

/* With the rolling statistics, batch norm is one factor per filter. Only the input's gradient is made. */
static dc_status backward_normalised_inference(const dc_plan *plan, const dc_conv_view *view, const float *x, float *dy,
                                               float *dx, dc_write dx_mode) {
    if (!dx) return DC_OK;
    dc_block linear = view->block;
    linear.activation = DC_LINEAR;
    dc_status status = dc_block_infer(plan, &linear, x, view->saved.z);
    if (status != DC_OK) return status;

    size_t pixels = (size_t)dc_conv_out_height(&view->shape) * dc_conv_out_width(&view->shape);
    size_t planes = (size_t)view->shape.batch * view->shape.filters;
    dc_activate_backward(view->block.activation, view->saved.z, dy, planes * pixels);
    for (size_t plane = 0; plane < planes; plane++) {
        size_t filter = plane % view->shape.filters;
        float factor = linear.scales[filter] / sqrtf(linear.rolling_variance[filter] + linear.epsilon);
        for (size_t i = 0; i < pixels; i++) dy[plane * pixels + i] *= factor;
    }
    return dc_backward_input(plan, dy, linear.weights, dx, dx_mode);
}

static dc_status backward(const dc_plan *plan, const dc_conv_view *view, const float *x, float *dy, float *dx,
                          dc_write dx_mode) {
    if (!view->training && view->block.scales) return backward_normalised_inference(plan, view, x, dy, dx, dx_mode);
    if (!view->training && view->saved.z) {
        dc_status status = dc_forward(plan, x, view->block.weights, view->saved.z, DC_OVERWRITE);
        if (status != DC_OK) return status;
    }
    return dc_block_backward(plan, &view->block, x, &view->saved, dy, &view->gradients, dx, dx_mode);
}

void dc_view_backward(const dc_conv_view *view, const float *x, float *dy, float *dx, dc_write dx_mode) {
    dc_plan_loan loan = dc_plan_borrow(&view->shape, view->index);
    dc_require(backward(loan.plan, view, x, dy, dx, dx_mode), view->index);
    dc_plan_return(loan);
}

/* The allocator is the only one who knows: a layer has no field for a buffer's size. */
bool dc_holds(const float *buffer, size_t count) {
    return malloc_usable_size((void *)buffer) >= count * sizeof *buffer;
}

void dc_reserve(float **buffer, size_t count, int layer_index) {
    if (!dc_holds(*buffer, count)) *buffer = dc_reallocate(*buffer, count * sizeof **buffer, layer_index);
}

/* Rounds outwards: advice on part of a mapping would split it, and realloc() would then copy it instead of moving it.
 */
void dc_prefer_huge_pages(float *buffer, size_t count) {
    if (!buffer || count * sizeof *buffer < HUGE_PAGE) return;
    size_t lead = (uintptr_t)buffer % (size_t)sysconf(_SC_PAGESIZE);
    madvise((char *)buffer - lead, lead + count * sizeof *buffer, MADV_HUGEPAGE);
}
