/* Detection heads: their masks, anchors and classes, and the layer that feeds each. */
#include "model.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

bool dc_is_head(const dc_node *node) {
    return node->layer.type >= DC_LAYER_YOLO && node->layer.type <= DC_LAYER_DETECTION;
}

static int anchors_used(const dc_node *head) {
    int masked = dc_layer_list(&head->layer, "mask", NULL);
    return masked ? masked : dc_int(head, "num");
}

/* Beside its classes: the box, and objectness. */
static double box_values(const dc_node *head) {
    return head->layer.type == DC_LAYER_YOLO            ? 5
           : head->layer.type == DC_LAYER_GAUSSIAN_YOLO ? 9
                                                        : dc_int(head, "coords") + 1.0;
}

double dc_inputs_per_class(const dc_node *head) {
    return head->layer.type == DC_LAYER_DETECTION ? pow(dc_int(head, "side"), 2) : anchors_used(head);
}

double dc_head_inputs(const dc_node *head, double classes) {
    double boxes = head->layer.type == DC_LAYER_DETECTION ? anchors_used(head) : 1;
    return dc_inputs_per_class(head) * (classes + boxes * box_values(head));
}

const dc_node *dc_feeder(const dc_node *node, const char **key) {
    enum { FARTHEST = 16 };
    for (int i = 0; i < FARTHEST && node->layer.index > 0; i++) {
        node = node->layer.type == DC_LAYER_ROUTE ? dc_size_source(node) : node - 1;
        dc_layer_type type = node->layer.type;
        *key = type == DC_LAYER_CONNECTED ? "output" : "filters";
        if (type == DC_LAYER_CONVOLUTIONAL || type == DC_LAYER_CONNECTED) return node;
        bool joins = node->layer.source_count > (type == DC_LAYER_ROUTE);
        if (joins || node->in.channels != node->out.channels || type == DC_LAYER_UNKNOWN || dc_is_head(node))
            return NULL;
    }
    return NULL;
}

static double given_inputs(const dc_node *head) {
    if (head->layer.type == DC_LAYER_DETECTION) return dc_trusted(&head->in, DC_SETS_SHAPE) ? dc_volume(&head->in) : 0;
    return dc_trusted(&head->in, DC_SETS_CHANNELS) ? head->in.channels : 0;
}

/* The class count that the head's input was made for; 0 if there is none. */
static double classes_fitting(const dc_node *head) {
    double classes = (given_inputs(head) - dc_head_inputs(head, 0)) / dc_inputs_per_class(head);
    return classes >= 1 && classes == floor(classes) ? classes : 0;
}

static const char *describe_formula(const dc_node *head) {
    int classes = dc_int(head, "classes"), used = anchors_used(head);
    if (head->layer.type == DC_LAYER_DETECTION)
        return dc_text(head, "side %d x %d x (%.0f x num %d + classes %d)", dc_int(head, "side"), dc_int(head, "side"),
                       box_values(head), used, classes);
    const char *counted = dc_layer_has(&head->layer, "mask")    ? "in mask"
                          : head->layer.type == DC_LAYER_REGION ? "(num)"
                                                                : "(num, as there is no mask)";
    return dc_text(head, "(%d class%s + %.0f) x %d anchor%s %s", classes, classes == 1 ? "" : "es", box_values(head),
                   used, used == 1 ? "" : "s", counted);
}

static void report_inputs(const dc_node *head, bool classes_agree) {
    int classes = dc_int(head, "classes");
    double given = given_inputs(head), needed = dc_head_inputs(head, classes), fitting = classes_fitting(head);
    double anchors = given / (classes + box_values(head));
    bool other_mask =
        head->layer.type != DC_LAYER_DETECTION && anchors == floor(anchors) && anchors < dc_int(head, "num");
    const char *key, *other = other_mask ? dc_text(head, " (%.0f fits %.0f anchors)", given, anchors)
                              : fitting  ? dc_text(head, " (%.0f fits classes=%.0f)", given, fitting)
                                         : "";
    const dc_node *feeder = dc_feeder(head, &key);
    if (!feeder || dc_int(feeder, key) != given) {
        dc_complain(head, NULL, DC_CODE_HEAD_FILTERS,
                    "[%s] gets %.0f channels but needs %s = %.0f, so Darknet refuses it; put a layer with filters=%.0f "
                    "before it",
                    head->section->name, given, describe_formula(head), needed, needed);
        return;
    }
    dc_complain(
        feeder, key, DC_CODE_HEAD_FILTERS,
        "%s=%.0f does not fit the [%s] of line %d, which needs %s = %.0f, so Darknet refuses it; write %s=%.0f%s", key,
        given, head->section->name, head->layer.line, describe_formula(head), needed, key, needed, other);
    if (classes_agree && !other_mask && dc_layer_has(&head->layer, "classes") && feeder->layer.window.groups < 2 &&
        !feeder->layer.batch_normalize) /* With batch norm, the head has more likely lost its own convolution. */
        dc_fix_number(feeder, key, needed);
}

static bool fits(const dc_node *head) { return given_inputs(head) == dc_head_inputs(head, dc_int(head, "classes")); }

static bool is_sure(const dc_node *head) { return !((head->unknown | head->doubt) & DC_SETS_CHANNELS); }

static void check_classes(const dc_node *head, const dc_node *model, bool classes_agree) {
    int classes = dc_int(head, "classes"), others = model ? dc_int(model, "classes") : classes;
    if (!is_sure(head)) return;
    if (classes != others && others && classes_fitting(head) == others) {
        dc_complain(head, "classes", DC_CODE_HEAD_FILTERS,
                    "classes=%d here, but the head of line %d and the %.0f filters before this one are for %d, so "
                    "Darknet refuses it; write classes=%d, or filters=%.0f and the same classes in every head",
                    classes, model->layer.line, given_inputs(head), others, others, dc_head_inputs(head, classes));
    } else if (given_inputs(head) && !fits(head)) {
        report_inputs(head, classes_agree);
    } else if (classes != others) {
        dc_complain(head, "classes", DC_CODE_HEAD_CLASSES,
                    "classes=%d here but %d in the head of line %d; Darknet reads every head's boxes with the last "
                    "one's count. Give all heads the same classes: 'darkconv edit --classes N' does",
                    classes, others, model->layer.line);
    }
    int counters = dc_layer_list(&head->layer, "counters_per_class", NULL);
    if (counters && counters != classes && dc_sure(head, "counters_per_class"))
        dc_complain(head, "counters_per_class", DC_CODE_HEAD_CLASSES | DC_CRASHES,
                    "counters_per_class has %d numbers, so Darknet refuses it; classes=%d needs one for each class",
                    counters, classes);
}

static double largest(const double *values, int count) {
    double most = -1;
    for (int i = 0; i < count; i++) most = fmax(most, values[i]);
    return most;
}

/* The advice for "10,25,10,50, ..." where that has twice the values needed: "10.25,10.50, ..." may be meant. */
static const char *offer_decimal_commas(const dc_node *head, int values) {
    const char *written = dc_value_of(head, "anchors")->entry->value;
    if (values != 4LL * dc_int(head, "num") || strchr(written, '.')) return "";
    char *text = dc_text(head, "%s", written);
    int commas = 0;
    for (char *comma = strchr(text, ','); comma; comma = strchr(comma + 1, ',')) {
        if (commas++ % 2) continue;
        if (!isdigit((unsigned char)comma[1])) return "";
        *comma = '.';
    }
    return dc_text(head, "; or, if these are decimal commas, write anchors=%.400s", text);
}

/* Returns whether `num` can be relied on. */
static bool check_anchor_count(const dc_node *head, double last_in_use) {
    const double *mask;
    int values = dc_layer_list(&head->layer, "anchors", NULL), num = dc_int(head, "num");
    int masked = dc_layer_list(&head->layer, "mask", &mask);
    if (!values || values == 2LL * num || !dc_sure(head, "anchors")) return true;
    double last = masked ? largest(mask, masked) : num - 1;
    if (values < 2LL * num) {
        dc_complain(head, "anchors", DC_CODE_HEAD_ANCHORS,
                    "anchors has %d values where num=%d needs %lld; Darknet makes the missing ones 0.5. Add %lld%s",
                    values, num, 2LL * num, 2LL * num - values,
                    values % 2 ? "" : dc_text(head, ", or write num=%d", values / 2));
    } else if (last >= num && 2 * last < values && values % 2 == 0) {
        dc_complain(head, "num", DC_CODE_HEAD_ANCHORS,
                    "num=%d, but there are %d anchors and mask uses number %.0f; Darknet keeps only the first %d and "
                    "reads past them. num counts the anchors of all heads: write num=%d",
                    num, values / 2, last, num, values / 2);
        dc_fix_number(head, "num", values / 2.0);
    } else {
        bool overflows = head->layer.type == DC_LAYER_GAUSSIAN_YOLO ||
                         (head->layer.type == DC_LAYER_YOLO && head->network->options.host != DC_HOST_ALEXEYAB);
        dc_complain(head, "anchors",
                    DC_CODE_HEAD_ANCHORS | (overflows    ? DC_CRASHES
                                            : values % 2 ? 0
                                                         : DC_HARMLESS),
                    "anchors has %d values where num=%d needs %lld; Darknet %s. Remove %lld%s%s", values, num,
                    2LL * num, overflows ? "writes past its array" : "ignores the rest", values - 2LL * num,
                    values % 2 ? "" : dc_text(head, ", or write num=%d", values / 2),
                    offer_decimal_commas(head, values));
        bool other_heads_use_them = last_in_use >= num && 2 * last_in_use < values;
        if (values % 2 == 0 && (other_heads_use_them || (overflows && masked && !*offer_decimal_commas(head, values))))
            dc_fix_number(head, "num", values / 2.0);
        return !overflows && values % 2 == 0;
    }
    return false;
}

static void check_mask(const dc_node *head) {
    enum { COMPARED = 64 };
    const double *mask;
    int count = dc_layer_list(&head->layer, "mask", &mask), num = dc_int(head, "num");
    for (int i = 0; i < count; i++) {
        if (mask[i] < 0 || mask[i] >= num) {
            dc_complain(
                head, "mask", DC_CODE_HEAD_MASK,
                "mask names anchor %.0f, but with num=%d they count from 0 to %d; Darknet reads past its anchors",
                mask[i], num, num - 1);
            return;
        }
        for (int j = 0; j < i && j < COMPARED; j++) {
            if (mask[j] != mask[i]) continue;
            dc_complain(head, "mask", DC_CODE_HEAD_MASK | DC_HARMLESS,
                        "mask names anchor %.0f twice; Darknet never trains the second", mask[i]);
            return;
        }
    }
}

static bool same_lists(const dc_node *a, const dc_node *b, const char *key) {
    const double *x, *y;
    int count = dc_layer_list(&a->layer, key, &x);
    if (count != dc_layer_list(&b->layer, key, &y)) return false;
    for (int i = 0; i < count; i++)
        if (x[i] != y[i]) return false;
    return true;
}

bool dc_heads_share_anchors(const dc_network *network) {
    const dc_node *first = NULL;
    for (const dc_node *head = network->nodes; head < network->nodes + network->size; head++) {
        if (!dc_is_head(head)) continue;
        if (!first) first = head;
        if (!dc_layer_has(&head->layer, "mask") || !same_lists(head, first, "anchors")) return false;
    }
    return first && dc_layer_has(&first->layer, "anchors");
}

static int heads_using(const dc_network *network, int anchor) {
    int heads = 0;
    for (const dc_node *head = network->nodes; head < network->nodes + network->size; head++) {
        const double *mask;
        int count = dc_layer_list(&head->layer, "mask", &mask);
        for (int i = 0; i < count; i++) heads += mask[i] == anchor;
    }
    return heads;
}

bool dc_anchor_is_used(const dc_network *network, int anchor) { return heads_using(network, anchor); }

static void check_unused_anchors(const dc_node *last) {
    enum { MOST_ANCHORS = 64 };
    const dc_network *network = last->network;
    if (!dc_heads_share_anchors(network)) return;
    const char *unused = "";
    int unused_count = 0;
    int repeated = -1;
    for (int i = 0; i < dc_int(last, "num") && i < MOST_ANCHORS; i++) {
        int heads = heads_using(network, i);
        if (!heads) unused = dc_text(last, "%s%s%d", unused, unused_count++ ? ", " : "", i);
        if (heads > 1) repeated = i;
    }
    if (!unused_count) return;
    dc_complain(last, "mask", DC_CODE_ANCHOR_UNUSED,
                "no head's mask has anchor%s %s%s; unless iou_thresh lets another anchor take them, Darknet never "
                "learns the boxes that are nearest to an unused one",
                unused_count > 1 ? "s" : "", unused,
                repeated < 0 ? "" : dc_text(last, ", and anchor %d is in more than one", repeated));
}

/* The loader lays each image's boxes out by the last head's max, and every head steps through them by its own. */
static void check_max(const dc_node *last) {
    const dc_node *first = last->network->nodes;
    const dc_node *odd = NULL;
    int largest_max = 0;
    for (const dc_node *head = first; head <= last; head++) {
        if (!dc_is_head(head) || head->layer.type == DC_LAYER_DETECTION) continue;
        if (!dc_sure(head, "max")) return;
        if (dc_int(head, "max") > largest_max) largest_max = dc_int(head, "max");
        if (!odd && dc_int(head, "max") != dc_int(last, "max")) odd = head;
    }
    if (!odd) return;
    dc_complain(odd, "max", DC_CODE_HEAD_MAX | (last->network->options.for_training ? 0 : DC_HARMLESS),
                "max is %d here but %d in the last head (line %d). Darknet's loader lays boxes out by the last head's, "
                "so in training this one reads other images' boxes, or past them; write max=%d in every head",
                dc_int(odd, "max"), dc_int(last, "max"), last->layer.line, largest_max);
    for (const dc_node *head = first; head <= last; head++)
        if (dc_is_head(head)) dc_set_number(head, "max", largest_max);
}

static void compare_anchors(const dc_node *head, const dc_node *before) {
    if (!same_lists(head, before, "anchors")) {
        if (!same_lists(head, before, "mask"))
            dc_complain(head, "anchors", DC_CODE_HEAD_ANCHORS | DC_HARMLESS,
                        "these anchors differ from those of the head of line %d; each head picks a box's best anchor "
                        "from its own list, so some boxes are learnt twice or never",
                        before->layer.line);
    } else if (same_lists(head, before, "mask")) {
        dc_complain(head, "mask", DC_CODE_HEAD_MASK | DC_HARMLESS,
                    "the head of line %d has the same mask, so both learn the same boxes", before->layer.line);
    }
}

static void check_activation(const dc_node *head) {
    const dc_node *before = head - 1;
    const char *wanted = dc_int(head, "new_coords") ? "logistic" : "linear";
    if (before->layer.type != DC_LAYER_CONVOLUTIONAL || !fits(head) || !dc_layer_has(&before->layer, "activation") ||
        strcmp(before->layer.activation, wanted) == 0)
        return;
    dc_complain(before, "activation", DC_CODE_HEAD_ACTIVATION,
                "the [%s] of line %d %s, so activation=%s distorts its boxes; write activation=%s", head->section->name,
                head->layer.line,
                dc_int(head, "new_coords") ? "has new_coords=1 and expects values from 0 to 1"
                                           : "applies its own logistic",
                before->layer.activation, wanted);
}

/* Darknet runs these as they are written. */
static void check_zeros(const dc_node *head) {
    const double *anchors;
    int count = dc_layer_list(&head->layer, "anchors", &anchors);
    for (int i = 0; i < count && i / 2 < dc_int(head, "num") && dc_sure(head, "anchors"); i++) {
        if (anchors[i] != 0) continue;
        dc_complain(head, "anchors", DC_CODE_HEAD_ANCHORS | DC_HARMLESS,
                    "anchor %d has a %s of 0, so every box that it predicts is empty; were there empty boxes among "
                    "those that it was clustered from?",
                    i / 2, i % 2 ? "height" : "width");
        break;
    }
    if (dc_int(head, "classes") == 0 && head->layer.type != DC_LAYER_DETECTION)
        dc_complain(head, "classes", DC_CODE_OUT_OF_RANGE | DC_HARMLESS,
                    "with classes=0 Darknet's loader drops every box; one kind of object is classes=1");
}

/* What the heads say together. */
typedef struct survey {
    const dc_node *model; /* a head that fits its input and, if most of those agree, has their classes */
    bool classes_agree;
    double last_in_use; /* the last anchor that any head predicts */
} survey;

static survey survey_heads(const dc_network *network) {
    survey all = {.classes_agree = true, .last_in_use = -1};
    const dc_node *first = NULL;
    int votes = 0;
    for (const dc_node *head = network->nodes; head < network->nodes + network->size; head++) {
        if (!dc_is_head(head) || !is_sure(head)) continue;
        const double *mask;
        int masked = dc_layer_list(&head->layer, "mask", &mask), classes = dc_int(head, "classes");
        all.last_in_use = fmax(all.last_in_use, largest(mask, masked));
        if (!first) first = head;
        all.classes_agree &= classes == dc_int(first, "classes");
        if (!fits(head)) continue;
        if (!votes) all.model = head; /* Boyer and Moore's majority vote */
        votes += classes == dc_int(all.model, "classes") ? 1 : -1;
    }
    return all;
}

void dc_check_heads(dc_network *network) {
    survey all = survey_heads(network);
    const dc_node *before = NULL;
    const dc_node *last = NULL;
    int earlier_warnings = network->source.counts[DC_WARNING];
    for (dc_node *head = network->nodes; head < network->nodes + network->size; head++) {
        if (!dc_is_head(head)) continue;
        last = head;
        int errors = network->source.counts[DC_ERROR];
        if (dc_sure(head, "num") && dc_sure(head, "mask") && check_anchor_count(head, all.last_in_use)) {
            check_mask(head);
            bool shares_anchors =
                dc_layer_has(&head->layer, "mask") && dc_layer_has(&head->layer, "anchors") && dc_sure(head, "anchors");
            if (shares_anchors && before) compare_anchors(head, before);
            if (shares_anchors) before = head;
        }
        /* Filters that are right for some number of anchors are no mistake while that number is in question. */
        bool whole = fmod(given_inputs(head), dc_int(head, "classes") + box_values(head)) == 0;
        if (network->source.counts[DC_ERROR] > errors && whole && !fits(head)) continue;
        check_classes(head, all.model, all.classes_agree);
        check_activation(head);
        check_zeros(head);
    }
    if (!last) return;
    if (!network->source.counts[DC_ERROR] && network->source.counts[DC_WARNING] == earlier_warnings)
        check_unused_anchors(last);
    check_max(last);
}
