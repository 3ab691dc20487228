#include "data/images/task.h"
#include "train/predictor.h"

#include <darkconv/photo.h>

#include <stdlib.h>
#include <string.h>

static dc_fit fit_of(const dc_network *network, const dc_photo *photo) {
    dc_fit fit = dc_fit_for(network);
    return fit == DC_FIT_STRETCH && photo->letterbox ? DC_FIT_LETTERBOX : fit;
}

static dc_status read_file(dc_photo *photo, int channels, dc_diagnostics *diagnostics, dc_image *image) {
    dc_decode_options options = {.channels = channels, .ignore_exif = photo->ignore_exif};
    dc_image_fault fault = dc_image_load(photo->path, &options, image);
    if (fault != DC_IMAGE_FINE) {
        dc_diagnostics_add(diagnostics, DC_ERROR, "image-unreadable", photo->path, "this file %s",
                           dc_image_fault_text(fault));
        return DC_INVALID;
    }
    photo->width = image->width;
    photo->height = image->height;
    return DC_OK;
}

/* Resampling reads past the last pixel, so it cannot work in the caller's array. */
static dc_status copy_pixels(const dc_photo *photo, int channels, dc_diagnostics *diagnostics, dc_image *image) {
    if (!photo->pixels || photo->width < 1 || photo->height < 1 || photo->width > DC_MAX_IMAGE_PIXELS / photo->height) {
        dc_diagnostics_add(diagnostics, DC_ERROR, "image-unreadable", "photo",
                           "it needs a path, or from 1 to %d pixels", DC_MAX_IMAGE_PIXELS);
        return DC_INVALID;
    }
    if (!dc_image_create(photo->width, photo->height, channels, image)) return DC_NO_MEMORY;
    memcpy(image->pixels, photo->pixels, dc_image_bytes(image));
    return DC_OK;
}

static void swap_red_and_blue(dc_planes input) {
    size_t size = (size_t)input.width * (size_t)input.height;
    float *first = input.values, *last = input.values + 2 * size;
    for (size_t i = 0; i < size; i++) {
        float blue = first[i];
        first[i] = last[i];
        last[i] = blue;
    }
}

dc_status dc_photo_prepare(const dc_engine *engine, dc_photo *photo, float *input, dc_diagnostics *diagnostics) {
    const dc_network *network = dc_engine_network(engine);
    const dc_layer *net = dc_network_layer(network, -1);
    dc_planes planes = {.width = net->output.w, .height = net->output.h, .channels = net->output.c};
    planes.values = input;
    if (planes.channels != 1 && planes.channels != 3) {
        dc_layer_report(net, "channels", diagnostics, DC_ERROR, "unsupported", "a photo has 1 or 3 channels");
        return DC_UNSUPPORTED;
    }
    dc_image image = {0};
    dc_status status = photo->path ? read_file(photo, planes.channels, diagnostics, &image)
                                   : copy_pixels(photo, planes.channels, diagnostics, &image);
    if (status != DC_OK) return status;
    dc_image_fit(&image, fit_of(network, photo), planes);
    dc_image_free(&image);
    if (photo->bgr && !photo->path && planes.channels == 3) swap_red_and_blue(planes);
    return DC_OK;
}

dc_status dc_photo_find_objects(const dc_engine *engine, const dc_photo *photo, float confidence, float overlap,
                                dc_diagnostics *diagnostics, dc_photo_object **objects, size_t *count) {
    const dc_network *network = dc_engine_network(engine);
    dc_box_options options = {.confidence = confidence,
                              .overlap = overlap,
                              .letterbox = fit_of(network, photo) == DC_FIT_LETTERBOX,
                              .image_width = photo->width,
                              .image_height = photo->height};
    dc_detections found = {0};
    dc_status status = dc_find_boxes(engine, &options, &found);
    if (status == DC_UNSUPPORTED)
        dc_diagnostics_add(diagnostics, DC_ERROR, "unsupported", dc_network_name(network),
                           "it has no [yolo], [Gaussian_yolo] or [region] head to find boxes with");
    *objects = status == DC_OK ? calloc(found.count + 1, sizeof **objects) : NULL;
    *count = *objects ? found.count : 0;
    for (size_t i = 0; i < *count; i++) {
        const dc_detection *box = &found.items[i];
        (*objects)[i] = (dc_photo_object){.x = box->x,
                                          .y = box->y,
                                          .width = box->width,
                                          .height = box->height,
                                          .confidence = box->confidence,
                                          .class_index = box->class_index};
    }
    free(found.items);
    return status == DC_OK && !*objects ? DC_NO_MEMORY : status;
}

void dc_photo_objects_destroy(dc_photo_object *objects) { free(objects); }

int dc_photo_scores_layer(const dc_engine *engine) {
    const dc_network *network = dc_engine_network(engine);
    return dc_last_detection_head(network) ? -1 : dc_answer_layer(network)->index;
}
