#include "data/images/image.h"

#include "base/atomic_file.h"
#include "base/integers.h"
#include "data/images/stb.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <turbojpeg.h>
#include <unistd.h>

bool dc_image_create(int width, int height, int channels, dc_image *image) {
    *image =
        (dc_image){.width = width, .height = height, .channels = channels, .full_width = width, .full_height = height};
    image->pixels = malloc(dc_image_bytes(image) + DC_IMAGE_SLACK);
    if (image->pixels) memset(image->pixels + dc_image_bytes(image), 0, DC_IMAGE_SLACK);
    return image->pixels != NULL;
}

void dc_image_free(dc_image *image) {
    free(image->pixels);
    *image = (dc_image){0};
}

static dc_image_fault read_file(const char *path, unsigned char **bytes, size_t *size) {
    int descriptor;
    dc_image_fault fault = dc_image_open(path, &descriptor, size);
    if (fault != DC_IMAGE_FINE) return fault;
    *bytes = malloc(*size);
    if (!*bytes) fault = DC_IMAGE_NO_MEMORY;
    for (size_t done = 0; fault == DC_IMAGE_FINE && done < *size;) {
        ssize_t got = TEMP_FAILURE_RETRY(read(descriptor, *bytes + done, *size - done));
        if (got <= 0) fault = got == 0 ? DC_IMAGE_CUT : DC_IMAGE_UNREADABLE;
        done += (size_t)got;
    }
    close(descriptor);
    return fault;
}

void dc_image_read_ahead(const char *path) {
    int descriptor;
    size_t size;
    if (dc_image_open(path, &descriptor, &size) != DC_IMAGE_FINE) return;
    (void)posix_fadvise(descriptor, 0, 0, POSIX_FADV_WILLNEED);
    close(descriptor);
}

static bool swaps_sides(int orientation) { return orientation >= 5; }

static int reduction(const dc_image_info *info, const dc_decode_options *options) {
    if (options->least_width == 0 || options->least_height == 0) return 1;
    int width = swaps_sides(info->orientation) ? info->height : info->width;
    int height = swaps_sides(info->orientation) ? info->width : info->height;
    int factor = 8;
    while (factor > 1 && (width / factor < options->least_width || height / factor < options->least_height))
        factor /= 2;
    return factor;
}

/* An image that will be shrunk does not show whether its colours were smoothed, or its last bit is exact. */
static int decoder_flags(const dc_image *image, const dc_decode_options *options) {
    bool shrunk = options->least_width > 0 &&
                  dc_max(image->width, image->height) >= dc_max(options->least_width, options->least_height);
    return TJFLAG_LIMITSCANS | (shrunk ? TJFLAG_FASTUPSAMPLE | TJFLAG_FASTDCT : 0);
}

/* Many sound photographs draw a warning, about stray bytes or an odd header. These say that pixels are missing. */
static bool lost_pixels(tjhandle decoder) {
    const char *message = tjGetErrorStr2(decoder);
    return tjGetErrorCode(decoder) == TJERR_FATAL || strcasestr(message, "premature end") ||
           strstr(message, "bad Huffman") || strstr(message, "instead of RST");
}

static dc_image_fault decode_jpeg(const unsigned char *bytes, size_t size, const dc_image_info *info,
                                  const dc_decode_options *options, dc_image *image) {
    tjhandle decoder = tjInitDecompress();
    if (!decoder) return DC_IMAGE_NO_MEMORY;
    int width = 0, height = 0, subsampling = 0, colours = TJCS_YCbCr;
    (void)tjDecompressHeader3(decoder, bytes, size, &width, &height, &subsampling, &colours);
    int factor = reduction(info, options);
    width = (int)dc_ceil_div(info->width, factor);
    height = (int)dc_ceil_div(info->height, factor);

    dc_image_fault fault = DC_IMAGE_FINE;
    if (colours == TJCS_CMYK || colours == TJCS_YCCK) { /* libjpeg does not turn inks into RGB. */
        fault = dc_stb_decode(bytes, size, options->channels, image);
    } else if (!dc_image_create(width, height, options->channels, image)) {
        fault = DC_IMAGE_NO_MEMORY;
    } else {
        int format = options->channels == 1 ? TJPF_GRAY : TJPF_RGB;
        int failed =
            tjDecompress2(decoder, bytes, size, image->pixels, width, 0, height, format, decoder_flags(image, options));
        if (failed && lost_pixels(decoder)) fault = DC_IMAGE_DAMAGED;
    }
    image->full_width = info->width;
    image->full_height = info->height;
    tjDestroy(decoder);
    return fault;
}

static dc_image_fault turn_upright(dc_image *image, int orientation) {
    bool swap = swaps_sides(orientation);
    bool from_right = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
    bool from_bottom = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
    dc_image upright;
    if (!dc_image_create(swap ? image->height : image->width, swap ? image->width : image->height, image->channels,
                         &upright))
        return DC_IMAGE_NO_MEMORY;
    upright.full_width = swap ? image->full_height : image->full_width;
    upright.full_height = swap ? image->full_width : image->full_height;

    ptrdiff_t pixel = image->channels, row = pixel * image->width;
    ptrdiff_t first = (from_right ? row - pixel : 0) + (from_bottom ? row * (image->height - 1) : 0);
    ptrdiff_t across = from_right ? -pixel : pixel, down = from_bottom ? -row : row;
    unsigned char *to = upright.pixels;
    for (int y = 0; y < upright.height; y++) {
        for (int x = 0; x < upright.width; x++, to += pixel) {
            ptrdiff_t from = first + (swap ? y * across + x * down : x * across + y * down);
            memcpy(to, image->pixels + from, 4); /* The next pixel, or the slack, takes the excess. */
        }
    }
    dc_image_free(image);
    *image = upright;
    return DC_IMAGE_FINE;
}

static dc_image_fault decode(const unsigned char *bytes, size_t size, const dc_decode_options *options,
                             dc_image *image) {
    dc_image_info info;
    dc_image_fault fault = dc_image_inspect(bytes, size, &info);
    if (fault != DC_IMAGE_FINE) return fault;
    if (strcmp(info.format, "JPEG") != 0) return dc_stb_decode(bytes, size, options->channels, image);
    if (options->ignore_exif) info.orientation = 1;
    fault = decode_jpeg(bytes, size, &info, options, image);
    return fault == DC_IMAGE_FINE && info.orientation != 1 ? turn_upright(image, info.orientation) : fault;
}

dc_image_fault dc_image_load(const char *path, const dc_decode_options *options, dc_image *image) {
    *image = (dc_image){0};
    unsigned char *bytes = NULL;
    size_t size = 0;
    dc_image_fault fault = read_file(path, &bytes, &size);
    if (fault == DC_IMAGE_FINE) fault = decode(bytes, size, options, image);
    free(bytes);
    if (fault != DC_IMAGE_FINE) dc_image_free(image);
    return fault;
}

static bool write_jpeg(const dc_image *image, FILE *stream) {
    enum { QUALITY = 90 };
    tjhandle encoder = tjInitCompress();
    if (!encoder) return false;
    bool grey = image->channels == 1;
    unsigned char *bytes = NULL;
    unsigned long size = 0;
    bool encoded = tjCompress2(encoder, image->pixels, image->width, 0, image->height, grey ? TJPF_GRAY : TJPF_RGB,
                               &bytes, &size, grey ? TJSAMP_GRAY : TJSAMP_444, QUALITY, 0) == 0;
    if (encoded) (void)fwrite(bytes, 1, size, stream); /* dc_atomic_commit notices a failed write. */
    tjFree(bytes);
    tjDestroy(encoder);
    return encoded;
}

dc_status dc_image_save(const dc_image *image, const char *path) {
    dc_atomic_file file;
    dc_status status = dc_atomic_open(&file, path);
    if (status != DC_OK) return status;
    file.skip_sync = true;
    const char *extension = strrchr(path, '.');
    bool png = extension && strcasecmp(extension, ".png") == 0;
    bool encoded = png ? dc_stb_write_png(image, file.stream) : write_jpeg(image, file.stream);
    if (encoded) return dc_atomic_commit(&file);
    dc_atomic_abort(&file);
    return DC_UNSUPPORTED;
}
