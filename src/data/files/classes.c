#include "classes.h"

#include "parser/model.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

typedef struct class_check {
    const dc_data_file *data;
    dc_findings *findings;
    int classes;                   /* 0 if nothing says */
    char authority[PATH_MAX + 64]; /* what says so */
} class_check;

const dc_layer *dc_find_classes(const dc_network *network, int *classes) {
    *classes = 0;
    const dc_node *node = network->classifier;
    if (node) {
        if (!dc_trusted(&node->out, DC_SETS_CHANNELS) || dc_int(node, "groups") != 1) return NULL;
        *classes = node->out.channels;
        return &node->layer;
    }
    node = network->nodes + network->size - 1;
    while (node >= network->nodes && !dc_is_head(node)) node--;
    if (node < network->nodes || !dc_sure(node, "classes")) return NULL;
    *classes = dc_int(node, "classes");
    return &node->layer;
}

/* Where the file states another number than the network's, a list that fits either is no second mistake. */
static void check_count(class_check *check, const char *key, const dc_list *names) {
    const dc_layer *keys = check->data->keys;
    dc_place place = dc_place_of_key(keys, key);
    if (names->first_blank && names->count == check->classes)
        dc_findings_add(check->findings, DC_CODE_DATA_NAMES | (names->first_blank > check->classes ? DC_HARMLESS : 0),
                        place,
                        "line %d of %.200s is blank; Darknet counts it as a name and finds %d for %d classes, so "
                        "remove it",
                        names->first_blank, names->file, names->lines, check->classes);
    else if (names->count != check->classes &&
             !(dc_layer_has(keys, "classes") && names->count == dc_layer_int(keys, "classes")))
        dc_findings_add(check->findings, DC_CODE_DATA_NAMES, place,
                        "%.200s has %d names, but %s has %d classes; Darknet %s. It needs one name on each line",
                        names->file, names->count, check->authority, check->classes,
                        names->lines < check->classes ? "reads past the end of the list" : "refuses to compute mAP");
}

static void read_names(class_check *check, const char *key, const char *path, dc_list *names) {
    *names = (dc_list){0};
    if (!path) return;
    dc_status status = dc_names_read(path, strcmp(key, "labels") == 0, check->findings, names);
    if (status == DC_NO_MEMORY) check->findings->out_of_memory = true;
    if (status == DC_IO_ERROR)
        dc_findings_add(check->findings, DC_CODE_DATA_NAMES, dc_place_of_key(check->data->keys, key),
                        "cannot read %.200s: %s. Darknet looks for it from the folder where it is run, and stops "
                        "without it",
                        path, strerror(errno));
    if (status == DC_OK && check->classes) check_count(check, key, names);
}

static class_check start_check(const dc_network *network, const dc_data_file *data, dc_findings *findings) {
    class_check check = {.data = data, .findings = findings, .authority = "this file"};
    const dc_layer *head = dc_find_classes(network, &check.classes);
    if (head)
        snprintf(check.authority, sizeof check.authority, "the [%s] of %s:%d", dc_layer_type_name(head->type),
                 dc_network_name(network), head->line);
    else if (dc_layer_has(data->keys, "classes"))
        check.classes = dc_layer_int(data->keys, "classes");
    return check;
}

void dc_check_class_count(const dc_network *network, const dc_data_file *data, dc_findings *findings) {
    class_check check = start_check(network, data, findings);
    int stated = dc_layer_int(data->keys, "classes");
    if (!check.classes || !dc_sure((const dc_node *)data->keys, "classes") || stated == check.classes) return;
    char statement[64] = "there is no classes=, which means 2";
    if (dc_layer_has(data->keys, "classes")) snprintf(statement, sizeof statement, "classes=%d", stated);
    dc_findings_add(findings, DC_CODE_DATA_CLASSES, dc_place_of_key(data->keys, "classes"),
                    "%s, but %s has %d, and Darknet does not compare them; write classes=%d, or run 'darkconv edit "
                    "--classes %d' on the cfg",
                    statement, check.authority, check.classes, check.classes, stated);
}

void dc_check_class_names(const dc_network *network, const dc_data_file *data, dc_findings *findings, dc_list *names) {
    class_check check = start_check(network, data, findings);
    dc_list other;
    read_names(&check, "names", data->names, network->classifier ? &other : names);
    read_names(&check, "labels", data->labels, network->classifier ? names : &other);
    dc_list_free(&other);
}

dc_status dc_classes_check(const dc_network *network, const dc_data_file *data, dc_diagnostics *diagnostics,
                           dc_list *names) {
    dc_findings findings = {0};
    dc_check_class_count(network, data, &findings);
    dc_check_class_names(network, data, &findings, names);
    return dc_findings_report(&findings, (dc_findings_rules){.as_darknet = network->options.as_darknet}, diagnostics);
}

dc_status dc_data_check(const dc_network *network, const char *path, dc_diagnostics *diagnostics) {
    dc_data_file *data;
    dc_status status = dc_data_file_read(path, network->options.as_darknet, diagnostics, &data);
    if (!data) return status;
    dc_list names;
    dc_status of_classes = dc_classes_check(network, data, diagnostics, &names);
    dc_list_free(&names);
    dc_data_file_destroy(data);
    return of_classes == DC_OK ? status : of_classes;
}
