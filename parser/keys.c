/* A part's entries as its section's keys: misspelt, repeated, unknown and missing ones. */
#include "model.h"

#include <string.h>

static bool is_exact(const dc_node *node, const dc_entry *entry, const dc_key **key) {
    *key = dc_find_key(node->section, entry->stock_key);
    if (!*key) *key = dc_find_host_key(node->network->source.host, node->layer.type, entry->stock_key);
    return *key;
}

static bool same_values(const dc_value *a, const dc_value *b) {
    if (a->unknown || b->unknown || a->count != b->count) return false;
    if (a->string) return strcmp(a->string, b->string) == 0;
    for (int i = 0; i < a->count; i++)
        if (a->numbers[i] != b->numbers[i]) return false;
    return true;
}

/* The entry's value as it was meant, with no diagnostics. */
static dc_value peek(dc_node *node, const dc_key *key, const dc_entry *entry) {
    dc_source *source = &node->network->source;
    dc_value value = {.key = key, .entry = entry};
    dc_read_meant_value(source, &value);
    return value;
}

static void bind(dc_node *node, const dc_key *key, const dc_entry *entry) {
    dc_source *source = &node->network->source;
    dc_value *value = dc_allocate(&source->arena, 1, sizeof *value);
    *value = (dc_value){.next = node->values, .key = key, .entry = entry};
    if (dc_read_value(source, value)) node->values = value;
}

static void report_duplicate(dc_node *node, dc_value *first, const dc_entry *entry) {
    dc_source *source = &node->network->source;
    dc_value second = peek(node, first->key, entry);
    const char *name = first->key->name;
    int line = first->entry->key_at.line;
    if (source->host->strict && dc_is_key_to_strict_host(entry)) {
        dc_report(source, DC_CODE_DUPLICATE_KEY | DC_CRASHES, entry->key_at,
                  "line %d already sets %s, and %s refuses a repeated key; remove this one, which AlexeyAB's ignores",
                  line, name, source->host->title);
        dc_fix_by_commenting(source, entry);
        return;
    }
    if (same_values(first, &second)) {
        dc_report(source, DC_CODE_DUPLICATE_KEY | DC_HARMLESS, entry->key_at, "line %d already sets %s to this value",
                  line, name);
        if (entry->comment_at.start == entry->comment_at.end &&
            !(entry->next && entry->next->key_flaw == DC_FLAW_SHARED_LINE))
            dc_fix_by_deleting(source, entry->key_at);
        return;
    }
    dc_report(source, DC_CODE_DUPLICATE_KEY | (first->key->flags & DC_OFTEN_TWICE ? DC_HARMLESS : 0), entry->key_at,
              "%s is set twice: Darknet takes %.40s from line %d and ignores this %.40s; remove one of them", name,
              first->entry->value, line, entry->value);
    first->doubtful |= source->last_was_error;
}

/* What Darknet is left with when it does not see a key. */
static const char *default_text(const dc_node *node, const dc_key *key) {
    if (key->flags & DC_REQUIRED) return dc_text(node, "fails for lack of %s", key->name);
    if (key->word) return dc_text(node, "uses %s=%s", key->name, key->word);
    if (key->type > DC_FLOAT || key->flags & DC_LAYER_INDEX) return dc_text(node, "goes without %s", key->name);
    return dc_text(node, "uses %s=%g", key->name, dc_stock_number(node, key->name));
}

bool dc_is_default(const dc_node *node, const dc_value *value) {
    const dc_key *key = value->key;
    if (value->unknown || key->flags & DC_LAYER_INDEX || !dc_sure(node, key->like)) return false;
    if (key->word) return strcmp(key->word, value->string) == 0;
    return key->type <= DC_FLOAT && value->numbers[0] == dc_stock_number(node, key->name);
}

static const char *describe_flaw(dc_node *node, const dc_entry *entry) {
    dc_span head = entry->key_at;
    head.end = entry->value_at.start;
    switch (entry->key_flaw) {
    case DC_FLAW_COLON: return "the line has ':' in place of '='";
    case DC_FLAW_NO_EQUALS: return "the line has no '='";
    case DC_FLAW_SHARED_LINE: return "each key needs a line of its own";
    case DC_FLAW_LOOKALIKE:
        return dc_text(node, "the line holds %s", dc_describe_lookalike(&node->network->source, head));
    default: break;
    }
    if (strcasecmp(entry->key, dc_guess_key(node->section, entry->key)->name) == 0) return "keys are case-sensitive";
    return dc_text(node, "there is no key '%.40s'", entry->key);
}

static void fix_key(dc_node *node, const dc_key *key, const dc_entry *entry) {
    dc_source *source = &node->network->source;
    dc_span span = entry->key_at;
    if (!entry->key_flaw) {
        dc_fix(source, span, key->name);
    } else if (*entry->value) {
        span.end = entry->value_at.start;
        bool shared = entry->key_flaw == DC_FLAW_SHARED_LINE;
        while (shared && strchr(" \t", span.start[-1])) span.start--;
        dc_fix(source, span, dc_text(node, "%s%s=", shared ? source->newline : "", key->name));
    }
}

/* DC_CRASHES, DC_HARMLESS or 0: what comes of Darknet's not seeing this value. */
static int cost_of_losing(const dc_node *node, const dc_value *meant) {
    const dc_key *key = meant->key;
    bool spoils_section =
        meant->entry->key_flaw == DC_FLAW_SHARED_LINE && meant->entry->key_at.line == node->part->at.line;
    if (!spoils_section && dc_is_default(node, meant)) return DC_HARMLESS;
    bool no_default = key->type == DC_INTEGER && key->range && !key->like && key->fallback < key->range->least;
    return spoils_section || no_default || key->flags & DC_REQUIRED ? DC_CRASHES : 0;
}

static bool is_refused(const dc_node *node, const dc_entry *entry) {
    return node->network->source.host->strict && dc_is_key_to_strict_host(entry);
}

/* Answers the problem just reported by spelling the key right, and goes on as if it were. */
static void bind_meant(dc_node *node, dc_value meant) {
    dc_source *source = &node->network->source;
    fix_key(node, meant.key, meant.entry);
    dc_value *value = dc_allocate(&source->arena, 1, sizeof *value);
    *value = meant;
    value->next = node->values;
    node->values = value;
    dc_check_range(source, value);
}

/* An entry that Darknet does not see, but whose key is plain. */
static void bind_misread(dc_node *node, const dc_key *key, const dc_entry *entry) {
    dc_source *source = &node->network->source;
    int code = entry->key_flaw ? DC_CODE_KEY_SYNTAX : DC_CODE_MISSPELT_KEY;
    const dc_value *set = dc_value_of(node, key->name);
    dc_value meant = peek(node, key, entry);
    if (is_refused(node, entry)) {
        dc_report(source, code | DC_CRASHES, entry->key_at, "%s, so %s refuses this; %s", describe_flaw(node, entry),
                  source->host->title,
                  set ? dc_text(node, "remove it, as line %d sets %s", set->entry->key_at.line, key->name)
                      : dc_text(node, "write %s=%.40s", key->name, entry->value));
        if (set)
            dc_fix_by_commenting(source, entry);
        else
            bind_meant(node, meant);
        return;
    }
    if (set) {
        bool harmless = same_values(set, &meant) || strcasecmp(entry->key, key->name) != 0;
        dc_report(source, code | (harmless ? DC_HARMLESS : 0), entry->key_at,
                  "%s, so Darknet ignores this and takes %s=%.40s from line %d; remove one of them",
                  describe_flaw(node, entry), key->name, set->entry->value, set->entry->key_at.line);
        return;
    }
    code |= cost_of_losing(node, &meant);
    dc_report(source, code, entry->key_at, "%s, so Darknet ignores this and %s; write %s=%.40s",
              describe_flaw(node, entry), default_text(node, key), key->name, *entry->value ? entry->value : "VALUE");
    if (source->as_darknet && !(code & DC_CRASHES))
        fix_key(node, key, entry);
    else
        bind_meant(node, meant);
}

static bool is_fork_key(const char *name) {
    const char *const *key = dc_fork_keys;
    while (*key && strcmp(*key, name) != 0) key++;
    return *key;
}

static void report_unknown(dc_node *node, const dc_entry *entry) {
    dc_source *source = &node->network->source;
    const dc_section *home;
    if (is_refused(node, entry)) {
        dc_report(source, DC_CODE_UNKNOWN_KEY | DC_CRASHES, entry->key_at,
                  "[%s] has no key '%.40s', and %s refuses any key that it does not read; remove the line",
                  node->section->name, entry->key, source->host->title);
        dc_fix_by_commenting(source, entry);
    } else if (entry->key_flaw == DC_FLAW_NO_EQUALS || entry->key_flaw == DC_FLAW_COLON || !*entry->key) {
        dc_span line = entry->key_at;
        line.end = entry->value_at.end;
        dc_report(source, DC_CODE_STRAY_LINE, line,
                  "this is not key=value, so Darknet ignores it; a comment starts with #");
    } else if (node->layer.type == DC_LAYER_MAXPOOL && strcmp(entry->key, "pad") == 0) {
        dc_report(source, DC_CODE_UNKNOWN_KEY, entry->key_at,
                  "[maxpool] has no key 'pad', so Darknet ignores it; its key is padding, which counts both sides "
                  "together and is size-1 by default");
    } else if (node->layer.type == DC_LAYER_AVGPOOL && dc_find_key(&dc_sections[DC_LAYER_LOCAL_AVGPOOL], entry->key)) {
        dc_report(source, DC_CODE_UNKNOWN_KEY, entry->key_at,
                  "[avgpool] has no key '%s': Darknet averages the whole map. For a window, use [local_avgpool]",
                  entry->key);
    } else if (is_fork_key(entry->key) && node->network->options.host == DC_HOST_ALEXEYAB) {
        dc_report(source, DC_CODE_UNKNOWN_KEY, entry->key_at,
                  "'%s' belongs to another fork of Darknet, pjreddie's; AlexeyAB's ignores it", entry->key);
    } else if (node->section != &dc_data_section && dc_find_key_anywhere(entry->key, &home)) {
        dc_report(source, DC_CODE_UNKNOWN_KEY, entry->key_at,
                  "[%s] has no key '%s', so Darknet ignores it; it belongs in [%s]", node->section->name, entry->key,
                  home->name);
    } else {
        dc_report(source, DC_CODE_UNKNOWN_KEY, entry->key_at, "there is no key '%.40s', so Darknet ignores it",
                  entry->key);
    }
}

/* Prose such as "size of the kernel" starts with a key too, but has no value to go with it. */
static const dc_key *key_meant(dc_node *node, const dc_entry *entry) {
    const dc_key *key = dc_find_key(node->section, entry->key);
    if (!key || !entry->key_flaw) key = dc_guess_key(node->section, entry->key);
    bool prose = entry->key_flaw == DC_FLAW_NO_EQUALS || entry->key_flaw == DC_FLAW_COLON;
    return key && prose && strchr(entry->value, ' ') && peek(node, key, entry).unknown ? NULL : key;
}

static bool is_misread(dc_node *node, const dc_key *key) {
    for (const dc_entry *entry = node->part->entries; entry; entry = entry->next)
        if (key_meant(node, entry) == key) return true;
    return false;
}

static void report_missing(dc_node *node, const dc_key *key) {
    dc_source *source = &node->network->source;
    if (!node->part->stock || (source->as_darknet && is_misread(node, key))) return;
    if (strcmp(key->name, "anchors") == 0 && dc_value_of(node, "num")) {
        dc_complain(node, "num", DC_CODE_HEAD_ANCHORS,
                    "num=%d, but there is no anchors=, so Darknet makes every anchor 0.5 x 0.5; give %.0f values",
                    dc_int(node, "num"), 2.0 * dc_int(node, "num"));
        return;
    }
    dc_report(source, DC_CODE_MISSING_KEY | (key->flags & DC_REQUIRED ? 0 : DC_HARMLESS), node->part->at,
              "[%s] has no %s=, so Darknet %s", node->section->name, key->name,
              key->flags & DC_REQUIRED ? "fails" : default_text(node, key));
}

void dc_bind_keys(dc_node *node) {
    if (node->section == &dc_sections[DC_LAYER_UNKNOWN]) return;
    /* What Darknet sees comes first, since it wins over a misspelt twin wherever that stands. */
    bool lost = false;
    const dc_key *key;
    for (const dc_entry *entry = node->part->entries; entry; entry = entry->next) {
        lost |= entry == node->part->lost_from;
        if (!is_exact(node, entry, &key)) continue;
        dc_value *first = (dc_value *)dc_value_of(node, key->name);
        if (!first)
            bind(node, key, entry);
        else if (!lost)
            report_duplicate(node, first, entry);
    }
    for (const dc_entry *entry = node->part->entries; entry && entry != node->part->lost_from; entry = entry->next) {
        if (is_exact(node, entry, &key)) continue;
        key = key_meant(node, entry);
        if (key)
            bind_misread(node, key, entry);
        else
            report_unknown(node, entry);
    }
    DC_EACH_KEY(row, node->section) {
        bool wanted = row->flags & (DC_REQUIRED | DC_EXPECTED) &&
                      dc_host_reads(node->network->source.host, node->layer.type, row);
        if (wanted && !dc_value_of(node, row->name)) report_missing(node, row);
    }
    dc_check_host_keys(node);
    for (const dc_value *value = node->values; value; value = value->next) {
        if (value->unknown) node->unknown |= value->key->flags & DC_SETS_SHAPE;
        if (value->doubtful) node->doubt |= value->key->flags & DC_SETS_SHAPE;
    }
}
