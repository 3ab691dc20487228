/* A host's layer and network, copied into structs that are the same for every Darknet.
 *
 * The build reads this file and the host's header, and copies each field, and maps each constant, that both of them
 * name: see plugin/ListFields.cmake. A field that the host lacks keeps the default in plugin/structs.h. */
#ifndef DC_PLUGIN_ADAPTER_MIRROR_H
#define DC_PLUGIN_ADAPTER_MIRROR_H

#include "engine/description.h"

/* Darknet's names for the types of layer. */
enum dc_darknet_types {
    DC_DARKNET_CONVOLUTIONAL = DC_LAYER_CONVOLUTIONAL,
    DC_DARKNET_CONNECTED = DC_LAYER_CONNECTED,
    DC_DARKNET_LOCAL = DC_LAYER_LOCAL,
    DC_DARKNET_MAXPOOL = DC_LAYER_MAXPOOL,
    DC_DARKNET_LOCAL_AVGPOOL = DC_LAYER_LOCAL_AVGPOOL,
    DC_DARKNET_AVGPOOL = DC_LAYER_AVGPOOL,
    DC_DARKNET_UPSAMPLE = DC_LAYER_UPSAMPLE,
    DC_DARKNET_REORG_OLD = DC_LAYER_REORG,
    DC_DARKNET_REORG = DC_LAYER_REORG3D,
    DC_DARKNET_CROP = DC_LAYER_CROP,
    DC_DARKNET_ROUTE = DC_LAYER_ROUTE,
    DC_DARKNET_SHORTCUT = DC_LAYER_SHORTCUT,
    DC_DARKNET_SCALE_CHANNELS = DC_LAYER_SCALE_CHANNELS,
    DC_DARKNET_SAM = DC_LAYER_SAM,
    DC_DARKNET_ACTIVE = DC_LAYER_ACTIVATION,
    DC_DARKNET_BATCHNORM = DC_LAYER_BATCHNORM,
    DC_DARKNET_NORMALIZATION = DC_LAYER_NORMALIZATION,
    DC_DARKNET_DROPOUT = DC_LAYER_DROPOUT,
    DC_DARKNET_IMPLICIT = DC_LAYER_IMPLICIT,
    DC_DARKNET_EMPTY = DC_LAYER_EMPTY,
    DC_DARKNET_CRNN = DC_LAYER_CRNN,
    DC_DARKNET_CONV_LSTM = DC_LAYER_CONV_LSTM,
    DC_DARKNET_YOLO = DC_LAYER_YOLO,
    DC_DARKNET_REGION = DC_LAYER_REGION,
    DC_DARKNET_SOFTMAX = DC_LAYER_SOFTMAX,
    DC_DARKNET_COST = DC_LAYER_COST,
};

/* Darknet's names for the activations. Those across channels come after the element-wise ones. */
enum dc_darknet_activations {
    DC_DARKNET_LINEAR = DC_LINEAR,
    DC_DARKNET_LEAKY = DC_LEAKY,
    DC_DARKNET_REVLEAKY = DC_LEAKY,
    DC_DARKNET_RELU = DC_RELU,
    DC_DARKNET_RELU6 = DC_RELU6,
    DC_DARKNET_MISH = DC_MISH,
    DC_DARKNET_HARD_MISH = DC_HARD_MISH,
    DC_DARKNET_SWISH = DC_SWISH,
    DC_DARKNET_LOGISTIC = DC_LOGISTIC,
    DC_DARKNET_LOGGY = DC_LOGGY,
    DC_DARKNET_TANH = DC_TANH,
    DC_DARKNET_GELU = DC_GELU,
    DC_DARKNET_ELU = DC_ELU,
    DC_DARKNET_SELU = DC_SELU,
    DC_DARKNET_RELIE = DC_RELIE,
    DC_DARKNET_RAMP = DC_RAMP,
    DC_DARKNET_PLSE = DC_PLSE,
    DC_DARKNET_STAIR = DC_STAIR,
    DC_DARKNET_HARDTAN = DC_HARDTAN,
    DC_DARKNET_LHTAN = DC_LHTAN,
    DC_DARKNET_NORM_CHAN = DC_ACTIVATION_COUNT + (int)DC_CHANNEL_RELU,
    DC_DARKNET_NORM_CHAN_SOFTMAX = DC_ACTIVATION_COUNT + (int)DC_CHANNEL_SOFTMAX,
    DC_DARKNET_NORM_CHAN_SOFTMAX_MAXVAL = DC_ACTIVATION_COUNT + (int)DC_CHANNEL_SOFTMAX_MAXVAL,
};

/* Darknet's names for the measures of a box's error. */
enum dc_darknet_box_losses {
    DC_DARKNET_MSE = DC_BOX_MSE,
    DC_DARKNET_IOU = DC_BOX_IOU,
    DC_DARKNET_GIOU = DC_BOX_GIOU,
    DC_DARKNET_DIOU = DC_BOX_DIOU,
    DC_DARKNET_CIOU = DC_BOX_CIOU,
};

typedef struct dc_host_layer {
    /* Copied by name. */
    int train, batch, steps, inputs, outputs;
    int h, w, c, out_h, out_w, out_c, n, index;
    int size, stride, stride_x, stride_y, dilation, pad, groups, group_id, antialiasing;
    int batch_normalize, binary, xnor, coordconv, deform, assisted_excitation, nweights;
    int maxpool_depth, scale_wh, flip, noadjust, noloss;
    float reverse, scale, probability, temperature, alpha, beta, kappa;
    int onlyforward, stopbackward, train_only_bn, dont_update, burnin_update, grad_centr;
    float learning_rate_scale, clip, B1, B2, eps;
    int *input_layers, *input_sizes;
    float *output, *delta, *cost, *output_gpu;
    float *x, *x_norm, *activation_input;
    float *weights, *weight_updates, *m, *v;
    float *biases, *bias_updates, *bias_m, *bias_v;
    float *scales, *scale_updates, *scale_m, *scale_v;
    float *rolling_mean, *rolling_variance;
    void *share_layer, *input_layer, *softmax_tree;
    int classes, total, coords, softmax, max_boxes, truths, truth_size, truth;
    int new_coords, objectness_smooth, focal_loss, show_details, embedding_layer_id;
    float scale_x_y, ignore_thresh, truth_thresh, iou_thresh, label_smooth_eps, max_delta;
    float iou_normalizer, obj_normalizer, cls_normalizer;
    int *mask, *map, *labels, *class_ids;
    float *classes_multipliers, *embedding_output;

    /* Translated. */
    dc_layer_type type; /* unknown for any type that is not named above */
    dc_activation activation;
    dc_channel_norm channel_norm;
    dc_box_loss iou_loss, iou_thresh_kind;
    dc_weighting weighting;
    dc_batch_norm batch_norm; /* its constants */
    bool stock_only;          /* this host gives the layer a meaning that the engine does not have */
    bool stock_loss;          /* the same, for its loss alone */
} dc_host_layer;

/* What [crnn] and [conv_lstm] have besides. */
typedef struct dc_host_recurrent {
    /* Copied by name. */
    int hidden, shortcut, peephole, bottleneck, state_constrain;
    void *input_layer, *self_layer, *output_layer;
    void *uf, *ui, *ug, *uo, *wf, *wi, *wg, *wo, *vf, *vi, *vo;
    float *state, *h_cpu, *c_cpu, *prev_state_cpu, *prev_cell_cpu, *cell_cpu;
    float *f_cpu, *i_cpu, *g_cpu, *o_cpu, *temp_cpu, *temp2_cpu, *temp3_cpu, *dh_cpu, *dc_cpu;
} dc_host_recurrent;

typedef struct dc_host_network {
    /* Copied by name. */
    void *layers;
    int n, batch, subdivisions, burn_in, max_batches;
    uint64_t *seen;
    int *total_bbox, *rewritten_bbox;
    int adversarial, equidistant_point;
    float badlabels_rejection_percentage, num_sigmas_reject_badlabels;
} dc_host_network;

#endif
