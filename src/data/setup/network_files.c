/* The files that a cfg itself names: tree= and map=. */
#include "review.h"

#include "parser/model.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* Each line is a name and its parent's line, counting from 0; a root has -1. */
static void check_tree(dc_review *review, const dc_layer *layer, const dc_list *tree) {
    for (int i = 0; i < tree->count; i++) {
        const char *text = tree->items[i].text;
        long parent = strtol(text + strcspn(text, " \t"), NULL, 10);
        if (!strpbrk(text, " \t") || parent < i) continue;
        dc_findings_add(&review->findings, DC_CODE_NETWORK_FILE,
                        (dc_place){.file = tree->file, .line = tree->items[i].line, .text = text},
                        "the parent, %ld, is not an earlier node, so Darknet miscounts or hangs; nodes count from 0, "
                        "parents come first, and a root has -1",
                        parent);
    }
    int classes = layer->type == DC_LAYER_SOFTMAX ? layer->output.c : dc_layer_int(layer, "classes");
    if (classes && tree->lines != classes)
        dc_findings_add(&review->findings, DC_CODE_NETWORK_FILE, dc_place_of_key(layer, "tree"),
                        "%.200s has %d lines, but this layer has %d classes, and Darknet does not compare them; it "
                        "needs one line for each",
                        tree->file, tree->lines, classes);
}

static void check_file(dc_review *review, const dc_layer *layer, const char *key) {
    const char *written = dc_layer_string(layer, key);
    if (!written) return;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s%s", review->data && *written != '/' ? review->data->folder : "", written);
    dc_list lines;
    dc_status status = dc_names_read(path, false, &review->findings, &lines);
    if (status == DC_NO_MEMORY) review->findings.out_of_memory = true;
    /* A cfg alone is often checked from another folder than the one that it is run from. */
    bool certain = review->data || review->options.before_training;
    if (status == DC_IO_ERROR)
        dc_findings_add(&review->findings, DC_CODE_NETWORK_FILE | (certain ? DC_CRASHES : DC_HARMLESS),
                        dc_place_of_key(layer, key),
                        "cannot read %.200s from the current folder: %s. Darknet looks for it from the folder where it "
                        "is run, and cannot load the cfg without it",
                        path, strerror(errno));
    if (status == DC_OK && strcmp(key, "tree") == 0) check_tree(review, layer, &lines);
    dc_list_free(&lines);
    dc_review_report(review, &review->findings, 0);
}

void dc_review_network_files(dc_review *review) {
    for (int i = 0; i < dc_network_size(review->network); i++) {
        check_file(review, dc_network_layer(review->network, i), "tree");
        check_file(review, dc_network_layer(review->network, i), "map");
    }
}
