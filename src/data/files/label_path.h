/* Where an image's label file is. Darknet finds it by rewriting the image's path. */
#ifndef DC_DATA_FILES_LABEL_PATH_H
#define DC_DATA_FILES_LABEL_PATH_H

#include <darkconv/network.h>

/* The path, to free(); null when out of memory. An extension that the host does not know becomes .txt as well. */
char *dc_host_label_path(dc_host host, const char *image_path);
/* The same by AlexeyAB's rule, which darkconv's own training follows. */
static inline char *dc_label_path(const char *image_path) { return dc_host_label_path(DC_HOST_ALEXEYAB, image_path); }

/* Whether the host knows the extension. If not, it reads the image itself as the label file. */
bool dc_host_finds_labels(dc_host host, const char *image_path);

/* The last dot of the file's name, or else the path's end. */
const char *dc_extension_of(const char *path);

#endif
