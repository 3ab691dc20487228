#include "train/predictor.h"

#include "base/integers.h"
#include "base/parallel.h"
#include "data/images/skipped.h"
#include "data/images/task.h"

#include <stdlib.h>

dc_fit dc_fit_for(const dc_network *network) {
    if (!dc_last_detection_head(network)) return DC_FIT_CENTRE_CROP;
    return dc_layer_int(dc_network_layer(network, -1), "letter_box") ? DC_FIT_LETTERBOX : DC_FIT_STRETCH;
}

void dc_top_classes(const float *scores, int count, int top, int *classes) {
    for (int i = 0; i < count; i++) {
        int place = (int)dc_min(i, top);
        for (; place > 0 && scores[i] > scores[classes[place - 1]]; place--)
            if (place < top) classes[place] = classes[place - 1];
        if (place < top) classes[place] = i;
    }
}

typedef struct slot {
    dc_image_fault fault;
    const char *reason;
    int width, height;
} slot;

/* Files are decoded a group at a time, by the threads that then run the network, so that the two never compete for a
 * core. Meanwhile the system reads the next group from the disk. */
typedef struct group {
    const dc_predict_job *job;
    dc_fit fit;
    int first, capacity;
    dc_planes inputs; /* the first of `capacity` */
    slot *slots;
} group;

static dc_planes input_of(const group *files, ptrdiff_t i) {
    dc_planes input = files->inputs;
    input.values += i * dc_planes_floats(input);
    return input;
}

static void prepare(const void *context, ptrdiff_t i) {
    const group *files = context;
    const dc_list *list = files->job->files;
    ptrdiff_t index = files->first + i;
    if (index + files->capacity < list->count) dc_image_read_ahead(list->items[index + files->capacity].path);
    dc_decode_options options = {.channels = files->inputs.channels, .ignore_exif = files->job->ignore_exif};
    dc_image image;
    dc_image_fault fault = dc_image_load(list->items[index].path, &options, &image);
    files->slots[i] =
        (slot){.fault = fault, .reason = dc_image_fault_text(fault), .width = image.width, .height = image.height};
    if (fault == DC_IMAGE_FINE) dc_image_fit(&image, files->fit, input_of(files, i));
    dc_image_free(&image);
}

static dc_status predict(dc_engine *engine, const group *files, int i, dc_detections *boxes,
                         dc_diagnostics *diagnostics) {
    const dc_predict_job *job = files->job;
    dc_status status = dc_engine_predict(engine, input_of(files, i).values, diagnostics);
    if (status != DC_OK) return status;
    dc_prediction prediction = {
        .file = &job->files->items[files->first + i], .width = files->slots[i].width, .height = files->slots[i].height};
    if (files->fit == DC_FIT_CENTRE_CROP) {
        const dc_layer *answer = dc_answer_layer(dc_engine_network(engine));
        prediction.scores = dc_engine_output(engine, answer->index);
        prediction.score_count = answer->output.c * answer->output.h * answer->output.w;
    } else {
        dc_box_options options = {.confidence = job->confidence,
                                  .overlap = job->overlap,
                                  .letterbox = files->fit == DC_FIT_LETTERBOX,
                                  .image_width = prediction.width,
                                  .image_height = prediction.height};
        status = dc_find_boxes(engine, &options, boxes);
        prediction.boxes = boxes;
    }
    return status == DC_OK ? job->handle(job->context, &prediction) : status;
}

static dc_status run_groups(dc_engine *engine, dc_predict_job *job, group *files, dc_diagnostics *diagnostics) {
    const dc_list *list = job->files;
    dc_detections boxes = {0};
    dc_status status = DC_OK;
    for (; files->first < list->count && status == DC_OK; files->first += files->capacity) {
        int count = (int)dc_min(files->capacity, list->count - files->first);
        dc_parallel(dc_default_threads(), count, prepare, files);
        for (int i = 0; i < count && status == DC_OK; i++) {
            if (files->slots[i].fault == DC_IMAGE_FINE) {
                job->read++;
                status = predict(engine, files, i, &boxes, diagnostics);
            } else {
                job->skipped++;
                dc_report_skipped(list->items[files->first + i].path, files->slots[i].reason, diagnostics);
            }
        }
        if (status == DC_OK && dc_mostly_unreadable(job->skipped, job->read, list->count)) {
            dc_report_mostly_unreadable(list->file, job->skipped, job->read, diagnostics);
            status = DC_INVALID;
        }
    }
    free(boxes.items);
    return status;
}

dc_status dc_predict_files(dc_engine *engine, dc_predict_job *job, dc_diagnostics *diagnostics) {
    enum { FILES_PER_THREAD = 4, MOST_FILES = 64 };
    dc_status status = dc_check_image_input(dc_engine_network(engine), diagnostics);
    int answer = dc_answer_layer(dc_engine_network(engine))->index;
    dc_engine_setup setup = {.width = job->width, .height = job->height, .outputs = &answer, .output_count = 1};
    if (status == DC_OK) status = dc_engine_plan(engine, &setup, diagnostics);
    if (status != DC_OK) return status;

    const dc_network *network = dc_engine_network(engine);
    dc_shape input = dc_network_layer(network, -1)->output;
    group files = {.job = job,
                   .fit = dc_fit_for(network),
                   .capacity = (int)dc_min(FILES_PER_THREAD * dc_default_threads(), MOST_FILES),
                   .inputs = {.width = input.w, .height = input.h, .channels = input.c}};
    if (job->letterbox && files.fit == DC_FIT_STRETCH) files.fit = DC_FIT_LETTERBOX;
    files.inputs.values = malloc(files.capacity * dc_planes_floats(files.inputs) * sizeof(float));
    slot slots[MOST_FILES];
    files.slots = slots;
    status = files.inputs.values ? run_groups(engine, job, &files, diagnostics) : DC_NO_MEMORY;
    free(files.inputs.values);
    return status;
}
