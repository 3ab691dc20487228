/* Darknet's activations, as ours. */
#include "plugin/alexeyab/host.h"

bool dc_host_activation(ACTIVATION activation, dc_activation *out) {
    static const dc_activation ours[] = {
        [LOGISTIC] = DC_LOGISTIC, [RELU] = DC_RELU,       [RELU6] = DC_RELU6, [RELIE] = DC_RELIE,
        [LINEAR] = DC_LINEAR,     [RAMP] = DC_RAMP,       [TANH] = DC_TANH,   [PLSE] = DC_PLSE,
        [REVLEAKY] = DC_LEAKY,    [LEAKY] = DC_LEAKY,     [ELU] = DC_ELU,     [LOGGY] = DC_LOGGY,
        [STAIR] = DC_STAIR,       [HARDTAN] = DC_HARDTAN, [LHTAN] = DC_LHTAN, [SELU] = DC_SELU,
        [GELU] = DC_GELU,         [SWISH] = DC_SWISH,     [MISH] = DC_MISH,   [HARD_MISH] = DC_HARD_MISH,
    };
    if ((size_t)activation >= sizeof ours / sizeof *ours) return false;
    *out = ours[activation];
    return true;
}
