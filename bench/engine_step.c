/* Times one network through darkconv's C API, with no Darknet, and prints the best "total_ms peak_MB".
 * usage: engine_step train|infer FILE.cfg SIZE BATCH */
#include "timing.h"

#include <darkconv/engine.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static dc_diagnostics *diagnostics;

static void check(dc_status status) {
    if (status == DC_OK) return;
    dc_diagnostics_write(diagnostics, DC_ERROR, false, stderr);
    exit(1);
}

int main(int argc, char **argv) {
    if (argc != 5) {
        fputs("usage: engine_step train|infer FILE.cfg SIZE BATCH\n", stderr);
        return 2;
    }
    bool training = strcmp(argv[1], "train") == 0;
    int size = (int)strtol(argv[3], NULL, 10);
    int batch = (int)strtol(argv[4], NULL, 10);
    diagnostics = dc_diagnostics_create();
    dc_engine *engine;
    check(dc_engine_open(argv[2], NULL, NULL, diagnostics, &engine));
    dc_engine_setup setup = {.width = size, .height = size, .batch = batch, .training = training};
    check(dc_engine_plan(engine, &setup, diagnostics));

    const dc_network *network = dc_engine_network(engine);
    dc_layer_type last = dc_network_layer(network, dc_network_size(network) - 1)->type;
    bool detector = last == DC_LAYER_YOLO || last == DC_LAYER_GAUSSIAN_YOLO || last == DC_LAYER_REGION;
    float *images = random_images((size_t)batch * dc_network_layer(network, 0)->input.c * size * size);
    float *truth = training ? simple_truth(batch, dc_engine_truth_floats(engine), detector) : NULL;

    double best = INFINITY;
    double begin = clock_ms();
    for (int run = 0; needs_more_runs(run, begin); run++) {
        double start = clock_ms();
        check(training ? dc_engine_train(engine, images, truth, 1e-6F, NULL, diagnostics)
                       : dc_engine_predict(engine, images, diagnostics));
        double time = clock_ms() - start;
        if (time < best) best = time;
    }
    printf("%.4f %ld\n", best, peak_mb());
    free(images);
    free(truth);
    dc_engine_destroy(engine);
    dc_diagnostics_destroy(diagnostics);
    return 0;
}
