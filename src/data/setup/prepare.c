/* Prepares a cfg for a data set, in two edits: the classes, which the labels are read against, and then all that the
 * labels decide. */
#include "review.h"

#include "parser/model.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The rules of thumb in AlexeyAB's README. */
enum {
    UPDATES_PER_CLASS = 2000,
    FEWEST_UPDATES = 6000,
    USUAL_BURN_IN = 1000,
    USUAL_BATCH = 64,
    USUAL_SUBDIVISIONS = 16
};
enum { MAX_ROUNDED_TO = 50, MOSAIC_IMAGES = 4, MOST_HEADS = 16 };

typedef struct preparation {
    const char *name;
    const dc_edit *asked;
    const dc_network *original;
    dc_network *network; /* after the first edit */
    dc_review review;
    dc_diagnostics *reasons;
    dc_arena arena;
    dc_setting *settings;
    int setting_count;
} preparation;

#define EXPLAIN(p, ...)                                                                                                \
    dc_diagnostics_add((p)->reasons, DC_NOTE, dc_codes[DC_CODE_PREPARED].name, (p)->name, __VA_ARGS__)

/* What the user has set by hand stays. */
static bool is_set_by_hand(const preparation *p, const dc_node *node, const char *key) {
    for (int i = 0; i < p->asked->setting_count; i++) {
        const dc_setting *setting = &p->asked->settings[i];
        if (strcmp(setting->key, key) == 0 &&
            dc_node_at_line(p->original, setting->line)->layer.index == node->layer.index)
            return true;
    }
    return false;
}

/* Returns whether that changes the key. */
static bool set(preparation *p, const dc_node *node, const char *key, const char *value) {
    const dc_value *old = dc_value_of(node, key);
    if (is_set_by_hand(p, node, key) || (old && strcmp(old->entry->value, value) == 0)) return false;
    p->settings[p->setting_count++] = (dc_setting){.line = node->layer.line, .key = key, .value = value};
    return true;
}

static bool set_number(preparation *p, const dc_node *node, const char *key, double number) {
    return dc_layer_float(&node->layer, key) != number && set(p, node, key, dc_format(&p->arena, "%.0f", number));
}

static void prepare_batch(preparation *p, const dc_node *net) {
    if (dc_int(net, "batch") > 1 || !set_number(p, net, "batch", USUAL_BATCH)) return;
    set_number(p, net, "subdivisions", USUAL_SUBDIVISIONS);
    EXPLAIN(p, "batch=%d: batch=1 is for inference. Raise subdivisions if memory runs out", USUAL_BATCH);
}

static void prepare_schedule(preparation *p, const dc_node *net) {
    const dc_setup_summary *summary = &p->review.summary;
    double end = fmax(fmax((double)UPDATES_PER_CLASS * summary->class_count, summary->train_images), FEWEST_UPDATES);
    if (is_set_by_hand(p, net, "max_batches")) end = dc_int(net, "max_batches");
    if (set_number(p, net, "max_batches", end))
        EXPLAIN(p, "max_batches=%.0f: %d for each of %d classes, but at least %d, and one for each of the %d images",
                end, UPDATES_PER_CLASS, summary->class_count, FEWEST_UPDATES, summary->train_images);
    if (end < 1) return;

    bool stepped = strcmp(dc_layer_string(&net->layer, "policy"), "steps") == 0;
    if (!stepped && !dc_layer_has(&net->layer, "policy")) stepped = set(p, net, "policy", "steps");
    if (stepped && !is_set_by_hand(p, net, "steps") && !is_set_by_hand(p, net, "scales")) {
        const char *steps = dc_format(&p->arena, "%.0f,%.0f", 0.8 * end, 0.9 * end);
        bool changed = set(p, net, "steps", steps);
        changed |= set(p, net, "scales", ".1,.1");
        if (dc_value_of(net, "seq_scales")) set(p, net, "seq_scales", "1,1");
        if (changed) EXPLAIN(p, "steps=%s: the rate drops to a tenth at 80%% and again at 90%% of max_batches", steps);
    }
    double burn_in = fmin(USUAL_BURN_IN, floor(end * USUAL_BURN_IN / FEWEST_UPDATES));
    bool unsuitable = !dc_layer_has(&net->layer, "burn_in") || dc_int(net, "burn_in") > end / 2;
    if (unsuitable && set_number(p, net, "burn_in", burn_in))
        EXPLAIN(p, "burn_in=%.0f: the rate rises from 0 over %d updates, or a sixth of a short run", burn_in,
                USUAL_BURN_IN);
}

static void prepare_max(preparation *p, const dc_node *const *heads, int count) {
    int most = p->review.summary.most_boxes;
    bool mosaic = dc_int(&p->network->nodes[-1], "mosaic");
    double needed = ceil((double)most * (mosaic ? MOSAIC_IMAGES : 1) / MAX_ROUNDED_TO) * MAX_ROUNDED_TO;
    for (int i = 0; i < count; i++) {
        if (is_set_by_hand(p, heads[i], "max")) return;
        needed = fmax(needed, dc_int(heads[i], "max"));
    }
    bool changed = false;
    for (int i = 0; i < count; i++) changed |= set_number(p, heads[i], "max", needed);
    if (changed)
        EXPLAIN(p, "max=%.0f: an image has up to %d boxes%s", needed, most,
                mosaic ? ", and a mosaic holds four images" : "");
}

static void prepare_counters(preparation *p, const dc_node *const *heads, int count) {
    const dc_setup_summary *summary = &p->review.summary;
    char *list = dc_allocate(&p->arena, (size_t)summary->class_count + 1, sizeof "9223372036854775807");
    char *end = list;
    for (int i = 0; i < summary->class_count; i++)
        end += sprintf(end, "%s%.0f", i ? "," : "", fmax((double)summary->classes[i].train_examples, 1));
    bool changed = false;
    for (int i = 0; i < count; i++)
        if (dc_value_of(&p->original->nodes[heads[i]->layer.index], "counters_per_class"))
            changed |= set(p, heads[i], "counters_per_class", list);
    if (changed) EXPLAIN(p, "counters_per_class: the boxes of each class in the training list");
}

/* Where the boxes have too few sizes, smaller and larger anchors take what augmentation makes of them. */
static void pad_anchors(dc_anchors *anchors, int count) {
    while (anchors->count < count) {
        bool smaller = anchors->count % 2 == 0;
        dc_box_size size = anchors->sizes[smaller ? 0 : anchors->count - 1];
        float factor = smaller ? 0.8F : 1.25F;
        if (smaller) memmove(anchors->sizes + 1, anchors->sizes, (size_t)anchors->count * sizeof size);
        anchors->sizes[smaller ? 0 : anchors->count] =
            (dc_box_size){.width = size.width * factor, .height = size.height * factor};
        anchors->count++;
    }
}

static const char *anchors_text(preparation *p, const dc_anchors *anchors, const dc_layer *head) {
    const char *text = "";
    for (int i = 0; i < anchors->count; i++) {
        dc_box_size size = anchors->sizes[i];
        const char *pair =
            head->type == DC_LAYER_REGION
                ? dc_format(&p->arena, "%.3f,%.3f", size.width / head->step_w, size.height / head->step_h)
                : dc_format(&p->arena, "%.0f,%.0f", fmaxf(size.width, 1), fmaxf(size.height, 1));
        text = dc_format(&p->arena, "%s%s%s", text, i ? ", " : "", pair);
    }
    return text;
}

static int by_stride(const void *left, const void *right) {
    const dc_layer *a = &(*(const dc_node *const *)left)->layer;
    const dc_layer *b = &(*(const dc_node *const *)right)->layer;
    if (a->step_w != b->step_w) return a->step_w < b->step_w ? -1 : 1;
    return b->index - a->index;
}

/* How many anchors the heads predict between them; 0 where they cannot, or must not, be given new ones. */
static int count_anchor_slots(const preparation *p, const dc_node *const *heads, int count) {
    double slots = 0;
    for (int i = 0; i < count; i++) {
        const dc_node *head = heads[i];
        int masked = dc_layer_list(&head->layer, "mask", NULL);
        bool by_hand =
            is_set_by_hand(p, head, "anchors") || is_set_by_hand(p, head, "mask") || is_set_by_hand(p, head, "num");
        if (by_hand || head->layer.type == DC_LAYER_DETECTION || head->layer.step_w <= 0 || (!masked && count > 1))
            return 0;
        slots += masked ? masked : dc_int(head, "num");
    }
    return slots <= DC_MOST_ANCHORS ? (int)slots : 0;
}

/* Each head keeps its number of anchors, and so its filters. The finest map gets the smallest. */
static void share_anchors(preparation *p, const dc_node **heads, int count, const dc_anchors *anchors) {
    qsort(heads, (size_t)count, sizeof(void *), by_stride);
    int next = 0;
    for (int i = 0; i < count; i++) {
        const char *mask = "";
        for (int k = dc_layer_list(&heads[i]->layer, "mask", NULL); k > 0; k--)
            mask = dc_format(&p->arena, "%s%s%d", mask, *mask ? "," : "", next++);
        if (*mask) set(p, heads[i], "mask", mask);
        set(p, heads[i], "anchors", anchors_text(p, anchors, &heads[i]->layer));
        set_number(p, heads[i], "num", anchors->count);
    }
}

static dc_status prepare_anchors(preparation *p, const dc_node **heads, int count) {
    static const double LEAST_GAIN = 0.02;
    dc_box_sizes boxes = {.items = p->review.sizes, .count = (size_t)p->review.summary.boxes};
    int slots = count_anchor_slots(p, heads, count);
    dc_anchors old = dc_anchors_of(p->network);
    if (!slots || !boxes.count) {
        if (old.count)
            EXPLAIN(p, "the anchors stay: they are set by hand, or several heads have no mask to share them by");
        return DC_OK;
    }
    dc_anchors new;
    if (!dc_cluster_anchors(boxes, slots, &new)) return DC_NO_MEMORY;
    pad_anchors(&new, slots);
    double old_fit = dc_anchor_fit(&old, boxes);
    double new_fit = dc_anchor_fit(&new, boxes);
    bool all_used = old.count == slots;
    for (int i = 0; i < old.count && dc_heads_share_anchors(p->network); i++)
        all_used &= dc_anchor_is_used(p->network, i);
    if (all_used && old_fit + LEAST_GAIN > new_fit) {
        EXPLAIN(p,
                "the anchors stay: a box overlaps its best one by %.0f%% on average, and new ones would reach %.0f%%",
                100 * old_fit, 100 * new_fit);
        return DC_OK;
    }
    share_anchors(p, heads, count, &new);
    dc_shape input = p->network->nodes[-1].layer.output;
    EXPLAIN(p,
            "anchors: clustered from %zu boxes at %dx%d%s. A box overlaps its best one by %.0f%% on average, where it "
            "was %.0f%%. Heads that were trained with the old ones need training again",
            boxes.count, input.w, input.h, count > 1 ? ", with the smallest for the head of the smallest stride" : "",
            100 * new_fit, 100 * old_fit);
    return DC_OK;
}

static dc_status choose_settings(void *context) {
    enum { MOST_NET_KEYS = 8, MOST_HEAD_KEYS = 5 };
    preparation *p = context;
    p->settings = dc_allocate(&p->arena, MOST_NET_KEYS + MOST_HEAD_KEYS * MOST_HEADS, sizeof *p->settings);
    prepare_batch(p, &p->network->nodes[-1]);
    prepare_schedule(p, &p->network->nodes[-1]);

    const dc_node *heads[MOST_HEADS];
    int count = 0;
    for (const dc_node *node = p->network->nodes; node < p->network->nodes + p->network->size; node++) {
        if (!dc_is_head(node)) continue;
        if (count == MOST_HEADS) {
            EXPLAIN(p, "max and the anchors stay: the network has more than %d heads", MOST_HEADS);
            return DC_OK;
        }
        heads[count++] = node;
    }
    prepare_max(p, heads, count);
    prepare_counters(p, heads, count);
    return prepare_anchors(p, heads, count);
}

/* The .data file's classes=, or else the length of its list of names. */
static dc_status count_classes(const char *data_path, bool classifies, dc_diagnostics *diagnostics, int *classes) {
    dc_data_file *data;
    dc_status status = dc_data_file_read(data_path, false, NULL, &data);
    if (status != DC_OK) { /* Warnings come once, with the lists. */
        dc_data_file_destroy(data);
        status = dc_data_file_read(data_path, false, diagnostics, &data);
        dc_data_file_destroy(data);
        return status;
    }
    const char *path = classifies ? data->labels : data->names;
    dc_list names = {0};
    if (path) dc_names_read(path, classifies, NULL, &names);
    *classes = dc_layer_has(data->keys, "classes") ? dc_layer_int(data->keys, "classes") : names.count;
    if (!*classes || (names.count && names.count != *classes)) {
        if (*classes)
            dc_layer_report(data->keys, "classes", diagnostics, DC_ERROR, dc_codes[DC_CODE_DATA_CLASSES].name,
                            "classes=%d, but %.200s has %d names; make them agree", *classes, path, names.count);
        else
            dc_diagnostics_add(diagnostics, DC_ERROR, dc_codes[DC_CODE_DATA_CLASSES].name, data_path,
                               "it has neither classes= nor a list of names to count; add classes=N");
        status = DC_INVALID;
    }
    dc_list_free(&names);
    dc_data_file_destroy(data);
    return status;
}

/* The user's own edit, with the classes. Counters for the old classes go, until the new ones are counted. */
static dc_status first_edit(preparation *p, const char *text, size_t size, int classes, dc_diagnostics *diagnostics) {
    dc_edit edit = *p->asked;
    dc_setting *settings = calloc((size_t)edit.setting_count + (size_t)p->original->size, sizeof *settings);
    if (!settings) return DC_NO_MEMORY;
    for (int i = 0; i < edit.setting_count; i++) settings[i] = edit.settings[i];
    for (const dc_node *node = p->original->nodes; node < p->original->nodes + p->original->size; node++)
        if (dc_value_of(node, "counters_per_class") && !is_set_by_hand(p, node, "counters_per_class"))
            settings[edit.setting_count++] =
                (dc_setting){.line = node->layer.line, .key = "counters_per_class", .value = ""};
    edit.settings = settings;
    edit.classes = classes;
    char *edited;
    dc_status status = dc_edit_text(text, size, p->name, &edit, NULL, &edited);
    if (edited)
        status = dc_network_parse(edited, strlen(edited), p->name, &p->original->options, NULL, &p->network);
    else if (status != DC_NO_MEMORY) /* again, to say why */
        status = dc_edit_text(text, size, p->name, &edit, diagnostics, &edited);
    free(edited);
    free(settings);
    return p->network ? DC_OK : status;
}

static dc_status prepare(preparation *p, const char *text, size_t size, const char *data_path, char **out) {
    dc_diagnostics *diagnostics = p->reasons;
    int classes = p->asked->classes;
    dc_status status = classes ? DC_OK : count_classes(data_path, p->original->classifier, diagnostics, &classes);
    if (status == DC_OK) status = first_edit(p, text, size, classes, diagnostics);
    if (!p->network) return status;

    p->review.network = p->network;
    dc_review_files(&p->review, data_path);
    if (p->review.status != DC_OK) return p->review.status;
    int old_classes;
    dc_find_classes(p->original, &old_classes);
    if (old_classes != classes && !p->asked->classes)
        EXPLAIN(p, "classes=%d, as in %s, and the %s to match", classes, data_path,
                p->network->classifier ? "last layer's outputs" : "filters before each head");
    status = dc_arena_run(&p->arena, choose_settings, p);
    if (status != DC_OK) return status;
    dc_edit rest = {.host = p->asked->host, .settings = p->settings, .setting_count = p->setting_count};
    return dc_edit_text(p->network->source.text, p->network->source.size, p->name, &rest, diagnostics, out);
}

dc_status dc_setup_prepare(const char *text, size_t size, const char *name, const dc_edit *edit, const char *data_path,
                           FILE *progress, dc_diagnostics *diagnostics, char **out) {
    *out = NULL;
    dc_network *original;
    dc_network_parse(text, size, name, &(dc_read_options){.host = edit->host}, NULL, &original);
    preparation p = {.name = name, .asked = edit, .original = original, .reasons = diagnostics};
    p.review = (dc_review){
        .diagnostics = diagnostics, .options = {.before_training = true, .progress = progress}, .raises_max = true};
    dc_status status = original && original->size ? prepare(&p, text, size, data_path, out)
                                                  : dc_edit_text(text, size, name, edit, diagnostics, out);
    dc_review_free(&p.review);
    dc_arena_free(&p.arena);
    dc_network_destroy(p.network);
    dc_network_destroy(original);
    return status;
}
