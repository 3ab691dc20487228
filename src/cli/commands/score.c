#include "train/score.h"
#include "cli/report.h"
#include "cli/running.h"
#include "cli/table.h"
#include "train/data_set.h"

#include <stdlib.h>

static char *format_option;
static dc_score_options options = DC_DEFAULT_SCORE_OPTIONS;
static int top;

static double share(long part, long whole) { return whole > 0 ? (double)part / (double)whole : 0; }
static double precision(const dc_class_score *score) { return share(score->right, score->right + score->wrong); }
static double recall(const dc_class_score *score) { return share(score->right, score->truths); }

static dc_class_score total_of(const dc_score *score) {
    dc_class_score total = {.average_precision = score->main};
    for (int c = 0; c < score->class_count; c++) {
        total.truths += score->classes[c].truths;
        total.right += score->classes[c].right;
        total.wrong += score->classes[c].wrong;
    }
    return total;
}

static json_t *json_counts(const dc_class_score *score) {
    return json_pack("{sI sI sI sf sf}", "truths", (json_int_t)score->truths, "true_positives",
                     (json_int_t)score->right, "false_positives", (json_int_t)score->wrong, "precision",
                     precision(score), "recall", recall(score));
}

static void print_json(const dc_score *score, const dc_list *names) {
    json_t *report =
        score->detector
            ? json_pack("{sf sf sf}", "map", score->main, "iou", options.overlap, "threshold", options.confidence)
            : json_pack("{sf sf si}", "top1", score->main, "topk", score->top_k, "k", options.top);
    json_object_update_new(report, json_pack("{si si}", "images", score->images, "skipped", score->skipped));
    dc_class_score total = total_of(score);
    if (score->detector) json_object_update_new(report, json_counts(&total));
    json_t *classes = json_array();
    for (int c = 0; c < score->class_count; c++) {
        char *name = cli_class_name(names, c);
        json_t *each = json_pack("{si ss}", "class", c, "name", name);
        if (score->detector) json_object_set_new(each, "ap", json_real(score->classes[c].average_precision));
        json_object_update_new(each, json_counts(&score->classes[c]));
        json_array_append_new(classes, each);
        free(name);
    }
    json_object_set_new(report, "classes", classes);
    cli_json_finish(cli_need(report));
}

static void add_row(cli_table *table, const char *name, const dc_class_score *score, bool detector) {
    cli_table_cell(table, "%s", name);
    cli_table_cell(table, "%ld", score->truths);
    cli_table_cell(table, "%.1f%%", 100 * precision(score));
    cli_table_cell(table, "%.1f%%", 100 * recall(score));
    if (detector) cli_table_cell(table, "%.1f%%", 100 * score->average_precision);
}

static void print_table(const dc_score *score, const dc_list *names, cli_format format) {
    cli_table *table =
        cli_table_create((const char *const[]){"class", score->detector ? ">boxes" : ">images", ">precision", ">recall",
                                               score->detector ? ">AP" : NULL, NULL});
    for (int c = 0; c < score->class_count; c++) {
        char *name = cli_class_name(names, c);
        add_row(table, name, &score->classes[c], score->detector);
        free(name);
    }
    dc_class_score total = total_of(score);
    add_row(table, "all", &total, score->detector);
    cli_table_finish(table, format);
    if (format == CLI_CSV) return;
    if (score->detector)
        printf("\nmAP@%.2f %.2f%%", options.overlap, 100 * score->main);
    else
        printf("\ntop-1 %.2f%%", 100 * score->main);
    if (!score->detector && options.top > 1) printf(", top-%d %.2f%%", options.top, 100 * score->top_k);
    printf(" on %d images", score->images);
    if (score->skipped > 0) printf("; %d more could not be read", score->skipped);
    puts(".");
    if (score->detector) printf("Precision and recall count the boxes above a confidence of %g.\n", options.confidence);
}

static dc_status score_data(cli_cfg *cfg, dc_engine *engine, const dc_data_set *data, cli_format format) {
    const dc_layer *keys = data->file->keys;
    if (dc_layer_has(keys, "difficult"))
        dc_layer_report(keys, "difficult", cfg->diagnostics, DC_WARNING, "unused-key",
                        "darkconv ignores this list, so a detection of a difficult object counts as wrong");
    dc_findings findings = {0};
    options.images = &data->valid;
    options.labels = &data->names;
    options.findings = &findings;
    options.ignore_exif = cli_ignores_exif();
    options.top = top > 0                                                      ? top
                  : dc_layer_has(keys, "top") && dc_layer_int(keys, "top") > 0 ? dc_layer_int(keys, "top")
                                                                               : 1;
    if (options.top > data->names.count && data->names.count > 0) options.top = data->names.count;
    dc_score score;
    dc_status status = dc_score_files(engine, &options, cfg->diagnostics, &score);
    (void)dc_findings_report(&findings, (dc_findings_rules){.as_darknet = true}, cfg->diagnostics);
    if (status == DC_OK && total_of(&score).truths == 0) {
        dc_diagnostics_add(cfg->diagnostics, DC_ERROR, "no-labels", data->valid.file,
                           "none of these images has a label; `darkconv check --data` says where they are looked for");
        status = DC_INVALID;
    }
    if (status == DC_OK) {
        cli_show_diagnostics(cfg);
        if (format == CLI_JSON)
            print_json(&score, &data->names);
        else
            print_table(&score, &data->names, format);
    }
    free(score.classes);
    return status;
}

static int run(int count, const char **args) {
    (void)count;
    cli_format format = cli_parse_format(format_option, "table|csv|markdown|json");
    cli_need_fraction("--iou", options.overlap);
    cli_need_fraction("--threshold", options.confidence);
    if (options.recall_points < 0 || options.recall_points == 1)
        return cli_fail(CLI_USAGE, "--points takes 0, or 2 or more, not %d", options.recall_points);
    if (top < 0) return cli_fail(CLI_USAGE, "--top takes 1 or more, not %d", top);
    cli_cfg cfg = cli_begin_run(args[1], false);
    if (cfg.status != CLI_OK) return cli_finish(&cfg);
    dc_data_set data;
    dc_engine *engine = NULL;
    dc_status status =
        dc_data_set_open(cfg.network, args[0], DC_DATA_TO_SCORE, cli_read_options().as_darknet, cfg.diagnostics, &data);
    if (status == DC_OK) status = cli_open_engine(&cfg, args[2], &engine);
    if (status == DC_OK) status = score_data(&cfg, engine, &data, format);
    dc_engine_destroy(engine);
    dc_data_set_close(&data);
    return cli_end_run(&cfg, status);
}

const cli_command cli_score = {
    .name = "score",
    .summary = "Score a trained network on its validation images: mAP, or top-k",
    .usage = "FILE.data FILE.cfg FILE.weights",
    .description = "Reads the .data file's valid list, and scores as Darknet's `detector map` and\n"
                   "`classifier valid` do. Each class gets its precision, recall and AP.",
    .examples = (const cli_example[]){{"darkconv score obj.data net.cfg backup/net_best.weights", "A table"},
                                      {"darkconv score obj.data net.cfg net.weights --iou 0.75 --format json",
                                       "Stricter, and for a program"},
                                      {0}},
    .options =
        (const struct poptOption[]){
            {"format", 'f', POPT_ARG_STRING, &format_option, 0, "table, csv, markdown or json", "FORMAT"},
            {"iou", '\0', POPT_ARG_FLOAT, &options.overlap, 0, "Overlap that makes a box right (default: 0.5)", "X"},
            {"threshold", '\0', POPT_ARG_FLOAT, &options.confidence, 0,
             "Confidence for precision and recall (default: 0.25)", "X"},
            {"points", '\0', POPT_ARG_INT, &options.recall_points, 0,
             "Sample AP at N recalls: 101 for COCO, 11 for VOC 2007", "N"},
            {"top", '\0', POPT_ARG_INT, &top, 0, "A classifier's k (default: the .data file's top)", "K"},
            CLI_RUN_OPTIONS,
            POPT_TABLEEND},
    .min_args = 3,
    .max_args = 3,
    .run = run,
};
