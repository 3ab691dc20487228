#include "block/reference.h"

#include "conv/reference.h"

#include <math.h>

static const double EPSILON = 1e-5;

double dc_reference_activation(dc_activation activation, double z) {
    switch (activation) {
    case DC_LEAKY: return z > 0 ? z : 0.1 * z;
    case DC_RELU: return fmax(z, 0);
    case DC_RELU6: return fmin(fmax(z, 0), 6);
    case DC_MISH: return z * tanh(log1p(exp(z)));
    case DC_HARD_MISH: return z > 0 ? z : z > -2 ? z + z * z / 2 : 0;
    case DC_SWISH: return z / (1 + exp(-z));
    case DC_LOGISTIC: return 1 / (1 + exp(-z));
    case DC_LOGGY: return tanh(z / 2);
    case DC_TANH: return tanh(z);
    case DC_GELU: return z / 2 * (1 + tanh(0.797885 * z + 0.035677 * z * z * z));
    case DC_ELU: return z < 0 ? expm1(z) : z;
    case DC_SELU: return 1.0507 * (z < 0 ? 1.6732 * expm1(z) : z);
    case DC_RELIE: return z > 0 ? z : 0.01 * z;
    case DC_RAMP: return fmax(z, 0) + 0.1 * z;
    case DC_PLSE: return z < -4 ? (z + 4) / 100 : z > 4 ? (z - 4) / 100 + 1 : z / 8 + 0.5;
    case DC_STAIR: return floor(z / 2) + (fmod(floor(z), 2) == 0 ? 0 : z - floor(z));
    case DC_HARDTAN: return fmin(fmax(z, -1), 1);
    case DC_LHTAN: return z < 0 ? z / 1000 : z > 1 ? (z - 1) / 1000 + 1 : z;
    default: return z;
    }
}

double dc_reference_slope(dc_activation activation, double z) {
    const double h = 1e-6;
    return (dc_reference_activation(activation, z + h) - dc_reference_activation(activation, z - h)) / (2 * h);
}

double dc_reference_preactivation(const dc_reference_block *b, size_t k, double z) {
    return (b->scales ? b->scales[k] * (z - b->mean[k]) / sqrt(b->variance[k] + EPSILON) : z) + b->biases[k];
}

/* Visits the offset `i` of every output of filter `k`. */
#define EACH_OUTPUT(b, k, i)                                                                                           \
    for (size_t image = 0; image < (size_t)(b)->shape.batch; image++)                                                  \
        for (size_t start = (image * (b)->shape.filters + (k)) * area, (i) = start; (i) < start + area; (i)++)

static size_t area_of(const dc_reference_block *b) {
    return (size_t)dc_conv_out_height(&b->shape) * (size_t)dc_conv_out_width(&b->shape);
}

void dc_reference_block_forward(const dc_reference_block *b) {
    dc_reference_conv(&b->shape, DC_FORWARD, b->x, b->weights, b->z);
    size_t area = area_of(b);
    double count = (double)area * b->shape.batch;
    for (size_t k = 0; k < (size_t)b->shape.filters; k++) {
        if (b->scales) {
            b->mean[k] = b->variance[k] = 0;
            EACH_OUTPUT(b, k, i) b->mean[k] += b->z[i] / count;
            EACH_OUTPUT(b, k, i) b->variance[k] += (b->z[i] - b->mean[k]) * (b->z[i] - b->mean[k]) / count;
        }
        EACH_OUTPUT(b, k, i)
        b->y[i] = dc_reference_activation(b->activation, dc_reference_preactivation(b, k, b->z[i]));
    }
}

void dc_reference_block_backward(const dc_reference_block *b) {
    size_t area = area_of(b);
    double count = (double)area * b->shape.batch;
    for (size_t k = 0; k < (size_t)b->shape.filters; k++) {
        b->dbiases[k] = 0;
        EACH_OUTPUT(b, k, i) {
            b->dz[i] = b->dy[i] * dc_reference_slope(b->activation, dc_reference_preactivation(b, k, b->z[i]));
            b->dbiases[k] += b->dz[i];
        }
        if (!b->scales) continue;
        double deviation = sqrt(b->variance[k] + EPSILON);
        b->dscales[k] = 0;
        EACH_OUTPUT(b, k, i) b->dscales[k] += b->dz[i] * (b->z[i] - b->mean[k]) / deviation;
        EACH_OUTPUT(b, k, i) {
            double through_statistics = b->dbiases[k] + b->dscales[k] * (b->z[i] - b->mean[k]) / deviation;
            b->dz[i] = b->scales[k] / deviation * (b->dz[i] - through_statistics / count);
        }
    }
    dc_reference_conv(&b->shape, DC_BACKWARD_WEIGHTS, b->x, b->dweights, b->dz);
    dc_reference_conv(&b->shape, DC_BACKWARD_INPUT, b->dx, b->weights, b->dz);
}
