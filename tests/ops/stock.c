/* From a cfg to outputs, deltas and costs, against those that stock Darknet gave. */
#include "engine/api/describe.h"
#include "ops/stock_cases.h"
#include "ops/trial.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The results file's line that starts so. The caller frees it. */
static char *line_starting(const char *start) {
    FILE *results = fopen(DC_SOURCE_DIR "/tests/ops/stock_results.txt", "r");
    ck_assert_ptr_nonnull(results);
    char *line = NULL;
    size_t room = 0;
    bool found = false;
    while (!found && getline(&line, &room, results) > 0) found = strncmp(line, start, strlen(start)) == 0;
    fclose(results);
    ck_assert_msg(found, "stock_results.txt has no line '%s'", start);
    return line;
}

static void assert_as_stock(const stock_case *c, const char *array, const float *actual, size_t count) {
    char start[128];
    snprintf(start, sizeof start, "%s %s %zu ", c->name, array, count);
    char *line = line_starting(start);
    char *next = line + strlen(start);
    for (size_t i = 0; i < count; i++) {
        float expected = strtof(next, &next);
        if (!(fabsf(actual[i] - expected) <= 1e-5F * fabsf(expected) + 2e-6F))
            ck_abort_msg("%s: %s[%zu] is %.7g, but %.7g in stock", c->name, array, i, actual[i], expected);
    }
    free(line);
}

START_TEST(gives_what_stock_gave) {
    const stock_case *c = &stock_cases[_i];
    stock_data data;
    stock_data_for(c, &data);
    dc_network *network = NULL;
    dc_description *layers = NULL;
    ck_assert_int_eq(dc_network_parse(data.cfg, strlen(data.cfg), c->name, NULL, NULL, &network), DC_OK);
    ck_assert_int_eq(dc_describe_network(network, NULL, &layers), DC_OK);

    bool training = c->truth != NO_TRUTH;
    dc_graph graph = {.layers = layers,
                      .count = dc_network_size(network),
                      .input = dc_network_layer(network, -1)->output,
                      .batch = STOCK_BATCH,
                      .training = training,
                      .backward = training,
                      .input_gradient = training};
    int last = graph.count - 1;
    layers[last].visible = true;
    dc_graph_plan *plan = NULL;
    dc_refusal refusal;
    ck_assert_int_eq(dc_graph_plan_create(&graph, &refusal, &plan), DC_OK);

    float input_delta[STOCK_MOST_FLOATS] = {0};
    dc_batch batch = {.input = data.input, .seen = (uint64_t)c->seen};
    if (training) {
        batch.input_delta = input_delta;
        batch.truth = data.truth;
        batch.truth_floats = data.truth_floats;
    }
    for (int i = 0; i <= last; i++) ck_assert_int_eq(dc_graph_forward(plan, &batch, i), DC_OK);
    assert_as_stock(c, "output", dc_graph_output(plan, last), STOCK_BATCH * floats_of(layers[last].shape));
    if (training) {
        float costs[2] = {0};
        for (int i = last; i >= 0; i--) {
            ck_assert_int_eq(dc_graph_backward(plan, &batch, i), DC_OK);
            costs[i] = dc_graph_loss(plan, i)->cost;
        }
        assert_as_stock(c, "delta", input_delta, STOCK_BATCH * (size_t)data.input_floats);
        assert_as_stock(c, "costs", costs, (size_t)graph.count);
    }
    dc_graph_plan_destroy(plan);
    dc_free_descriptions(layers, graph.count);
    dc_network_destroy(network);
}
END_TEST

void add_stock_tests(TCase *tests) { tcase_add_loop_test(tests, gives_what_stock_gave, 0, stock_case_count); }
