/* Which input sizes a network takes, found by running sizes through its graph. The two axes are independent. */
#include "model.h"

#include <limits.h>
#include <math.h>
#include <string.h>

enum { FARTHEST = 1024, BUDGET = 30000000 /* layers visited in one search, so that no file makes it slow */ };

typedef struct trial {
    const dc_network *network;
    long long *extents; /* by layer, from -1 */
    long long budget;
} trial;

static trial start_trials(dc_network *network) {
    long long *extents = dc_allocate(&network->source.arena, (size_t)network->size + 1, sizeof *extents);
    return (trial){network, extents + 1, BUDGET};
}

static bool sources_match(trial *t, const dc_node *node, long long input) {
    if (node->unjoinable || !node->layer.source_count) return true;
    long long before = t->extents[node->layer.index - 1];
    if (node->layer.type != DC_LAYER_ROUTE && before && before != input) return false;
    t->budget -= node->layer.source_count;
    for (int i = 0; i < node->layer.source_count; i++) {
        long long extent = t->extents[node->layer.sources[i]];
        if (extent && extent != input) return false;
    }
    return true;
}

/* An extent of 0 is one that some other error hides. */
static bool joins(trial *t, int axis, long long size) {
    t->extents[-1] = size;
    for (int i = 0; i < t->network->size; i++) {
        const dc_node *node = &t->network->nodes[i];
        long long input = t->extents[dc_size_source(node)->layer.index];
        bool hidden = node->unknown & DC_SETS_SIZE && (node->unjoinable || !node->layer.source_count);
        t->extents[i] = 0;
        if (--t->budget < 0) return false;
        if (!input || hidden) continue;
        if (!sources_match(t, node, input) || (node->zoom < 0 && input % node->zoom)) return false;
        t->extents[i] = dc_extent(node, axis, input);
        if (t->extents[i] < 1 || t->extents[i] > INT_MAX) return false;
    }
    return true;
}

static int nearest(trial *t, int axis, int size, int direction) {
    for (long long other = (long long)size + direction, n = 0; other > 0 && other <= INT_MAX && n < FARTHEST;
         other += direction, n++)
        if (joins(t, axis, other)) return (int)other;
    return 0;
}

static double largest_step(const dc_network *network, int axis) {
    double step = 1;
    for (int i = 0; i < network->size; i++) step = fmax(step, network->nodes[i].out.step[axis]);
    return step;
}

/* The first layer up to `last` whose output is not its input over its stride. */
static const dc_node *find_uneven_window(const dc_node *last, int axis) {
    for (const dc_node *node = last->network->nodes; node < last; node++) {
        const dc_window *w = &node->layer.window;
        double stride = axis == DC_ROWS ? w->stride_h : w->stride_w;
        if (w->size && !node->across_channels && node->out.extent[axis] * stride != node->in.extent[axis]) return node;
    }
    return NULL;
}

/* The sizes near `size` that work, in words; null if none does. */
static const char *describe_sizes(trial *t, int axis, int size) {
    const dc_node *net = &t->network->nodes[-1];
    int below = nearest(t, axis, size, -1), above = nearest(t, axis, size, 1);
    if (!below && !above) return NULL;
    const char *text = below && above ? dc_text(net, "the nearest that do are %d and %d", below, above)
                                      : dc_text(net, "the nearest that does is %d", below + above);
    long long step = (long long)largest_step(t->network, axis), multiple = (size / step + 1) * step;
    if (step == 1 || multiple > INT_MAX || !joins(t, axis, multiple) || !joins(t, axis, multiple + step)) return text;
    return dc_text(net, "%s, and multiples of its total stride, %lld, such as %lld, do too", text, step, multiple);
}

void dc_report_size(const dc_node *node, int code, const char *key, const char *problem) {
    dc_network *network = node->network;
    bool worse = code != DC_CODE_STRIDE && network->misfit.code == DC_CODE_STRIDE;
    if (network->misfit.node && !worse) return;
    network->misfit.node = node;
    network->misfit.code = code;
    network->misfit.key = key;
    network->misfit.problem = problem;
}

void dc_explain_size(dc_network *network) {
    const dc_node *node = network->misfit.node, *culprit = NULL;
    if (!node) return;
    trial t = start_trials(network);
    const char *message = network->misfit.problem, *widths = "";
    int code = network->misfit.code;
    for (int axis = DC_COLUMNS; axis >= DC_ROWS; axis--) {
        int size = network->nodes[-1].out.extent[axis];
        if (joins(&t, axis, size)) continue;
        const char *sizes = describe_sizes(&t, axis, size);
        /* A size that every stride divides is not to blame, even if some odd size happens to work. */
        bool blameless = !sizes || fmod(size, largest_step(network, axis)) == 0;
        if (blameless && !culprit) culprit = find_uneven_window(node, axis);
        if (sizes && !culprit && strcmp(sizes, widths) == 0)
            message = dc_text(node, "%s. The same goes for height=%d", message, size);
        else if (sizes && !culprit)
            message = dc_text(node, "%s. %s=%d does not suit this network: %s", message,
                              axis == DC_ROWS ? "height" : "width", size, sizes);
        if (sizes) widths = sizes;
        if (blameless && code == DC_CODE_INPUT_SIZE && (culprit || !sizes)) code = DC_CODE_SHAPE_MISMATCH;
    }
    if (culprit)
        message = dc_text(node, "%s. Layer %d (line %d) turns %s into %s; %s", message, culprit->layer.index,
                          culprit->layer.line, dc_size_text(node, &culprit->in), dc_size_text(node, &culprit->out),
                          dc_find_key(culprit->section, "pad") ? "give it pad=1 and an odd size" : "check its padding");
    dc_complain(node, network->misfit.key, code, "%s", message);
}

int dc_working_step(dc_network *network, int step) {
    enum { TRIED = 4 };
    trial t = start_trials(network);
    for (long long multiple = step; multiple <= FARTHEST || multiple == step; multiple += step) {
        bool works = true;
        for (int axis = 0; axis < DC_AXES; axis++)
            for (int i = 1; i <= TRIED && works; i++) {
                long long size = (network->nodes[-1].out.extent[axis] / multiple + i) * multiple;
                works = size <= INT_MAX && joins(&t, axis, size);
            }
        if (works) return (int)multiple;
    }
    return 0;
}
