/* What is said of images that cannot be read, and when they are too many to go on. */
#ifndef DC_DATA_IMAGES_SKIPPED_H
#define DC_DATA_IMAGES_SKIPPED_H

#include <darkconv/diagnostics.h>

/* `reason` is from dc_image_fault_text. */
static inline void dc_report_skipped(const char *path, const char *reason, dc_diagnostics *diagnostics) {
    dc_diagnostics_add(diagnostics, DC_WARNING, "image-skipped", path, "this file %s, and is skipped", reason);
}

/* More than half of the list; or, so that a long list fails early, 100 or more and three for each that was read. */
static inline bool dc_mostly_unreadable(int skipped, int read, int listed) {
    return skipped > listed / 2 || (skipped >= 100 && skipped / 3 >= read);
}

static inline void dc_report_mostly_unreadable(const char *list, int skipped, int read, dc_diagnostics *diagnostics) {
    dc_diagnostics_add(diagnostics, DC_ERROR, "image-skipped", list,
                       "most of the images cannot be read: %d of the %d that were tried", skipped, skipped + read);
}

#endif
