/* An image's boxes, each of which is well formed: whether they make sense together, and for this network. */
#include "review.h"

#include "parser/model.h"

#include <math.h>
#include <stdlib.h>

/* A box may overshoot an edge by this share of the image, or by this many of its pixels, from rounding alone. */
static const double EDGE_SHARE = 0.01;
static const double EDGE_PIXELS = 1.5;

static int order_of(float a, float b) { return (a > b) - (a < b); }

static int compare_boxes(const dc_label *a, const dc_label *b) {
    const int orders[] = {(a->class_index > b->class_index) - (a->class_index < b->class_index), order_of(a->x, b->x),
                          order_of(a->y, b->y), order_of(a->width, b->width), order_of(a->height, b->height)};
    for (int i = 0; i < DC_COUNT(orders); i++)
        if (orders[i]) return orders[i];
    return 0;
}

static int by_box_then_line(const void *left, const void *right) {
    const dc_label *a = left;
    const dc_label *b = right;
    int order = compare_boxes(a, b);
    return order ? order : a->line - b->line;
}

/* Sorts the labels. */
static void check_repeats(dc_findings *findings, const char *path, dc_labels *labels) {
    if (labels->count > 1) qsort(labels->items, (size_t)labels->count, sizeof *labels->items, by_box_then_line);
    for (int i = 1; i < labels->count; i++) {
        const dc_label *label = &labels->items[i];
        if (compare_boxes(label - 1, label) != 0) continue;
        dc_findings_add(findings, DC_CODE_LABEL_BOX, (dc_place){.file = path, .line = label->line},
                        "this box repeats that of line %d, and in scoring one of the two always counts as missed; "
                        "remove it",
                        label[-1].line);
    }
}

static double slack_of(int pixels) { return pixels ? fmax(EDGE_SHARE, EDGE_PIXELS / pixels) : EDGE_SHARE; }

static void note_habits(dc_list_review *list, const dc_listed_image *image, dc_place place, const dc_label *box) {
    double slack_x = slack_of(image->width);
    double slack_y = slack_of(image->height);
    dc_box_habits *habits = &list->habits;
    habits->count++;
    habits->like_corners +=
        box->width > box->x && box->height > box->y && box->width <= 1 + slack_x && box->height <= 1 + slack_y;
    habits->like_top_left += box->x + box->width <= 1 + slack_x && box->y + box->height <= 1 + slack_y;
    double past_x = fabs(box->x - 0.5) + box->width / 2 - 0.5;
    double past_y = fabs(box->y - 0.5) + box->height / 2 - 0.5;
    if (past_x <= slack_x && past_y <= slack_y) return;
    habits->past_edge++;
    dc_findings_add(&list->edge_findings, DC_CODE_LABEL_BOX, place,
                    "the box reaches past the image's edge by %.0f%% of its side, and Darknet cuts it there; x and y "
                    "are the centre, and all four are fractions of the image",
                    100 * fmax(past_x, past_y));
}

void dc_review_box_habits(dc_list_review *list) {
    enum { FEWEST_FOR_TOP_LEFT = 3 };
    const dc_box_habits *habits = &list->habits;
    dc_findings *edges = &list->edge_findings;
    dc_findings *findings = &list->review->findings;
    /* True centres and sizes rarely pass an edge, and are never all of one other form as well. */
    bool corners = habits->like_corners == habits->count && habits->past_edge * 5 >= habits->count;
    bool top_left = habits->like_top_left == habits->count && habits->past_edge * 20 >= habits->count &&
                    habits->past_edge >= FEWEST_FOR_TOP_LEFT;
    if (!habits->past_edge || !(corners || top_left)) {
        dc_findings_move(edges, findings);
        return;
    }
    dc_place place = dc_findings_first_place(edges);
    dc_findings whole_list = {0};
    dc_findings_add(&whole_list, DC_CODE_LABEL_UNITS, place,
                    "the boxes of %.200s seem to be given by %s: all %lld fit that, and as centres and sizes, which is "
                    "how Darknet reads them, %lld reach past the image's edge. Write %s",
                    list->list.file, corners ? "their corners" : "their top left corner and size",
                    (long long)habits->count, (long long)habits->past_edge,
                    corners ? "x = (left + right) / 2 and width = right - left, and likewise down"
                            : "x = left + width / 2 and y = top + height / 2");
    dc_review_report(list->review, &whole_list, 0);
    dc_findings_report(edges, (dc_findings_rules){0}, NULL);
}

/* The image's sides, in pixels of the network's input. */
static dc_box_size size_at_input(const dc_network *network, const dc_listed_image *image) {
    const dc_layer *net = dc_network_layer(network, -1);
    dc_box_size input = {.width = (float)net->output.w, .height = (float)net->output.h};
    if (!dc_layer_int(net, "letter_box") || !image->width || !image->height) return input;
    float scale = fminf(input.width / (float)image->width, input.height / (float)image->height);
    return (dc_box_size){.width = scale * (float)image->width, .height = scale * (float)image->height};
}

static void keep_size(dc_review *review, dc_box_size size) {
    size_t count = (size_t)review->summary.boxes;
    if (count == review->size_capacity) {
        dc_box_size *sizes = realloc(review->sizes, (2 * count + 64) * sizeof *sizes);
        if (!sizes) {
            review->findings.out_of_memory = true;
            return;
        }
        review->sizes = sizes;
        review->size_capacity = 2 * count + 64;
    }
    review->sizes[review->summary.boxes++] = size;
}

static void check_for_training(dc_review *review, const dc_listed_image *image, const char *path,
                               const dc_labels *labels) {
    dc_box_size whole = size_at_input(review->network, image);
    for (int i = 0; i < labels->count && whole.width > 0; i++) {
        const dc_label *box = &labels->items[i];
        dc_box_size size = {.width = fminf(box->width, 1) * whole.width,
                            .height = fminf(box->height, 1) * whole.height};
        keep_size(review, size);
        if (size.width < 1 || size.height < 1)
            dc_findings_add(&review->findings, DC_CODE_LABEL_TINY, (dc_place){.file = path, .line = box->line},
                            "the box is %.2g x %.2g pixels at the network's input, and Darknet drops any below one; "
                            "raise width and height, or cut the images into tiles",
                            size.width, size.height);
    }
    dc_setup_summary *summary = &review->summary;
    summary->background_images += !labels->count;
    if (labels->count > summary->most_boxes) summary->most_boxes = labels->count;
    int most = dc_layer_int(review->head, "max");
    if (labels->count > most && most > 0 && !review->raises_max)
        dc_findings_add(&review->findings, DC_CODE_LABEL_COUNT, (dc_place){.file = path},
                        "it has %d boxes, but the heads have max=%d, so Darknet teaches the rest as background; raise "
                        "max in every head, as 'darkconv edit --data' does",
                        labels->count, most);
}

void dc_review_boxes(dc_list_review *list, const dc_listed_image *image, const char *path, dc_labels *labels) {
    for (int i = 0; i < labels->count; i++) {
        const dc_label *box = &labels->items[i];
        dc_count_example(list, box->class_index);
        note_habits(list, image, (dc_place){.file = path, .line = box->line}, box);
    }
    if (list->trains) check_for_training(list->review, image, path, labels);
    check_repeats(&list->review->findings, path, labels);
}
