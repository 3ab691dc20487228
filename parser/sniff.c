#include "sniff.h"

#include "arena.h"

#include <string.h>

#define WEB_PAGE "an HTML web page; download the raw file, not the page that shows it"

static const struct {
    const char *start, *what;
} signatures[] = {
    {"<!doctype", WEB_PAGE},
    {"<html", WEB_PAGE},
    {"<head", WEB_PAGE},
    {"<meta", WEB_PAGE},
    {"<body", WEB_PAGE},
    {"<!--", WEB_PAGE},
    {"<?xml", "XML or HTML, perhaps a server's error page; download it again"},
    {"404: not found", "a server's \"404: Not Found\" answer; check the address and download it again"},
    {"version https://git-lfs", "a Git LFS pointer; run 'git lfs pull' to get the real file"},
    {"{\\rtf", "rich text (RTF); save it as plain text"},
    {"{\"", "JSON"},
    {"%PDF", "a PDF document"},
    {"PK\3\4", "a zip archive, such as a PyTorch checkpoint or a Word document"},
    {"\x80\2", "a Python pickle, such as an old PyTorch checkpoint"},
    {"\x1F\x8B", "compressed with gzip; unpack it first"},
    {"\x89HDF", "an HDF5 file, such as a Keras model"},
    {"\x89PNG", "a PNG image"},
    {"\xFF\xD8\xFF", "a JPEG image"},
};

const char *dc_foreign_format(const char *bytes, size_t size) {
    if (size >= 10 && memcmp(bytes + 4, "\0\0\0\0{\"", 6) == 0) return "a safetensors file; see 'darkconv import'";
    size_t at = size >= 3 && memcmp(bytes, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    while (at < size && bytes[at] && strchr(" \t\r\n", bytes[at])) at++;
    for (int i = 0; i < DC_COUNT(signatures); i++) {
        size_t length = strlen(signatures[i].start);
        if (size - at >= length && strncasecmp(bytes + at, signatures[i].start, length) == 0) return signatures[i].what;
    }
    return NULL;
}

bool dc_plausible_header(const dc_weights_header *header) {
    /* The oldest files start with the learning rate, momentum and decay as floats, where later ones have versions. */
    float settings[3];
    const int32_t words[] = {header->major, header->minor, header->revision};
    memcpy(settings, words, sizeof settings);
    bool versions = (uint32_t)words[0] < 10000 && (uint32_t)words[1] < 10000 && (uint32_t)words[2] < 10000;
    return versions || (settings[0] > 1e-12F && settings[0] <= 1 && settings[1] >= 0.5F && settings[1] < 1 &&
                        settings[2] >= 0 && settings[2] < 0.1F);
}
