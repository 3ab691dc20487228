/* Editing is a few rounds of reading the text, collecting changes to it, and making them. */
#include "model.h"

#include <darkconv/edit.h>

#include <stdlib.h>
#include <string.h>

enum { MOST_ROUNDS = 8 }; /* One fix can uncover another, or overlap it. */

static void set_outputs(const dc_node *node, double outputs) {
    const char *key;
    const dc_node *feeder = dc_feeder(node, &key);
    if (feeder)
        dc_set_number(feeder, key, outputs);
    else if (outputs != node->in.channels)
        dc_complain(node, NULL, DC_CODE_RETARGET,
                    "no single layer sets the channels that reach this [%s], so make them %.0f by hand",
                    node->section->name, outputs);
}

static void set_classes(dc_network *network, int classes) {
    bool found = network->classifier;
    if (found) set_outputs(network->classifier, classes);
    for (const dc_node *node = network->nodes; node < network->nodes + network->size; node++) {
        if (dc_find_key(node->section, "classes")) dc_set_number(node, "classes", classes);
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

/* Of two settings of one key, the later counts. */
static bool is_set_again(const dc_edit *edit, const int *layers, int index) {
    for (int later = index + 1; later < edit->setting_count; later++)
        if (layers[later] == layers[index] && strcmp(edit->settings[later].key, edit->settings[index].key) == 0)
            return true;
    return false;
}

static void apply_setting(const dc_node *node, const dc_setting *setting) {
    dc_source *source = &node->network->source;
    const char *key = setting->key;
    const dc_entry *written = node->part->entries;
    while (written && strcmp(written->key, key) != 0) written = written->next;
    if (!*setting->value && written) {
        dc_delete_line(source, written->key_at);
    } else if (!dc_find_key(node->section, key) && !dc_find_host_key(source->host, node->layer.type, key)) {
        const dc_key *guess = dc_guess_key(node->section, key);
        const dc_section *home;
        const char *advice = guess ? dc_text(node, "; did you mean %s?", guess->name) : "";
        if (dc_find_key_anywhere(key, &home))
            advice = dc_text(node, "; it belongs in [%s], so give a line of that section, as in LINE:%s=%.40s",
                             home->name, key, setting->value);
        dc_complain(node, NULL, DC_CODE_RETARGET, "[%s] has no key '%.40s' to set%s", node->section->name, key, advice);
    } else if (strpbrk(setting->value, "\r\n")) {
        dc_complain(node, NULL, DC_CODE_RETARGET, "the value for %s has more than one line", key);
    } else if (*setting->value) {
        dc_set_text(node, key, setting->value);
    }
}

typedef struct session {
    const char *name;
    const dc_edit *edit;
    dc_read_options options;
    int *setting_layers; /* each setting's layer, which stays the same while lines move */
    dc_network *network; /* of the text as it now stands */
    dc_diagnostics *diagnostics;
} session;

typedef enum edit_step { FIX, SET_KEYS, RETARGET } edit_step;

typedef struct edit_round {
    const session *session;
    edit_step step;
    char *result; /* null if nothing changes */
} edit_round;

static void set_keys(const session *s) {
    for (int i = 0; i < s->edit->setting_count; i++)
        if (!is_set_again(s->edit, s->setting_layers, i))
            apply_setting(&s->network->nodes[s->setting_layers[i]], &s->edit->settings[i]);
}

static void retarget(dc_network *network, const dc_edit *edit) {
    const dc_node *net = &network->nodes[-1];
    if (edit->classes) set_classes(network, edit->classes);
    if ((edit->width || edit->height) && net->out.flat)
        dc_complain(net, "inputs", DC_CODE_RETARGET, "the network takes a flat input, so it has no size to change");
    if (edit->width) dc_set_number(net, "width", edit->width);
    if (edit->height) dc_set_number(net, "height", edit->height);
}

static dc_status change(void *context) {
    edit_round *r = context;
    const session *s = r->session;
    dc_source *source = &s->network->source;
    if (r->step != FIX) {
        source->changes = NULL;
        source->counts[DC_ERROR] = 0;
        source->diagnostics = s->diagnostics;
        if (r->step == SET_KEYS)
            set_keys(s);
        else
            retarget(s->network, s->edit);
        if (source->counts[DC_ERROR]) return DC_INVALID;
    } else if (!source->changes && !source->recoded) {
        return DC_OK;
    }
    r->result = strdup(dc_apply_changes(&source->arena, source, source->changes, false));
    return r->result ? DC_OK : DC_NO_MEMORY;
}

static int errors_in(const dc_network *network) { return network->source.counts[DC_ERROR]; }

static dc_status play(session *s, edit_step step, bool *changed) {
    edit_round r = {.session = s, .step = step};
    dc_network *next = NULL;
    dc_status status = dc_arena_run(&s->network->source.arena, change, &r);
    if (r.result) status = dc_network_parse(r.result, strlen(r.result), s->name, &s->options, NULL, &next);
    free(r.result);
    /* Tidying a file that has no errors must not give it one. */
    *changed = next && (step != FIX || errors_in(s->network) || !errors_in(next));
    dc_network_destroy(*changed ? s->network : next);
    if (*changed) s->network = next;
    return next ? DC_OK : status;
}

static dc_status report_remaining(const session *s, const char *text, size_t size) {
    dc_network *network;
    dc_status status = dc_network_parse(text, size, s->name, &s->options, s->diagnostics, &network);
    dc_network_destroy(network);
    return status;
}

static dc_status locate_settings(session *s) {
    const dc_source *source = &s->network->source;
    int lines = 0;
    for (const char *at = source->text; *at; at++) lines += *at == '\n' || !at[1];
    for (int i = 0; i < s->edit->setting_count; i++) {
        int line = s->edit->settings[i].line;
        s->setting_layers[i] = dc_node_at_line(s->network, line)->layer.index;
        if (line >= 0 && line <= lines) continue;
        dc_diagnostics_add(s->diagnostics, DC_ERROR, dc_codes[DC_CODE_RETARGET].name, s->name,
                           "there is no line %d to set %.40s at: the file has %d", line, s->edit->settings[i].key,
                           lines);
        return DC_INVALID;
    }
    return DC_OK;
}

static dc_status run(session *s, char **out) {
    const dc_edit *edit = s->edit;
    int layers = s->network->size;
    dc_status status = locate_settings(s);
    bool changed = edit->fix;
    for (int i = 0; i < MOST_ROUNDS && changed && status == DC_OK; i++) status = play(s, FIX, &changed);
    int errors = errors_in(s->network);
    if (status == DC_OK && edit->setting_count && s->network->size != layers) {
        dc_diagnostics_add(s->diagnostics, DC_ERROR, dc_codes[DC_CODE_RETARGET].name, s->name,
                           "the fixes change the number of layers, so apply them before setting keys");
        status = DC_INVALID;
    }
    if (status == DC_OK && edit->setting_count) status = play(s, SET_KEYS, &changed);
    if (status == DC_OK && (edit->classes || edit->width || edit->height)) status = play(s, RETARGET, &changed);
    if (status != DC_OK) return status;
    bool misfit = (edit->width || edit->height) && s->network->misfit.code == DC_CODE_INPUT_SIZE;
    bool suits = !misfit && errors_in(s->network) <= errors;
    const dc_source *source = &s->network->source;
    status = report_remaining(s, source->text, source->size);
    if (!suits || status == DC_NO_MEMORY) return status;
    *out = strdup(source->text);
    return *out ? status : DC_NO_MEMORY;
}

dc_status dc_edit_text(const char *text, size_t size, const char *name, const dc_edit *edit,
                       dc_diagnostics *diagnostics, char **out) {
    *out = NULL;
    if (edit->classes < 0 || edit->width < 0 || edit->height < 0 || edit->setting_count < 0) return DC_INVALID;
    session s = {
        .name = name, .edit = edit, .options = {.host = edit->host, .for_training = true}, .diagnostics = diagnostics};
    s.setting_layers = calloc((size_t)edit->setting_count + 1, sizeof *s.setting_layers);
    if (!s.setting_layers) return DC_NO_MEMORY;
    dc_network_parse(text, size, name, &s.options, NULL, &s.network);
    dc_status status = s.network && s.network->size ? run(&s, out) : report_remaining(&s, text, size);
    dc_network_destroy(s.network);
    free(s.setting_layers);
    return status == DC_OK && !*out ? DC_NO_MEMORY : status; /* Memory sufficed only for the second reading. */
}
