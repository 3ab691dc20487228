#include "cuda/route.h"

#include "cuda/replay.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_ROUTES = 4096, UNSLICED_BYTES = 48 << 20 };

static int round_up(int count, int multiple) { return (count + multiple - 1) / multiple * multiple; }

static const dc_cuda_direct *direct_kernels(const dc_conv_shape *shape, bool bf16) {
    const dc_cuda_direct *all[] = {dc_cuda_depthwise(), dc_cuda_pointwise(), dc_cuda_stem()};
    for (size_t i = 0; i < sizeof all / sizeof(void *); i++)
        if (all[i]->fits(shape, bf16)) return all[i];
    return NULL;
}

/* A packed input and its gradient both need scratch. Taking a large batch in quarters keeps that well under the
 * workspace that stock needs. */
static int slice_of(dc_cuda_tensor x) {
    size_t most_bytes = x.batch * dc_cuda_image_bytes(x) / 4;
    if (most_bytes < UNSLICED_BYTES) most_bytes = UNSLICED_BYTES;
    int slice = x.batch;
    while (x.format.packed && slice > 1 && (x.batch % slice || slice * dc_cuda_image_bytes(x) > most_bytes)) slice--;
    return slice;
}

static void choose(dc_cuda_route *route) {
    const dc_conv_shape *s = &route->shape;
    bool bf16 = route->precision == DC_CUDA_BF16;
    /* Tensor cores read 16 bytes of channels at a time. Zeros can make up the count, but not within groups. */
    int multiple = bf16 ? 8 : 4;
    route->direct = direct_kernels(s, bf16);
    bool packed = !route->direct && (s->groups == 1 || (s->channels % multiple == 0 && s->filters % multiple == 0));
    dc_cuda_format format = {.packed = packed, .bf16 = bf16 && (packed || route->direct)};

    dc_conv_shape padded = *s;
    if (packed) padded.channels = round_up(s->channels, multiple), padded.filters = round_up(s->filters, multiple);
    int out_pixels = dc_conv_out_height(s) * dc_conv_out_width(s);
    route->x = (dc_cuda_tensor){NULL, format, s->batch, s->channels, s->height * s->width, padded.channels};
    route->z = (dc_cuda_tensor){NULL, format, s->batch, s->filters, out_pixels, padded.filters};
    route->w = (dc_cuda_tensor){
        NULL, format, padded.filters, s->channels / s->groups, s->size_y * s->size_x, padded.channels / s->groups};
    padded.batch = route->slice = slice_of(route->x);
    for (dc_pass pass = 0; pass < DC_PASS_COUNT; pass++)
        route->engines[pass] = (dc_cuda_engine){.shape = padded, .format = format, .pass = pass};
}

static int compare_routes(const void *a, const void *b) {
    return memcmp(a, b, offsetof(dc_cuda_route, precision) + sizeof(dc_cuda_precision));
}

static void destroy(void *route) {
    for (int pass = 0; pass < DC_PASS_COUNT; pass++) dc_cuda_engine_clear(&((dc_cuda_route *)route)->engines[pass]);
    free(route);
}

static void forget_routes(dc_cuda *cuda) {
    dc_cuda_forget_recordings(cuda);
    tdestroy(cuda->routes, destroy);
    cuda->routes = NULL;
    cuda->route_count = 0;
}

dc_cuda_route *dc_cuda_route_for(dc_cuda *cuda, const dc_conv_shape *shape, dc_cuda_precision precision) {
    if (cuda->status != DC_OK) return NULL;
    dc_cuda_route key = {.shape = *shape, .precision = precision};
    dc_cuda_route **found = tfind(&key, &cuda->routes, compare_routes);
    if (found) return *found;
    if (!dc_conv_out_height(shape) || !dc_conv_out_width(shape) || !shape->groups)
        return dc_cuda_fail(cuda, DC_INVALID, "the shape is not that of a convolution"), NULL;

    if (cuda->route_count == MOST_ROUTES) forget_routes(cuda);
    dc_cuda_route *route = malloc(sizeof *route);
    if (route) *route = key;
    if (!route || !tsearch(route, &cuda->routes, compare_routes))
        return free(route), dc_cuda_fail(cuda, DC_NO_MEMORY, "the host is out of memory"), NULL;
    cuda->route_count++;
    choose(route);
    return route;
}
