#include "layers/cases.h"
#include "layers/head.h"

static float logistic(float x) { return 1 / (1 + expf(-x)); }

static dc_head random_head(size_t *count) {
    dc_head head = {.images = 2, .anchors = 3, .classes = (size_t)random_int(1, 40)};
    head.cells = (size_t)random_int(1, 200);
    *count = head.images * head.anchors * (DC_FIRST_CLASS + head.classes) * head.cells;
    return head;
}

START_TEST(yolo_activation) {
    start_run(_i);
    size_t count;
    dc_head head = random_head(&count);
    bool new_coords = one_in(2);
    float *x = random_values(count);
    written y = written_in(DC_OVERWRITE, count);
    for (size_t i = 0; i < count; i++) {
        size_t entry = i / head.cells % (DC_FIRST_CLASS + head.classes);
        float value = new_coords || entry == DC_BOX_W || entry == DC_BOX_H ? x[i] : logistic(x[i]);
        y.expected[i] = entry <= DC_BOX_Y ? 1.2F * value - 0.1F : value;
    }
    dc_yolo_activate(&head, new_coords, 1.2F, x, y.actual);
    assert_written(y, 1e-6);
    free(x);
}
END_TEST

START_TEST(region_activation) {
    start_run(_i);
    size_t count;
    dc_head head = random_head(&count);
    size_t entries = DC_FIRST_CLASS + head.classes, channels = head.anchors * entries;
    float *x = random_values(count);
    written y = written_in(DC_OVERWRITE, count);
    for (size_t i = 0; i < count; i++)
        y.expected[(i / head.cells / channels * head.cells + i % head.cells) * channels + i / head.cells % channels] =
            x[i];
    for (float *box = y.expected; box < y.expected + count; box += entries) {
        float total = 0;
        box[DC_OBJECTNESS] = logistic(box[DC_OBJECTNESS]);
        for (size_t c = DC_FIRST_CLASS; c < entries; c++) total += expf(box[c]);
        for (size_t c = DC_FIRST_CLASS; c < entries; c++) box[c] = expf(box[c]) / total;
    }
    dc_region_activate(&head, true, x, y.actual);
    assert_written(y, 1e-6);
    free(x);
}
END_TEST

/* Where the boxes meet, Darknet's IoU and GIoU slopes are true, and twice too large for w and h. */
START_TEST(overlap_slopes_match_differences) {
    const dc_box truth = {0.5F, 0.5F, 0.3F, 0.2F};
    float (*measure)(dc_box_pair) = _i ? dc_box_giou : dc_box_iou;
    float b[] = {0.55F, 0.47F, 0.24F, 0.33F};
    dc_box slopes = dc_box_slopes(_i ? DC_BOX_GIOU : DC_BOX_IOU, (dc_box){b[0], b[1], b[2], b[3]}, truth);
    const float claimed[] = {slopes.x, slopes.y, slopes.w / 2, slopes.h / 2};
    for (int e = 0; e < 4; e++) {
        b[e] += 1e-3F;
        float above = measure(dc_box_pair_of((dc_box){b[0], b[1], b[2], b[3]}, truth));
        b[e] -= 2e-3F;
        float below = measure(dc_box_pair_of((dc_box){b[0], b[1], b[2], b[3]}, truth));
        b[e] += 1e-3F;
        ck_assert_float_eq_tol(claimed[e], (above - below) / 2e-3F, 1e-3F);
    }
}
END_TEST

/* Every cell of a 5x5 map predicts a centred box, 0.6 a side. The object is such a box, a little right of the middle
 * cell's centre. Its right neighbour's box overlaps it by 0.45 / 0.75, its left one's by 0.35 / 0.85. */
START_TEST(yolo_loss_of_one_object) {
    enum { CELLS = 25, MIDDLE = 12, ENTRIES = DC_FIRST_CLASS + 2 };
    const dc_yolo yolo = {1,
                          1,
                          2,
                          5,
                          5,
                          2,
                          100,
                          100,
                          1,
                          (const float[]){60, 60},
                          (const int[]){0},
                          .iou_loss = DC_BOX_MSE,
                          .ignore_thresh = 0.55F,
                          .iou_thresh = 1,
                          .iou_normalizer = 1,
                          .obj_normalizer = 1};
    const dc_truth truths[2] = {{{0.55F, 0.5F, 0.6F, 0.6F}, 1, 7}};
    const float cell[ENTRIES] = {0.5F, 0.5F, 0, 0, 0.25F, 0.5F, 0.5F},
                pull[ENTRIES] = {0.41F, 0, 0, 0, 0.75F, -0.5F, 0.5F};
    float output[ENTRIES * CELLS];
    int tracks[CELLS], classes[CELLS];
    written delta = written_in(DC_OVERWRITE, (size_t)ENTRIES * CELLS);
    for (int i = 0; i < ENTRIES * CELLS; i++) {
        output[i] = cell[i / CELLS];
        if (i / CELLS == DC_OBJECTNESS && i % CELLS != MIDDLE + 1) delta.expected[i] = -0.25F;
        if (i % CELLS == MIDDLE) delta.expected[i] = pull[i / CELLS];
    }
    dc_yolo_totals totals;
    ck_assert_int_eq(dc_yolo_loss(&yolo, output, truths, (dc_yolo_targets){delta.actual, tracks, classes}, &totals),
                     DC_OK);
    assert_written(delta, 1e-6);
    ck_assert(totals.assigned == 1 && tracks[MIDDLE] == 7 && classes[MIDDLE] == 1 && classes[0] == -1);
    ck_assert_float_eq_tol(totals.iou, 0.55F / 0.65F, 1e-6F);
    ck_assert_float_eq_tol(totals.other_squares, 23 * 0.0625F + 0.5625F + 0.5F, 1e-5F);
}
END_TEST

void add_head_cases(TCase *tests) {
    tcase_add_loop_test(tests, yolo_activation, 0, 12);
    tcase_add_loop_test(tests, region_activation, 0, 12);
    tcase_add_loop_test(tests, overlap_slopes_match_differences, 0, 2);
    tcase_add_test(tests, yolo_loss_of_one_object);
}
