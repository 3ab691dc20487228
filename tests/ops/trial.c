#include "ops/trial.h"

#include "base/parallel.h"

#include <stdlib.h>
#include <string.h>

static const double TOLERANCE = 2e-5;
/* Fills the channels that belong to a neighbouring view. */
static const float NEIGHBOUR = 12345;

void start_run(int run) {
    random_seed((unsigned)run);
    dc_use_threads(1 + run % 3);
}

dc_shape random_shape(void) {
    if (one_in(12)) return (dc_shape){.c = random_int(2040, 2200), .h = random_int(1, 3), .w = random_int(2, 4)};
    if (one_in(4)) return (dc_shape){.c = random_int(60, 80), .h = random_int(14, 19), .w = random_int(14, 19)};
    return (dc_shape){.c = random_int(1, 40), .h = random_int(1, 9), .w = random_int(1, 9)};
}

dc_activation random_activation(void) {
    static const dc_activation some[] = {DC_LINEAR, DC_LINEAR, DC_LEAKY, DC_SWISH, DC_LOGISTIC};
    return some[random_int(0, 4)];
}

/* ---- Buffers have no slack, so that a sanitizer sees any access past them. ---- */

static float *nans(size_t count) {
    void *values = NULL;
    if (count) ck_assert_int_eq(posix_memalign(&values, 64, count * sizeof(float)), 0);
    if (values) memset(values, 0xff, count * sizeof(float));
    return values;
}

static size_t offset_in(const dc_map *map, size_t planar_index) {
    if (dc_is_planar(map)) return planar_index;
    size_t area = (size_t)dc_map_area(map);
    size_t plane = planar_index / area;
    size_t pixel = plane / (size_t)map->channels * area + planar_index % area;
    return pixel * (size_t)map->pitch + plane % (size_t)map->channels;
}

static dc_map unplaced_map(const trial *t, dc_shape shape, bool channels_last) {
    ptrdiff_t pitch = channels_last ? dc_padded(shape.c) + (ptrdiff_t)DC_CHANNEL_STEP * random_int(0, 2) : 0;
    return (dc_map){.batch = t->batch, .channels = shape.c, .height = shape.h, .width = shape.w, .pitch = pitch};
}

static size_t room_of(const dc_map *map) {
    if (dc_is_planar(map)) return (size_t)dc_map_values(map);
    return (size_t)((dc_map_pixels(map) - 1) * map->pitch + dc_padded(map->channels));
}

static bool is_neighbours(const dc_map *map, size_t offset) {
    return !dc_is_planar(map) && (ptrdiff_t)offset % map->pitch >= dc_padded(map->channels);
}

/* Its padding is NaN, and so is the rest with no values. */
static dc_map new_map(const trial *t, dc_shape shape, bool channels_last, const float *values) {
    dc_map map = unplaced_map(t, shape, channels_last);
    map.data = nans(room_of(&map));
    for (size_t i = 0; i < room_of(&map); i++)
        if (is_neighbours(&map, i)) map.data[i] = NEIGHBOUR;
    for (size_t i = 0; values && i < (size_t)dc_map_values(&map); i++) map.data[offset_in(&map, i)] = values[i];
    return map;
}

static float *planar_copy(const dc_map *map) {
    size_t overwritten = 0;
    for (size_t i = 0; i < room_of(map); i++) overwritten += is_neighbours(map, i) && map->data[i] != NEIGHBOUR;
    ck_assert_uint_eq(overwritten, 0);
    float *values = nans((size_t)dc_map_values(map));
    for (size_t i = 0; i < (size_t)dc_map_values(map); i++) values[i] = map->data[offset_in(map, i)];
    return values;
}

/* ---- Planning. ---- */

typedef struct planned {
    const dc_op_kind *kind;
    dc_graph graph;
    dc_op_input inputs[MOST_INPUTS];
    dc_op op;
    dc_op_needs needs;
    dc_loss_report report;
} planned;

static dc_status plan(trial *t, bool channels_last, bool has_backward, planned *p) {
    *p = (planned){.kind = t->kind ? t->kind : dc_op_kind_of(&t->layer),
                   .graph = {.input = t->inputs[0], .batch = t->batch, .training = !t->inference}};
    p->graph.backward = has_backward;
    p->op = (dc_op){.graph = &p->graph,
                    .layer = &t->layer,
                    .inputs = p->inputs,
                    .y = unplaced_map(t, t->layer.shape, channels_last),
                    .has_backward = has_backward,
                    .batch = &t->data,
                    .report = &p->report};
    for (int i = 0; i < MOST_INPUTS && t->inputs[i].c; i++)
        p->inputs[p->op.input_count++].x = unplaced_map(t, t->inputs[i], channels_last);
    if (channels_last) ck_assert(p->kind->takes_channels_last && p->kind->takes_channels_last(&p->op));
    return p->kind->plan ? p->kind->plan(&p->op, &p->needs) : DC_OK;
}

static void run_pass(planned *p, dc_status (*pass)(const dc_op *), ptrdiff_t scratch) {
    p->op.scratch = nans((size_t)scratch);
    ck_assert_int_eq(pass(&p->op), DC_OK);
    free(p->op.scratch);
}

static void release(planned *p) {
    if (p->op.state) (p->kind->release ? p->kind->release : free)(p->op.state);
    free(p->op.kept);
}

const char *refusal_of(trial *t) {
    planned p;
    dc_status status = plan(t, false, false, &p);
    ck_assert_int_eq(status, p.needs.refusal ? DC_UNSUPPORTED : DC_OK);
    release(&p);
    return p.needs.refusal;
}

dc_loss_report run_forward(trial *t, const float *x, float *y) {
    planned p;
    ck_assert_int_eq(plan(t, false, false, &p), DC_OK);
    if (p.kind->in_place) memcpy(y, x, (size_t)dc_map_values(&p.op.y) * sizeof *y);
    p.inputs[0].x.data = p.kind->in_place ? y : (float *)x;
    p.op.y.data = y;
    run_pass(&p, p.kind->forward, p.needs.forward_scratch);
    release(&p);
    return p.report;
}

/* ---- Running both passes. ---- */

typedef struct tensors {
    size_t counts[OPERANDS], outputs;
    float *operands[OPERANDS], *dy;
    float *expected; /* y */
} tensors;

static dc_parameter *parameter_of(trial *t, int operand) {
    dc_parameters *all = &t->layer.parameters;
    return operand == WEIGHTS ? &all->weights : operand == BIASES ? &all->biases : &all->scales;
}

static void forward(trial *t, const tensors *all, planned *p, bool channels_last) {
    for (int i = 0; i < p->op.input_count; i++)
        p->inputs[i].x = new_map(t, t->inputs[i], channels_last, all->operands[t->same_inputs ? 0 : i]);
    p->op.y = p->kind->in_place ? p->inputs[0].x : new_map(t, t->layer.shape, channels_last, NULL);
    p->op.kept = p->op.has_backward ? nans((size_t)p->needs.kept) : NULL;
    run_pass(p, p->kind->forward, p->needs.forward_scratch);

    float *y = planar_copy(&p->op.y);
    ck_assert_double_le(relative_error(y, all->expected, all->outputs), TOLERANCE);
    free(y);
    /* A plan may reuse whatever the backward pass has not asked for. */
    if (!p->kind->in_place) free(p->op.y.data);
    p->op.y.data = NULL;
    for (int i = 0; i < p->op.input_count && !p->needs.rereads_inputs; i++)
        memset(p->inputs[i].x.data, 0xff, room_of(&p->inputs[i].x) * sizeof(float));
}

/* Fills in each operand's gradient, less whatever was there to be added to. An input in `unwanted` gets none. */
static void backward(trial *t, const tensors *all, planned *p, bool channels_last, unsigned unwanted,
                     float *gradients[OPERANDS]) {
    float *before[OPERANDS] = {0};
    p->op.dy = new_map(t, t->layer.shape, channels_last, all->dy);
    for (int i = 0; i < p->op.input_count; i++) {
        dc_op_input *input = &p->inputs[i];
        input->dx.data = NULL;
        input->mode = one_in(2) ? DC_OVERWRITE : DC_ACCUMULATE;
        if (p->kind->in_place) {
            input->dx = p->op.dy;
        } else if (t->same_inputs && i == 1) {
            input->dx = p->inputs[0].dx;
            input->mode = DC_ACCUMULATE;
        } else if (!(unwanted >> i & 1)) {
            if (input->mode == DC_ACCUMULATE) before[i] = random_values(all->counts[i]);
            input->dx = new_map(t, t->inputs[i], channels_last, before[i]);
        }
    }
    for (int i = WEIGHTS; i < OPERANDS; i++) {
        if (!all->counts[i]) continue;
        before[i] = random_values(all->counts[i]);
        gradients[i] = memcpy(nans(all->counts[i]), before[i], all->counts[i] * sizeof(float));
        parameter_of(t, i)->updates = gradients[i];
    }
    run_pass(p, p->kind->backward, p->needs.backward_scratch);

    for (int i = 0; i < p->op.input_count; i++) {
        if (!p->inputs[i].dx.data || (t->same_inputs && i == 1)) continue;
        gradients[i] = planar_copy(&p->inputs[i].dx);
        if (!p->kind->in_place) free(p->inputs[i].dx.data);
    }
    for (int i = 0; i < OPERANDS; i++) {
        for (size_t k = 0; before[i] && k < all->counts[i]; k++) gradients[i][k] -= before[i][k];
        free(before[i]);
    }
    free(p->op.dy.data);
}

static void finish(planned *p) {
    for (int i = 0; i < p->op.input_count; i++) free(p->inputs[i].x.data);
    release(p);
}

/* ---- Checking. ---- */

/* The sum of dy * y, with one operand moved by step * direction. */
static double moved_loss(trial *t, const tensors *all, int operand, const float *direction, double step) {
    for (size_t i = 0; i < all->counts[operand]; i++)
        t->operands[operand][i] = all->operands[operand][i] + step * direction[i];
    double loss = 0;
    for (size_t i = 0; i < all->outputs; i++) loss += all->dy[i] * t->formula(t, place_of(t->layer.shape, i));
    return loss;
}

/* Along a random direction, an error in any one value shows at its own size, while rounding errors mostly cancel. */
static void check_gradient(trial *t, const tensors *all, int operand, const float *gradient) {
    const double step = 1e-7;
    size_t count = all->counts[operand];
    float *direction = random_values(count);
    double slope = 0;
    double squares = 1;
    for (size_t i = 0; i < count; i++) {
        slope += (double)gradient[i] * direction[i];
        squares += (double)gradient[i] * gradient[i];
    }
    double rise = moved_loss(t, all, operand, direction, step) - moved_loss(t, all, operand, direction, -step);
    for (size_t i = 0; i < count; i++) t->operands[operand][i] = all->operands[operand][i];
    if (operand >= WEIGHTS && t->layer.frozen.parameters) rise = 0;
    ck_assert_double_eq_tol(slope, rise / (2 * step), 5 * TOLERANCE * sqrt(squares));
    free(direction);
}

/* The first gradient of an operand is checked against the formula, and later ones against that. */
static void check_gradients(trial *t, const tensors *all, float *gradients[OPERANDS], float *known[OPERANDS]) {
    for (int i = 0; i < OPERANDS; i++) {
        if (!gradients[i]) continue;
        if (!known[i]) {
            if (!t->ties) check_gradient(t, all, i, gradients[i]);
            known[i] = gradients[i];
            continue;
        }
        size_t wrong = 0;
        for (size_t k = 0; k < all->counts[i]; k++)
            wrong += !(fabsf(gradients[i][k] - known[i][k]) <= 5 * TOLERANCE * (1 + fabsf(known[i][k])));
        ck_assert_uint_eq(wrong, 0);
        free(gradients[i]);
    }
}

static void check_layout(trial *t, const tensors *all, bool channels_last, float *known[OPERANDS]) {
    planned p;
    ck_assert_int_eq(plan(t, channels_last, false, &p), DC_OK);
    forward(t, all, &p, channels_last);
    finish(&p);

    /* The second backward pass of a plan leaves some inputs out. */
    ck_assert_int_eq(plan(t, channels_last, true, &p), DC_OK);
    forward(t, all, &p, channels_last);
    for (int pass = 0; pass < 2; pass++) {
        float *gradients[OPERANDS] = {0};
        backward(t, all, &p, channels_last, pass == 0 ? 0 : (unsigned)random_int(0, 7), gradients);
        check_gradients(t, all, gradients, known);
    }
    finish(&p);
}

static tensors draw_tensors(trial *t) {
    tensors all = {.outputs = (size_t)t->batch * floats_of(t->layer.shape)};
    for (int i = 0; i < OPERANDS; i++) {
        size_t count = i < WEIGHTS ? (size_t)t->batch * floats_of(t->inputs[i]) : parameter_of(t, i)->count;
        if (!count) continue;
        all.counts[i] = count;
        all.operands[i] = random_values(count);
        for (size_t k = 0; t->ties && k < count; k++)
            all.operands[i][k] = k == count / 2 && count > 1 ? NAN : roundf(all.operands[i][k] * 3) - 4;
        if (i >= WEIGHTS) parameter_of(t, i)->values = all.operands[i];
        t->operands[i] = t->same_inputs && i == 1 ? t->operands[0] : malloc(count * sizeof(double));
        for (size_t k = 0; !(t->same_inputs && i == 1) && k < count; k++) t->operands[i][k] = all.operands[i][k];
    }
    all.dy = random_values(all.outputs);
    all.expected = nans(all.outputs);
    for (size_t i = 0; i < all.outputs; i++) all.expected[i] = (float)t->formula(t, place_of(t->layer.shape, i));
    return all;
}

void check_trial(trial *t) {
    tensors all = draw_tensors(t);
    float *known[OPERANDS] = {0};
    check_layout(t, &all, false, known);
    if (t->channels_last) check_layout(t, &all, true, known);
    for (int i = 0; i < OPERANDS; i++) {
        free(known[i]);
        free(all.operands[i]);
        if (!(t->same_inputs && i == 1)) free(t->operands[i]);
    }
    free(all.dy);
    free(all.expected);
}
