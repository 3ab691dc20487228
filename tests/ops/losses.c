/* The losses on bad labels, and what the heads refuse. Their values are checked in stock.c. */
#include "ops/trial.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

enum { CLASSES = 3, ANCHORS = 2, RECORD = 6, OUTPUTS = ANCHORS * (5 + CLASSES) * 13 * 7 };

static trial head_trial(dc_layer_type type) {
    static const float anchors[] = {2, 3, 4, 2};
    static const int mask[] = {1, 0};
    dc_shape shape = {.c = ANCHORS * (5 + CLASSES), .h = 13, .w = 7};
    trial t = {.layer = {.type = type, .shape = shape}, .inputs = {shape}, .batch = 1};
    if (type == DC_LAYER_REGION) {
        dc_region_keys keys = {.thresh = 0.5F, .coord_scale = 1, .object_scale = 5, .class_scale = 1, .classfix = 1};
        t.layer.options.region = (dc_region_options){
            .classes = CLASSES, .num = ANCHORS, .max = 5, .coords = 4, .anchors = anchors, .loss = keys};
    } else {
        t.layer.options.yolo = (dc_yolo_options){.classes = CLASSES,
                                                 .num = ANCHORS,
                                                 .anchors = anchors,
                                                 .mask = mask,
                                                 .max = 5,
                                                 .scale_x_y = 1,
                                                 .ignore_thresh = 0.5F,
                                                 .truth_thresh = 1,
                                                 .iou_thresh = 1,
                                                 .iou_normalizer = 1,
                                                 .obj_normalizer = 1,
                                                 .max_delta = FLT_MAX};
    }
    return t;
}

/* The truth has exactly the room that it claims, which is less than the layer's `max`. */
static dc_loss_report loss_for(trial *t, const float *records, int count) {
    random_seed(1);
    float *x = random_values(OUTPUTS);
    float *y = random_values(OUTPUTS);
    float *truth = malloc((size_t)count * RECORD * sizeof *truth);
    t->data.truth = memcpy(truth, records, (size_t)count * RECORD * sizeof *truth);
    t->data.truth_floats = count * RECORD;
    dc_loss_report report = run_forward(t, x, y);
    free(x);
    free(y);
    free(truth);
    return report;
}

START_TEST(any_label_is_used_or_left_out) {
    static const float values[] = {NAN,   INFINITY, -INFINITY, FLT_MAX,      -FLT_MAX, 1e-45F, 1e-9F,
                                   -0.5F, 0x1p31F,  1,         1 - 0x1p-24F, CLASSES,  999,    416};
    static const float good[RECORD] = {0.3F, 0.6F, 0.2F, 0.3F, 1, 7};
    trial t = head_trial(_i == 0 ? DC_LAYER_REGION : DC_LAYER_YOLO);
    int labels[OUTPUTS];
    int class_ids[OUTPUTS];
    if (_i > 0) {
        t.layer.options.yolo.iou_loss = (dc_box_loss)(_i - 1);
        t.layer.options.yolo.labels = labels;
        t.layer.options.yolo.class_ids = class_ids;
    }
    dc_loss_report alone = loss_for(&t, good, 1);
    ck_assert(alone.present && alone.skipped_labels == 0 && alone.yolo.assigned == 1);
    for (int field = 0; field < RECORD; field++) {
        for (size_t v = 0; v < sizeof values / sizeof *values; v++) {
            float records[2][RECORD] = {{0.7F, 0.2F, 0.3F, 0.1F, 2, 8}};
            records[0][field] = values[v];
            memcpy(records[1], good, sizeof good);
            dc_loss_report report = loss_for(&t, records[0], 2);
            ck_assert(isfinite(report.cost));
            ck_assert_int_eq(report.yolo.assigned + report.skipped_labels, 2);
            if (report.skipped_labels) ck_assert_float_eq(report.cost, alone.cost);
            if (field < RECORD - 1 && !(values[v] > 0 && values[v] < 1000)) ck_assert_int_eq(report.skipped_labels, 1);
        }
    }
}
END_TEST

START_TEST(a_head_with_no_truth_has_no_loss) {
    trial t = head_trial(_i == 0 ? DC_LAYER_REGION : DC_LAYER_YOLO);
    float *x = random_values(OUTPUTS);
    float *y = random_values(OUTPUTS);
    ck_assert(!run_forward(&t, x, y).present);
    free(x);
    free(y);
}
END_TEST

static void assert_refused_for(trial *t, const char *word) {
    const char *reason = refusal_of(t);
    ck_assert_msg(reason && strstr(reason, word), "expected a refusal for %s, not: %s", word, reason ? reason : "none");
}

static void assert_only_training_refused_for(trial *t, const char *word) {
    assert_refused_for(t, word);
    t->inference = true;
    ck_assert_ptr_null(refusal_of(t));
}

START_TEST(what_is_not_covered_is_refused_with_its_reason) {
    trial t = head_trial(DC_LAYER_YOLO);
    t.layer.options.yolo.has_map = true;
    assert_only_training_refused_for(&t, "map");
    t = head_trial(DC_LAYER_YOLO);
    t.layer.options.yolo.truth_thresh = 0.9F;
    assert_only_training_refused_for(&t, "truth_thresh");
    t = head_trial(DC_LAYER_YOLO);
    t.layer.options.yolo.num = 1;
    assert_only_training_refused_for(&t, "mask");
    t.layer.options.yolo.classes++;
    assert_refused_for(&t, "channels");

    t = head_trial(DC_LAYER_GAUSSIAN_YOLO);
    t.layer.options.yolo.classes = 7;
    assert_only_training_refused_for(&t, "inference");
    t = head_trial(DC_LAYER_CONTRASTIVE);
    assert_only_training_refused_for(&t, "inference");
    t = head_trial(DC_LAYER_DETECTION);
    t.layer.options.detection.side = 7;
    assert_only_training_refused_for(&t, "inference");

    t = head_trial(DC_LAYER_REGION);
    t.layer.options.region.has_tree = true;
    assert_refused_for(&t, "tree");
    t = head_trial(DC_LAYER_REGION);
    t.layer.options.region.coords = 5;
    assert_refused_for(&t, "coords");
    t = (trial){.layer = {.type = DC_LAYER_SOFTMAX, .shape = t.layer.shape}, .inputs = {t.layer.shape}, .batch = 1};
    t.layer.options.softmax.groups = 5;
    assert_refused_for(&t, "groups");
    t.layer.options.softmax.has_tree = true;
    assert_refused_for(&t, "tree");
}
END_TEST

void add_loss_tests(TCase *tests) {
    tcase_add_loop_test(tests, any_label_is_used_or_left_out, 0, 2 + DC_BOX_CIOU);
    tcase_add_loop_test(tests, a_head_with_no_truth_has_no_loss, 0, 2);
    tcase_add_test(tests, what_is_not_covered_is_refused_with_its_reason);
}
