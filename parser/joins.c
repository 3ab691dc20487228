/* Layers that take several inputs: whether those fit together. */
#include "model.h"

#include <math.h>

enum { NEIGHBOURS = 12 }; /* how far from a wrong source to look for the one that was meant */

static bool same_size(const dc_flow *a, const dc_flow *b) {
    return a->extent[DC_ROWS] == b->extent[DC_ROWS] && a->extent[DC_COLUMNS] == b->extent[DC_COLUMNS];
}

static const char *source_key(const dc_node *node) { return node->layer.type == DC_LAYER_ROUTE ? "layers" : "from"; }

/* A layer near `wrong`, or near where a lost minus sign would have led, that `node` could name instead to get the size
 * of `wanted`; null if there is none. */
static const dc_node *find_other_source(const dc_node *node, const dc_node *wrong, const dc_node *wanted) {
    int own = node->layer.index, named = wrong->layer.index;
    for (int i = 0; i <= 2 * NEIGHBOURS; i++) {
        int index = i == 0 ? own - named : named + (i % 2 ? (i + 1) / 2 : -i / 2);
        if (index < 0 || index >= own || index == wanted->layer.index) continue;
        const dc_node *other = &node->network->nodes[index];
        bool channels = node->layer.type == DC_LAYER_ROUTE || other->out.channels == wanted->out.channels;
        if (channels && same_size(&other->out, &wanted->out)) return other;
    }
    return NULL;
}

static bool names_source(const dc_node *node, const dc_node *source) {
    for (int i = 0; i < node->layer.source_count; i++)
        if (node->layer.sources[i] == source->layer.index) return true;
    return false;
}

/* Whether `source` ends a branch, which would be lost if `node` named another layer. */
static bool ends_branch(const dc_node *node, const dc_node *source) {
    if (source + 1 < node && source[1].layer.type != DC_LAYER_ROUTE) return false;
    for (const dc_node *other = source + 1; other < node && other <= source + NEIGHBOURS; other++)
        if (names_source(other, source)) return false;
    return true;
}

/* The [route] with one source that starts the branch which ends at `end`, if the branch keeps its size. */
static const dc_node *find_branch_start(const dc_node *end) {
    for (const dc_node *node = end; node->layer.index > 0 && end - node < NEIGHBOURS; node--) {
        if (!same_size(&node->out, &end->out)) break;
        if (node->layer.source_count)
            return node->layer.type == DC_LAYER_ROUTE && node->layer.source_count == 1 ? node : NULL;
    }
    return NULL;
}

/* How the side `wrong` could get the size of `wanted` with no branch lost; null if that is not plain. */
static const char *suggest_for_side(const dc_node *node, const dc_node *wrong, const dc_node *wanted) {
    if (!ends_branch(node, wrong)) {
        const dc_node *other = find_other_source(node, wrong, wanted);
        if (!other) return NULL;
        return dc_text(node, "; layer %d (%d from here, line %d) is %s", other->layer.index,
                       other->layer.index - node->layer.index, other->layer.line, dc_size_text(node, &other->out));
    }
    const dc_node *start = find_branch_start(wrong);
    const dc_node *other = start ? find_other_source(start, dc_size_source(start), wanted) : NULL;
    if (!other) return NULL;
    return dc_text(node, "; the %s comes from the [route] of line %d, where layers=%d is the %s map",
                   dc_size_text(node, &wrong->out), start->layer.line, other->layer.index,
                   dc_size_text(node, &other->out));
}

static const char *suggest_source(const dc_node *node, const dc_node *source, const dc_node *partner) {
    const char *advice = suggest_for_side(node, source, partner);
    if (!advice && ends_branch(node, source)) advice = suggest_for_side(node, partner, source);
    return advice ? advice : "";
}

/* The ResNets that pjreddie published halve the map and add channels inside a block, with no projection. */
static bool is_resnet_shortcut(const dc_node *node, const dc_flow *source) {
    const dc_flow *in = &node->in;
    return node->layer.type == DC_LAYER_SHORTCUT && node->layer.source_count == 1 && node->network->classifier &&
           source->channels < in->channels && source->extent[DC_ROWS] == 2LL * in->extent[DC_ROWS] &&
           source->extent[DC_COLUMNS] == 2LL * in->extent[DC_COLUMNS];
}

/* pjreddie's shortcut takes any two sizes whose ratio, rounded down, is the same along both axes. */
static bool is_resampled(const dc_flow *a, const dc_flow *b) {
    return a->extent[DC_ROWS] / b->extent[DC_ROWS] == a->extent[DC_COLUMNS] / b->extent[DC_COLUMNS] &&
           b->extent[DC_ROWS] / a->extent[DC_ROWS] == b->extent[DC_COLUMNS] / a->extent[DC_COLUMNS];
}

static void report_sizes(dc_node *node, const dc_node *partner, const dc_node *source) {
    const dc_flow *a = &partner->out, *b = &source->out;
    const char *problem =
        dc_text(node, "[%s] joins %s from layer %d (line %d) with %s from layer %d (line %d), so Darknet %s",
                node->section->name, dc_size_text(node, a), partner->layer.index, partner->layer.line,
                dc_size_text(node, b), source->layer.index, source->layer.line,
                node->layer.type == DC_LAYER_ROUTE ? "builds an empty layer and fails" : "aborts");
    if (a->step[DC_ROWS] == b->step[DC_ROWS] && a->step[DC_COLUMNS] == b->step[DC_COLUMNS]) {
        dc_report_size(node, DC_CODE_INPUT_SIZE, source_key(node), problem);
    } else {
        int axis = a->step[DC_COLUMNS] == b->step[DC_COLUMNS] ? DC_ROWS : DC_COLUMNS;
        dc_complain(
            node, source_key(node), DC_CODE_SHAPE_MISMATCH,
            "%s. Their cumulative strides are %g and %g, so no input size helps: change a stride or the index%s",
            problem, a->step[axis], b->step[axis], suggest_source(node, source, partner));
        node->unjoinable = true;
    }
    node->doubt |= DC_SETS_SIZE;
    if (node->layer.type == DC_LAYER_ROUTE) node->unknown |= DC_SETS_SIZE;
}

/* Returns whether the sizes are known to agree. */
static bool check_sizes(dc_node *node, const dc_node *partner, const dc_node *source) {
    if (!dc_trusted(&partner->out, DC_SETS_SIZE) || !dc_trusted(&source->out, DC_SETS_SIZE) ||
        node->doubt & DC_SETS_SIZE) {
        node->unjoinable = !node->network->misfit.node;
        if (!same_size(&partner->out, &source->out)) node->doubt |= DC_SETS_SIZE;
        return false;
    }
    if (same_size(&partner->out, &source->out)) return true;
    dc_host host = node->network->options.host;
    if (host == DC_HOST_PJREDDIE && node->layer.type == DC_LAYER_SHORTCUT &&
        is_resampled(&partner->out, &source->out)) {
        node->unjoinable = true;
        return false;
    }
    if (!is_resnet_shortcut(node, &source->out)) {
        report_sizes(node, partner, source);
        return false;
    }
    node->unjoinable = true;
    if (!node->network->resnet_reported)
        dc_complain(node, "from", DC_CODE_SHORTCUT_STRIDE,
                    "this shortcut adds a %s map to a %s map, as ResNets written for pjreddie's Darknet do, which "
                    "samples every second pixel; %s. To run there, give each such shortcut a "
                    "1x1 convolution of stride 2",
                    dc_size_text(node, &source->out), dc_size_text(node, &node->in),
                    host == DC_HOST_HANK_AI ? "hank-ai's Darknet loads it, and adds the wrong pixels"
                                            : "AlexeyAB's Darknet aborts");
    node->network->resnet_reported = true;
    return false;
}

static bool channels_differ(const dc_node *node, const dc_node *source) {
    return dc_trusted(&node->in, DC_SETS_CHANNELS) && dc_trusted(&source->out, DC_SETS_CHANNELS) &&
           node->in.channels != source->out.channels;
}

static void check_route_groups(dc_node *route, const dc_node *source) {
    int groups = dc_int(route, "groups"), channels = source->out.channels;
    if ((route->doubt | route->unknown) & DC_SETS_CHANNELS || channels % groups == 0) return;
    dc_complain(route, "groups", DC_CODE_GROUPS | (channels < groups ? DC_CRASHES : 0),
                "groups=%d does not divide the %d channels of layer %d (line %d), so Darknet cuts through a channel; "
                "give that layer %.0f, or change groups",
                groups, channels, source->layer.index, source->layer.line,
                (double)channels - channels % groups + groups);
    dc_doubt(route, DC_SETS_CHANNELS);
}

static void check_shortcut(dc_node *node, const dc_node *source) {
    if (!check_sizes(node, node - 1, source) || !channels_differ(node, source)) return;
    dc_complain(node, "from", DC_CODE_SHORTCUT_CHANNELS,
                "this shortcut adds the %d channels of layer %d (line %d) to %d; Darknet adds only the first %.0f, "
                "which some networks rely on, and a plain addition in PyTorch fails",
                source->out.channels, source->layer.index, source->layer.line, node->in.channels,
                fmin(source->out.channels, node->in.channels));
}

static void check_product(dc_node *node, const dc_node *source) {
    bool per_pixel = dc_int(node, "scale_wh"), per_channel = node->layer.type == DC_LAYER_SCALE_CHANNELS && !per_pixel;
    if (!per_channel && !check_sizes(node, node - 1, source)) return;
    const char *wanted = NULL;
    if (per_channel && dc_trusted(&node->in, DC_SETS_SIZE) && dc_area(&node->in) != 1)
        wanted = dc_text(node, "a 1x1 map, not %s; put an [avgpool] before it", dc_size_text(node, &node->in));
    else if (per_pixel ? dc_trusted(&node->in, DC_SETS_CHANNELS) && node->in.channels != 1
                       : channels_differ(node, source))
        wanted = dc_text(node, "%d channels, not %d", per_pixel ? 1 : source->out.channels, node->in.channels);
    if (!wanted) return;
    dc_complain(node, "from", DC_CODE_SHAPE_MISMATCH,
                "Darknet aborts here: to scale layer %d (line %d), the layer before [%s] must give %s",
                source->layer.index, source->layer.line, node->section->name, wanted);
    node->doubt |= DC_SETS_SHAPE;
}

void dc_check_join(dc_node *node) {
    bool route = node->layer.type == DC_LAYER_ROUTE;
    int groups = dc_int(node, "groups"), group = dc_int(node, "group_id");
    if (route && group >= groups && dc_sure(node, "groups") && dc_sure(node, "group_id"))
        dc_complain(
            node, "group_id", DC_CODE_GROUPS,
            "group_id=%d is past the last of groups=%d, so Darknet reads outside the layer; parts count from 0 to %d",
            group, groups, groups - 1);
    node->unjoinable =
        !dc_sure(node, source_key(node)) || (node->layer.type == DC_LAYER_SCALE_CHANNELS && !dc_int(node, "scale_wh"));
    for (int i = 0; i < node->layer.source_count && dc_sure(node, source_key(node)); i++) {
        const dc_node *source = &node->network->nodes[node->layer.sources[i]];
        if (route) {
            if (i) check_sizes(node, dc_size_source(node), source);
            check_route_groups(node, source);
        } else if (node->layer.type == DC_LAYER_SHORTCUT) {
            check_shortcut(node, source);
        } else {
            check_product(node, source);
        }
    }
}
