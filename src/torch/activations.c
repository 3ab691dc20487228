/* Darknet's activations as PyTorch modules. */
#include "torch/steps.h"

#include <string.h>

typedef struct activation {
    const char *name, *module;
    double slope;               /* LeakyReLU's */
    const char *approximate;    /* GELU's */
    bool softmax, subtract_max; /* NormalizeChannels' */
} activation;

static const activation activations[] = {
    {.name = "leaky", .module = "nn.LeakyReLU", .slope = 0.1},
    {.name = "revleaky", .module = "nn.LeakyReLU", .slope = 0.1},
    {.name = "relie", .module = "nn.LeakyReLU", .slope = 0.01},
    {.name = "relu", .module = "nn.ReLU"},
    {.name = "relu6", .module = "nn.ReLU6"},
    {.name = "mish", .module = "nn.Mish"},
    {.name = "swish", .module = "nn.SiLU"},
    {.name = "logistic", .module = "nn.Sigmoid"},
    {.name = "tanh", .module = "nn.Tanh"},
    {.name = "hardtan", .module = "nn.Hardtanh"},
    {.name = "elu", .module = "nn.ELU"},
    {.name = "gelu", .module = "nn.GELU", .approximate = "tanh"},
    {.name = "selu", .module = "Selu"},
    {.name = "hard_mish", .module = "HardMish"},
    {.name = "loggy", .module = "Loggy"},
    {.name = "ramp", .module = "Ramp"},
    {.name = "plse", .module = "Plse"},
    {.name = "stair", .module = "Stair"},
    {.name = "lhtan", .module = "LeakyHardtanh"},
    {.name = "normalize_channels", .module = "NormalizeChannels"},
    {.name = "normalize_channels_softmax", .module = "NormalizeChannels", .softmax = true},
    {.name = "normalize_channels_softmax_maxval", .module = "NormalizeChannels", .softmax = true, .subtract_max = true},
};

void dc_activation_step(dc_torch_layer *layer, const char *name) {
    if (!name || strcmp(name, "linear") == 0) return;
    for (const activation *row = activations; row < activations + sizeof activations / sizeof *row; row++) {
        if (strcmp(row->name, name) != 0) continue;
        dc_torch_step *step = dc_step(layer, "act", row->module);
        if (row->slope != 0) dc_arg_positional(step, "negative_slope", row->slope);
        if (row->approximate) dc_arg_string(step, "approximate", row->approximate);
        if (row->softmax) dc_arg_flag(step, "softmax", true);
        if (row->subtract_max) dc_arg_flag(step, "subtract_max", true);
        return;
    }
    layer->refusal = "this activation has no known equivalent";
    layer->refused_key = "activation";
}
