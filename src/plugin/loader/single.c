/* Images for `detector map` and `detector valid`: our decoding and resizing in the place of load_data_in_thread(). */
#include "base/text.h"
#include "data/images/fit.h"
#include "plugin/loader/host_images.h"
#include "plugin/run/run.h"

#include <malloc.h>

typedef struct request {
    load_args args;
    bool needs_original; /* Darknet's own commands read only its size */
} request;

static image new_image(int width, int height, int channels) {
    size_t bytes = (size_t)width * (size_t)height * (size_t)channels * sizeof(float);
    return (image){.w = width, .h = height, .c = channels, .data = dc_need(malloc(bytes))};
}

static image fitted(const dc_image *source, dc_fit fit, int width, int height) {
    image result = new_image(width, height, source->channels);
    dc_image_fit(source, fit,
                 (dc_planes){.values = result.data, .width = width, .height = height, .channels = result.c});
    return result;
}

/* The host counts on an image for each path, so one that cannot be read becomes a black pixel. */
static void load_or_stand_in(const load_args *args, dc_image *source) {
    dc_decode_options options = {.channels = args->c, .ignore_exif = !dc_host_has_opencv()};
    dc_image_fault fault = dc_image_load(args->path, &options, source);
    const char *reason = dc_image_fault_text(fault);
    if (fault == DC_IMAGE_FINE || (dc_may_be_other_format(fault) && dc_host_decode(args->path, args->c, source)))
        return;
    if (fault == DC_IMAGE_NO_MEMORY || !dc_image_create(1, 1, args->c, source)) dc_need(NULL);
    memset(source->pixels, 0, dc_image_bytes(source));
    char *name = dc_need(dc_printable(args->path, strlen(args->path)));
    if (dc_first_time(name)) dc_count_skipped_images(1);
    dc_notice("%s %s, and is taken as a black image", name, reason);
    free(name);
}

static void *load(void *argument) {
    request *job = argument;
    const load_args *args = &job->args;
    dc_image source;
    load_or_stand_in(args, &source);
    *args->resized =
        fitted(&source, args->type == LETTERBOX_DATA ? DC_FIT_LETTERBOX : DC_FIT_STRETCH, args->w, args->h);
    *args->im = job->needs_original ? fitted(&source, DC_FIT_STRETCH, source.width, source.height)
                                    : (image){.w = source.width, .h = source.height, .c = source.channels};
    dc_image_free(&source);
    free(job);
    return NULL;
}

/* By default malloc gives each image's megabytes back to the system, and the next image faults them in again. */
static void keep_freed_memory(void) {
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 64 << 20);
}

DC_HOOK(pthread_t, load_data_in_thread, (load_args args)) {
    bool covered = (args.type == IMAGE_DATA || args.type == LETTERBOX_DATA) && (args.c == 1 || args.c == 3);
    if (!dc_loader_enabled() || !covered) return DC_STOCK(load_data_in_thread)(args);
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (dc_in_darknet_command()) pthread_once(&once, keep_freed_memory);
    request *job = dc_need(malloc(sizeof *job));
    *job = (request){.args = args, .needs_original = !dc_in_darknet_command()};
    return dc_start_thread(load, job);
}
