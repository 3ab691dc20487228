/* Files with one item on each line: lists of images, and the names of classes. */
#ifndef DC_DATA_FILES_LISTS_H
#define DC_DATA_FILES_LISTS_H

#include "findings.h"

enum { DC_MAX_LIST_MEGABYTES = 1024 };

typedef struct dc_list_item {
    const char *text; /* as it was meant: with no space or quotes around it, and a path with / for \ */
    const char *path; /* of an image: `text`, as it is opened from the current folder */
    int line;
} dc_list_item;

/* Blank lines are left out. */
typedef struct dc_list {
    char *file;
    dc_list_item *items;
    int count;
    int lines;       /* blank ones too, which is how Darknet counts names */
    int first_blank; /* that line's number, or 0 */
    char *text, *paths;
} dc_list;

/* The readers return:
 *   DC_OK           even with findings
 *   DC_IO_ERROR     errno has the cause, and there is no finding
 *   DC_INVALID      it is not text;  DC_UNSUPPORTED  it is too large;  both with a finding
 * *out is empty unless DC_OK. */

/* Relative paths start from `folder`, which is "" or ends with a slash: see dc_data_file. Where they lead to images
 * only from the list's own folder or the one above, that is taken, with a finding. */
dc_status dc_image_list_read(const char *path, const char *folder, dc_findings *findings, dc_list *out);

/* A detector's names are only shown. A classifier's labels are looked for in paths, so every byte counts. */
dc_status dc_names_read(const char *path, bool are_labels, dc_findings *findings, dc_list *out);

void dc_list_free(dc_list *list);

/* The first class from `from` on whose label occurs in an image's `text`, or -1. Darknet trains the image as every
 * class that does. */
int dc_next_class_in_path(const dc_list *labels, const char *text, int from);

#endif
