/* A network in PyTorch's terms: each layer's modules, a model.py with its safetensors, and the way back. */
#ifndef DARKCONV_TORCH_H
#define DARKCONV_TORCH_H

#include <darkconv/network.h>

DC_BEGIN_DECLS

#define DC_TORCH_MAX_ARGS 8
#define DC_TORCH_MAX_STEPS 5
/* A safetensors file with a longer table of contents is refused at once. The format sets this limit. */
#define DC_MAX_SAFETENSORS_HEADER 100000000

typedef enum dc_torch_kind {
    DC_TORCH_NUMBER,
    DC_TORCH_BOOL,
    DC_TORCH_STRING,
    DC_TORCH_HW,    /* (height, width), where PyTorch also takes one number for both */
    DC_TORCH_TUPLE, /* of numbers */
    DC_TORCH_PAIRS, /* a tuple of count / 2 pairs */
} dc_torch_kind;

/* An argument of a module's constructor. */
typedef struct dc_torch_arg {
    const char *name;
    dc_torch_kind kind;
    int count;        /* how many numbers dc_torch_value gives */
    const char *text; /* a string's value */
    bool positional;  /* usually written without its name */
    bool implied;     /* equal to the constructor's default */
    struct {
        double numbers[4];
        const double *list, *mask;
        int list_size;
    } storage; /* private */
} dc_torch_arg;

DC_API double dc_torch_value(const dc_torch_arg *arg, int index);

typedef struct dc_torch_step {
    const char *name;   /* its attribute in the exported layer, such as "conv" or "norm" */
    const char *module; /* a class, such as "Conv2d" */
    bool custom;        /* the class is not in torch.nn; model.py defines it */
    int arg_count;
    dc_torch_arg args[DC_TORCH_MAX_ARGS];
} dc_torch_step;

typedef struct dc_torch_layer {
    int step_count; /* 0 for a loss, and where there is no exact equivalent */
    int main_step;  /* the one that the section is named for */
    dc_torch_step steps[DC_TORCH_MAX_STEPS];
    const char *note;        /* why the obvious module is not enough; may be null */
    const char *refusal;     /* why there is no exact equivalent; null if there is one */
    const char *refused_key; /* the key to blame; may be null */
    dc_shape naive_output;   /* what reading `pad` as pixels gives, where that differs; else zero */
} dc_torch_layer;

/* The modules that compute layer `index`, in order. They point into the network. DC_INVALID: no such layer. */
DC_API dc_status dc_torch_map(const dc_network *network, int index, dc_torch_layer *out);

/* Writes a step as Python, such as "nn.Conv2d(3, 16, kernel_size=1, padding=0)". */
DC_API void dc_torch_step_write(const dc_torch_step *step, FILE *stream);

typedef struct dc_export_options {
    const char *weights; /* a .weights file; null initialises the model afresh, the same way each time */
    bool code_only;      /* write model.py alone */
} dc_export_options;

/* Both need a network that was read without errors. After a failure nothing is left behind and no file has changed;
 * DC_INVALID and DC_IO_ERROR come with a diagnostic. */

/* Writes model.py and model.safetensors into `folder`, making it if need be. `options` may be null. */
DC_API dc_status dc_torch_export(const dc_network *network, const char *folder, const dc_export_options *options,
                                 dc_diagnostics *diagnostics);
/* Writes the tensors of an exported model as a .weights file. */
DC_API dc_status dc_torch_import(const dc_network *network, const char *safetensors, const char *weights,
                                 dc_diagnostics *diagnostics);

DC_END_DECLS

#endif
