/* What an image file is, from its first and last bytes, without decoding it. Any number of threads may call these. */
#ifndef DC_DATA_IMAGES_PROBE_H
#define DC_DATA_IMAGES_PROBE_H

#include <stdbool.h>
#include <stddef.h>

/* A larger image or file is refused before any of it is decoded. */
enum { DC_MAX_IMAGE_PIXELS = 128 << 20, DC_MAX_IMAGE_BYTES = 512 << 20 };

typedef enum dc_image_fault {
    DC_IMAGE_FINE,
    DC_IMAGE_UNREADABLE, /* errno has the cause */
    DC_IMAGE_EMPTY,
    DC_IMAGE_NOT_AN_IMAGE,
    DC_IMAGE_OTHER_FORMAT, /* such as WebP, TIFF, GIF or HEIC: an image, but not one that we decode */
    DC_IMAGE_CUT,
    DC_IMAGE_DAMAGED,
    DC_IMAGE_TOO_LARGE,
    DC_IMAGE_NO_MEMORY,
} dc_image_fault;

typedef struct dc_image_info {
    const char *format; /* by content: "JPEG", "PNG", "BMP", "PNM", "GIF", "WebP"...; null if it is none that we know */
    int width, height;  /* as stored, before any rotation */
    int orientation;    /* EXIF's: 1 is as stored, 2 to 8 mirror or turn it, and 5 to 8 swap width and height */
} dc_image_info;

/* Damage in the middle of a file shows only when it is decoded. */
dc_image_fault dc_image_probe(const char *path, dc_image_info *info);
/* The same for a file's bytes. */
dc_image_fault dc_image_inspect(const unsigned char *bytes, size_t size, dc_image_info *info);

/* Opens a plain file of an acceptable size. On DC_IMAGE_FINE, close() the descriptor. */
dc_image_fault dc_image_open(const char *path, int *descriptor, size_t *size);

/* Whether another decoder may do better. Some formats, such as TGA, have no mark to know them by. */
static inline bool dc_may_be_other_format(dc_image_fault fault) {
    return fault == DC_IMAGE_OTHER_FORMAT || fault == DC_IMAGE_NOT_AN_IMAGE;
}

/* Words to follow the file's name, such as "is cut short". For DC_IMAGE_UNREADABLE it reads errno. */
const char *dc_image_fault_text(dc_image_fault fault);

#endif
