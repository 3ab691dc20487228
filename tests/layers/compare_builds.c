/* Compares every layer's inference output between two processes, which make the same seeded weights and input.
 *
 *   compare_builds write|write-mended|check FILE.cfg SIZE
 *
 * The first two write the outputs to descriptor 3, and `check` reads them from stdin. `write-mended` is for a stock
 * build with AVX: its maxpools take their training path, which is right. */
#include "layers/harness.h"

void forward_maxpool_layer(layer l, network_state state);

static void maxpool_as_in_training(layer l, network_state state) {
    state.train = 1;
    forward_maxpool_layer(l, state);
}

static bool write_outputs(const network *net) {
    FILE *out = fdopen(3, "w");
    for (const layer *l = net->layers; out && l < net->layers + net->n; l++)
        fwrite(l->output, sizeof(float), (size_t)l->outputs, out);
    return out && fclose(out) == 0;
}

static bool outputs_match(const network *net) {
    double worst = 0;
    for (const layer *l = net->layers; l < net->layers + net->n; l++) {
        size_t count = (size_t)l->outputs;
        float *expected = malloc(count * sizeof *expected);
        double error =
            fread(expected, sizeof *expected, count, stdin) == count ? relative_error(l->output, expected, count) : 1;
        worst = error > worst ? error : worst;
        free(expected);
    }
    printf("largest relative error of any layer: %.2g\n", worst);
    return worst < 1e-4;
}

int main(int argc, char **argv) {
    if (argc != 4) return 2;
    random_seed(1);
    network net = network_from_file(1, argv[2]);
    int size = atoi(argv[3]);
    resize_network(&net, size, size);
    for (layer *l = net.layers; l < net.layers + net.n; l++)
        if (l->type == MAXPOOL && strcmp(argv[1], "write-mended") == 0) l->forward = maxpool_as_in_training;
    float *x = random_values((size_t)size * size * net.c);
    network_predict(net, x);
    bool fine = strcmp(argv[1], "check") == 0 ? outputs_match(&net) : write_outputs(&net);
    free_network(net);
    free(x);
    return fine ? EXIT_SUCCESS : EXIT_FAILURE;
}
