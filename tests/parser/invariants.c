#include "invariants.h"

#include "base/text.h"
#include "data/files/labels.h"
#include "data/files/lists.h"

#include <darkconv/edit.h>
#include <darkconv/weights.h>

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define REQUIRE(condition) ((condition) ? (void)0 : fail(#condition))

static const char *current = ""; /* the cfg being checked */
static size_t current_size;

static void fail(const char *condition) {
    fprintf(stderr, "invariant broken: %s\n%.*s\n", condition, (int)current_size, current);
    abort();
}

static void check_printable(const char *text) {
    char *safe = dc_printable(text, strlen(text));
    REQUIRE(strcmp(safe, text) == 0);
    free(safe);
}

static void check_and_free(dc_diagnostics *list, dc_status status, bool located) {
    REQUIRE((status == DC_OK) == (dc_diagnostics_count(list, DC_ERROR) == 0));
    for (size_t i = 0; i < dc_diagnostics_size(list); i++) {
        const dc_diagnostic *d = dc_diagnostics_at(list, i);
        REQUIRE(!located || d->severity == DC_NOTE || (d->line > 0 && d->column > 0));
        check_printable(d->message);
        if (d->excerpt) check_printable(d->excerpt);
    }
    char *text;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    dc_diagnostics_write(list, DC_NOTE, true, stream);
    fclose(stream);
    free(text);
    dc_diagnostics_destroy(list);
}

static void check_layers(const dc_network *network, bool valid) {
    int64_t offset = 0;
    for (int i = 0; i < dc_network_size(network); i++) {
        const dc_layer *l = dc_network_layer(network, i);
        REQUIRE(l->output.c >= valid && l->output.h >= valid && l->output.w >= valid);
        REQUIRE((double)l->output.c * l->output.h * l->output.w <= DC_MAX_TENSOR_VALUES);
        REQUIRE(isfinite(l->flops + l->training_bytes + l->field_h + l->field_w + l->step_h + l->step_w));
        REQUIRE(l->shares < i);
        for (int k = 0; k < l->source_count; k++) REQUIRE(l->sources[k] >= 0 && l->sources[k] < i);
        for (int k = 0; k < l->tensor_count && !dc_layer_int(l, "dontsave"); offset += 4 * l->tensors[k++].count)
            REQUIRE(l->tensors[k].offset == offset);
    }
    REQUIRE(offset == dc_weights_bytes(network));
}

/* The clean text is the same network, on the same lines. */
static void check_clean_text(const dc_network *network, const dc_read_options *options) {
    const char *text = dc_network_clean_text(network);
    dc_network *clean;
    REQUIRE(dc_network_parse(text, strlen(text), "clean", options, NULL, &clean) == DC_OK);
    REQUIRE(!dc_network_clean_text(clean) && dc_network_size(clean) == dc_network_size(network));
    for (int i = -1; i < dc_network_size(clean); i++) {
        const dc_layer *a = dc_network_layer(clean, i), *b = dc_network_layer(network, i);
        REQUIRE(a->line == b->line && a->output.c == b->output.c && a->output.w == b->output.w);
    }
    dc_network_destroy(clean);
}

static dc_status check_reading(const char *bytes, size_t size, const dc_read_options *options) {
    dc_diagnostics *list = dc_diagnostics_create();
    dc_network *network;
    dc_status status = dc_network_parse(bytes, size, "any.cfg", options, list, &network);
    check_and_free(list, status, true);
    bool unmodelled = options && options->host == DC_HOST_PJREDDIE; /* Some of its layers have no known shape. */
    if (network) check_layers(network, status == DC_OK && !unmodelled);
    if (status == DC_OK && dc_network_clean_text(network)) check_clean_text(network, options);
    dc_network_destroy(network);
    return status;
}

static dc_status check_edit(const char *bytes, size_t size, const dc_edit *edit) {
    dc_diagnostics *list = dc_diagnostics_create();
    char *text;
    dc_status status = dc_edit_text(bytes, size, "any.cfg", edit, list, &text);
    REQUIRE(text || status != DC_OK);
    check_and_free(list, status, true);
    free(text);
    return status;
}

enum { PLAIN, AS_DARKNET, OTHER_HOST, RETARGETED, FIXED, WAYS };

static void check_in_way(const char *bytes, size_t size, int way) {
    current = bytes;
    current_size = size;
    dc_host host = (dc_host)(size / WAYS % DC_HOST_COUNT);
    switch (way) {
    case PLAIN: check_reading(bytes, size, NULL); break;
    case AS_DARKNET: check_reading(bytes, size, &(dc_read_options){.as_darknet = true, .host = host}); break;
    case OTHER_HOST: check_reading(bytes, size, &(dc_read_options){.host = host ? host : DC_HOST_HANK_AI}); break;
    case RETARGETED: check_edit(bytes, size, &(dc_edit){.classes = 7, .width = 96, .height = 64}); break;
    default: /* A fix breaks nothing. */
        REQUIRE(check_edit(bytes, size, &(dc_edit){.fix = true, .host = host}) == DC_OK ||
                check_reading(bytes, size, &(dc_read_options){.host = host}) != DC_OK);
    }
}

void check_any_cfg(const char *bytes, size_t size) {
    for (int way = 0; way < WAYS; way++) check_in_way(bytes, size, way);
}

void check_any_cfg_once(const char *bytes, size_t size) { check_in_way(bytes, size, (int)(size % WAYS)); }

#define INPUT "[net]\nwidth=2\nheight=2\nchannels=2\n"
#define CONV(keys) "[conv]\nsize=1\nactivation=linear\n" keys "\n"

static dc_network *small_network(int choice, bool as_darknet) {
    static const char *const texts[] = {
        INPUT CONV("filters=2\nbatch_normalize=1") CONV("filters=6") "[yolo]\nclasses=1\nanchors=1,1\n",
        INPUT CONV("filters=2") "[batchnorm]\n[connected]\noutput=3\nbatch_normalize=1\n[softmax]\n",
        INPUT CONV("filters=2\ndontload=1") CONV("filters=2\nbatch_normalize=1\ndontloadscales=1")
            CONV("filters=2\nshare_index=0"),
        INPUT "[conv_lstm]\noutput=1\nsize=1\npeephole=1\n[gru]\noutput=1\n[implicit]\nfilters=2\n",
    };
    const char *text = texts[choice % 4];
    dc_network *network;
    REQUIRE(dc_network_parse(text, strlen(text), "small.cfg", &(dc_read_options){.as_darknet = as_darknet}, NULL,
                             &network) == DC_OK);
    return network;
}

void check_any_weights(const char *bytes, size_t size) {
    if (size < 2) return;
    int choice = (unsigned char)*bytes;
    dc_network *network = small_network(choice, choice & 4);
    dc_weights_options options = {.skip_values = choice & 8,
                                  .need_complete = choice & 16,
                                  .cutoff = choice >> 6,
                                  .for_training = (choice & 48) == 32};
    dc_diagnostics *list = dc_diagnostics_create();
    dc_weights_fit fit;
    FILE *stream = fmemopen((char *)bytes + 1, size - 1, "rb");
    dc_status status = dc_weights_check_stream(network, stream, "any.weights", &options, list, &fit);
    REQUIRE(status != DC_IO_ERROR && fit.file_bytes == (int64_t)size - 1 && fit.layers <= dc_network_size(network));
    if (status == DC_OK && options.need_complete && !options.cutoff) REQUIRE(fit.file_bytes >= fit.expected_bytes);
    check_and_free(list, status, false);
    fclose(stream);
    dc_network_destroy(network);
}

typedef struct memory_file {
    int descriptor;
    char path[32];
} memory_file;

static memory_file make_memory_file(const char *bytes, size_t size) {
    current = bytes;
    current_size = size;
    memory_file file = {.descriptor = memfd_create("any", 0)};
    snprintf(file.path, sizeof file.path, "/dev/fd/%d", file.descriptor);
    REQUIRE(write(file.descriptor, bytes, size) == (ssize_t)size);
    return file;
}

void check_any_data(const char *bytes, size_t size) {
    if (memchr(bytes, '/', size)) return; /* so that it names no file outside this folder */
    memory_file file = make_memory_file(bytes, size);
    dc_network *network = small_network((int)(size % 4), size & 4);
    dc_diagnostics *list = dc_diagnostics_create();
    check_and_free(list, dc_data_check(network, file.path, list), false);
    dc_network_destroy(network);
    close(file.descriptor);
}

static void check_findings(dc_findings *findings) {
    dc_diagnostics *list = dc_diagnostics_create();
    check_and_free(list, dc_findings_report(findings, (dc_findings_rules){0}, list), false);
}

/* Whether Darknet's way of reading, with fscanf, gives exactly these boxes. */
static bool darknet_agrees(const char *path, const dc_labels *labels) {
    FILE *stream = fopen(path, "r");
    int count = 0;
    bool same = true;
    dc_label box;
    for (; fscanf(stream, "%d %f %f %f %f", &box.class_index, &box.x, &box.y, &box.width, &box.height) == 5; count++) {
        same = same && count < labels->count;
        if (!same) break;
        const dc_label *ours = &labels->items[count];
        float difference = fabsf(ours->x - box.x) + fabsf(ours->y - box.y) + fabsf(ours->width - box.width) +
                           fabsf(ours->height - box.height);
        same = ours->class_index == box.class_index && difference <= 1e-6F * (1 + fabsf(box.x) + fabsf(box.y));
    }
    fclose(stream);
    return same && count == labels->count;
}

void check_any_labels(const char *bytes, size_t size) {
    enum { CLASSES = 5 };
    memory_file file = make_memory_file(bytes, size);
    dc_findings findings = {0};
    dc_labels labels;
    dc_status status = dc_labels_read(file.path, CLASSES, &findings, &labels);
    REQUIRE(status == DC_OK || (findings.first && !labels.count));
    for (int i = 0; i < labels.count; i++) {
        const dc_label *box = &labels.items[i];
        REQUIRE(box->class_index >= 0 && box->class_index < CLASSES && box->width > 0 && box->height > 0);
        REQUIRE(fabsf(box->x) + fabsf(box->y) + box->width + box->height <= 6);
    }
    REQUIRE(findings.first || darknet_agrees(file.path, &labels)); /* No difference goes unreported. */
    check_findings(&findings);
    free(labels.items);
    close(file.descriptor);
}

void check_any_list(const char *bytes, size_t size) {
    memory_file file = make_memory_file(bytes, size);
    dc_findings findings = {0};
    dc_list list;
    dc_status status = size % 2 ? dc_image_list_read(file.path, "folder/", &findings, &list)
                                : dc_names_read(file.path, size & 2, &findings, &list);
    REQUIRE(status == DC_OK || (findings.first && !list.count));
    for (int i = 0; i < list.count; i++) {
        const dc_list_item *item = &list.items[i];
        REQUIRE(*item->text && strstr(item->path, item->text) && item->line > i && item->line <= list.lines);
        char *label_path = dc_host_label_path((dc_host)(i % DC_HOST_COUNT), item->path);
        REQUIRE(strcmp(dc_extension_of(label_path), ".txt") == 0);
        free(label_path);
    }
    check_findings(&findings);
    dc_list_free(&list);
    close(file.descriptor);
}
