#include "engine/fixture.h"

#include "base/random.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

dc_engine *engine_of(const char *cfg, dc_engine_options options) {
    dc_diagnostics *diagnostics = dc_diagnostics_create();
    dc_network *network;
    dc_engine *engine = NULL;
    if (dc_network_parse(cfg, strlen(cfg), "test.cfg", NULL, diagnostics, &network) == DC_OK)
        dc_engine_create(network, &options, diagnostics, &engine);
    dc_diagnostics_write(diagnostics, DC_ERROR, false, stderr);
    dc_diagnostics_destroy(diagnostics);
    dc_network_destroy(network);
    ck_assert_ptr_nonnull(engine);
    return engine;
}

void write_file(const char *path, const void *bytes, size_t size) {
    FILE *stream = fopen(path, "wbe");
    ck_assert(stream && fwrite(bytes, 1, size, stream) == size && fclose(stream) == 0);
}

char *read_file(const char *path, size_t *size) {
    FILE *stream = fopen(path, "rbe");
    ck_assert_msg(stream && fseek(stream, 0, SEEK_END) == 0, "cannot read %s", path);
    *size = (size_t)ftell(stream);
    char *bytes = calloc(*size + 1, 1);
    ck_assert(bytes && fseek(stream, 0, SEEK_SET) == 0 && fread(bytes, 1, *size, stream) == *size);
    fclose(stream);
    return bytes;
}

void fill_random(float *values, size_t count, uint64_t seed) {
    for (size_t i = 0; i < count; i++) values[i] = (float)dc_random(&seed);
}

size_t output_floats(const dc_engine *engine, int layer) {
    dc_shape shape = dc_network_layer(dc_engine_network(engine), layer)->output;
    return (size_t)shape.c * (size_t)shape.h * (size_t)shape.w;
}

double relative_error(const float *found, const float *expected, size_t count) {
    double error = 0, largest = 0;
    for (size_t i = 0; i < count; i++) {
        double difference = fabs((double)found[i] - expected[i]);
        error = fmax(error, isnan(difference) ? INFINITY : difference);
        largest = fmax(largest, fabs((double)expected[i]));
    }
    return error == 0 ? 0 : error / largest;
}
