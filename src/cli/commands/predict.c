#include "base/integers.h"
#include "cli/image_files.h"
#include "cli/report.h"
#include "cli/running.h"
#include "cli/table.h"
#include "data/files/classes.h"
#include "data/images/task.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static char *format_option, *names_option, *data_option, *draw_option, *labels_option;
static float threshold = DC_DEFAULT_CONFIDENCE, overlap = DC_DEFAULT_OVERLAP;
static int top = 1, letterbox, replace_labels;

typedef struct results {
    cli_image_outputs outputs;
    cli_table *table; /* one of these two */
    json_t *images;
    size_t boxes;
} results;

static json_t *rounded(double value, double parts) {
    return json_real(isfinite(value) ? round(value * parts) / parts : 0);
}

/* Starts a row of the table, or else returns a new member of `answers`. */
static json_t *add_answer(results *all, const dc_prediction *prediction, json_t *answers, int index, float confidence) {
    char *name = cli_class_name(all->outputs.names, index);
    json_t *answer = NULL;
    if (all->table) {
        cli_table_cell(all->table, "%s", prediction->file->path);
        cli_table_cell(all->table, "%s", name);
        cli_table_cell(all->table, "%.3f", confidence);
    } else {
        answer =
            cli_need(json_pack("{si ss so}", "class", index, "name", name, "confidence", rounded(confidence, 1e6)));
        json_array_append_new(answers, answer);
    }
    free(name);
    return answer;
}

static void add_boxes(results *all, const dc_prediction *prediction, json_t *answers) {
    all->boxes += prediction->boxes->count;
    for (size_t i = 0; i < prediction->boxes->count; i++) {
        const dc_detection *box = &prediction->boxes->items[i];
        json_t *answer = add_answer(all, prediction, answers, box->class_index, box->confidence);
        cli_edges at = cli_edges_of(prediction, box);
        const char *const edge_names[] = {"left", "top", "right", "bottom"};
        const char *const fraction_names[] = {"x", "y", "width", "height"};
        const float edges[] = {at.left, at.top, at.right, at.bottom},
                    fractions[] = {box->x, box->y, box->width, box->height};
        for (int k = 0; k < 4 && !answer; k++) cli_table_cell(all->table, "%.0f", edges[k]);
        for (int k = 0; k < 4 && answer; k++)
            json_object_set_new(answer, fraction_names[k], rounded(fractions[k], 1e6));
        for (int k = 0; k < 4 && answer; k++) json_object_set_new(answer, edge_names[k], rounded(edges[k], 10));
    }
}

static void add_classes(results *all, const dc_prediction *prediction, json_t *answers) {
    int count = (int)dc_min(top, prediction->score_count);
    int *classes = cli_need(calloc((size_t)count, sizeof *classes));
    dc_top_classes(prediction->scores, prediction->score_count, count, classes);
    for (int i = 0; i < count; i++) add_answer(all, prediction, answers, classes[i], prediction->scores[classes[i]]);
    free(classes);
}

static dc_status add_prediction(void *context, const dc_prediction *prediction) {
    results *all = context;
    json_t *answers = all->images ? cli_need(json_array()) : NULL;
    (prediction->boxes ? add_boxes : add_classes)(all, prediction, answers);
    if (answers)
        json_array_append_new(all->images, json_pack("{so si si so}", "file", cli_json_text(prediction->file->path),
                                                     "width", prediction->width, "height", prediction->height,
                                                     prediction->boxes ? "boxes" : "classes", answers));
    return cli_write_outputs(&all->outputs, prediction);
}

static dc_status read_names(const cli_cfg *cfg, dc_list *names) {
    if (data_option) {
        dc_data_file *data;
        dc_status status = dc_data_file_read(data_option, cli_read_options().as_darknet, cfg->diagnostics, &data);
        if (status == DC_OK) status = dc_classes_check(cfg->network, data, cfg->diagnostics, names);
        dc_data_file_destroy(data);
        return status;
    }
    if (!names_option) return DC_OK;
    dc_status status = dc_names_read(names_option, false, NULL, names);
    if (status != DC_OK)
        dc_diagnostics_add(cfg->diagnostics, DC_ERROR, "data-names", names_option, "cannot read the names: %s",
                           status == DC_IO_ERROR ? strerror(errno) : "this is not a text file of them");
    int classes;
    if (status == DC_OK && dc_find_classes(cfg->network, &classes) && classes != names->count)
        dc_diagnostics_add(cfg->diagnostics, DC_WARNING, "data-names", names_option,
                           "there are %d names, but the network has %d classes", names->count, classes);
    return status;
}

static void print_summary(const dc_predict_job *job, const results *all, bool detector) {
    fflush(stdout);
    if (detector) fprintf(stderr, "%zu box%s in ", all->boxes, all->boxes == 1 ? "" : "es");
    fprintf(stderr, "%d image%s", job->read, job->read == 1 ? "" : "s");
    if (job->skipped > 0) fprintf(stderr, "; %d more could not be read", job->skipped);
    if (draw_option) {
        char *folder = cli_text("%s", draw_option);
        fprintf(stderr, "; drawn in %s", folder);
        free(folder);
    }
    fputc('\n', stderr);
}

static dc_status predict(cli_cfg *cfg, dc_engine *engine, const dc_list *images, const dc_list *names,
                         cli_format format) {
    bool detector = dc_last_detection_head(cfg->network);
    results all = {.outputs = {.drawings = draw_option,
                               .labels = labels_option,
                               .replace_labels = replace_labels,
                               .names = names,
                               .diagnostics = cfg->diagnostics}};
    dc_status status = cli_prepare_outputs(&all.outputs, images);
    if (status != DC_OK) return status;
    if (format == CLI_JSON)
        all.images = cli_need(json_array());
    else
        all.table = cli_table_create((const char *const[]){"image", "class", ">confidence", detector ? ">left" : NULL,
                                                           ">top", ">right", ">bottom", NULL});
    dc_predict_job job = {.files = images,
                          .letterbox = letterbox,
                          .ignore_exif = cli_ignores_exif(),
                          .confidence = threshold,
                          .overlap = overlap,
                          .handle = add_prediction,
                          .context = &all};
    status = dc_predict_files(engine, &job, cfg->diagnostics);
    if (status == DC_OK) cli_show_diagnostics(cfg);
    if (all.table)
        cli_table_finish(all.table, format);
    else
        cli_json_finish(cli_need(json_pack("{so si}", "images", all.images, "skipped", job.skipped)));
    if (status == DC_OK) print_summary(&job, &all, detector);
    return status;
}

static int run(int count, const char **args) {
    cli_format format = cli_parse_format(format_option, "table|csv|markdown|json");
    cli_need_fraction("--threshold", threshold);
    cli_need_fraction("--overlap", overlap);
    if (top < 1) return cli_fail(CLI_USAGE, "--top takes 1 or more, not %d", top);
    if ((draw_option && !*draw_option) || (labels_option && !*labels_option))
        return cli_fail(CLI_USAGE, "--draw and --labels each take a folder");
    cli_cfg cfg = cli_begin_run(args[0], false);
    if (cfg.status != CLI_OK) return cli_finish(&cfg);
    if (labels_option && !dc_last_detection_head(cfg.network)) {
        cli_finish(&cfg);
        return cli_fail(CLI_USAGE, "--labels writes boxes, and this network is a classifier");
    }
    dc_list images = cli_list_images(count - 2, args + 2), names = {0};
    dc_engine *engine = NULL;
    dc_status status = read_names(&cfg, &names);
    if (status == DC_OK) status = cli_open_engine(&cfg, args[1], &engine);
    if (status == DC_OK) status = predict(&cfg, engine, &images, &names, format);
    dc_engine_destroy(engine);
    dc_list_free(&names);
    cli_image_list_free(&images);
    return cli_end_run(&cfg, status);
}

const cli_command cli_predict = {
    .name = "predict",
    .summary = "Find boxes or classes in images, with no Darknet",
    .usage = "FILE.cfg FILE.weights IMAGE_OR_FOLDER...",
    .description = "Resizes and suppresses as Darknet does, by the cfg's letter_box and nms_kind.\n"
                   "Reads JPEG, PNG, BMP and PNM. An image that cannot be read is named and skipped.",
    .examples =
        (const cli_example[]){{"darkconv predict net.cfg net.weights photo.jpg --names obj.names", "A table of boxes"},
                              {"darkconv predict net.cfg net.weights photos --data obj.data --draw out",
                               "Draw them on a folder's images"},
                              {"darkconv predict net.cfg net.weights photos --labels photos",
                               "Label new photos, to correct and train on"},
                              {0}},
    .options =
        (const struct poptOption[]){
            {"format", 'f', POPT_ARG_STRING, &format_option, 0, "table, csv, markdown or json", "FORMAT"},
            {"names", '\0', POPT_ARG_STRING, &names_option, 0, "The classes' names, one on each line", "FILE"},
            {"data", '\0', POPT_ARG_STRING, &data_option, 0, "Take the names from this .data file", "FILE"},
            {"draw", '\0', POPT_ARG_STRING, &draw_option, 0, "Write each image, with its boxes, into a folder", "DIR"},
            {"labels", '\0', POPT_ARG_STRING, &labels_option, 0, "Write each image's label file into a folder", "DIR"},
            {"replace-labels", '\0', POPT_ARG_NONE, &replace_labels, 0, "Even over label files that exist", NULL},
            {"threshold", '\0', POPT_ARG_FLOAT, &threshold, 0, "Confidence that a box needs (default: 0.25)", "X"},
            {"overlap", '\0', POPT_ARG_FLOAT, &overlap, 0, "Overlap that suppresses a box (default: 0.45)", "X"},
            {"letterbox", '\0', POPT_ARG_NONE, &letterbox, 0, "Keep proportions, even without letter_box=1", NULL},
            {"top", '\0', POPT_ARG_INT, &top, 0, "A classifier's answers for each image (default: 1)", "K"},
            CLI_RUN_OPTIONS,
            POPT_TABLEEND},
    .min_args = 3,
    .max_args = CLI_ANY,
    .run = run,
};
