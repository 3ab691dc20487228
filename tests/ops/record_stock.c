/* Writes stock_results.txt with AlexeyAB's Darknet and no plugin. Each line is a case, an array's name, its length and
 * its values: the last layer's output and, in training, the delta at the input and each layer's cost. */
#include "ops/stock_cases.h"

#include <darknet.h>
#include <unistd.h>

network parse_network_cfg(char *filename);

static void write_array(FILE *out, const char *name, const char *array, const float *values, int count) {
    fprintf(out, "%s %s %d", name, array, count);
    for (int i = 0; i < count; i++) fprintf(out, " %.7g", values[i]);
    fputc('\n', out);
}

static bool record(FILE *out, const stock_case *c) {
    stock_data data;
    stock_data_for(c, &data);
    char path[] = "/tmp/darkconv-stock-XXXXXX";
    int cfg = mkstemp(path);
    if (cfg < 0 || write(cfg, data.cfg, strlen(data.cfg)) < 0 || close(cfg) != 0) return false;
    network net = parse_network_cfg(path);
    unlink(path);
    *net.seen = (uint64_t)c->seen;

    float input_delta[STOCK_MOST_FLOATS] = {0};
    float costs[2] = {0};
    network_state state = {.net = net, .train = c->truth != NO_TRUTH};
    if (state.train) state.truth = data.truth;
    for (int i = 0; i < net.n; i++) {
        state.index = i;
        state.input = i ? net.layers[i - 1].output : data.input;
        net.layers[i].forward(net.layers[i], state);
    }
    for (int i = net.n - 1; state.train && i >= 0; i--) {
        state.delta = i ? net.layers[i - 1].delta : input_delta;
        net.layers[i].backward(net.layers[i], state);
        if (net.layers[i].cost) costs[i] = *net.layers[i].cost;
    }
    write_array(out, c->name, "output", net.layers[net.n - 1].output, STOCK_BATCH * net.layers[net.n - 1].outputs);
    if (!state.train) return true;
    write_array(out, c->name, "delta", input_delta, STOCK_BATCH * data.input_floats);
    write_array(out, c->name, "costs", costs, net.n);
    return true;
}

int main(int argc, char **argv) {
    FILE *out = argc == 2 ? fopen(argv[1], "w") : NULL;
    if (!out) {
        fputs("usage: record_stock FILE\n", stderr);
        return 2;
    }
    bool recorded = true;
    for (int i = 0; recorded && i < stock_case_count; i++) recorded = record(out, &stock_cases[i]);
    return fclose(out) == 0 && recorded ? 0 : 1;
}
