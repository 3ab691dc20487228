#include "data/images/stb.h"

#include <string.h>

/* A private copy of stb: Darknet exports the same names, and a shared one would take the place of its own. */
#ifndef __clang_analyzer__
#define STB_IMAGE_STATIC
#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_WRITE_STATIC
#define STB_IMAGE_WRITE_IMPLEMENTATION
#endif
#define STBI_ONLY_JPEG
#define STBI_ONLY_PNG
#define STBI_ONLY_BMP
#define STBI_ONLY_PNM
#include <stb_image.h>
#include <stb_image_write.h>

dc_image_fault dc_stb_decode(const unsigned char *bytes, size_t size, int channels, dc_image *image) {
    int width, height, stored_channels;
    unsigned char *pixels = stbi_load_from_memory(bytes, (int)size, &width, &height, &stored_channels, channels);
    if (!pixels) {
        const char *reason = stbi_failure_reason();
        return reason && strcmp(reason, "outofmem") == 0 ? DC_IMAGE_NO_MEMORY : DC_IMAGE_DAMAGED;
    }
    bool created = dc_image_create(width, height, channels, image);
    if (created) memcpy(image->pixels, pixels, dc_image_bytes(image));
    stbi_image_free(pixels);
    return created ? DC_IMAGE_FINE : DC_IMAGE_NO_MEMORY;
}

static void write_bytes(void *stream, void *bytes, int size) { (void)fwrite(bytes, 1, (size_t)size, stream); }

bool dc_stb_write_png(const dc_image *image, FILE *stream) {
    return stbi_write_png_to_func(write_bytes, stream, image->width, image->height, image->channels, image->pixels, 0);
}
