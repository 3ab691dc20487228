#include "block/kernels.h"

#include <string.h>

static const char *const names[DC_ACTIVATION_COUNT] = {
    [DC_LINEAR] = "linear", [DC_LEAKY] = "leaky",         [DC_RELU] = "relu",   [DC_RELU6] = "relu6",
    [DC_MISH] = "mish",     [DC_HARD_MISH] = "hard_mish", [DC_SWISH] = "swish", [DC_LOGISTIC] = "logistic",
    [DC_LOGGY] = "loggy",   [DC_TANH] = "tanh",           [DC_GELU] = "gelu",   [DC_ELU] = "elu",
    [DC_SELU] = "selu",     [DC_RELIE] = "relie",         [DC_RAMP] = "ramp",   [DC_PLSE] = "plse",
    [DC_STAIR] = "stair",   [DC_HARDTAN] = "hardtan",     [DC_LHTAN] = "lhtan",
};

const char *dc_activation_name(dc_activation activation) {
    return (unsigned)activation < DC_ACTIVATION_COUNT ? names[activation] : "unknown";
}

dc_status dc_activation_from_name(const char *name, dc_activation *out) {
    if (strcmp(name, "revleaky") == 0) name = names[DC_LEAKY];
    for (dc_activation a = 0; a < DC_ACTIVATION_COUNT; a++)
        if (strcmp(name, names[a]) == 0) {
            *out = a;
            return DC_OK;
        }
    return DC_UNSUPPORTED;
}

typedef struct job {
    const dc_block_kernels *kernels;
    dc_channel channel;
    const float *z;
    float *out;
    size_t count;
} job;

static void forward(const void *context, ptrdiff_t index) {
    const job *j = context;
    j->kernels->activate(dc_nth_piece(j->count, index), &j->channel, j->z, j->out);
}

static void backward(const void *context, ptrdiff_t index) {
    const job *j = context;
    j->kernels->deactivate(dc_nth_piece(j->count, index), &j->channel, j->z, j->out);
}

static void run(dc_work *work, dc_activation activation, const float *z, float *out, size_t count) {
    job j = {dc_block_kernels_for(DC_ISA_AUTO), {.activation = activation, .scale = 1}, z, out, count};
    dc_each_piece(count, work, &j);
}

void dc_activate(dc_activation activation, const float *z, float *y, size_t count) {
    if (activation != DC_LINEAR || y != z) run(forward, activation, z, y, count);
}

void dc_activate_backward(dc_activation activation, const float *z, float *delta, size_t count) {
    if (activation != DC_LINEAR) run(backward, activation, z, delta, count);
}
