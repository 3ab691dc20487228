/* The order of a set-up's checks, and the keys of its .data file. */
#include "review.h"

#include "base/text.h"
#include "parser/model.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_CLASSES = 1 << 20 }; /* that are counted one by one */

static void keep_worst(dc_review *review, dc_status status) {
    if (status != DC_OK && review->status != DC_NO_MEMORY) review->status = status;
}

void dc_review_report(dc_review *review, dc_findings *findings, size_t lenient_below) {
    dc_findings_rules rules = {.as_darknet = review->network->options.as_darknet, .lenient_below = lenient_below};
    keep_worst(review, dc_findings_report(findings, rules, review->diagnostics));
}

static bool needs_validation(const dc_review *review) {
    return !review->options.before_training || review->options.validates;
}

/* A key's path, or else Darknet's default for it if that exists. Null, with a finding, if there is neither. */
static const char *path_or_default(dc_review *review, const char *key, const char *path, const char *fallback,
                                   int code) {
    if (path) return path;
    if (!dc_sure((const dc_node *)review->data->keys, key)) return NULL; /* malformed, and reported */
    if (!review->options.without_darknet && access(fallback, F_OK) == 0) return fallback;
    dc_findings_add(&review->findings, code, (dc_place){.file = review->data->name},
                    "there is no %s=, so Darknet opens %s, which does not exist, and stops; add %s=PATH", key, fallback,
                    key);
    dc_review_report(review, &review->findings, 0);
    return NULL;
}

static void check_classes(dc_review *review) {
    const dc_setup_options *options = &review->options;
    dc_data_file data = *review->data;
    int if_needed = options->before_training ? 0 : DC_HARMLESS;
    if (review->classifies)
        data.labels = path_or_default(review, "labels", data.labels, "data/labels.list",
                                      DC_CODE_DATA_KEY | (data.train || data.valid ? 0 : if_needed));
    else if (review->head && needs_validation(review) && !options->without_darknet)
        data.names = path_or_default(review, "names", data.names, "data/names.list", DC_CODE_DATA_KEY | if_needed);

    /* Darknet trains a detector without looking at either. */
    bool lenient = options->before_training && !review->classifies;
    dc_check_class_count(review->network, &data, &review->findings);
    dc_review_report(review, &review->findings, lenient ? SIZE_MAX : 0);
    dc_check_class_names(review->network, &data, &review->findings, &review->names);
    dc_review_report(review, &review->findings, lenient && !options->validates ? SIZE_MAX : 0);
}

static void check_top(dc_review *review, int classes) {
    const dc_layer *keys = review->data->keys;
    if (!review->classifies || !classes || dc_layer_int(keys, "top") <= classes) return;
    dc_findings_add(&review->findings, DC_CODE_DATA_CLASSES | DC_HARMLESS, dc_place_of_key(keys, "top"),
                    "top=%d is more than the %d classes, so every image counts as right, and Darknet's 'classifier "
                    "predict' reads outside its names; write top=1",
                    dc_layer_int(keys, "top"), classes);
    dc_review_report(review, &review->findings, 0);
}

static void start_summary(dc_review *review, int classes) {
    dc_setup_summary *summary = &review->summary;
    if (classes < 1 || classes > MOST_CLASSES) return;
    summary->classes = calloc((size_t)classes, sizeof *summary->classes);
    if (!summary->classes) {
        keep_worst(review, DC_NO_MEMORY);
        return;
    }
    summary->class_count = classes;
    for (int i = 0; i < classes && i < review->names.count; i++) {
        const char *name = review->names.items[i].text;
        summary->classes[i].name = dc_printable(name, strlen(name));
    }
}

static void check_backup(dc_review *review) {
    const dc_data_file *data = review->data;
    if (review->options.without_darknet || !dc_sure((const dc_node *)data->keys, "backup")) return;
    const char *folder = data->backup ? data->backup : "/backup/";
    struct stat status;
    bool exists = stat(folder, &status) == 0;
    if (exists && !S_ISDIR(status.st_mode))
        errno = ENOTDIR;
    else if (exists && access(folder, W_OK | X_OK) == 0)
        return;
    const char *cause = errno == ENOENT ? "it does not exist" : strerror(errno);
    if (data->backup)
        dc_findings_add(&review->findings, DC_CODE_DATA_BACKUP, dc_place_of_key(data->keys, "backup"),
                        "cannot write into the backup folder %.200s: %s. Darknet finds out at iteration 100, and stops "
                        "with nothing saved; create it, or name another",
                        folder, cause);
    else
        dc_findings_add(&review->findings, DC_CODE_DATA_BACKUP, (dc_place){.file = data->name},
                        "there is no backup=, so Darknet saves into %s, but cannot: %s. It finds out at iteration 100, "
                        "and stops with nothing saved; add backup=FOLDER",
                        folder, cause);
    dc_review_report(review, &review->findings, 0);
}

static bool same_file(const char *first, const char *second) {
    struct stat a;
    struct stat b;
    if (strcmp(first, second) == 0) return true;
    return stat(first, &a) == 0 && stat(second, &b) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

static void check_lists(dc_review *review) {
    const dc_data_file *data = review->data;
    const char *train =
        path_or_default(review, "train", data->train, review->classifies ? "data/train.list" : "data/train.txt",
                        DC_CODE_DATA_KEY | (review->options.before_training ? 0 : DC_HARMLESS));
    if (train) dc_review_list(review, "train", train);
    if (data->valid && needs_validation(review) && !(train && same_file(train, data->valid)))
        dc_review_list(review, "valid", data->valid);
}

void dc_review_files(dc_review *review, const char *data_path) {
    const dc_network *network = review->network;
    keep_worst(review, dc_data_file_read(data_path, network->options.as_darknet, review->diagnostics, &review->data));
    if (!review->data) return;
    int classes;
    dc_find_classes(network, &classes);
    for (const dc_node *node = network->nodes; node < network->nodes + network->size; node++)
        if (dc_is_head(node)) review->head = &node->layer;
    review->classifies = network->classifier && !dc_int(&network->nodes[-1], "unsupervised");
    check_classes(review);
    check_top(review, classes);
    start_summary(review, classes);
    check_lists(review);
}

void dc_setup_summary_free(dc_setup_summary *summary) {
    for (int i = 0; i < summary->class_count; i++) free(summary->classes[i].name);
    free(summary->classes);
    *summary = (dc_setup_summary){0};
}

void dc_review_free(dc_review *review) {
    dc_data_file_destroy(review->data);
    dc_list_free(&review->names);
    dc_setup_summary_free(&review->summary);
    free(review->sizes);
}

dc_status dc_setup_check(const dc_network *network, const char *data_path, const dc_setup_options *options,
                         dc_diagnostics *diagnostics, dc_setup_summary *summary) {
    dc_review review = {.network = network, .diagnostics = diagnostics};
    if (options) review.options = *options;
    if (data_path) dc_review_files(&review, data_path);
    dc_review_network_files(&review);
    if (review.data && (review.data->train || review.summary.train_images)) {
        check_backup(&review);
        dc_review_run(&review);
        dc_review_anchors(&review);
    }
    if (summary) {
        *summary = review.summary;
        review.summary = (dc_setup_summary){0};
    }
    dc_review_free(&review);
    return review.status;
}
