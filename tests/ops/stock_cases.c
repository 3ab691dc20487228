#include "ops/stock_cases.h"

#include "layers/random.h"

#include <stdio.h>
#include <string.h>

/* The network's input is the grid, so anchors in pixels are also in cells. */
#define GRID .channels = 16, .height = 3, .width = 4, .truth = BOXES
#define YOLO "[yolo]\nclasses=3\nnum=3\nmask=0,2\nanchors=1,1, 3,1, 2,2\nmax=6\nignore_thresh=.3\n"
#define REGION "[region]\nclasses=3\nnum=2\nanchors=1,1.2, 2.2,1.8\nmax=6\nthresh=.3\n"
#define FLAT .channels = 3, .height = 2, .width = 2
/* Stock divides by the number of layers that have a width and a height. */
#define COPY "[activation]\nactivation=linear\n"

const stock_case stock_cases[] = {
    {"yolo_mse", GRID, .layers = YOLO},
    {"yolo_iou", GRID, .layers = YOLO "iou_loss=iou\niou_normalizer=.5\nobj_normalizer=.4\n"},
    {"yolo_giou", GRID, .layers = YOLO "iou_loss=giou\nscale_x_y=1.2\nlabel_smooth_eps=.1\n"},
    {"yolo_diou", GRID, .layers = YOLO "iou_loss=diou\nfocal_loss=1\nshow_details=0\n"},
    {"yolo_ciou", GRID, .layers = YOLO "iou_loss=ciou\niou_thresh=.213\niou_normalizer=.07\nmax_delta=.1\n"},
    {"yolo_new_coords", GRID, .unit_inputs = true,
     .layers = YOLO "iou_loss=ciou\nnew_coords=1\nscale_x_y=2\nobjectness_smooth=1\niou_thresh=.2\n"},
    {"yolo_class_weights", GRID,
     .layers = YOLO "counters_per_class=10,40,25\ncls_normalizer=.5\niou_thresh=.3\niou_thresh_kind=giou\n"},
    {"region_warm_up", GRID, .layers = REGION "softmax=1\nbias_match=1\nrescore=1\nobject_scale=5\n"},
    {"region", GRID, .seen = 12800, .layers = REGION "softmax=1\ncoord_scale=2\nnoobject_scale=.5\nclass_scale=3\n"},
    {"region_raw_classes", GRID, .seen = 12800, .layers = REGION "classfix=-1\n"},
    {"region_classfix", GRID, .layers = REGION "softmax=1\nclassfix=1\n"},
    {"region_focal", GRID, .seen = 12800, .layers = REGION "softmax=1\nclassfix=2\nfocal_loss=1\n"},
    {"softmax", FLAT, .truth = ONE_HOT, .layers = "[softmax]\n"},
    {"softmax_smoothed_groups", FLAT, .truth = SMOOTHED, .layers = "[softmax]\ngroups=3\n"},
    {"softmax_then_cost", FLAT, .truth = ONE_HOT, .layers = "[softmax]\n[cost]\n"},
    {"softmax_noloss_then_cost", FLAT, .truth = ONE_HOT, .layers = "[softmax]\nnoloss=1\n[cost]\n"},
    {"softmax_temperature", .channels = 3, .height = 2, .width = 5, .layers = "[softmax]\ntemperature=2.5\n"},
    {"cost", FLAT, .truth = TARGETS, .layers = COPY "[cost]\nscale=.5\n"},
    {"cost_smooth", FLAT, .truth = TARGETS, .layers = COPY "[cost]\ntype=smooth\n"},
    {"cost_masked", FLAT, .truth = MASKED_TARGETS, .layers = COPY "[cost]\ntype=masked\n"},
    {"gaussian_yolo", .channels = 22, .height = 2, .width = 3,
     .layers = "[Gaussian_yolo]\nclasses=2\nnum=2\nmask=0,1\nanchors=1,1, 2,2\nscale_x_y=1.1\n"},
    {"detection", .channels = 13, .height = 2, .width = 2,
     .layers = COPY "[detection]\nclasses=3\ncoords=4\nside=2\nnum=2\nsoftmax=1\n"},
    {"reorg", .channels = 8, .height = 2, .width = 4, .layers = "[reorg]\nstride=2\n"},
    {"reorg_reverse", .channels = 8, .height = 2, .width = 3, .layers = "[reorg]\nstride=2\nreverse=1\n"},
    {"reorg3d", .channels = 2, .height = 6, .width = 3, .layers = "[reorg3d]\nstride=3\n"},
    {"reorg3d_reverse", .channels = 16, .height = 2, .width = 2, .layers = "[reorg3d]\nstride=2\nreverse=1\n"},
    {"crop", .channels = 3, .height = 5, .width = 6, .layers = "[crop]\ncrop_height=2\ncrop_width=3\nflip=1\n"},
    {"normalization", .channels = 7, .height = 2, .width = 2, .layers = "[normalization]\nsize=4\nalpha=.1\nkappa=2\n"},
};
const int stock_case_count = sizeof stock_cases / sizeof *stock_cases;

/* The first image is full, and the second has three boxes. Each image's second box is in the cell of its first. */
static void draw_boxes(float *truth, int image) {
    for (int i = 0; i < (image == 0 ? STOCK_BOXES : 3); i++) {
        float *box = truth + (ptrdiff_t)6 * i;
        box[0] = i == 1 ? truth[0] : random_between(0.05F, 0.95F);
        box[1] = i == 1 ? truth[1] : random_between(0.05F, 0.95F);
        box[2] = i == 1 ? truth[2] * 1.1F : random_between(0.15F, 0.7F);
        box[3] = i == 1 ? truth[3] : random_between(0.2F, 0.8F);
        box[4] = (float)(i % 3);
        box[5] = (float)i;
    }
}

static void draw_truth(stock_truth kind, float *truth, int count, int image) {
    if (kind == BOXES) draw_boxes(truth, image);
    if (kind == SMOOTHED) random_fill(truth, (size_t)count, 0.01F, 0.01F);
    if (kind == ONE_HOT || kind == SMOOTHED) truth[random_int(0, count - 1)] = kind == SMOOTHED ? 0.89F : 1;
    if (kind == TARGETS || kind == MASKED_TARGETS) random_fill(truth, (size_t)count, -2, 2);
    if (kind == MASKED_TARGETS) truth[image] = truth[5] = -1234;
}

void stock_data_for(const stock_case *c, stock_data *data) {
    memset(data, 0, sizeof *data);
    snprintf(data->cfg, sizeof data->cfg, "[net]\nbatch=%d\nsubdivisions=1\nchannels=%d\nheight=%d\nwidth=%d\n%s",
             STOCK_BATCH, c->channels, c->height, c->width, c->layers);
    random_seed((unsigned)strlen(c->name));
    data->input_floats = c->channels * c->height * c->width;
    data->truth_floats = c->truth == BOXES ? 6 * STOCK_BOXES : data->input_floats;
    random_fill(data->input, (size_t)STOCK_BATCH * (size_t)data->input_floats, c->unit_inputs ? 0.1F : -1.2F, 0.9F);
    for (int image = 0; image < STOCK_BATCH; image++)
        draw_truth(c->truth, data->truth + (ptrdiff_t)image * data->truth_floats, data->truth_floats, image);
}
