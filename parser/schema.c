/* Names, types and defaults are those of parser.c in AlexeyAB's Darknet. */
#include "schema.h"

#include "codes.h"

#include <float.h>
#include <limits.h>

/* clang-format off */
static const dc_bounds count = {1, INT_MAX, DC_CODE_BAD_VALUE, "at least 1", "crashes or builds an empty layer"};
static const dc_bounds amount = {0, INT_MAX, DC_CODE_BAD_VALUE, "at least 0", "crashes or builds an empty layer"};
static const dc_bounds taken_as_one = {1, INT_MAX, DC_CODE_OUT_OF_RANGE | DC_HARMLESS, "at least 1", "takes it as 1"};
static const dc_bounds one_or_more = {1, INT_MAX, DC_CODE_OUT_OF_RANGE, "at least 1", "runs on regardless"};
static const dc_bounds pixels = {0, INT_MAX, DC_CODE_BAD_VALUE, "at least 0", "reads outside its buffers"};
static const dc_bounds not_negative = {0, FLT_MAX, DC_CODE_OUT_OF_RANGE, "at least 0", "uses it as it is"};
static const dc_bounds positive = {FLT_MIN, FLT_MAX, DC_CODE_OUT_OF_RANGE, "above 0", "uses it as it is"};
static const dc_bounds fraction = {0, 1, DC_CODE_OUT_OF_RANGE, "from 0 to 1", "uses it as it is"};
static const dc_bounds below_one = {0, 1 - 1e-9, DC_CODE_OUT_OF_RANGE, "at least 0 and below 1", "uses it as it is"};
static const dc_bounds on_off = {0, 1, DC_CODE_OUT_OF_RANGE | DC_HARMLESS, "0 or 1", "takes it as on"};
static const dc_bounds up_to_two = {0, 2, DC_CODE_OUT_OF_RANGE | DC_HARMLESS, "0, 1 or 2", "takes it as 1"};

#define NAMES(...) (const char *const[]){__VA_ARGS__, NULL}

static const dc_synonym other_activations[] = {
    {"silu", "swish", true}, {"none", "linear", true}, {"h_swish", NULL, true}, {"hard_swish", NULL, true},
    {"h_sigmoid", NULL, true}, {"hard_sigmoid", NULL, true}, {"prelu", NULL, true}, {"frelu", NULL, true},
    {"sigmoid", "logistic", false}, {"leaky_relu", "leaky", false}, {"lrelu", "leaky", false},
    {"identity", "linear", false}, {"hardtanh", "hardtan", false}, {"softmax", NULL, false}, {0}};
static const dc_choices activations = {
    NAMES("linear", "leaky", "relu", "relu6", "mish", "hard_mish", "swish", "logistic", "loggy", "tanh", "gelu", "elu",
          "selu", "relie", "ramp", "plse", "stair", "hardtan", "lhtan", "revleaky", "normalize_channels",
          "normalize_channels_softmax", "normalize_channels_softmax_maxval"),
    "relu", other_activations};
static const dc_choices policies = {
    NAMES("constant", "step", "steps", "exp", "poly", "sigmoid", "random", "sgdr"), "constant",
    (const dc_synonym[]){{"cosine", "sgdr", false}, {"multistep", "steps", false}, {"exponential", "exp", false},
                         {"polynomial", "poly", false}, {"sig", "sigmoid", false}, {0}}};
static const dc_synonym other_overlaps[] = {{"eiou", NULL, true}, {"siou", NULL, true}, {"wiou", NULL, true}, {0}};
static const dc_choices box_losses = {NAMES("mse", "iou", "giou", "diou", "ciou"), "iou", other_overlaps};
static const dc_choices overlaps = {NAMES("iou", "giou", "diou", "ciou"), "iou", other_overlaps};
static const dc_choices suppressions = {NAMES("default", "greedynms", "diounms"), "default", NULL};
static const dc_choices gaussian_suppressions = {NAMES("default", "greedynms", "diounms", "cornersnms"), "default", NULL};
static const dc_choices box_points = {NAMES("center", "left_top", "right_bottom"), "center", NULL};
static const dc_choices costs = {NAMES("sse", "masked", "smooth"), "sse",
    (const dc_synonym[]){{"L1", NULL, true}, {"seg", NULL, true}, {"wgan", NULL, true}, {0}}};
static const dc_choices weight_types = {NAMES("none", "per_feature", "per_layer", "per_channel"), NULL, NULL};
static const dc_choices weight_norms = {NAMES("none", "relu", "avg_relu", "softmax"), NULL, NULL};

/* A key's row: its name, its default, its meaning, and then any other field by name. */
#define KEY(kind, key, ...) {.name = (key), .type = (kind), .doc = __VA_ARGS__}
#define INT(key, value, ...) KEY(DC_INTEGER, key, __VA_ARGS__, .fallback = (value))
#define COUNT(key, value, ...) INT(key, value, __VA_ARGS__, .range = &count)
#define SWITCH(key, value, ...) INT(key, value, __VA_ARGS__, .range = &on_off)
#define FLOAT(key, value, ...) KEY(DC_FLOAT, key, __VA_ARGS__, .fallback = (value))
#define FRACTION(key, value, ...) FLOAT(key, value, __VA_ARGS__, .range = &fraction)
#define WORD(key, value, set, ...) KEY(DC_WORD, key, __VA_ARGS__, .word = (value), .choices = &(set))
#define ACTIVATION(value, ...) WORD("activation", value, activations, "Function applied to the output.", .flags = __VA_ARGS__)
#define BATCH_NORMALIZE INT("batch_normalize", 0, "Batch norm before the activation.", .range = &up_to_two)
#define LIKE(key, factor) .like = (key), .times = (factor)
#define KEYS(...) (const dc_key[]){__VA_ARGS__, {0}}

static const dc_key net[] = {
    COUNT("width", 0, "Input width in pixels.", .flags = DC_SETS_SIZE),
    COUNT("height", 0, "Input height in pixels.", .flags = DC_SETS_SIZE),
    COUNT("channels", 0, "Input channels: 3 for colour, 1 for grey.", .flags = DC_SETS_CHANNELS),
    COUNT("inputs", 0, "Length of a flat input, in place of the three above.", .flags = DC_SETS_SHAPE),
    INT("batch", 1, "Images per weight update.", .flags = DC_OFTEN_TWICE, .range = &one_or_more),
    COUNT("subdivisions", 1, "Mini-batches that a batch is split into, to save memory.", .flags = DC_OFTEN_TWICE),
    INT("time_steps", 1, "Sequence length of recurrent layers.", .range = &one_or_more),
    INT("max_batches", 0, "Weight updates after which training ends.", .range = &not_negative),
    FLOAT("learning_rate", .001, "Base learning rate.", .range = &not_negative),
    FLOAT("momentum", .9, "Share of an update that carries over to the next.", .flags = DC_OFTEN_TWICE, .range = &fraction),
    FRACTION("decay", .0001, "Weight decay.", .flags = DC_OFTEN_TWICE),
    WORD("policy", "constant", policies, "How the learning rate changes."),
    INT("burn_in", 0, "Updates over which the rate rises from 0.", .range = &not_negative),
    FLOAT("power", 4, "Exponent of the burn-in, and of the `poly` and `random` policies."),
    KEY(DC_INTEGERS, "steps", "Updates at which the `steps` policy changes the rate.", .flags = DC_STOPS_AT_HASH),
    KEY(DC_FLOATS, "scales", "Factor on the rate at each of `steps`.", .flags = DC_OPEN_ENDED),
    KEY(DC_FLOATS, "seq_scales", "Factor on `sequential_subdivisions` at each of `steps`.", .flags = DC_OPEN_ENDED),
    COUNT("step", 1, "Period of the `step` policy; midpoint of `sigmoid`."),
    FLOAT("scale", 1, "Factor on the rate at each period of the `step` policy."),
    FLOAT("gamma", 1, "Base of the `exp` policy; slope of `sigmoid`."),
    FLOAT("learning_rate_min", .00001, "Lowest rate of the `sgdr` policy.", .range = &not_negative),
    INT("sgdr_cycle", 0, "Length of the first `sgdr` cycle.", LIKE("max_batches", 1)),
    INT("sgdr_mult", 2, "Factor by which each `sgdr` cycle grows."),
    SWITCH("adam", 0, "Adam in place of SGD."),
    FLOAT("B1", .9, "Adam's decay of the first moment.", .range = &below_one),
    FLOAT("B2", .999, "Adam's decay of the second moment.", .range = &below_one),
    FLOAT("eps", .000001, "Adam's epsilon.", .range = &positive),
    FRACTION("ema_alpha", 0, "Decay of a moving average of the weights; 0 keeps none."),
    FLOAT("loss_scale", 1, "Factor on gradients, for half precision.", .range = &positive),
    FRACTION("label_smooth_eps", 0, "Label smoothing for classifiers."),
    FLOAT("angle", 0, "Largest random rotation, in degrees."),
    FLOAT("aspect", 1, "Largest random change of aspect ratio."),
    FLOAT("saturation", 1, "Largest random factor on saturation."),
    FLOAT("exposure", 1, "Largest random factor on brightness."),
    FLOAT("hue", 0, "Largest random shift of hue."),
    SWITCH("flip", 1, "Random left-right flips."),
    INT("blur", 0, "Random blur: 1 for the background, more for a kernel size."),
    INT("gaussian_noise", 0, "Strength of random noise."),
    INT("min_crop", 0, "Smallest side of a classifier's random crop.", LIKE("width", 1)),
    INT("max_crop", 0, "Largest side of a classifier's random crop.", LIKE("width", 2)),
    INT("mixup", 0, "Blend two training images."),
    SWITCH("cutmix", 0, "Paste part of one training image into another."),
    SWITCH("mosaic", 0, "Tile four training images into one."),
    SWITCH("mosaic_bound", 0, "Keep a mosaic's tiles inside their images."),
    SWITCH("letter_box", 0, "Keep the aspect ratio when resizing images."),
    COUNT("resize_step", 32, "`random` picks sizes that are multiples of this."),
    SWITCH("dynamic_minibatch", 0, "Grow the mini-batch when `random` picks a small size."),
    SWITCH("track", 0, "Train on sequences of video frames."),
    INT("augment_speed", 2, "Largest random step between those frames."),
    INT("sequential_subdivisions", 0, "Mini-batches that continue one sequence.", LIKE("subdivisions", 1)),
    SWITCH("contrastive", 0, "Load pairs of images for a contrastive loss."),
    SWITCH("contrastive_jit_flip", 0, "Jitter and flip the two of a pair separately."),
    SWITCH("contrastive_color", 0, "Colour the two of a pair separately."),
    SWITCH("unsupervised", 0, "Contrastive training without labels."),
    FLOAT("adversarial_lr", 0, "Rate of self-adversarial changes to the input."),
    SWITCH("attention", 0, "Mask the input by its gradient in adversarial training."),
    SWITCH("try_fix_nan", 0, "Replace NaN and infinity while training."),
    INT("weights_reject_freq", 0, "Updates between resets of filters that have become alike."),
    INT("equidistant_point", 0, "Update from which uncertain detections stop counting."),
    FLOAT("badlabels_rejection_percentage", 0, "Share of the largest losses to ignore as bad labels."),
    FLOAT("num_sigmas_reject_badlabels", 0, "Deviations past which a loss is ignored as a bad label."),
    INT("optimized_memory", 0, "From 1 to 3, moves more and more buffers off the GPU."),
    FLOAT("workspace_size_limit_MB", 1024, "Most scratch memory that cuDNN may use."),
    SWITCH("use_cuda_graph", 0, "Replay inference as a CUDA graph."),
    FLOAT("max_chart_loss", 20, "Top of the loss chart."),
    SWITCH("show_receptive_field", 0, "Print each layer's receptive field."),
    {0}};

const dc_key dc_layer_keys[] = {
    FLOAT("learning_rate", 1, "Factor on the network's rate for this layer.", .range = &not_negative),
    INT("stopbackward", 0, "1 freezes the layers before this one; more, only up to that update."),
    SWITCH("onlyforward", 0, "No backward pass through this layer."),
    INT("dont_update", 0, "Update from which this layer's weights stay; gradients still pass."),
    INT("burnin_update", 0, "Updates before this layer starts to learn."),
    SWITCH("train_only_bn", 0, "Only batch norm learns, here and in every earlier layer."),
    FLOAT("clip", 0, "Bound on the weights; 0 for none."),
    SWITCH("dontload", 0, "Read nothing from the weights file for this layer."),
    SWITCH("dontloadscales", 0, "Read no batch norm from the weights file for this layer."),
    {0}};

static const dc_key convolution[] = {
    COUNT("stride", 1, "Step of the kernel.", .flags = DC_SETS_SIZE),
    INT("pad", 0, "A switch, not pixels: 1 sets `padding` to `size`/2.", .range = &pixels, .flags = DC_SETS_SIZE),
    INT("padding", 0, "Zeros on each side, times `dilation`; ignored under `pad=1`.", .range = &pixels, .flags = DC_SETS_SIZE),
    COUNT("dilation", 1, "Distance between the kernel's taps.", .flags = DC_SETS_SIZE),
    INT("groups", 1, "Independent groups of channels; as many as channels for depthwise.", .range = &taken_as_one),
    BATCH_NORMALIZE,
    SWITCH("xnor", 0, "One-bit weights and inputs."),
    {0}};

static const dc_key axis_strides[] = {
    COUNT("stride_x", 0, "Step across.", LIKE("stride", 1), .flags = DC_SETS_SIZE),
    COUNT("stride_y", 0, "Step down.", LIKE("stride", 1), .flags = DC_SETS_SIZE),
    {0}};

static const dc_key streams[] = {
    INT("stream", -1, "CUDA stream to run on."),
    INT("wait_stream", -1, "CUDA stream to wait for."),
    {0}};

#define ANTIALIASING INT("antialiasing", 0, "Run at stride 1, then blur at the stride: 1 for 3x3, 2 for 2x2.", \
                         .range = &up_to_two, .flags = DC_SETS_SIZE)
#define FILTERS COUNT("filters", 1, "Output channels.", .flags = DC_SETS_CHANNELS | DC_EXPECTED)
#define KERNEL(value, more) COUNT("size", value, "Side of the kernel.", .flags = DC_SETS_SIZE | (more))
#define OUTPUT COUNT("output", 1, "Outputs.", .flags = DC_SETS_CHANNELS | DC_EXPECTED)
#define HIDDEN COUNT("hidden", 1, "Size of the state.", .flags = DC_EXPECTED)
#define RESIDUAL SWITCH("shortcut", 0, "Add the old state to the new.")

static const dc_key convolutional_first[] = {FILTERS, KERNEL(1, DC_EXPECTED), ACTIVATION("logistic", DC_EXPECTED), {0}};

static const dc_key convolutional_rest[] = {
    ANTIALIASING,
    INT("share_index", 0, "Earlier convolution whose weights this one uses.", .flags = DC_LAYER_INDEX | DC_CHANGES_OUTPUT),
    SWITCH("cbn", 0, "Batch norm with statistics gathered across mini-batches.", .flags = DC_CHANGES_OUTPUT),
    SWITCH("binary", 0, "One-bit weights."),
    SWITCH("bin_output", 0, "One-bit output, for an `xnor` layer that follows."),
    SWITCH("flipped", 0, "The weights file holds this layer transposed."),
    SWITCH("sway", 0, "Tie filters to slightly turned copies of others."),
    SWITCH("rotate", 0, "Tie filters to copies turned by right angles."),
    SWITCH("stretch", 0, "Tie filters to rescaled copies."),
    SWITCH("stretch_sway", 0, "Both `stretch` and `sway`."),
    FLOAT("angle", 15, "Degrees by which `sway` turns."),
    SWITCH("grad_centr", 0, "Centre each filter's gradient."),
    SWITCH("coordconv", 0, "Overwrite the first output channels with coordinates.", .flags = DC_CHANGES_OUTPUT),
    FLOAT("assisted_excitation", 0, "Boost outputs inside true boxes early in training."),
    FLOAT("reverse", 0, "Mix of a reversed gradient."),
    FLOAT("dot", 0, "Read, and never used."),
    {0}};

static const dc_key pool[] = {
    COUNT("size", 0, "Side of the window.", LIKE("stride", 1), .flags = DC_SETS_SIZE),
    COUNT("stride", 1, "Step of the window.", .flags = DC_SETS_SIZE),
    INT("padding", -1, "Pixels on both sides together; an odd one goes right and below.", LIKE("size", 1),
        .range = &pixels, .flags = DC_SETS_SIZE),
    {0}};

static const dc_key reorg[] = {
    COUNT("stride", 1, "Side of the blocks that become channels.", .flags = DC_SETS_SHAPE),
    SWITCH("reverse", 0, "From channels back to space.", .flags = DC_SETS_SHAPE),
    {0}};

#define FROM(type, doc) KEY(type, "from", doc, .flags = DC_REQUIRED | DC_LAYER_INDEX)
#define CLASSES(value) INT("classes", value, "Kinds of object.", .range = &amount, .flags = DC_SETS_CHANNELS | DC_EXPECTED)
#define NUM(doc) COUNT("num", 1, doc, .flags = DC_SETS_CHANNELS)
#define ANCHORS(more) KEY(DC_FLOATS, "anchors", "Width and height of each of `num` prior boxes.", .range = &not_negative, \
                          .flags = DC_EXPECTED | (more))
#define CLASS_MAP KEY(DC_PATH, "map", "File that maps class numbers.")
#define TREE KEY(DC_PATH, "tree", "File with a hierarchy of classes.")
#define FOCAL_LOSS SWITCH("focal_loss", 0, "Focal loss for the classes.")
#define MAX_DELTA FLOAT("max_delta", FLT_MAX, "Bound on each gradient.", .range = &positive)
#define CLS_NORMALIZER FLOAT("cls_normalizer", 1, "Weight of the class loss.", .range = &not_negative)
#define TEMPERATURE FLOAT("temperature", 1, "Divides the inputs.", .range = &positive)

static const dc_key head[] = {
    INT("max", 200, "Most true boxes in one image.", .range = &one_or_more),
    FRACTION("jitter", .2, "Largest random crop or stretch of each side."),
    FLOAT("resize", 1, "Largest random zoom."),
    FLOAT("random", 0, "In the last layer: resize the network every 10 updates, by up to this factor (1 means 1.4).",
          .range = &not_negative),
    {0}};

static const dc_key yolo[] = {
    CLASSES(20),
    NUM("Anchors in the whole network."),
    KEY(DC_INTEGERS, "mask", "Anchors that this head predicts, from 0; all if absent.",
        .flags = DC_STOPS_AT_HASH | DC_SETS_CHANNELS),
    FRACTION("ignore_thresh", .5, "Overlap with a true box above which a prediction is not penalised."),
    FRACTION("truth_thresh", 1, "Overlap above which a prediction counts as true."),
    FRACTION("iou_thresh", 1, "Overlap above which further anchors learn a box."),
    WORD("iou_thresh_kind", "iou", overlaps, "How `iou_thresh` measures overlap."),
    WORD("iou_loss", "mse", box_losses, "Loss on the boxes."),
    FLOAT("iou_normalizer", .75, "Weight of the box loss.", .range = &not_negative),
    FLOAT("obj_normalizer", 1, "Weight of the objectness loss.", .range = &not_negative),
    CLS_NORMALIZER,
    FLOAT("delta_normalizer", 1, "Weight of the whole loss.", .range = &not_negative),
    MAX_DELTA,
    FLOAT("scale_x_y", 1, "Lets a box's centre reach its cell's edges.", .range = &positive, .flags = DC_CHANGES_OUTPUT),
    SWITCH("objectness_smooth", 0, "Objectness learns the overlap, not 1."),
    FRACTION("label_smooth_eps", 0, "Label smoothing."),
    KEY(DC_INTEGERS, "counters_per_class", "Examples of each class, to weigh rare ones up.", .flags = DC_STOPS_AT_HASH),
    FLOAT("beta_nms", .6, "Exponent of the distance term in suppression."),
    CLASS_MAP,
    {0}};

static const dc_key old_head[] = {
    SWITCH("softmax", 0, "Softmax over the classes."),
    SWITCH("sqrt", 0, "Predict the roots of width and height."),
    SWITCH("rescore", 0, "Objectness learns the overlap, not 1."),
    FLOAT("coord_scale", 1, "Weight of the box loss."),
    FLOAT("object_scale", 1, "Weight of the objectness loss at objects."),
    FLOAT("noobject_scale", 1, "Weight of the objectness loss elsewhere."),
    FLOAT("class_scale", 1, "Weight of the class loss."),
    {0}};

#define LAYER(...) .keys = {__VA_ARGS__, dc_layer_keys}
#define IMAGE_LAYER(...) LAYER(__VA_ARGS__), .needs_image = true

const dc_section dc_sections[DC_LAYER_TYPE_COUNT] = {
    [DC_LAYER_UNKNOWN] = {.name = "unknown"},
    [DC_LAYER_NET] = {"net", "network", "The input, and how to train. It comes first.", .keys = {net}},
    [DC_LAYER_CONVOLUTIONAL] = {"convolutional", "conv", "Convolution, then batch norm or a bias, then an activation.",
        .keys = {convolutional_first, convolution, axis_strides, convolutional_rest, streams, dc_layer_keys},
        .needs_image = true},
    [DC_LAYER_CONNECTED] = {"connected", "conn", "Fully connected layer.",
        LAYER(KEYS(OUTPUT, ACTIVATION("logistic", DC_EXPECTED), BATCH_NORMALIZE))},
    [DC_LAYER_LOCAL] = {"local", NULL, "Like a convolution, with separate weights at every position.",
        IMAGE_LAYER(convolutional_first, KEYS(
            COUNT("stride", 1, "Step of the kernel.", .flags = DC_SETS_SIZE),
            SWITCH("pad", 0, "Keep the size at stride 1.", .flags = DC_SETS_SIZE)))},
    [DC_LAYER_MAXPOOL] = {"maxpool", "max", "Largest value in each window.",
        IMAGE_LAYER(pool, axis_strides, KEYS(
            ANTIALIASING,
            SWITCH("maxpool_depth", 0, "Pool across channels, not space.", .flags = DC_SETS_SHAPE),
            COUNT("out_channels", 1, "Channels left by `maxpool_depth`.", .flags = DC_SETS_CHANNELS),
            SWITCH("maxpool_zero_nonmax", 0, "Zero what is not its window's largest value.")))},
    [DC_LAYER_LOCAL_AVGPOOL] = {"local_avgpool", "local_avg", "Mean of each window.", IMAGE_LAYER(pool, axis_strides)},
    [DC_LAYER_AVGPOOL] = {"avgpool", "avg", "Mean of each whole channel.", .keys = {dc_layer_keys}, .needs_image = true},
    [DC_LAYER_UPSAMPLE] = {"upsample", NULL, "Repeats each pixel.",
        IMAGE_LAYER(KEYS(
            INT("stride", 2, "Factor; a negative one sums blocks instead.", .flags = DC_SETS_SIZE),
            FLOAT("scale", 1, "Factor on the values.")))},
    [DC_LAYER_REORG] = {"reorg", NULL, "Moves space into channels, in YOLOv2's scrambled order.", IMAGE_LAYER(reorg)},
    [DC_LAYER_REORG3D] = {"reorg3d", NULL, "Moves space into channels.", IMAGE_LAYER(reorg)},
    [DC_LAYER_CROP] = {"crop", NULL, "Crops the input: at random in training, else at the centre.",
        IMAGE_LAYER(KEYS(
            COUNT("crop_width", 1, "Output width.", .flags = DC_SETS_SIZE | DC_EXPECTED),
            COUNT("crop_height", 1, "Output height.", .flags = DC_SETS_SIZE | DC_EXPECTED),
            SWITCH("noadjust", 0, "Do not map the values from 0..1 to -1..1."),
            SWITCH("flip", 0, "Random left-right flips."),
            FLOAT("angle", 0, "Largest random rotation, in degrees."),
            FLOAT("saturation", 1, "Largest random factor on saturation."),
            FLOAT("exposure", 1, "Largest random factor on brightness."),
            FLOAT("shift", 0, "Largest random shift of colour.")))},
    [DC_LAYER_ROUTE] = {"route", NULL, "Joins earlier layers along the channels.",
        LAYER(KEYS(
            KEY(DC_INTEGERS, "layers", "Layers to join.", .flags = DC_REQUIRED | DC_LAYER_INDEX | DC_SETS_SHAPE),
            COUNT("groups", 1, "Parts to cut each layer's channels into.", .flags = DC_SETS_CHANNELS),
            INT("group_id", 0, "The part to take, from 0.", .range = &pixels)), streams)},
    [DC_LAYER_SHORTCUT] = {"shortcut", NULL, "Adds earlier layers to the one before.",
        LAYER(KEYS(
            FROM(DC_INTEGERS, "Layers to add."),
            ACTIVATION("linear", 0),
            WORD("weights_type", "none", weight_types, "Learn a weight for each input, or each of its channels.",
                 .flags = DC_CHANGES_OUTPUT),
            WORD("weights_normalization", "none", weight_norms, "How those weights are made to sum to 1.")))},
    [DC_LAYER_SCALE_CHANNELS] = {"scale_channels", NULL, "Multiplies an earlier layer by one value per channel.",
        LAYER(KEYS(
            FROM(DC_INTEGER, "Layer to multiply."),
            SWITCH("scale_wh", 0, "One value per pixel instead."),
            ACTIVATION("linear", 0)))},
    [DC_LAYER_SAM] = {"sam", NULL, "Multiplies an earlier layer by the one before, value by value.",
        LAYER(KEYS(FROM(DC_INTEGER, "Layer to multiply."), ACTIVATION("linear", 0)))},
    [DC_LAYER_ACTIVATION] = {"activation", NULL, "An activation alone.", LAYER(KEYS(ACTIVATION("linear", DC_EXPECTED)))},
    [DC_LAYER_BATCHNORM] = {"batchnorm", NULL, "Batch norm alone.", .keys = {dc_layer_keys}},
    [DC_LAYER_NORMALIZATION] = {"normalization", "lrn", "Local response normalisation across channels.",
        LAYER(KEYS(
            COUNT("size", 5, "Channels in the window."),
            FLOAT("alpha", .0001, "Factor on the sum of squares."),
            FLOAT("beta", .75, "Exponent."),
            FLOAT("kappa", 1, "Added to the sum.")))},
    [DC_LAYER_DROPOUT] = {"dropout", NULL, "Zeroes values at random in training.",
        LAYER(KEYS(
            FLOAT("probability", .2, "Share that is zeroed.", .range = &below_one),
            SWITCH("dropblock", 0, "Zero square blocks."),
            FRACTION("dropblock_size_rel", 0, "Side of a block, as a share of the map."),
            FLOAT("dropblock_size_abs", 0, "Side of a block in pixels; 7 if neither is set.", .range = &not_negative)))},
    [DC_LAYER_IMPLICIT] = {"implicit", NULL, "A learnt constant, with no input.",
        LAYER(KEYS(
            COUNT("filters", 128, "Output channels.", .flags = DC_SETS_CHANNELS),
            COUNT("atoms", 1, "Output height.", .flags = DC_SETS_SIZE),
            FLOAT("mean", 0, "Mean of the first values."),
            FLOAT("std", .2, "Spread of the first values.")))},
    [DC_LAYER_EMPTY] = {"empty", "silence", "Passes its input on.", .keys = {dc_layer_keys}},
    [DC_LAYER_RNN] = {"rnn", NULL, "Plain recurrent layer.",
        LAYER(KEYS(OUTPUT, HIDDEN, ACTIVATION("logistic", DC_EXPECTED), BATCH_NORMALIZE, RESIDUAL,
            INT("logistic", 0, "Activation of the state: 1 logistic, 2 loggy.", .range = &up_to_two)))},
    [DC_LAYER_GRU] = {"gru", NULL, "Gated recurrent unit.", LAYER(KEYS(OUTPUT, BATCH_NORMALIZE))},
    [DC_LAYER_LSTM] = {"lstm", NULL, "Long short-term memory.", LAYER(KEYS(OUTPUT, BATCH_NORMALIZE))},
    [DC_LAYER_CRNN] = {"crnn", NULL, "Recurrent layer made of three convolutions.",
        LAYER(KEYS(OUTPUT, HIDDEN, KERNEL(3, 0), ACTIVATION("logistic", DC_EXPECTED), RESIDUAL), convolution)},
    [DC_LAYER_CONV_LSTM] = {"conv_lstm", NULL, "Long short-term memory made of convolutions.",
        LAYER(KEYS(OUTPUT, KERNEL(3, 0), ACTIVATION("linear", 0), RESIDUAL,
            WORD("lstm_activation", "tanh", activations, "Function applied to the cell."),
            SWITCH("peephole", 0, "The gates also see the cell."),
            SWITCH("bottleneck", 0, "One convolution of the state serves all four gates."),
            INT("state_constrain", 0, "Bound on the cell.", LIKE("time_steps", 32)),
            FLOAT("time_normalizer", 1, "Factor on gradients through time.")), convolution)},
    [DC_LAYER_HISTORY] = {"history", NULL, "Joins the last few frames along the channels.",
        LAYER(KEYS(COUNT("history_size", 4, "Frames kept.", .flags = DC_SETS_CHANNELS)))},
    [DC_LAYER_YOLO] = {"yolo", NULL, "Detection head. It takes (`classes` + 5) channels for each anchor in `mask`.",
        LAYER(yolo, KEYS(
            ANCHORS(DC_STOPS_AT_HASH | DC_OPEN_ENDED),
            WORD("nms_kind", "default", suppressions, "How overlapping detections are suppressed."),
            SWITCH("new_coords", 0, "Scaled-YOLOv4's boxes; the layer before must be logistic.", .flags = DC_CHANGES_OUTPUT),
            FOCAL_LOSS,
            SWITCH("show_details", 1, "Print this head's losses."),
            INT("embedding_layer", 0, "Layer with an embedding for each box, for tracking.", .flags = DC_LAYER_INDEX),
            INT("track_history_size", 5, "Frames that a track remembers."),
            FLOAT("sim_thresh", .8, "Similarity above which a box continues a track."),
            INT("dets_for_track", 1, "Detections before a track starts."),
            INT("dets_for_show", 1, "Detections before a track is shown."),
            FLOAT("track_ciou_norm", .01, "Weight of overlap in that similarity.")), head)},
    [DC_LAYER_GAUSSIAN_YOLO] = {"Gaussian_yolo", NULL,
        "Detection head with uncertainty. It takes (`classes` + 9) channels for each anchor in `mask`.",
        LAYER(yolo, KEYS(
            ANCHORS(0),
            WORD("nms_kind", "default", gaussian_suppressions, "How overlapping detections are suppressed."),
            WORD("yolo_point", "center", box_points, "The point of a box that is predicted."),
            FLOAT("uc_normalizer", 1, "Weight of the uncertainty loss.", .range = &not_negative)), head)},
    [DC_LAYER_REGION] = {"region", NULL, "YOLOv2's head. It takes (`classes` + `coords` + 1) x `num` channels.",
        LAYER(KEYS(CLASSES(20), NUM("Anchors."), ANCHORS(DC_OPEN_ENDED),
            COUNT("coords", 4, "Values that describe a box.", .flags = DC_SETS_CHANNELS),
            FRACTION("thresh", .5, "Overlap with a true box above which a prediction is not penalised."),
            SWITCH("bias_match", 0, "Match true boxes to anchors, not to predictions."),
            INT("classfix", 0, "Which predictions learn classes."),
            FOCAL_LOSS, TREE, CLASS_MAP,
            FLOAT("mask_scale", 1, "Read, and never used."),
            SWITCH("absolute", 0, "Read, and never used."),
            SWITCH("log", 0, "Read, and never used.")), old_head, head)},
    [DC_LAYER_DETECTION] = {"detection", NULL,
        "YOLOv1's head. It takes `side` x `side` x ((`coords` + 1) x `num` + `classes`) values.",
        LAYER(KEYS(CLASSES(1), NUM("Boxes in each cell."),
            COUNT("coords", 1, "Values that describe a box.", .flags = DC_SETS_CHANNELS),
            COUNT("side", 7, "Cells along each side.", .flags = DC_SETS_CHANNELS),
            SWITCH("forced", 0, "Choose a cell's box by size."),
            SWITCH("reorg", 0, "Read, and never used.")), old_head, head)},
    [DC_LAYER_SOFTMAX] = {"softmax", "soft", "Softmax with a cross-entropy loss.",
        LAYER(KEYS(COUNT("groups", 1, "Equal parts, each with its own softmax."), TEMPERATURE, TREE,
            SWITCH("spatial", 0, "One softmax for each pixel."),
            SWITCH("noloss", 0, "Compute no loss.")))},
    [DC_LAYER_COST] = {"cost", NULL, "A loss on its input.",
        LAYER(KEYS(
            WORD("type", "sse", costs, "Squared error, the same with a mask, or smooth L1."),
            FLOAT("scale", 1, "Factor on the gradient."),
            FRACTION("ratio", 0, "Share of the smallest errors to ignore.")))},
    [DC_LAYER_CONTRASTIVE] = {"contrastive", NULL, "Contrastive loss on embeddings.",
        LAYER(KEYS(COUNT("classes", 1000, "Kinds of object."), TEMPERATURE, CLS_NORMALIZER, MAX_DELTA,
            INT("yolo_layer", 0, "The `[yolo]` head whose boxes it embeds.", .flags = DC_LAYER_INDEX),
            INT("contrastive_neg_max", 3, "Most negatives for each positive.")))},
};

#define FILE_KEY(key, doc) KEY(DC_PATH, key, doc)
const dc_section dc_data_section = {"data", NULL, "A `.data` file, which names the data set.", .keys = {KEYS(
    COUNT("classes", 2, "Kinds of object."),
    FILE_KEY("names", "File with one class name on each line."),
    FILE_KEY("labels", "The same, for a classifier, which looks for them in each image's path."),
    FILE_KEY("train", "File that lists the training images."),
    FILE_KEY("valid", "File that lists the validation images."),
    FILE_KEY("test", "File that lists the test images."),
    FILE_KEY("difficult", "File that lists labels to leave out of mAP."),
    FILE_KEY("backup", "Folder for saved weights."),
    FILE_KEY("results", "Folder for validation results."),
    FILE_KEY("eval", "Format of those results: coco, imagenet, kitti, bdd or voc."),
    FILE_KEY("leaves", "File that lists the leaves of a class hierarchy."),
    CLASS_MAP,
    INT("top", 1, "A classifier is right if the class is among this many."),
    INT("saveweights", 0, "Updates between numbered weights files."),
    INT("savelast", 100, "Updates between saves of the latest weights."))}};

const dc_fork_section dc_fork_sections[] = {
    {"se", "build it from [avgpool], two 1x1 [convolutional] and [scale_channels]", true},
    {"depthwise", "use [convolutional] with groups equal to the channels", false},
    {"depthwise_convolutional", "use [convolutional] with groups equal to the channels", false},
    {"dw_conv", "use [convolutional] with groups equal to the channels", false},
    {"yolo4", "use [yolo]", true},
    {"channel_shuffle", NULL, true},
    {"channel_slice", "use [route] with groups and group_id", false},
    {"route_lhalf", "use [route] with groups=2 and group_id=0, which takes the first half of the channels", false},
    {"route2", "use [route]", false},
    {"route3", "use [route]", false},
    {"implicit_add", "the nearest here is [implicit]", false},
    {"implicit_mul", "the nearest here is [implicit]", false},
    {"shift_channels", NULL, false},
    {"control_channels", "the nearest here is [scale_channels]", false},
    {"deconvolutional", "use [upsample] and [convolutional]", false},
    {"deconv", "use [upsample] and [convolutional]", false},
    {"logistic", "use [activation] with activation=logistic", true},
    {"l2norm", NULL, true},
    {"iseg", NULL, true},
    {0}};

const char *const dc_fork_keys[] = {"extra", "flatten", "numload", "dontsave", "background", "center", "min_ratio", "max_ratio",
    "smooth", "truth", "seen", NULL};

#define SAME(other, own) {other, own, false}
const dc_synonym dc_section_synonyms[] = {
    SAME("conv2d", "convolutional"), SAME("dense", "connected"), SAME("linear", "connected"), SAME("fc", "connected"),
    SAME("fully_connected", "connected"), SAME("maxpooling", "maxpool"), SAME("averagepool", "avgpool"),
    SAME("global_avgpool", "avgpool"), SAME("upsampling", "upsample"), SAME("concat", "route"),
    SAME("concatenate", "route"), SAME("add", "shortcut"), SAME("residual", "shortcut"), SAME("bn", "batchnorm"),
    SAME("batch_normalization", "batchnorm"), {0}};

const dc_synonym dc_key_synonyms[] = {
    SAME("kernel", "size"), SAME("kernel_size", "size"), SAME("ksize", "size"), SAME("pool_size", "size"),
    SAME("out_channels", "filters"), SAME("channels", "filters"), SAME("num_filters", "filters"),
    SAME("output", "filters"), SAME("filters", "output"), SAME("units", "output"), SAME("out_features", "output"),
    SAME("bn", "batch_normalize"), SAME("batch_norm", "batch_normalize"), SAME("batch_normalization", "batch_normalize"),
    SAME("act", "activation"), SAME("dilation_rate", "dilation"), SAME("stride_w", "stride_x"),
    SAME("stride_h", "stride_y"), SAME("scale_factor", "stride"), SAME("from", "layers"), SAME("layers", "from"),
    SAME("num_classes", "classes"), SAME("nc", "classes"), SAME("num_anchors", "num"), SAME("lr", "learning_rate"),
    SAME("batch_size", "batch"), SAME("weight_decay", "decay"), SAME("max_iter", "max_batches"),
    SAME("warmup", "burn_in"), SAME("p", "probability"), SAME("prob", "probability"), SAME("rate", "probability"),
    SAME("ignore_threshold", "ignore_thresh"), SAME("truth_threshold", "truth_thresh"), {0}};
/* clang-format on */
