/* A network in PyTorch's terms: each layer's modules, a model.py with its safetensors, the way back,
 * and Darknet's losses and data for training there. */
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
    bool force;          /* replace files that have other contents; without it, they are DC_INVALID */
    bool for_training;   /* the weights may be for another number of classes: the heads then start afresh */
} dc_export_options;

/* Both need a network that was read without errors. After a failure nothing is left behind and no file has changed;
 * DC_INVALID and DC_IO_ERROR come with a diagnostic. */

/* Writes model.py and model.safetensors into `folder`, making it if need be. `options` may be null. */
DC_API dc_status dc_torch_export(const dc_network *network, const char *folder, const dc_export_options *options,
                                 dc_diagnostics *diagnostics);
/* Writes the tensors of an exported model as a .weights file. */
DC_API dc_status dc_torch_import(const dc_network *network, const char *safetensors, const char *weights,
                                 dc_diagnostics *diagnostics);

/* One of the tensors that an exported model returns, for a batch: [images, c, h, w]. */
typedef struct dc_head_input {
    dc_shape shape;
    const float *values;
    float *delta; /* overwritten with Darknet's delta: minus the gradient, summed over the images */
} dc_head_input;

typedef struct dc_loss_batch {
    int images;
    const dc_head_input *inputs; /* in the order that the model returns them */
    int input_count;
    const float *truth; /* truth_floats for each image, laid out as for dc_engine_train */
    size_t truth_floats;
    uint64_t seen; /* images trained on so far, which [region] goes by */
} dc_loss_batch;

/* Darknet's losses alone, for layers that run elsewhere. `loss` gets the figure that Darknet prints. The network must
 * have the size of the batch's images. */
DC_API dc_status dc_torch_loss(const dc_network *network, const dc_loss_batch *batch, float *loss,
                               dc_diagnostics *diagnostics);

/* The cfg's learning rate at an iteration, counted from 1. */
DC_API float dc_torch_learning_rate(const dc_network *network, int iteration);

/* The train list of a .data file, with the augmentations of a network that must outlast it. */
typedef struct dc_torch_dataset dc_torch_dataset;
DC_API dc_status dc_torch_dataset_open(const dc_network *network, const char *data, bool as_darknet,
                                       dc_diagnostics *diagnostics, dc_torch_dataset **out);
DC_API void dc_torch_dataset_destroy(dc_torch_dataset *dataset);
DC_API int dc_torch_dataset_size(const dc_torch_dataset *dataset);
DC_API size_t dc_torch_dataset_truth_floats(const dc_torch_dataset *dataset);
/* Writes one input and its truth, on the caller's thread. `draw` decides the augmentations. An image that cannot be
 * read is replaced by another, with a warning. */
DC_API dc_status dc_torch_dataset_sample(dc_torch_dataset *dataset, int index, uint64_t draw, float *image,
                                         float *truth, dc_diagnostics *diagnostics);

DC_END_DECLS

#endif
