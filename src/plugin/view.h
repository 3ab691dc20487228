/* A host's convolutional layer in our terms. It is filled in afresh for each pass, so it is never stale. */
#ifndef DC_PLUGIN_VIEW_H
#define DC_PLUGIN_VIEW_H

#include <darkconv/block.h>
#include <stdbool.h>

typedef struct dc_conv_view {
    int index;     /* for messages */
    bool training; /* with the batch's statistics, keeping what the backward pass needs */
    dc_conv_shape shape;
    dc_block block;
    dc_block_saved saved;
    dc_block_gradients gradients;
} dc_conv_view;

/* The fields that both hosts spell alike, as initialisers of a shape and of a view. */
#define DC_VIEW_SHAPE(l)                                                                                               \
    .channels = (l)->c, .height = (l)->h, .width = (l)->w, .filters = (l)->n, .groups = (l)->groups,                   \
    .size_y = (l)->size, .size_x = (l)->size
#define DC_VIEW_BUFFERS(l)                                                                                             \
    .block.weights = (l)->weights, .block.biases = (l)->biases,                                                        \
    .block.scales = (l)->batch_normalize ? (l)->scales : NULL, .block.rolling_mean = (l)->rolling_mean,                \
    .block.rolling_variance = (l)->rolling_variance, .saved = {(l)->x, (l)->mean, (l)->variance},                      \
    .gradients = {(l)->weight_updates, (l)->bias_updates, (l)->batch_normalize ? (l)->scale_updates : NULL}

void dc_view_forward(const dc_conv_view *view, const float *x, float *y);

/* Also right after an inference pass, which is how `nightmare` gets its gradients. Uses up dy; dx may be null. */
void dc_view_backward(const dc_conv_view *view, const float *x, float *dy, float *dx, dc_write dx_mode);

/* Grows a malloc'ed buffer, which Darknet may go on to resize or free, to at least `count` values. */
void dc_reserve(float **buffer, size_t count, int layer_index);
bool dc_holds(const float *buffer, size_t count);

/* Asks for huge pages under a layer's large buffers, which saves page faults and TLB misses. */
void dc_prefer_huge_pages(float *buffer, size_t count);
#define DC_PREFER_HUGE_PAGES(l)                                                                                        \
    (dc_prefer_huge_pages((l)->output, (size_t)(l)->batch * (l)->outputs),                                             \
     dc_prefer_huge_pages((l)->delta, (size_t)(l)->batch * (l)->outputs),                                              \
     dc_prefer_huge_pages((l)->x, (size_t)(l)->batch * (l)->outputs),                                                  \
     dc_prefer_huge_pages((l)->weights, (l)->nweights), dc_prefer_huge_pages((l)->weight_updates, (l)->nweights))

#endif
