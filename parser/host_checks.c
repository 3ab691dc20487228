/* What AlexeyAB's Darknet takes, but the chosen host refuses or ignores. */
#include "model.h"

#include <string.h>

/* [net]'s keys that Darknet reads only under some policies. */
static const struct {
    const char *key, *policies;
} policy_keys[] = {{"steps", "steps sgdr"},  {"scales", "steps sgdr"}, {"seq_scales", "steps sgdr"},
                   {"step", "step sigmoid"}, {"scale", "step"},        {"gamma", "exp sigmoid"}};

/* Why Darknet leaves this key of [net] unread; null if it does not. */
static const char *why_unread(const dc_node *net, const char *key) {
    if (dc_is_listed("B1 B2 eps", key) && dc_sure(net, "adam") && !dc_int(net, "adam")) return "without adam=1";
    const char *policy = dc_layer_string(&net->layer, "policy");
    for (int i = 0; i < DC_COUNT(policy_keys) && dc_sure(net, "policy"); i++)
        if (strcmp(key, policy_keys[i].key) == 0 && !dc_is_listed(policy_keys[i].policies, policy))
            return dc_text(net, "under policy=%s", policy);
    return NULL;
}

/* Returns whether the key stays in force. */
static bool check_key(dc_node *node, dc_value *value) {
    dc_source *source = &node->network->source;
    const dc_host_rules *host = source->host;
    const dc_key *key = value->key;
    if (key == dc_find_host_key(host, node->layer.type, key->name)) {
        if (key->flags & DC_HIDES_SHAPE && value->numbers && value->numbers[0] != 0)
            dc_leave_unmodelled(node, value->entry->key_at);
        return true;
    }
    bool read = dc_host_reads(host, node->layer.type, key);
    const char *condition = read && node->layer.type == DC_LAYER_NET ? why_unread(node, key->name) : NULL;
    if (host->strict && (!read || condition)) {
        dc_report(source, DC_CODE_HOST_KEY | DC_CRASHES, value->entry->key_at,
                  "%s does not read %s%s%s, and refuses any key that it does not read; remove the line", host->title,
                  key->name, condition ? " " : "", condition ? condition : "");
        dc_fix_by_commenting(source, value->entry);
        return false;
    }
    if (read) return true;
    bool changes_outputs = key->flags & (DC_SETS_SHAPE | DC_CHANGES_OUTPUT) && !dc_is_default(node, value);
    dc_report(source, DC_CODE_HOST_KEY | (changes_outputs ? 0 : DC_HARMLESS), value->entry->key_at,
              "%s has no key '%s' in [%s], and ignores it%s", host->title, key->name, node->section->name,
              changes_outputs ? ", so it builds another network" : "");
    return source->last_was_error;
}

void dc_check_host_keys(dc_node *node) {
    const dc_host_rules *host = node->network->source.host;
    if (host == &dc_hosts[DC_HOST_ALEXEYAB] || host->sections[node->layer.type].absent) return;
    for (dc_value **link = &node->values; *link;) {
        dc_value *value = *link;
        *link = value->next; /* Without it, the node shows what the host takes in its place. */
        if (!check_key(node, value)) continue;
        *link = value;
        link = &value->next;
    }
}

void dc_leave_unmodelled(dc_node *node, dc_span at) {
    if (!node->network->has_unmodelled)
        dc_report(&node->network->source, DC_CODE_HOST_ONLY, at,
                  "%s reads this, but darkconv does not model it, so the shapes that follow from it and the weights "
                  "are not checked",
                  node->network->source.host->title);
    node->network->has_unmodelled = true;
    if (!node->fork || !node->fork->keeps_shape) node->unknown = DC_SETS_SHAPE;
}

void dc_check_host_section(dc_node *node) {
    dc_source *source = &node->network->source;
    const dc_host_section *rules = &source->host->sections[node->layer.type];
    if (!rules->absent) return;
    dc_complain(node, NULL, DC_CODE_HOST_SECTION, "%s has no [%s], and cannot load this cfg; %s", source->host->title,
                node->section->name, rules->instead ? rules->instead : "it has no equivalent there");
    if (node->layer.type == DC_LAYER_EMPTY && node->part->stock)
        dc_fix(source, node->part->at, dc_text(node, "[route]%slayers=-1", source->newline));
}

static void check_size_step(const dc_network *network, const char *key) {
    const dc_node *net = &network->nodes[-1];
    const dc_host_rules *host = network->source.host;
    int size = dc_int(net, key);
    int below = size - size % host->size_step;
    if (size == below || !dc_sure(net, key)) return;
    dc_complain(net, key, DC_CODE_HOST_SIZE, "%s refuses a detector whose %s, %d, is no multiple of %d; use %s%.0f",
                host->title, key, size, host->size_step, below ? dc_text(net, "%d or ", below) : "",
                (double)below + host->size_step);
}

void dc_check_host_network(dc_network *network) {
    const dc_host_rules *host = network->source.host;
    if (!network->size) return;
    dc_layer_type last = network->nodes[network->size - 1].layer.type;
    if (host->size_step && (last == DC_LAYER_YOLO || last == DC_LAYER_REGION)) {
        check_size_step(network, "width");
        check_size_step(network, "height");
    }
}
