#include "cli/describe.h"

#include <string.h>

typedef struct words {
    char *text;
    size_t size;
    FILE *stream;
} words;

static void begin(words *w) { w->stream = cli_need(open_memstream(&w->text, &w->size)); }

static DC_PRINTF(2) void add(words *w, const char *format, ...) {
    if (ftell(w->stream)) fputc(' ', w->stream);
    va_list args;
    va_start(args, format);
    vfprintf(w->stream, format, args);
    va_end(args);
}

static char *finish(words *w) { return cli_need(fclose(w->stream) == 0 ? w->text : NULL); }

char *cli_describe_window(const dc_layer *layer) {
    const dc_window *window = &layer->window;
    words w;
    begin(&w);
    if (dc_layer_int(layer, "maxpool_depth")) {
        add(&w, "channels");
    } else if (window->size) {
        add(&w, "%dx%d", window->size, window->size);
        if (window->stride_h != window->stride_w)
            fprintf(w.stream, "/%dx%d", window->stride_h, window->stride_w);
        else if (window->stride_h > 1)
            fprintf(w.stream, "/%d", window->stride_h);
    }
    if (window->dilation > 1) add(&w, "d%d", window->dilation);
    if (window->groups > 1) add(&w, "g%d", window->groups);
    if (window->antialiasing) add(&w, "blur");
    return finish(&w);
}

char *cli_describe_options(const dc_layer *layer) {
    enum { SOURCES_SHOWN = 8 };
    words w;
    begin(&w);
    for (int i = 0; i < layer->source_count && i < SOURCES_SHOWN; i++)
        add(&w, "%s%d%s", i ? "" : "from ", layer->sources[i], i + 1 < layer->source_count ? "," : "");
    if (layer->source_count > SOURCES_SHOWN) add(&w, "...");
    if (layer->type == DC_LAYER_ROUTE && dc_layer_int(layer, "groups") > 1)
        add(&w, "group %d of %d", dc_layer_int(layer, "group_id"), dc_layer_int(layer, "groups"));
    if (layer->batch_normalize) add(&w, "bn");
    if (layer->activation && (!layer->source_count || strcmp(layer->activation, "linear") != 0))
        add(&w, "%s", layer->activation);
    if (layer->shares >= 0) add(&w, "shares %d", layer->shares);
    if (dc_layer_int(layer, "classes")) add(&w, "classes=%d", dc_layer_int(layer, "classes"));
    return finish(&w);
}

char *cli_describe_count(double count) {
    static const char *const units[] = {"", "K", "M", "G", "T", "P"};
    size_t unit = 0;
    for (; count >= 999.5 && unit + 1 < sizeof units / sizeof *units; unit++) count /= 1000;
    return cli_text("%.*f%s", !unit || count >= 99.95 ? 0 : count >= 9.995 ? 1 : 2, count, units[unit]);
}
