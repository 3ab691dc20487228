#include "layers/head.h"

#include "layers/kernels.h"
#include "layers/split.h"

typedef struct head_job {
    dc_head head;
    size_t entries;
    const float *x;
    float *y;
    bool new_coords, softmax;
    float scale_x_y;
} head_job;

/* An item is one entry of one anchor. The objectness and the classes go as one run. */
static void yolo_planes(const void *data, size_t first, size_t end) {
    const head_job *job = data;
    for (size_t planes; first < end; first += planes) {
        size_t entry = first % job->entries, at = first * job->head.cells;
        planes = entry < DC_OBJECTNESS ? 1 : dc_smaller(job->entries - entry, end - first);
        size_t count = planes * job->head.cells;
        float factor = entry <= DC_BOX_Y ? job->scale_x_y : 1, offset = (1 - factor) / 2;
        if (job->new_coords || entry == DC_BOX_W || entry == DC_BOX_H) {
            dc_spans()->scale(job->y + at, job->x + at, factor, count, DC_OVERWRITE);
            if (offset != 0) dc_spans()->fill(job->y + at, offset, count, DC_ACCUMULATE);
        } else {
            dc_heads()->logistic(job->y + at, job->x + at, factor, offset, count);
        }
    }
}

void dc_yolo_activate(const dc_head *head, bool new_coords, float scale_x_y, const float *x, float *y) {
    head_job job = {.head = *head,
                    .entries = DC_FIRST_CLASS + head->classes,
                    .x = x,
                    .y = y,
                    .new_coords = new_coords,
                    .scale_x_y = scale_x_y};
    dc_split(head->images * head->anchors * job.entries, 4 * head->cells, yolo_planes, &job);
}

/* An item is one entry of one anchor: x, its spread, y, its spread, w, and so on. */
static void gaussian_planes(const void *data, size_t first, size_t end) {
    const head_job *job = data;
    size_t cells = job->head.cells;
    for (size_t plane = first; plane < end; plane++) {
        size_t entry = plane % job->entries;
        size_t mean_of = entry % 2 ? DC_OBJECTNESS : entry / 2; /* a spread is treated as the objectness is */
        float factor = mean_of <= DC_BOX_Y ? job->scale_x_y : 1;
        if (mean_of == DC_BOX_W || mean_of == DC_BOX_H)
            dc_spans()->scale(job->y + plane * cells, job->x + plane * cells, 1, cells, DC_OVERWRITE);
        else
            dc_heads()->logistic(job->y + plane * cells, job->x + plane * cells, factor, (1 - factor) / 2, cells);
    }
}

void dc_gaussian_yolo_activate(const dc_head *head, float scale_x_y, const float *x, float *y) {
    head_job job = {
        .head = *head, .entries = DC_GAUSSIAN_FIRST_CLASS + head->classes, .x = x, .y = y, .scale_x_y = scale_x_y};
    dc_split(head->images * head->anchors * job.entries, 4 * head->cells, gaussian_planes, &job);
}

/* An item is one cell of one image. */
static void region_cells(const void *data, size_t first, size_t end) {
    const head_job *job = data;
    const dc_head_kernels *kernels = dc_heads();
    size_t cells = job->head.cells, channels = job->head.anchors * job->entries;
    for (size_t i = first; i < end; i++) {
        const float *x = job->x + i / cells * channels * cells + i % cells;
        float *y = job->y + i * channels;
        for (size_t c = 0; c < channels; c++) y[c] = x[c * cells];
        for (float *box = y; box < y + channels; box += job->entries) {
            kernels->logistic(box + DC_OBJECTNESS, box + DC_OBJECTNESS, 1, 0, 1);
            if (job->softmax) kernels->softmax(box + DC_FIRST_CLASS, job->head.classes);
        }
    }
}

void dc_region_activate(const dc_head *head, bool softmax, const float *x, float *y) {
    head_job job = {.head = *head, .entries = DC_FIRST_CLASS + head->classes, .x = x, .y = y, .softmax = softmax};
    dc_split(head->images * head->cells, 16 * head->anchors * job.entries, region_cells, &job);
}
