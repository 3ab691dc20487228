/* Whether an image's label file is where Darknet looks, and where else it may be. */
#include "review.h"

#include "parser/model.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct image_name {
    const char *path;
    int folder_size; /* with its slash */
    int stem_size;   /* of the file's name, without its extension */
} image_name;

static bool exists_near(const image_name *image, const char *subfolder, const char *extension, char found[PATH_MAX]) {
    snprintf(found, PATH_MAX, "%.*s%s%.*s%s", image->folder_size, image->path, subfolder, image->stem_size,
             image->path + image->folder_size, extension);
    return access(found, F_OK) == 0;
}

/* Other YOLOs keep labels/train/a.txt for images/train/a.jpg. */
static bool exists_in_twin_folder(const image_name *image, char found[PATH_MAX]) {
    const char *path = image->path;
    for (int at = image->folder_size - (int)strlen("images/"); at >= 0; at--) {
        if (strncasecmp(path + at, "images/", strlen("images/")) != 0 || (at && path[at - 1] != '/')) continue;
        int rest = at + (int)strlen("images");
        snprintf(found, PATH_MAX, "%.*slabels%.*s.txt", at, path, image->folder_size + image->stem_size - rest,
                 path + rest);
        return access(found, F_OK) == 0;
    }
    return false;
}

static bool find_misplaced(const image_name *image, char found[PATH_MAX]) {
    static const char *const subfolders[] = {"", "labels/", "../labels/", "../Labels/", "../label/", "../annotations/"};
    if (exists_in_twin_folder(image, found)) return true;
    for (int i = 0; i < DC_COUNT(subfolders); i++)
        if (exists_near(image, subfolders[i], ".txt", found)) return true;
    if (exists_near(image, "", ".TXT", found)) return true;
    snprintf(found, PATH_MAX, "%s.txt", image->path);
    return access(found, F_OK) == 0;
}

static bool find_unconverted(const image_name *image, char found[PATH_MAX]) {
    return exists_near(image, "", ".xml", found) || exists_near(image, "../Annotations/", ".xml", found) ||
           exists_near(image, "", ".json", found);
}

static void report_missing(dc_list_review *list, const dc_listed_image *image, const char *wanted) {
    dc_findings *findings = &list->review->findings;
    const char *path = image->item->path;
    const char *name = basename(path);
    image_name parts = {
        .path = path, .folder_size = (int)(name - path), .stem_size = (int)(dc_extension_of(path) - name)};
    char found[PATH_MAX];
    if (errno != ENOENT)
        dc_findings_add(findings, DC_CODE_LABEL_MISSING, image->place,
                        "cannot read the label file %.200s: %s. Darknet takes the image for one with no objects",
                        wanted, strerror(errno));
    else if (find_misplaced(&parts, found))
        dc_findings_add(
            findings, DC_CODE_LABEL_MISSING, image->place,
            "Darknet looks for this image's labels in %.200s, but they are in %.200s, so it takes the image "
            "for one with no objects; move or link them there",
            wanted, found);
    else if (find_unconverted(&parts, found))
        dc_findings_add(findings, DC_CODE_LABEL_MISSING, image->place,
                        "Darknet looks for this image's labels in %.200s, and does not read %.200s; convert that to "
                        "lines of 'class x y width height'",
                        wanted, found);
    else
        dc_findings_add(&list->missing_findings, DC_CODE_LABEL_MISSING, image->place,
                        "the label file %.200s does not exist, so Darknet takes the image for one with no objects; if "
                        "it is one, make an empty file",
                        wanted);
}

void dc_review_label_file(dc_list_review *list, const dc_listed_image *image) {
    dc_review *review = list->review;
    dc_host host = review->network->options.host;
    if (!review->options.without_darknet && !dc_host_finds_labels(host, image->item->path))
        dc_findings_add(&review->findings, DC_CODE_LABEL_MISSING, image->place,
                        "Darknet does not know the extension '%.20s', so it finds no label file and takes the image "
                        "for one with no objects; rename it to .jpg or .png",
                        dc_extension_of(image->item->path));
    char *path = dc_host_label_path(host, image->item->path);
    dc_labels labels = {0};
    dc_status status =
        path ? dc_labels_read(path, review->summary.class_count, &review->findings, &labels) : DC_NO_MEMORY;
    if (status == DC_NO_MEMORY) review->findings.out_of_memory = true;
    if (status == DC_IO_ERROR) report_missing(list, image, path);
    dc_review_boxes(list, image, path, &labels);
    free(labels.items);
    free(path);
}
