#include "model.h"

#include <darkconv/weights.h>

#include <errno.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "Darknet's files are little-endian");

enum { VERSION_BYTES = 3 * sizeof(int32_t) };

size_t dc_weights_header_size(const dc_weights_header *header) {
    /* In 32 bits, as Darknet has it: the oldest files hold floats here, and their sum wraps. */
    int32_t version = (int32_t)((uint32_t)header->major * 10 + (uint32_t)header->minor);
    return VERSION_BYTES + (version >= 2 ? sizeof(uint64_t) : sizeof(uint32_t));
}

dc_status dc_weights_header_decode(const void *bytes, size_t size, dc_weights_header *out) {
    int32_t versions[3];
    if (size < VERSION_BYTES) return DC_INVALID;
    memcpy(versions, bytes, VERSION_BYTES);
    *out = (dc_weights_header){versions[0], versions[1], versions[2], 0};
    if (size < dc_weights_header_size(out)) return DC_INVALID;
    memcpy(&out->seen, (const char *)bytes + VERSION_BYTES, dc_weights_header_size(out) - VERSION_BYTES);
    return DC_OK;
}

size_t dc_weights_header_encode(const dc_weights_header *header, unsigned char bytes[DC_WEIGHTS_HEADER_MAX]) {
    const int32_t versions[] = {header->major, header->minor, header->revision};
    size_t size = dc_weights_header_size(header);
    memcpy(mempcpy(bytes, versions, VERSION_BYTES), &header->seen, size - VERSION_BYTES);
    return size;
}

dc_status dc_weights_repair(const dc_weights_fit *fit, FILE *from, FILE *to) {
    char buffer[BUFSIZ] = {0};
    size_t old_size = (size_t)fit->real_header_bytes;
    if (!fit->wrong_header) return DC_INVALID;
    errno = EIO; /* for a file that has shrunk */
    if (fseeko(from, 0, SEEK_SET) != 0 || fread(buffer, 1, old_size, from) != old_size) return DC_IO_ERROR;
    dc_weights_header header = {.minor = 2, .revision = 5};
    bool wide_versions = old_size >= 4 * sizeof(int64_t);
    memcpy(&header.seen, buffer + (wide_versions ? 2 * VERSION_BYTES : VERSION_BYTES), sizeof header.seen);
    size_t size = dc_weights_header_encode(&header, (unsigned char *)buffer);
    while (size) {
        if (fwrite(buffer, 1, size, to) != size) return DC_IO_ERROR;
        size = fread(buffer, 1, sizeof buffer, from);
    }
    return ferror(from) ? DC_IO_ERROR : DC_OK;
}

bool dc_weights_transposed(const dc_weights_header *header) { return header->major > 1000 || header->minor > 1000; }

int64_t dc_weights_bytes(const dc_network *network) { return network->saved_bytes; }
