/* What every darkconv header shares. The library never prints and never exits. */
#ifndef DARKCONV_BASE_H
#define DARKCONV_BASE_H

#define DC_API __attribute__((visibility("default")))

#ifdef __cplusplus
#define DC_BEGIN_DECLS extern "C" {
#define DC_END_DECLS }
#else
#define DC_BEGIN_DECLS
#define DC_END_DECLS
#endif

DC_BEGIN_DECLS

typedef enum dc_status {
    DC_OK,
    DC_INVALID,     /* the arguments or the input make no sense */
    DC_UNSUPPORTED, /* they make sense, but are past a limit or not available here */
    DC_NO_MEMORY,
    DC_IO_ERROR, /* errno has the cause */
} dc_status;

DC_API const char *dc_status_text(dc_status status);
DC_API const char *dc_version(void);

/* Output length of a convolution along one axis, with `padding` real pixels on each side; 0 if nothing fits. */
static inline long long dc_conv_extent(long long input, long long size, long long stride, long long padding,
                                       long long dilation) {
    long long room = input + 2 * padding - (dilation * (size - 1) + 1);
    return room < 0 ? 0 : room / stride + 1;
}

/* The same for a pool, with `padding` pixels on both sides together. Darknet divides as C does, towards zero, so a
 * window that overhangs the padded input by less than the stride still gives one output. */
static inline long long dc_pool_extent(long long input, long long size, long long stride, long long padding) {
    long long extent = (input + padding - size) / stride + 1;
    return extent < 0 ? 0 : extent;
}

DC_END_DECLS

#endif
