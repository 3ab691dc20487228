/* One convolution with both of its gradients, for a loss that is the sum of the outputs.
 *     cc convolve.c $(pkg-config --cflags --libs darkconv) -o convolve */
#include <darkconv/conv.h>

#include <stdio.h>

static void print(const char *name, const float *values, int count) {
    printf("%s:", name);
    for (int i = 0; i < count; i++) printf(" %.0f", values[i]);
    putchar('\n');
}

int main(void) {
    const float x[6 * 5] = {1, 1, 1, 2, 3, 1, 1, 1, 2, 3, 1, 1, 1, 2, 3, 2, 2, 2, 2, 3, 3, 3, 3, 3, 3, 4, 4, 4, 4, 4};
    const float w[3 * 3] = {1, 0, -1, 2, 0, -2, 1, 0, -1};
    const float dy[2 * 2] = {1, 1, 1, 1};
    float y[2 * 2], dx[6 * 5], dw[3 * 3];

    dc_conv_shape shape = {.batch = 1, .channels = 1, .height = 6, .width = 5, .filters = 1};
    shape.size_y = shape.size_x = 3;
    shape.stride_y = shape.stride_x = 2;

    /* A plan picks the algorithm once, and then serves any number of passes. */
    dc_plan *plan = NULL;
    dc_status status = dc_plan_create(&shape, NULL, &plan);
    if (status == DC_OK) status = dc_forward(plan, x, w, y, DC_OVERWRITE);
    if (status == DC_OK) status = dc_backward_input(plan, dy, w, dx, DC_OVERWRITE);
    if (status == DC_OK) status = dc_backward_weights(plan, x, dy, dw, DC_OVERWRITE);
    dc_plan_destroy(plan);
    if (status != DC_OK) {
        fprintf(stderr, "%s\n", dc_status_text(status));
        return 1;
    }

    print("y", y, 2 * 2);
    print("dx", dx, 6 * 5);
    print("dw", dw, 3 * 3);
    return 0;
}
