#include "cli/summary.h"

#include "cli/table.h"

#include <stdlib.h>

enum { MOST_ROWS = 20 };

static int by_examples(const void *left, const void *right) {
    const dc_class_summary *a = *(const dc_class_summary *const *)left;
    const dc_class_summary *b = *(const dc_class_summary *const *)right;
    if (a->train_examples != b->train_examples) return a->train_examples > b->train_examples ? -1 : 1;
    return (a > b) - (a < b);
}

/* Of many classes, only the commonest and the rarest. */
static void print_classes(const dc_setup_summary *summary) {
    int count = summary->class_count;
    const dc_class_summary **rows = cli_need(calloc((size_t)count, sizeof(void *)));
    for (int i = 0; i < count; i++) rows[i] = &summary->classes[i];
    if (count > MOST_ROWS) qsort(rows, (size_t)count, sizeof(void *), by_examples);
    cli_table *table =
        cli_table_create((const char *[]){">Class", "Name", ">Train", summary->valid_images ? ">Valid" : NULL, NULL});
    for (int i = 0; i < count; i++) {
        if (count > MOST_ROWS && i == MOST_ROWS / 2) {
            cli_table_cell(table, "...");
            cli_table_cell(table, "(%d more)", count - MOST_ROWS);
            cli_table_end_row(table);
            i = count - MOST_ROWS / 2;
        }
        cli_table_cell(table, "%td", rows[i] - summary->classes);
        cli_table_cell(table, "%.40s", rows[i]->name ? rows[i]->name : "");
        cli_table_cell(table, "%lld", (long long)rows[i]->train_examples);
        if (summary->valid_images) cli_table_cell(table, "%lld", (long long)rows[i]->valid_examples);
    }
    cli_table_finish(table, CLI_TABLE);
    free(rows);
}

void cli_print_summary(const dc_network *network, const dc_setup_summary *summary) {
    printf("Images: %d to train on", summary->train_images);
    if (summary->background_images) printf(" (%d with no box)", summary->background_images);
    if (summary->valid_images) printf(", %d to validate on", summary->valid_images);
    putchar('\n');
    if (summary->boxes) {
        dc_shape input = dc_network_layer(network, -1)->output;
        const dc_percentiles *width = &summary->box_width;
        const dc_percentiles *height = &summary->box_height;
        printf("Boxes: %lld, at most %d in an image\n", (long long)summary->boxes, summary->most_boxes);
        printf("Box sizes at %dx%d: median %.0fx%.0f; nine in ten are %.0f-%.0f wide and %.0f-%.0f high\n", input.w,
               input.h, width->median, height->median, width->low, width->high, height->low, height->high);
    }
    if (summary->anchor_fit > 0)
        printf("Anchors: a box overlaps its best one by %.0f%% on average\n", 100 * summary->anchor_fit);
    if (summary->class_count) print_classes(summary);
}

static json_t *json_percentiles(const dc_percentiles *sides) {
    return json_pack("{sf sf sf}", "p5", sides->low, "median", sides->median, "p95", sides->high);
}

json_t *cli_json_summary(const dc_setup_summary *summary) {
    json_t *classes = json_array();
    for (int i = 0; i < summary->class_count; i++) {
        const dc_class_summary *each = &summary->classes[i];
        json_array_append_new(classes,
                              json_pack("{ss? sI sI}", "name", each->name, "train", (json_int_t)each->train_examples,
                                        "valid", (json_int_t)each->valid_examples));
    }
    return cli_need(json_pack(
        "{si si si sI si so so sf so}", "train_images", summary->train_images, "valid_images", summary->valid_images,
        "background_images", summary->background_images, "boxes", (json_int_t)summary->boxes, "most_boxes",
        summary->most_boxes, "box_width", json_percentiles(&summary->box_width), "box_height",
        json_percentiles(&summary->box_height), "anchor_fit", summary->anchor_fit, "classes", classes));
}
