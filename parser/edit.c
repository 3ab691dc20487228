/* Editing is a few rounds of reading the text, collecting changes to it, and making them. */
#include "model.h"

#include <darkconv/edit.h>

#include <stdlib.h>
#include <string.h>

enum { MOST_ROUNDS = 8 }; /* One fix can uncover another, or overlap it. */

static void set_number(const dc_node *node, const char *key, double number) {
    dc_source *source = &node->network->source;
    const dc_value *value = dc_value_of(node, key);
    if (value && !value->unknown && value->numbers[0] == number) return;
    dc_span at = dc_where(node, key);
    if (value) {
        dc_add_change(source, at, dc_text(node, "%.0f", number));
    } else if (node->part->stock) {
        int indent = (int)strspn(at.line_start, " \t");
        at.start = at.end = dc_line_end(at);
        dc_add_change(source, at, dc_text(node, "%s%.*s%s=%.0f", source->newline, indent, at.line_start, key, number));
    }
}

static void set_outputs(const dc_node *node, double outputs) {
    const char *key;
    const dc_node *feeder = dc_feeder(node, &key);
    if (feeder)
        set_number(feeder, key, outputs);
    else if (outputs != node->in.channels)
        dc_complain(node, NULL, DC_CODE_RETARGET,
                    "no single layer sets the channels that reach this [%s], so make them %.0f by hand",
                    node->section->name, outputs);
}

static void set_classes(dc_network *network, int classes) {
    bool found = network->classifier;
    if (found) set_outputs(network->classifier, classes);
    for (const dc_node *node = network->nodes; node < network->nodes + network->size; node++) {
        if (dc_find_key(node->section, "classes")) set_number(node, "classes", classes);
        if (!dc_is_head(node)) continue;
        found = true;
        if (dc_sure(node, "mask") && dc_sure(node, "num"))
            set_outputs(node, dc_head_inputs(node, classes));
        else
            dc_complain(node, "mask", DC_CODE_RETARGET,
                        "the filters before this head depend on its mask and num, so put those right first");
    }
    if (!found)
        dc_complain(&network->nodes[-1], NULL, DC_CODE_RETARGET,
                    "the network has no detection head and no [softmax], so it has no classes to change");
}

typedef struct edit_round {
    dc_network *network;
    const dc_edit *edit; /* null to fix */
    dc_diagnostics *diagnostics;
    char *result; /* null if nothing changes */
} edit_round;

static dc_status change(void *context) {
    edit_round *r = context;
    dc_source *source = &r->network->source;
    const dc_node *net = &r->network->nodes[-1];
    if (r->edit) {
        source->changes = NULL;
        source->counts[DC_ERROR] = 0;
        source->diagnostics = r->diagnostics;
        if (r->edit->classes) set_classes(r->network, r->edit->classes);
        if ((r->edit->width || r->edit->height) && net->out.flat)
            dc_complain(net, "inputs", DC_CODE_RETARGET, "the network takes a flat input, so it has no size to change");
        if (r->edit->width) set_number(net, "width", r->edit->width);
        if (r->edit->height) set_number(net, "height", r->edit->height);
        if (source->counts[DC_ERROR]) return DC_INVALID;
    } else if (!source->changes && !source->recoded) {
        return DC_OK;
    }
    r->result = strdup(dc_apply_changes(&source->arena, source, source->changes, false));
    return r->result ? DC_OK : DC_NO_MEMORY;
}

typedef struct session {
    const char *name;
    dc_network *network; /* of the text as it now stands */
    dc_diagnostics *diagnostics;
} session;

static int errors_in(const dc_network *network) { return network->source.counts[DC_ERROR]; }

static dc_status play(session *s, const dc_edit *edit, bool *changed) {
    edit_round r = {s->network, edit, s->diagnostics, NULL};
    dc_network *next = NULL;
    dc_status status = dc_arena_run(&s->network->source.arena, change, &r);
    if (r.result) status = dc_network_parse(r.result, strlen(r.result), s->name, NULL, NULL, &next);
    free(r.result);
    /* Tidying a file that has no errors must not give it one. */
    *changed = next && (edit || errors_in(s->network) || !errors_in(next));
    dc_network_destroy(*changed ? s->network : next);
    if (*changed) s->network = next;
    return next ? DC_OK : status;
}

static dc_status report_remaining(const session *s, const char *text, size_t size) {
    dc_network *network;
    dc_status status = dc_network_parse(text, size, s->name, NULL, s->diagnostics, &network);
    dc_network_destroy(network);
    return status;
}

static dc_status run(session *s, const dc_edit *edit, char **out) {
    dc_status status = DC_OK;
    bool changed = edit->fix, suits = true;
    for (int i = 0; i < MOST_ROUNDS && changed && status == DC_OK; i++) status = play(s, NULL, &changed);
    if (status == DC_OK && (edit->classes || edit->width || edit->height)) {
        int errors = errors_in(s->network);
        status = play(s, edit, &changed);
        if (status != DC_OK) return status;
        bool misfit = (edit->width || edit->height) && s->network->misfit.code == DC_CODE_INPUT_SIZE;
        suits = !misfit && errors_in(s->network) <= errors;
    }
    if (status != DC_OK) return status;
    const dc_source *source = &s->network->source;
    status = report_remaining(s, source->text, source->size);
    if (!suits || status == DC_NO_MEMORY) return status;
    *out = strdup(source->text);
    return *out ? status : DC_NO_MEMORY;
}

dc_status dc_edit_text(const char *text, size_t size, const char *name, const dc_edit *edit,
                       dc_diagnostics *diagnostics, char **out) {
    *out = NULL;
    if (edit->classes < 0 || edit->width < 0 || edit->height < 0) return DC_INVALID;
    session s = {.name = name, .diagnostics = diagnostics};
    dc_network_parse(text, size, name, NULL, NULL, &s.network);
    dc_status status = s.network && s.network->size ? run(&s, edit, out) : report_remaining(&s, text, size);
    dc_network_destroy(s.network);
    return status == DC_OK && !*out ? DC_NO_MEMORY : status; /* Memory sufficed only for the second reading. */
}
