/* A classifier's image belongs to the one label that occurs in its path. */
#include "review.h"

#include <string.h>

static void report_two(dc_findings *findings, dc_place place, const char *first, const char *second) {
    const char *shorter = strlen(first) < strlen(second) ? first : second;
    const char *longer = shorter == first ? second : first;
    place.part = strstr(place.text, shorter);
    place.part_size = strlen(shorter);
    if (strstr(longer, shorter))
        dc_findings_add(findings, DC_CODE_CLASS_IN_PATH | DC_HARMLESS, place,
                        "the label \"%.60s\" is part of \"%.60s\", and Darknet finds a label by searching the path, so "
                        "this image matches both; make the labels unlike, as with _%.60s. or /%.60s/",
                        shorter, longer, shorter, shorter);
    else
        dc_findings_add(findings, DC_CODE_CLASS_IN_PATH | DC_HARMLESS, place,
                        "the path holds two labels, \"%.60s\" and \"%.60s\", and Darknet searches all of it, so this "
                        "image matches both; rename the folder or file, or make the labels longer",
                        first, second);
}

void dc_review_class_in_path(dc_list_review *list, const dc_listed_image *image) {
    const dc_list *labels = &list->review->names;
    dc_findings *findings = &list->review->findings;
    if (!labels->count) return;
    const char *text = image->item->text;
    int first = dc_next_class_in_path(labels, text, 0);
    if (first < 0) {
        dc_findings_add(findings, DC_CODE_CLASS_IN_PATH, image->place,
                        "no label of %.200s occurs in this path, so Darknet teaches the image as no class; put its "
                        "label, in the same letter case, in the name of the file or of its folder",
                        labels->file);
        return;
    }
    int second = dc_next_class_in_path(labels, text, first + 1);
    if (second >= 0) report_two(findings, image->place, labels->items[first].text, labels->items[second].text);
    dc_count_example(list, first);
    for (int other = second; other >= 0; other = dc_next_class_in_path(labels, text, other + 1))
        dc_count_example(list, other);
}
