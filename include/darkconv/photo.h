/* One photo through an engine: Darknet's preparation before dc_engine_predict, and its boxes or classes after. */
#ifndef DARKCONV_PHOTO_H
#define DARKCONV_PHOTO_H

#include <darkconv/engine.h>

DC_BEGIN_DECLS

typedef struct dc_photo {
    const char *path;            /* an image file; or null, with */
    const unsigned char *pixels; /* [height, width, the network's channels] */
    int width, height;           /* dc_photo_prepare sets these for a file */
    bool bgr;                    /* the pixels have blue first, as OpenCV's do */
    bool letterbox;              /* for a detector, even without letter_box=1 */
    bool ignore_exif;            /* leave a JPEG as stored, not turned upright */
} dc_photo;

/* Writes one image of the engine's planned size, as `darknet detector test` or `classifier predict` would. */
DC_API dc_status dc_photo_prepare(const dc_engine *engine, dc_photo *photo, float *input, dc_diagnostics *diagnostics);

/* The centre and the size are fractions of the photo's sides. A box of two classes is two objects. */
typedef struct dc_photo_object {
    float x, y, width, height;
    float confidence;
    int class_index;
} dc_photo_object;

/* The objects that the last pass found in its first image, which was this photo, surest first. An object needs more
 * than `confidence`, and is suppressed by a surer one of its class that overlaps it by more than `overlap`. */
DC_API dc_status dc_photo_find_objects(const dc_engine *engine, const dc_photo *photo, float confidence, float overlap,
                                       dc_diagnostics *diagnostics, dc_photo_object **objects, size_t *count);
DC_API void dc_photo_objects_destroy(dc_photo_object *objects);

/* The layer whose output is a classifier's scores; -1 for a detector. */
DC_API int dc_photo_scores_layer(const dc_engine *engine);

DC_END_DECLS

#endif
