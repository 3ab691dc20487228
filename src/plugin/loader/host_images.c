#include "plugin/loader/host_images.h"

#include "base/thread_settings.h"
#include "plugin/plugin.h"

#include <darknet.h>
#include <math.h>

image load_image(char *path, int width, int height, int channels);

bool dc_loader_enabled(void) { return dc_plugin_enabled() && !dc_setting_is("DARKCONV_LOADER", "off"); }

bool dc_host_has_opencv(void) { return DC_FIND(load_image_mat_cv) != NULL; }

bool dc_host_uses_gpu(void) {
    const int *device = (const int *)DC_FIND(gpu_index);
    return DC_FIND(cuda_make_array) && device && *device >= 0;
}

bool dc_host_decode(const char *path, int channels, dc_image *out) {
    enum { STAND_IN_SIDE = 10 }; /* Darknet answers a file that it cannot read with a black image of this size. */
    image planes = DC_STOCK(load_image)((char *)path, 0, 0, channels);
    bool decoded = (planes.w != STAND_IN_SIDE || planes.h != STAND_IN_SIDE) && planes.c == channels &&
                   (int64_t)planes.w * planes.h <= DC_MAX_IMAGE_PIXELS &&
                   dc_image_create(planes.w, planes.h, channels, out);
    size_t pixels = decoded ? (size_t)planes.w * (size_t)planes.h : 0;
    for (size_t i = 0; i < pixels; i++)
        for (int c = 0; c < channels; c++)
            out->pixels[i * channels + c] = (unsigned char)lrintf(planes.data[c * pixels + i] * 255);
    free(planes.data);
    return decoded;
}

pthread_t dc_start_thread(void *(*work)(void *), void *argument) {
    pthread_t thread;
    int failure = pthread_create(&thread, NULL, work, argument);
    if (failure) dc_fatal("cannot start a thread to load images: %s", strerror(failure));
    dc_use_all_places(thread);
    return thread;
}

static _Atomic int skipped_images;

static void say_skipped(void) {
    dc_notice("%d image%s could not be read", skipped_images, skipped_images == 1 ? "" : "s");
}

void dc_count_skipped_images(int count) {
    if (count > 0 && atomic_fetch_add(&skipped_images, count) == 0) (void)atexit(say_skipped);
}
