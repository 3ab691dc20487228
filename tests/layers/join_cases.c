#include "layers/cases.h"
#include "layers/elementwise.h"
#include "layers/join.h"

enum { IMAGES = 2, TERMS = 3, MAX_GROUPS = 5 };

static dc_activation linear_or_tanh(void) { return one_in(2) ? DC_LINEAR : DC_TANH; }
static double activated(dc_activation activation, double z) { return activation == DC_TANH ? tanh(z) : z; }
static double slope(dc_activation activation, double z) { return activation == DC_TANH ? 1 - pow(tanh(z), 2) : 1; }

static double factor_of(const dc_sum *sum, const double *w, size_t term, size_t group) {
    if (!sum->weights || sum->weighting == DC_WEIGHTS_PLAIN) return sum->weights ? w[term * sum->groups + group] : 1;
    double largest = -INFINITY, total = 1e-4, u[TERMS];
    for (size_t k = 0; k < sum->count; k++) largest = fmax(largest, u[k] = w[k * sum->groups + group]);
    for (size_t k = 0; k < sum->count; k++)
        total += u[k] = sum->weighting == DC_WEIGHTS_RELU ? fmax(u[k], 0) : exp(u[k] - largest);
    return u[term] / total;
}

/* Returns the sum of dy * y at the weights w. Fills y and adds to each dx, if they are given. */
static double plain_sum(const dc_sum *sum, const double *w, const float *dy, float *y, written *dx) {
    size_t length = sum->terms[0].length, group_length = length / sum->groups;
    double loss = 0, u[TERMS], z = 0;
    for (size_t i = 0; i < IMAGES * length; i++, z = 0) {
        size_t image = i / length, at = i % length, group = at * sum->groups / length;
        for (size_t k = 0; k < sum->count; k++) {
            if (at == group * group_length) u[k] = factor_of(sum, w, k, group);
            if (at < sum->terms[k].length) z += u[k] * sum->terms[k].x[image * sum->terms[k].length + at];
        }
        loss += dy[i] * activated(sum->activation, z);
        if (y) y[i] = (float)activated(sum->activation, z);
        for (size_t k = 0; dx && k < sum->count; k++)
            if (at < sum->terms[k].length)
                dx[k].expected[image * sum->terms[k].length + at] += (float)(dy[i] * slope(sum->activation, z) * u[k]);
    }
    return loss;
}

static void add_weight_differences(const dc_sum *sum, double *w, const float *dy, written *dw) {
    for (size_t i = 0; sum->weights && i < dw->count; i++) {
        w[i] += 1e-6;
        double above = plain_sum(sum, w, dy, NULL, NULL);
        w[i] -= 2e-6;
        dw->expected[i] += (float)((above - plain_sum(sum, w, dy, NULL, NULL)) / 2e-6);
        w[i] += 1e-6;
    }
}

START_TEST(sums) {
    start_run(_i);
    dc_term terms[TERMS];
    written dx[TERMS];
    dc_sum sum = {IMAGES, (size_t)random_int(1, TERMS), terms, .weighting = _i / 3 % 3};
    sum.groups = (size_t)random_int(1, MAX_GROUPS), sum.activation = linear_or_tanh();
    size_t length = sum.groups * (size_t)random_int(1, 5000);
    for (size_t k = 0; k < sum.count; k++) {
        size_t own = k == 0 || one_in(2) ? length : (size_t)random_int(1, 2 * (int)length);
        dx[k] = written_either_way(IMAGES * own);
        terms[k] = (dc_term){random_values(IMAGES * own), own, dx[k].actual, dx[k].mode};
    }
    float weights[TERMS * MAX_GROUPS], *dy = random_values(IMAGES * length);
    double w[TERMS * MAX_GROUPS];
    for (int i = 0; i < TERMS * MAX_GROUPS; i++) w[i] = weights[i] = random_between(-0.5F, 1.5F);
    if (!one_in(4)) sum.weights = weights;
    written y = written_in(DC_OVERWRITE, IMAGES * length), dw = written_in(DC_ACCUMULATE, sum.count * sum.groups);
    plain_sum(&sum, w, dy, y.expected, dx);
    add_weight_differences(&sum, w, dy, &dw);

    dc_sum_forward(&sum, y.actual);
    ck_assert_int_eq(dc_sum_backward(&sum, dy, dw.actual), DC_OK);
    assert_written(y, 1e-5);
    assert_written(dw, 1e-4);
    for (size_t k = 0; k < sum.count; k++) {
        assert_written(dx[k], 1e-5);
        free((float *)terms[k].x);
    }
    free(dy);
}
END_TEST

static size_t gate_of(const dc_gated_product *p, size_t i) {
    if (p->gating == DC_GATE_PIXELS) return i / p->pixels / p->channels * p->pixels + i % p->pixels;
    return p->gating == DC_GATE_CHANNELS ? i / p->pixels : i;
}

START_TEST(products) {
    start_run(_i);
    dc_gated_product p = {IMAGES, (size_t)random_int(1, 12), .gating = _i / 3 % 3};
    p.pixels = (size_t)random_int(1, 3000), p.activation = linear_or_tanh();
    size_t count = IMAGES * p.channels * p.pixels, gates = gate_of(&p, count - 1) + 1;
    written y = written_in(DC_OVERWRITE, count), dx = written_either_way(count), dgate = written_either_way(gates);
    float *x = random_values(count), *gate = random_values(gates), *dy = random_values(count);
    for (size_t i = 0; i < count; i++) {
        float g = gate[gate_of(&p, i)], dz = dy[i] * (float)slope(p.activation, x[i] * g);
        y.expected[i] = (float)activated(p.activation, x[i] * g);
        dx.expected[i] += dz * g, dgate.expected[gate_of(&p, i)] += dz * x[i];
    }
    p.input = (dc_term){x, 0, dx.actual, dx.mode}, p.gate = (dc_term){gate, 0, dgate.actual, dgate.mode};
    dc_product_forward(&p, y.actual);
    dc_product_backward(&p, dy);
    assert_written(y, 1e-5);
    assert_written(dx, 1e-5);
    assert_written(dgate, 1e-5);
    free(x), free(gate), free(dy);
}
END_TEST

START_TEST(slices) {
    start_run(_i);
    dc_slice s = {.rows = (size_t)random_int(1, 5), .length = (size_t)random_int(1, 20000)};
    s.from_pitch = s.length + 3, s.to_pitch = s.length + 7;
    float *from = random_values(s.rows * s.from_pitch);
    written to = written_either_way(s.rows * s.to_pitch);
    for (size_t i = 0; i < s.rows * s.length; i++)
        to.expected[i / s.length * s.to_pitch + i % s.length] += from[i / s.length * s.from_pitch + i % s.length];
    dc_copy_slice(s, from, to.actual, to.mode);
    if (to.mode == DC_OVERWRITE) dc_zero_rows(to.actual + s.length, s.rows, 7, s.to_pitch);
    assert_written(to, 0);
    free(from);
}
END_TEST

void add_join_cases(TCase *tests) {
    tcase_add_loop_test(tests, sums, 0, 45);
    tcase_add_loop_test(tests, products, 0, 36);
    tcase_add_loop_test(tests, slices, 0, 12);
}
