/* From the parsers of hank-ai/darknet 5.1 and of pjreddie/darknet. */
#include "hosts.h"

#include <string.h>

/* clang-format off */
#define ABSENT(advice) {.absent = true, .instead = (advice)}
#define OWN_KEYS(...) .own_keys = (const dc_key[]){__VA_ARGS__, {0}}
#define INT(key) {.name = (key), .type = DC_INTEGER}
#define FLOAT(key) {.name = (key), .type = DC_FLOAT}
#define SHAPING(key) {.name = (key), .type = DC_INTEGER, .flags = DC_HIDES_SHAPE}

const dc_host_rules dc_hosts[DC_HOST_COUNT] = {
    [DC_HOST_ALEXEYAB] = {.name = "alexeyab", .title = "AlexeyAB's Darknet"},
    [DC_HOST_HANK_AI] = {
        .name = "hank-ai", .title = "hank-ai's Darknet",
        .strict = true, .size_step = 32, .needs_whole_weights = true, .lacking_words = "per_layer",
        .sections = {
            [DC_LAYER_NET] = {.lacking_keys = "min_crop max_crop unsupervised"},
            [DC_LAYER_YOLO] = {.lacking_keys = "show_details"},
            [DC_LAYER_REORG] = ABSENT("[reorg3d] gives the same shape, in another order, so it needs training anew"),
            [DC_LAYER_EMPTY] = ABSENT("use [route] with layers=-1"),
            [DC_LAYER_ACTIVATION] = ABSENT("set activation= in the layer before"),
            [DC_LAYER_BATCHNORM] = ABSENT("set batch_normalize=1 in the convolution before"),
            [DC_LAYER_DETECTION] = ABSENT("use a network with [yolo] heads"),
            [DC_LAYER_LOCAL] = ABSENT(NULL), [DC_LAYER_CROP] = ABSENT(NULL), [DC_LAYER_NORMALIZATION] = ABSENT(NULL),
            [DC_LAYER_IMPLICIT] = ABSENT(NULL), [DC_LAYER_GRU] = ABSENT(NULL), [DC_LAYER_CONV_LSTM] = ABSENT(NULL),
            [DC_LAYER_HISTORY] = ABSENT(NULL)}},
    [DC_HOST_PJREDDIE] = {
        .name = "pjreddie", .title = "pjreddie's Darknet",
        .own_sections = "deconvolutional deconv logistic l2norm iseg",
        .lacking_words = "relu6 mish hard_mish swish gelu revleaky normalize_channels normalize_channels_softmax "
                         "normalize_channels_softmax_maxval sgdr",
        .every_layer = {.only_keys = "learning_rate stopbackward onlyforward dontload dontloadscales",
                        OWN_KEYS(INT("numload"), INT("dontsave"), INT("truth"), FLOAT("smooth"))},
        .sections = {
            [DC_LAYER_NET] = {
                .only_keys = "width height channels inputs batch subdivisions time_steps max_batches learning_rate "
                             "momentum decay policy burn_in power steps scales step scale gamma adam B1 B2 eps angle "
                             "aspect saturation exposure hue min_crop max_crop",
                OWN_KEYS(INT("notruth"), INT("random"), INT("center"), FLOAT("clip"), FLOAT("min_ratio"), FLOAT("max_ratio"))},
            [DC_LAYER_CONVOLUTIONAL] = {
                .only_keys = "filters size stride pad padding groups activation batch_normalize binary xnor flipped dot"},
            [DC_LAYER_MAXPOOL] = {.only_keys = "size stride padding"},
            [DC_LAYER_ROUTE] = {.only_keys = "layers"},
            [DC_LAYER_SHORTCUT] = {.only_keys = "from activation", OWN_KEYS(FLOAT("alpha"), FLOAT("beta"))},
            [DC_LAYER_DROPOUT] = {.only_keys = "probability"},
            [DC_LAYER_REORG] = {OWN_KEYS(INT("flatten"), SHAPING("extra"))},
            [DC_LAYER_RNN] = {.lacking_keys = "hidden logistic"},
            [DC_LAYER_GRU] = {OWN_KEYS(INT("tanh"))},
            [DC_LAYER_CRNN] = {.only_keys = "activation batch_normalize shortcut",
                               OWN_KEYS(SHAPING("output_filters"), SHAPING("hidden_filters"))},
            [DC_LAYER_YOLO] = {.only_keys = "classes num mask anchors max jitter ignore_thresh truth_thresh random map"},
            [DC_LAYER_REGION] = {.lacking_keys = "focal_loss resize", OWN_KEYS(INT("background"))},
            [DC_LAYER_DETECTION] = {.lacking_keys = "resize"},
            [DC_LAYER_COST] = {OWN_KEYS(FLOAT("noobj"), FLOAT("thresh"))},
            [DC_LAYER_EMPTY] = ABSENT("use [route] with layers=-1"),
            [DC_LAYER_GAUSSIAN_YOLO] = ABSENT("use [yolo]"),
            [DC_LAYER_REORG3D] = ABSENT("[reorg] gives the same shape, in another order, so it needs training anew"),
            [DC_LAYER_LOCAL_AVGPOOL] = ABSENT(NULL), [DC_LAYER_SCALE_CHANNELS] = ABSENT(NULL),
            [DC_LAYER_SAM] = ABSENT(NULL), [DC_LAYER_IMPLICIT] = ABSENT(NULL), [DC_LAYER_CONV_LSTM] = ABSENT(NULL),
            [DC_LAYER_HISTORY] = ABSENT(NULL), [DC_LAYER_CONTRASTIVE] = ABSENT(NULL)}},
};
/* clang-format on */

const char *dc_host_name(dc_host host) { return (unsigned)host < DC_HOST_COUNT ? dc_hosts[host].name : NULL; }

bool dc_is_listed(const char *list, const char *name) {
    while (list && *list) {
        size_t length = strcspn(list, " ");
        if (strncmp(list, name, length) == 0 && !name[length]) return true;
        list += length + (list[length] == ' ');
    }
    return false;
}

static bool is_layer_key(const dc_key *key) {
    const dc_key *row = dc_layer_keys;
    while (row->name && row != key) row++;
    return row->name;
}

bool dc_host_reads(const dc_host_rules *host, dc_layer_type type, const dc_key *key) {
    const dc_host_section *rules = is_layer_key(key) ? &host->every_layer : &host->sections[type];
    return rules->only_keys ? dc_is_listed(rules->only_keys, key->name) : !dc_is_listed(rules->lacking_keys, key->name);
}

static const dc_key *find_among(const dc_key *keys, const char *name) {
    for (const dc_key *key = keys; key && key->name; key++)
        if (strcmp(key->name, name) == 0) return key;
    return NULL;
}

const dc_key *dc_find_host_key(const dc_host_rules *host, dc_layer_type type, const char *name) {
    const dc_key *key = find_among(host->sections[type].own_keys, name);
    return key || type == DC_LAYER_NET ? key : find_among(host->every_layer.own_keys, name);
}
