/* A layer's keys, and reports about them. */
#include "model.h"

#include <limits.h>
#include <math.h>
#include <string.h>

static const dc_node *node_of(const dc_layer *layer) { return (const dc_node *)layer; }

const dc_value *dc_value_of(const dc_node *node, const char *key) {
    const dc_value *value = key ? node->values : NULL;
    while (value && (*value->key->name != *key || strcmp(value->key->name, key) != 0)) value = value->next;
    return value;
}

static const dc_value *known_value(const dc_layer *layer, const char *key) {
    const dc_value *value = dc_value_of(node_of(layer), key);
    return value && !value->unknown ? value : NULL;
}

bool dc_layer_has(const dc_layer *layer, const char *key) { return known_value(layer, key); }

bool dc_sure(const dc_node *node, const char *key) {
    const dc_value *value = dc_value_of(node, key);
    return !value || !(value->unknown || value->doubtful);
}

static double override_of(const dc_layer *layer, const char *key) {
    const dc_read_options *options = &node_of(layer)->network->options;
    if (layer->type != DC_LAYER_NET) return 0;
    return strcmp(key, "width") == 0 ? options->width : strcmp(key, "height") == 0 ? options->height : 0;
}

static double number_of(const dc_layer *layer, const char *key, bool as_stock) {
    double sum = 0, factor = 1; /* A default may follow another key, whose default may follow a third. */
    for (;;) {
        if (override_of(layer, key) > 0) return sum + factor * override_of(layer, key);
        const dc_value *value = as_stock ? dc_value_of(node_of(layer), key) : known_value(layer, key);
        if (as_stock && value && value->stock_numbers) return sum + factor * value->stock_numbers[0];
        if (!as_stock && value) return value->count ? sum + factor * value->numbers[0] : 0;
        const dc_key *row = dc_find_key(node_of(layer)->section, key);
        if (!row) return 0;
        sum += factor * row->fallback;
        if (!row->like) return sum;
        factor *= row->times;
        key = row->like;
        if (!dc_find_key(node_of(layer)->section, key)) layer = &node_of(layer)->network->nodes[-1].layer;
    }
}

double dc_layer_float(const dc_layer *layer, const char *key) { return number_of(layer, key, false); }

double dc_stock_number(const dc_node *node, const char *key) { return number_of(&node->layer, key, true); }

int dc_layer_int(const dc_layer *layer, const char *key) {
    return (int)fmax(INT_MIN, fmin(dc_layer_float(layer, key), INT_MAX));
}

const char *dc_layer_string(const dc_layer *layer, const char *key) {
    const dc_value *value = known_value(layer, key);
    if (value) return value->string;
    const dc_key *row = dc_find_key(node_of(layer)->section, key);
    return row ? row->word : NULL;
}

int dc_layer_list(const dc_layer *layer, const char *key, const double **values) {
    const dc_value *value = known_value(layer, key);
    if (values) *values = value ? value->numbers : NULL;
    return value ? value->count : 0;
}

dc_span dc_where(const dc_node *node, const char *key) {
    const dc_value *value = dc_value_of(node, key);
    return value ? value->entry->value_at : node->part->at;
}

void dc_layer_report(const dc_layer *layer, const char *key, dc_diagnostics *diagnostics, dc_severity severity,
                     const char *code, const char *format, ...) {
    const dc_node *node = node_of(layer);
    va_list args;
    va_start(args, format);
    dc_diagnostics_vadd(diagnostics, severity, code, node->network->source.name, dc_where(node, key), format, args);
    va_end(args);
}

void dc_complain(const dc_node *node, const char *key, int code, const char *format, ...) {
    va_list args;
    va_start(args, format);
    dc_vreport(&node->network->source, code, dc_where(node, key), format, args);
    va_end(args);
}

void dc_fix_number(const dc_node *node, const char *key, double number) {
    if (dc_value_of(node, key) && number <= INT_MAX)
        dc_fix(&node->network->source, dc_where(node, key), dc_text(node, "%.0f", number));
}

const dc_node *dc_node_at_line(const dc_network *network, int line) {
    const dc_node *node = &network->nodes[network->size - 1];
    while (node >= network->nodes && node->layer.line > line) node--;
    return node;
}

void dc_set_text(const dc_node *node, const char *key, const char *text) {
    dc_source *source = &node->network->source;
    dc_span at = dc_where(node, key);
    if (dc_value_of(node, key)) {
        dc_add_change(source, at, text);
    } else if (node->part->stock) {
        int indent = (int)strspn(at.line_start, " \t");
        at.start = at.end = dc_line_end(at);
        dc_add_change(source, at, dc_text(node, "%s%.*s%s=%s", source->newline, indent, at.line_start, key, text));
    }
}

void dc_set_number(const dc_node *node, const char *key, double number) {
    const dc_value *value = known_value(&node->layer, key);
    if (!value || value->numbers[0] != number) dc_set_text(node, key, dc_text(node, "%.0f", number));
}

void dc_doubt(dc_node *node, int what) {
    if (node->network->source.last_was_error) node->doubt |= what;
}

char *dc_text(const dc_node *node, const char *format, ...) {
    va_list args;
    va_start(args, format);
    char *text = dc_vformat(&node->network->source.arena, format, args);
    va_end(args);
    return text;
}

const char *dc_size_text(const dc_node *node, const dc_flow *flow) {
    return dc_text(node, "%dx%d", flow->extent[DC_COLUMNS], flow->extent[DC_ROWS]);
}
