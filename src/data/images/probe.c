#include "data/images/probe.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct span {
    const unsigned char *bytes;
    size_t size;
} span;

static bool holds(span file, size_t at, const char *text, size_t length) {
    return at + length <= file.size && memcmp(file.bytes + at, text, length) == 0;
}

/* 0 past the end. */
static uint32_t number_at(span file, size_t at, size_t length, bool little_endian) {
    uint32_t value = 0;
    for (size_t i = 0; i < length && at + length <= file.size; i++)
        value = value << 8 | file.bytes[at + (little_endian ? length - 1 - i : i)];
    return value;
}

static int side(uint32_t pixels) { return pixels > INT_MAX ? INT_MAX : (int)pixels; }

/* Cameras and phones append data of their own, so the end mark need not be last. */
static bool has_end_mark(span file, size_t from, const char *mark, size_t length) {
    if (from + length > file.size) return false;
    return holds(file, file.size - length, mark, length) || memmem(file.bytes + from, file.size - from, mark, length);
}

/* EXIF is a TIFF header and a directory of 12-byte entries. */
static int exif_orientation(span exif) {
    bool little_endian = holds(exif, 0, "II", 2);
    size_t directory = number_at(exif, 4, 4, little_endian);
    size_t entries = number_at(exif, directory, 2, little_endian);
    for (size_t i = 0; i < entries; i++) {
        size_t entry = directory + 2 + 12 * i;
        uint32_t value = number_at(exif, entry + 8, 2, little_endian);
        if (number_at(exif, entry, 2, little_endian) == 0x0112 && value >= 1 && value <= 8) return (int)value;
    }
    return 1;
}

static dc_image_fault inspect_jpeg(span file, dc_image_info *info) {
    enum { HUFFMAN_TABLE = 0xc4, ARITHMETIC_TABLE = 0xcc, SCAN = 0xda, APP1 = 0xe1 };
    size_t at = 2;
    while (at + 4 <= file.size) {
        int marker = file.bytes[at + 1];
        if (file.bytes[at] != 0xff || marker == 0xff || marker == 0) { /* Decoders skip filling between segments. */
            at++;
            continue;
        }
        size_t end = at + 2 + number_at(file, at + 2, 2, false);
        if (end > file.size) break;
        if (marker == SCAN) return has_end_mark(file, end, "\xff\xd9", 2) ? DC_IMAGE_FINE : DC_IMAGE_CUT;
        span segment = {.bytes = file.bytes + at, .size = end - at};
        if (marker == APP1 && holds(segment, 4, "Exif\0\0", 6))
            info->orientation = exif_orientation((span){.bytes = segment.bytes + 10, .size = segment.size - 10});
        if (marker >> 4 == 0xc && marker != HUFFMAN_TABLE && marker != ARITHMETIC_TABLE) {
            info->height = side(number_at(segment, 5, 2, false));
            info->width = side(number_at(segment, 7, 2, false));
        }
        at = end;
    }
    return DC_IMAGE_CUT;
}

static dc_image_fault inspect_png(span file, dc_image_info *info) {
    info->width = side(number_at(file, 16, 4, false));
    info->height = side(number_at(file, 20, 4, false));
    return has_end_mark(file, 24, "IEND\xae\x42\x60\x82", 8) ? DC_IMAGE_FINE : DC_IMAGE_CUT;
}

static dc_image_fault inspect_bmp(span file, dc_image_info *info) {
    if (file.size < 26) return DC_IMAGE_CUT;
    uint32_t header = number_at(file, 14, 4, true);
    if (header < 12 || header > 124) return DC_IMAGE_NOT_AN_IMAGE;
    size_t field = header == 12 ? 2 : 4;
    info->width = side(number_at(file, 18, field, true));
    info->height = side((uint32_t)llabs((int32_t)number_at(file, 18 + field, field, true))); /* negative: top first */
    uint32_t compression = header == 12 ? 0 : number_at(file, 30, 4, true);
    if (compression != 0 && compression != 3) return DC_IMAGE_OTHER_FORMAT;
    uint64_t row = ((uint64_t)info->width * number_at(file, 20 + 2 * field, 2, true) + 31) / 32 * 4;
    double needed = number_at(file, 10, 4, true) + (double)row * info->height;
    return (double)file.size + 3 < needed ? DC_IMAGE_CUT : DC_IMAGE_FINE; /* The last row may lack its padding. */
}

static int pnm_number(span file, size_t *at) {
    bool comment = false;
    for (; *at < file.size; ++*at) {
        int letter = file.bytes[*at];
        comment = letter == '#' || (comment && letter != '\n' && letter != '\r');
        if (!comment && !isspace(letter)) break;
    }
    uint32_t value = 0;
    for (; *at < file.size && isdigit(file.bytes[*at]); ++*at)
        value = value > INT_MAX / 10 ? UINT32_MAX : value * 10 + (file.bytes[*at] - '0');
    return side(value);
}

static dc_image_fault inspect_pnm(span file, dc_image_info *info) {
    size_t at = 2;
    info->width = pnm_number(file, &at);
    info->height = pnm_number(file, &at);
    if (pnm_number(file, &at) > UCHAR_MAX) return DC_IMAGE_OTHER_FORMAT;
    uint64_t values = (uint64_t)info->width * (uint64_t)info->height * (file.bytes[1] == '6' ? 3 : 1);
    return at + 1 + values > file.size ? DC_IMAGE_CUT : DC_IMAGE_FINE;
}

static const struct format {
    const char *name;
    size_t at;
    const char *signature;
    dc_image_fault (*inspect)(span file, dc_image_info *info); /* null where we do not decode it */
} formats[] = {
    {.name = "JPEG", .signature = "\xff\xd8", .inspect = inspect_jpeg},
    {.name = "PNG", .signature = "\x89PNG", .inspect = inspect_png},
    {.name = "BMP", .signature = "BM", .inspect = inspect_bmp},
    {.name = "PNM", .signature = "P5", .inspect = inspect_pnm},
    {.name = "PNM", .signature = "P6", .inspect = inspect_pnm},
    {.name = "text PNM", .signature = "P2\n"},
    {.name = "text PNM", .signature = "P3\n"},
    {.name = "GIF", .signature = "GIF8"},
    {.name = "WebP", .at = 8, .signature = "WEBP"},
    {.name = "TIFF", .signature = "II*"},
    {.name = "TIFF", .signature = "MM"},
    {.name = "AVIF", .at = 4, .signature = "ftypavi"},
    {.name = "HEIC", .at = 4, .signature = "ftyphei"},
    {.name = "HEIC", .at = 4, .signature = "ftypmif"},
    {.name = "JPEG 2000", .at = 4, .signature = "jP  "},
    {.name = "JPEG XL", .at = 4, .signature = "JXL "},
    {.name = "JPEG XL", .signature = "\xff\x0a"},
    {.name = "Photoshop", .signature = "8BPS"},
    {.name = "Radiance", .signature = "#?R"},
};

dc_image_fault dc_image_inspect(const unsigned char *bytes, size_t size, dc_image_info *info) {
    span file = {.bytes = bytes, .size = size};
    *info = (dc_image_info){.orientation = 1};
    for (const struct format *format = formats; format < formats + sizeof formats / sizeof *formats; format++) {
        if (!holds(file, format->at, format->signature, strlen(format->signature))) continue;
        dc_image_fault fault = format->inspect ? format->inspect(file, info) : DC_IMAGE_OTHER_FORMAT;
        if (fault != DC_IMAGE_NOT_AN_IMAGE) info->format = format->name;
        if ((int64_t)info->width * info->height > DC_MAX_IMAGE_PIXELS) return DC_IMAGE_TOO_LARGE;
        return fault == DC_IMAGE_FINE && (info->width == 0 || info->height == 0) ? DC_IMAGE_DAMAGED : fault;
    }
    return DC_IMAGE_NOT_AN_IMAGE;
}

static dc_image_fault measure(int descriptor, size_t *size) {
    struct stat facts;
    if (fstat(descriptor, &facts) != 0) return DC_IMAGE_UNREADABLE;
    if (!S_ISREG(facts.st_mode)) return DC_IMAGE_NOT_AN_IMAGE;
    if (facts.st_size == 0) return DC_IMAGE_EMPTY;
    *size = (size_t)facts.st_size;
    return facts.st_size > DC_MAX_IMAGE_BYTES ? DC_IMAGE_TOO_LARGE : DC_IMAGE_FINE;
}

dc_image_fault dc_image_open(const char *path, int *descriptor, size_t *size) {
    *descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* Opening a pipe must not wait for a writer. */
    if (*descriptor < 0) return DC_IMAGE_UNREADABLE;
    dc_image_fault fault = measure(*descriptor, size);
    if (fault != DC_IMAGE_FINE) close(*descriptor);
    return fault;
}

dc_image_fault dc_image_probe(const char *path, dc_image_info *info) {
    *info = (dc_image_info){.orientation = 1};
    int descriptor;
    size_t size;
    dc_image_fault fault = dc_image_open(path, &descriptor, &size);
    if (fault != DC_IMAGE_FINE) return fault;
    /* Only the pages that are looked at come from the disk. */
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    close(descriptor);
    if (bytes == MAP_FAILED) return DC_IMAGE_UNREADABLE;
    fault = dc_image_inspect(bytes, size, info);
    munmap(bytes, size);
    return fault;
}

const char *dc_image_fault_text(dc_image_fault fault) {
    switch (fault) {
    case DC_IMAGE_FINE: return "is an image";
    case DC_IMAGE_UNREADABLE:
        if (errno == ENOENT) return "does not exist";
        return errno == EACCES ? "may not be read by this user" : "cannot be read";
    case DC_IMAGE_EMPTY: return "is empty";
    case DC_IMAGE_NOT_AN_IMAGE: return "is not an image";
    case DC_IMAGE_OTHER_FORMAT: return "is not a JPEG, a PNG, a plain BMP or an 8-bit binary PNM";
    case DC_IMAGE_CUT: return "is cut short";
    case DC_IMAGE_DAMAGED: return "is damaged";
    case DC_IMAGE_TOO_LARGE: return "is past the limit of 134 million pixels or 512 MiB";
    case DC_IMAGE_NO_MEMORY: break;
    }
    return "does not fit in memory";
}
