#include "train/boxes.h"

#include "data/images/fit.h"
#include "data/images/task.h"
#include "layers/box_formulas.h"

#include <stdlib.h>
#include <string.h>

bool dc_detections_add(dc_detections *list, dc_detection detection) {
    if (list->count == list->capacity) {
        size_t capacity = 2 * list->capacity + 64;
        dc_detection *items = reallocarray(list->items, capacity, sizeof *items);
        if (!items) return false;
        list->items = items;
        list->capacity = capacity;
    }
    list->items[list->count++] = detection;
    return true;
}

/* How one head lays out and means its outputs. */
typedef struct head {
    dc_layer_type type;
    int columns, rows, classes;
    int objectness;                            /* its place among an anchor's values; the classes follow */
    ptrdiff_t per_anchor, per_cell, per_value; /* steps through the output */
    float anchor_unit_x, anchor_unit_y;        /* the fraction of the image that an anchor of 1 stands for */
    bool new_coords;
    float corner;           /* from the point that is predicted to the centre, in widths and heights */
    float least_objectness; /* classfix=-1 */
} head;

static head head_of(const dc_layer *layer, dc_shape input) {
    head it = {.type = layer->type,
               .columns = layer->input.w,
               .rows = layer->input.h,
               .classes = dc_layer_int(layer, "classes"),
               .objectness = layer->type == DC_LAYER_GAUSSIAN_YOLO ? 8 : 4};
    ptrdiff_t cells = (ptrdiff_t)it.columns * it.rows, values = it.objectness + 1 + it.classes;
    if (layer->type == DC_LAYER_REGION) {
        it.per_anchor = values;
        it.per_cell = layer->input.c;
        it.per_value = 1;
        it.anchor_unit_x = 1 / (float)it.columns;
        it.anchor_unit_y = 1 / (float)it.rows;
        it.least_objectness = dc_layer_int(layer, "classfix") == -1 ? 0.5F : 0;
        return it;
    }
    it.per_anchor = values * cells;
    it.per_cell = 1;
    it.per_value = cells;
    it.anchor_unit_x = 1 / (float)input.w;
    it.anchor_unit_y = 1 / (float)input.h;
    it.new_coords = dc_layer_int(layer, "new_coords");
    const char *point = dc_layer_string(layer, "yolo_point");
    if (point && strcmp(point, "center") != 0) it.corner = strcmp(point, "left_top") == 0 ? 0.5F : -0.5F;
    return it;
}

static float logistic(float x) { return 1 / (1 + expf(-x)); }

/* A Gaussian head follows each of the four with its uncertainty, which lowers the confidence. */
static dc_detection decode(const head *it, const float *values, int cell, const float anchor[2]) {
    bool gaussian = it->type == DC_LAYER_GAUSSIAN_YOLO;
    float raw[4], uncertainty = 0;
    for (int i = 0; i < 4; i++) {
        raw[i] = values[(gaussian ? 2 * i : i) * it->per_value];
        if (gaussian) uncertainty += values[(2 * i + 1) * it->per_value] / 4;
        if (i < 2 && it->type == DC_LAYER_REGION) raw[i] = logistic(raw[i]);
        if (i >= 2) raw[i] = it->new_coords ? 4 * raw[i] * raw[i] : expf(raw[i]);
    }
    int column = cell % it->columns, row = cell / it->columns;
    dc_detection box = {.width = raw[2] * anchor[0] * it->anchor_unit_x,
                        .height = raw[3] * anchor[1] * it->anchor_unit_y,
                        .confidence = values[it->objectness * it->per_value] * (1 - uncertainty)};
    box.x = ((float)column + raw[0]) / (float)it->columns + it->corner * box.width;
    box.y = ((float)row + raw[1]) / (float)it->rows + it->corner * box.height;
    return box;
}

static void find_anchor(const dc_layer *layer, int slot, float anchor[2]) {
    const double *mask, *anchors;
    int index = slot < dc_layer_list(layer, "mask", &mask) ? (int)mask[slot] : slot;
    int count = dc_layer_list(layer, "anchors", &anchors);
    for (int i = 0; i < 2; i++) anchor[i] = index >= 0 && 2 * index + i < count ? (float)anchors[2 * index + i] : 0.5F;
}

static bool add_head(const head *it, const dc_layer *layer, const float *output, float least, dc_detections *out) {
    int slots = layer->input.c / (it->objectness + 1 + it->classes);
    for (int slot = 0; slot < slots; slot++) {
        float anchor[2];
        find_anchor(layer, slot, anchor);
        for (int cell = 0; cell < it->columns * it->rows; cell++) {
            const float *values = output + slot * it->per_anchor + cell * it->per_cell;
            float objectness = values[it->objectness * it->per_value];
            if (!(objectness > least) || objectness < it->least_objectness) continue;
            dc_detection box = decode(it, values, cell, anchor);
            if (!isfinite(box.x + box.y + box.width + box.height)) continue;
            for (int c = 0; c < it->classes; c++) {
                dc_detection found = box;
                found.confidence *= values[(it->objectness + 1 + c) * it->per_value];
                found.class_index = c;
                if (found.confidence > least && !dc_detections_add(out, found)) return false;
            }
        }
    }
    return true;
}

static void remove_bars(const dc_box_options *options, dc_shape input, dc_detections *list) {
    dc_rectangle place = dc_fit_place(DC_FIT_LETTERBOX, options->image_width, options->image_height, input.w, input.h);
    float across = (float)input.w / (float)place.width, down = (float)input.h / (float)place.height;
    for (size_t i = 0; i < list->count; i++) {
        dc_detection *box = &list->items[i];
        box->x = (box->x - 0.5F) * across + 0.5F;
        box->y = (box->y - 0.5F) * down + 0.5F;
        box->width *= across;
        box->height *= down;
    }
}

static dc_box_pair pair_of(const dc_detection *a, const dc_detection *b) {
    return dc_box_pair_of((dc_box){.x = a->x, .y = a->y, .w = a->width, .h = a->height},
                          (dc_box){.x = b->x, .y = b->y, .w = b->width, .h = b->height});
}

float dc_detection_overlap(const dc_detection *a, const dc_detection *b) {
    bool apart = 2 * fabsf(a->x - b->x) >= a->width + b->width || 2 * fabsf(a->y - b->y) >= a->height + b->height;
    return apart ? 0 : dc_box_iou(pair_of(a, b));
}

/* greedynms and diounms take the distance between the centres, to this power, off the overlap. Others give NaN. */
static float distance_exponent(const dc_layer *layer) {
    const char *kind = dc_layer_string(layer, "nms_kind");
    if (kind && strcmp(kind, "greedynms") == 0) return 0.6F;
    return kind && strcmp(kind, "diounms") == 0 ? (float)dc_layer_float(layer, "beta_nms") : NAN;
}

static bool suppresses(const dc_detection *a, const dc_detection *b, float most, float exponent) {
    float overlap = dc_detection_overlap(a, b);
    if (overlap <= most || isnan(exponent)) return overlap > most;
    dc_box_pair pair = pair_of(a, b);
    float distance = pair.x.distance * pair.x.distance + pair.y.distance * pair.y.distance;
    return overlap - powf(distance / (pair.x.hull * pair.x.hull + pair.y.hull * pair.y.hull), exponent) > most;
}

static int surest_first(const void *first, const void *second) {
    const dc_detection *a = first, *b = second;
    return (a->confidence < b->confidence) - (a->confidence > b->confidence);
}

static int by_class(const void *first, const void *second) {
    const dc_detection *a = first, *b = second;
    return a->class_index != b->class_index ? a->class_index - b->class_index : surest_first(a, b);
}

static void suppress(dc_detections *list, float most, float exponent) {
    dc_detection *items = list->items;
    qsort(items, list->count, sizeof *items, by_class);
    size_t kept = 0, first_of_class = 0;
    for (size_t i = 0; i < list->count; i++) {
        if (kept > 0 && items[kept - 1].class_index != items[i].class_index) first_of_class = kept;
        size_t surer = first_of_class;
        while (surer < kept && !suppresses(&items[surer], &items[i], most, exponent)) surer++;
        if (surer == kept) items[kept++] = items[i];
    }
    list->count = kept;
    qsort(items, kept, sizeof *items, surest_first);
}

dc_status dc_find_boxes(const dc_engine *engine, const dc_box_options *options, dc_detections *out) {
    out->count = 0;
    const dc_network *network = dc_engine_network(engine);
    const dc_layer *last = dc_last_detection_head(network);
    if (!last || last->type == DC_LAYER_DETECTION) return DC_UNSUPPORTED;
    dc_shape input = dc_network_layer(network, -1)->output;
    for (int i = 0; i <= last->index; i++) {
        const dc_layer *layer = dc_network_layer(network, i);
        if (layer->type != DC_LAYER_YOLO && layer->type != DC_LAYER_GAUSSIAN_YOLO && layer->type != DC_LAYER_REGION)
            continue;
        const float *output = dc_engine_output(engine, i);
        if (!output) return DC_INVALID;
        output += (ptrdiff_t)options->batch_index * layer->input.c * layer->input.h * layer->input.w;
        head it = head_of(layer, input);
        if (!add_head(&it, layer, output, options->confidence, out)) return DC_NO_MEMORY;
    }
    if (options->letterbox) remove_bars(options, input, out);
    if (out->count > 0) suppress(out, options->overlap, distance_exponent(last));
    return DC_OK;
}
