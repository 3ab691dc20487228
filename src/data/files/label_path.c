#include "label_path.h"

#include <stdlib.h>
#include <string.h>

typedef struct renaming {
    const char *from, *to;
} renaming;

typedef struct label_rule {
    const renaming *renamings;     /* made in order, each where it first occurs; ends with {0} */
    const char *const *extensions; /* ends with null; null for any */
} label_rule;

static const renaming alexeyab_renamings[] = {{"/images/train2017/", "/labels/train2017/"},
                                              {"/images/val2017/", "/labels/val2017/"},
                                              {"/JPEGImages/", "/labels/"},
                                              {"/images/train2014/", "/labels/train2014/"},
                                              {"/images/val2014/", "/labels/val2014/"},
                                              {0}};
static const char *const alexeyab_extensions[] = {".jpg", ".JPG", ".jpeg", ".JPEG", ".png",  ".PNG", ".bmp",
                                                  ".BMP", ".ppm", ".PPM",  ".tiff", ".TIFF", NULL};
static const renaming pjreddie_renamings[] = {{"images", "labels"}, {"JPEGImages", "labels"}, {"raw", "labels"}, {0}};
static const char *const pjreddie_extensions[] = {".jpg", ".JPG", ".JPEG", ".png", NULL};

static const label_rule rules[DC_HOST_COUNT] = {
    [DC_HOST_ALEXEYAB] = {.renamings = alexeyab_renamings, .extensions = alexeyab_extensions},
    [DC_HOST_HANK_AI] = {.renamings = (const renaming[]){{0}}},
    [DC_HOST_PJREDDIE] = {.renamings = pjreddie_renamings, .extensions = pjreddie_extensions},
};

const char *dc_extension_of(const char *path) {
    const char *dot = strrchr(path, '.');
    return dot && !strchr(dot, '/') ? dot : path + strlen(path);
}

bool dc_host_finds_labels(dc_host host, const char *image_path) {
    const char *const *known = rules[host].extensions;
    if (!known) return true;
    while (*known && strcmp(dc_extension_of(image_path), *known) != 0) known++;
    return *known;
}

char *dc_host_label_path(dc_host host, const char *image_path) {
    char *path;
    if (asprintf(&path, "%.*s.txt", (int)(dc_extension_of(image_path) - image_path), image_path) < 0) return NULL;
    for (const renaming *rule = rules[host].renamings; rule->from && path; rule++) {
        char *old = path;
        const char *found = strstr(old, rule->from);
        if (!found) continue;
        if (asprintf(&path, "%.*s%s%s", (int)(found - old), old, rule->to, found + strlen(rule->from)) < 0) path = NULL;
        free(old);
    }
    return path;
}
