/* Predicts with a network, trains it for a few steps on one made-up image, and saves its weights.
 *     cc network.c $(pkg-config --cflags --libs darkconv) -o network
 *     ./network ../cfg/fashion-classify.cfg trained.weights */
#include <darkconv/engine.h>

#include <stdio.h>
#include <stdlib.h>

static dc_status predict(dc_engine *engine, const float *image, dc_diagnostics *diagnostics) {
    dc_status status = dc_engine_plan(engine, NULL, diagnostics); /* one image, at the cfg's size */
    if (status == DC_OK) status = dc_engine_predict(engine, image, diagnostics);
    int last = dc_network_size(dc_engine_network(engine)) - 1;
    if (status == DC_OK) printf("first output: %.3f\n", dc_engine_output(engine, last)[0]);
    return status;
}

static dc_status train(dc_engine *engine, const float *image, dc_diagnostics *diagnostics) {
    dc_status status = dc_engine_plan(engine, &(dc_engine_setup){.batch = 1, .training = true}, diagnostics);
    if (status != DC_OK) return status;
    float *truth = calloc(dc_engine_truth_floats(engine), sizeof *truth);
    if (!truth) return DC_NO_MEMORY;
    truth[0] = 1; /* for a classifier: the image is of class 0 */
    for (int step = 1; step <= 20 && status == DC_OK; step++) {
        float loss;
        status = dc_engine_train(engine, image, truth, 0.01F, &loss, diagnostics);
        if (status == DC_OK && step % 5 == 0) printf("step %d: loss %.3f\n", step, loss);
    }
    free(truth);
    return status;
}

static dc_status run(dc_engine *engine, const char *weights, dc_diagnostics *diagnostics) {
    dc_shape input = dc_network_layer(dc_engine_network(engine), -1)->output;
    size_t values = (size_t)input.c * input.h * input.w;
    float *image = malloc(values * sizeof *image);
    if (!image) return DC_NO_MEMORY;
    for (size_t i = 0; i < values; i++) image[i] = (float)(i % 17) / 16;

    dc_status status = predict(engine, image, diagnostics);
    if (status == DC_OK) status = train(engine, image, diagnostics);
    if (status == DC_OK) status = predict(engine, image, diagnostics);
    if (status == DC_OK) status = dc_engine_save_weights(engine, weights, diagnostics);
    free(image);
    return status;
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fputs("usage: network CLASSIFIER.cfg OUT.weights\n", stderr);
        return 2;
    }
    dc_diagnostics *diagnostics = dc_diagnostics_create();
    if (!diagnostics) return 2;

    dc_engine *engine;
    dc_status status = dc_engine_open(argv[1], NULL, NULL, diagnostics, &engine); /* no weights file: random ones */
    if (status == DC_OK) status = run(engine, argv[2], diagnostics);
    dc_diagnostics_write(diagnostics, DC_WARNING, false, stderr);

    dc_engine_destroy(engine);
    dc_diagnostics_destroy(diagnostics);
    return status == DC_OK ? 0 : 1;
}
