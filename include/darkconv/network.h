/* A Darknet .cfg as a checked network: every layer's shapes, geometry, keys and place in a .weights file. */
#ifndef DARKCONV_NETWORK_H
#define DARKCONV_NETWORK_H

#include <darkconv/diagnostics.h>

#include <stdint.h>

DC_BEGIN_DECLS

/* Input past these is refused at once. Darknet itself counts a tensor's values in an int. */
#define DC_MAX_CFG_BYTES (16 << 20)
#define DC_MAX_CFG_LINES 1000000
#define DC_MAX_LAYERS 100000
#define DC_MAX_TENSOR_VALUES 2147483647

typedef enum dc_layer_type {
    DC_LAYER_UNKNOWN, /* a section that Darknet does not know */
    DC_LAYER_NET,
    DC_LAYER_CONVOLUTIONAL,
    DC_LAYER_CONNECTED,
    DC_LAYER_LOCAL,
    DC_LAYER_MAXPOOL,
    DC_LAYER_LOCAL_AVGPOOL,
    DC_LAYER_AVGPOOL,
    DC_LAYER_UPSAMPLE,
    DC_LAYER_REORG,   /* [reorg], Darknet's REORG_OLD */
    DC_LAYER_REORG3D, /* [reorg3d], Darknet's REORG */
    DC_LAYER_CROP,
    DC_LAYER_ROUTE,
    DC_LAYER_SHORTCUT,
    DC_LAYER_SCALE_CHANNELS,
    DC_LAYER_SAM,
    DC_LAYER_ACTIVATION,
    DC_LAYER_BATCHNORM,
    DC_LAYER_NORMALIZATION,
    DC_LAYER_DROPOUT,
    DC_LAYER_IMPLICIT,
    DC_LAYER_EMPTY,
    DC_LAYER_RNN,
    DC_LAYER_GRU,
    DC_LAYER_LSTM,
    DC_LAYER_CRNN,
    DC_LAYER_CONV_LSTM,
    DC_LAYER_HISTORY,
    DC_LAYER_YOLO,
    DC_LAYER_GAUSSIAN_YOLO,
    DC_LAYER_REGION,
    DC_LAYER_DETECTION,
    DC_LAYER_SOFTMAX,
    DC_LAYER_COST,
    DC_LAYER_CONTRASTIVE,
    DC_LAYER_TYPE_COUNT,
} dc_layer_type;

/* One image's worth. A flat output of n values is {n, 1, 1}; a shape that an error hides is {0, 0, 0}. */
typedef struct dc_shape {
    int c, h, w;
} dc_shape;

/* The sliding window of a convolution (also in [local], [crnn] and [conv_lstm]) or a pool; zero elsewhere. */
typedef struct dc_window {
    int size;
    int stride_h, stride_w;
    int dilation, groups;
    int padding;               /* Darknet's l.pad: per side before dilation, but both sides together in a pool */
    int pad_before, pad_after; /* real pixels: top and left; bottom and right */
    int antialiasing;          /* 1 or 2: the window runs at stride 1, and a blur follows at the stride */
} dc_window;

/* One float32 array of a .weights file. Offsets are in bytes from the end of the header. */
typedef struct dc_tensor {
    const char *part; /* "", or the inner layer of a recurrent one, such as "self" or "wf" */
    const char *name; /* "biases", "scales", "rolling_mean", "rolling_variance" or "weights" */
    int rank;
    int dims[4]; /* a convolution's weights are [filters, channels / groups, size, size]; a connected's [out, in] */
    int64_t count;
    int64_t offset;      /* where Darknet saves it */
    int64_t load_offset; /* where Darknet loads it from; -1 if it does not (dontload, dontloadscales) */
    int64_t load_count;  /* how many values it loads: fewer than `count` only under pjreddie's numload */
} dc_tensor;

typedef struct dc_layer {
    int index; /* from 0; -1 for [net] */
    dc_layer_type type;
    const char *section; /* as written, without brackets: "conv" stays "conv" */
    int line;
    dc_shape input, output; /* a route's input is its sources, joined; an antialiased output is after the blur */
    int source_count;
    const int *sources; /* absolute indices from layers= or from=; the layer before is not listed unless named */
    dc_window window;
    const char *activation; /* Darknet's spelling; null where the section takes none */
    bool batch_normalize;
    int shares; /* the layer that owns this one's weights (share_index), or -1 */
    int tensor_count;
    const dc_tensor *tensors; /* in file order; none if it shares */
    int64_t parameters;       /* trained values: not the rolling statistics */
    double flops;             /* one image, forward; a multiply-add counts 2 */
    double training_bytes;    /* what Darknet allocates on the CPU to train it, at the cfg's mini-batch */
    double field_h, field_w;  /* receptive field, in input pixels */
    double step_h, step_w;    /* cumulative stride: input pixels between neighbouring outputs; 0 once global */
} dc_layer;

typedef struct dc_network dc_network;

/* The Darknet whose reading of a cfg, and layout of weights, is the one that counts. */
typedef enum dc_host { DC_HOST_ALEXEYAB, DC_HOST_HANK_AI, DC_HOST_PJREDDIE, DC_HOST_COUNT } dc_host;
DC_API const char *dc_host_name(dc_host host); /* "alexeyab", "hank-ai" or "pjreddie" */

/* All zero, or a null pointer, gives the defaults. */
typedef struct dc_read_options {
    bool as_darknet;      /* take Darknet's reading where it differs, and make errors that it survives warnings */
    int width, height;    /* replace the cfg's input size where not 0 */
    bool lenient_anchors; /* as_darknet for the heads' anchors alone, which no layer's shape or weights depend on */
    dc_host host;
    bool for_training; /* a mistake that harms only training is an error, not a warning */
} dc_read_options;

/* Reads and checks a cfg, adding what it finds to `diagnostics`. `name` is what they call the file.
 *   DC_OK           no errors; there may be warnings
 *   DC_INVALID      errors: *out still holds every layer, with what could be worked out
 *   DC_UNSUPPORTED  past a limit;  DC_IO_ERROR  unreadable;  both with a diagnostic, and *out is null
 *   DC_NO_MEMORY    *out is null */
DC_API dc_status dc_network_parse(const char *text, size_t size, const char *name, const dc_read_options *options,
                                  dc_diagnostics *diagnostics, dc_network **out);
DC_API dc_status dc_network_read(FILE *stream, const char *name, const dc_read_options *options,
                                 dc_diagnostics *diagnostics, dc_network **out);
DC_API dc_status dc_network_load(const char *path, const dc_read_options *options, dc_diagnostics *diagnostics,
                                 dc_network **out);
/* Reads the same text again, with the same name and options, at another input size. 0 keeps a side as it is. */
DC_API dc_status dc_network_resize(const dc_network *network, int width, int height, dc_diagnostics *diagnostics,
                                   dc_network **out);
DC_API void dc_network_destroy(dc_network *network);

/* Everything returned below lives as long as the network. */
DC_API const char *dc_network_name(const dc_network *network);
DC_API int dc_network_size(const dc_network *network);
/* Index -1 is the [net] section, whose output is the network's input. Null outside -1 .. size - 1. */
DC_API const dc_layer *dc_network_layer(const dc_network *network, int index);
/* batch / subdivisions * time_steps: how many inputs Darknet holds at once in training. */
DC_API int dc_network_mini_batch(const dc_network *network);
/* The text with what Darknet cannot load (a BOM, [MaxPool]) put right, line for line; null if it needs no change. */
DC_API const char *dc_network_clean_text(const dc_network *network);

typedef struct dc_totals {
    int64_t parameters;
    double flops;
    double training_bytes; /* the layers', plus the input and the workspace that they share */
} dc_totals;
DC_API dc_totals dc_network_totals(const dc_network *network);

/* The section's main name, such as "convolutional". */
DC_API const char *dc_layer_type_name(dc_layer_type type);

/* A key's value as the cfg sets it, or else its default; 0, or null, for a key that the section does not have.
 * `layer` must come from dc_network_layer, not be a copy. */
DC_API bool dc_layer_has(const dc_layer *layer, const char *key); /* whether the cfg sets it */
DC_API int dc_layer_int(const dc_layer *layer, const char *key);
DC_API double dc_layer_float(const dc_layer *layer, const char *key);
DC_API const char *dc_layer_string(const dc_layer *layer, const char *key);              /* names and paths */
DC_API int dc_layer_list(const dc_layer *layer, const char *key, const double **values); /* returns the length */

/* Adds a diagnostic at the key's value, or at the section's name if `key` is null or the cfg does not set it. */
DC_API void dc_layer_report(const dc_layer *layer, const char *key, dc_diagnostics *diagnostics, dc_severity severity,
                            const char *code, const char *format, ...) DC_PRINTF(6);

/* Checks a .data file's classes, and its list of names, against the heads. DC_OK, DC_INVALID or DC_IO_ERROR. */
DC_API dc_status dc_data_check(const dc_network *network, const char *path, dc_diagnostics *diagnostics);

DC_END_DECLS

#endif
