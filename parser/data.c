/* A .data file, and the list of names that it points to, against a network's classes. */
#include "model.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

typedef struct check {
    const dc_network *network;
    dc_network data; /* a .data file reads like a cfg of one nameless section */
    dc_node node;
    char *bytes;
    size_t size;
} check;

/* The layer that says how many classes there are, and that number; null if none does for sure. */
static const dc_node *find_classes(const dc_network *network, int *classes) {
    if (network->classifier) {
        const dc_node *softmax = network->classifier;
        *classes = softmax->out.channels;
        return dc_trusted(&softmax->out, DC_SETS_CHANNELS) && dc_int(softmax, "groups") == 1 ? softmax : NULL;
    }
    const dc_node *node = network->nodes + network->size - 1;
    while (node >= network->nodes && !dc_is_head(node)) node--;
    if (node < network->nodes || !dc_sure(node, "classes")) return NULL;
    *classes = dc_int(node, "classes");
    return node;
}

static bool is_file(const char *path) {
    struct stat status;
    if (stat(path, &status) != 0) return false;
    errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
    return S_ISREG(status.st_mode);
}

/* Darknet looks from where it is run, which is usually the .data file's folder or one above. Null if nowhere. */
static const char *locate(check *c, const char *path) {
    if (is_file(path)) return path;
    int cause = errno;
    const char *name = c->data.source.name;
    for (int up = 0; up < 2 && *path != '/'; up++) {
        const char *other = dc_text(&c->node, "%.*s%s%s", (int)(basename(name) - name), name, up ? "../" : "", path);
        if (is_file(other)) return other;
    }
    errno = cause;
    return NULL;
}

typedef struct name_count {
    int lines, blank, first_blank;
} name_count;

/* As Darknet counts them: every line is a name, even an empty one. */
static name_count count_names(const char *text, size_t size) {
    name_count count = {0};
    for (const char *end = text + size; text < end;) {
        bool blank = true;
        for (; text < end && *text != '\n'; text++) blank &= strchr(" \t\r", *text) != NULL;
        text += text < end;
        count.lines++;
        if (blank && !count.blank++) count.first_blank = count.lines;
    }
    return count;
}

/* Where the file states another number than the network's, a list that fits either is no second mistake. */
static void check_names(check *c, const char *key, int classes, const char *authority) {
    const char *named = dc_layer_string(&c->node.layer, key), *path = named ? locate(c, named) : NULL;
    if (!named) return;
    free(c->bytes);
    c->bytes = NULL;
    if (!path || dc_read_path(path, NULL, &c->bytes, &c->size) != DC_OK) {
        dc_complain(
            &c->node, key, DC_CODE_DATA_NAMES,
            "cannot read %.200s: %s. Darknet looks for it from the folder where it is run, and stops without it", named,
            strerror(errno));
        return;
    }
    name_count count = count_names(c->bytes, c->size);
    if (memchr(c->bytes, '\0', c->size))
        dc_complain(&c->node, key, DC_CODE_DATA_NAMES,
                    "%.200s is binary or UTF-16, which Darknet cannot read; save it as UTF-8", named);
    else if (count.blank && count.lines - count.blank == classes)
        dc_complain(&c->node, key, DC_CODE_DATA_NAMES | (count.first_blank > classes ? DC_HARMLESS : 0),
                    "line %d of %.200s is blank; Darknet counts it as a name and finds %d for %d classes, so remove it",
                    count.first_blank, named, count.lines, classes);
    else if (count.lines - count.blank != classes &&
             !(dc_layer_has(&c->node.layer, "classes") && count.lines - count.blank == dc_int(&c->node, "classes")))
        dc_complain(&c->node, key, DC_CODE_DATA_NAMES,
                    "%.200s has %d names, but %s has %d classes; Darknet %s. It needs one name on each line", named,
                    count.lines - count.blank, authority, classes,
                    count.lines < classes ? "reads past the end of the list" : "refuses to compute mAP");
}

static void check_classes(check *c) {
    const dc_node *node = &c->node;
    int stated = dc_int(node, "classes"), classes;
    const dc_node *head = find_classes(c->network, &classes);
    const char *authority = "this file";
    if (head)
        authority = dc_text(node, "the [%s] of %s:%d", head->section->name, c->network->source.name, head->layer.line);
    else
        classes = stated;
    if (dc_sure(node, "classes") && stated != classes)
        dc_complain(node, "classes", DC_CODE_DATA_CLASSES,
                    "%s, but %s has %d, and Darknet does not compare them; write classes=%d, or run 'darkconv edit "
                    "--classes %d' on the cfg",
                    dc_value_of(node, "classes") ? dc_text(node, "classes=%d", stated)
                                                 : "there is no classes=, which means 2",
                    authority, classes, classes, stated);
    if (!head && !dc_layer_has(&node->layer, "classes")) return;
    check_names(c, "names", classes, authority);
    check_names(c, "labels", classes, authority);
}

static dc_status run(void *context) {
    check *c = context;
    dc_source *source = &c->data.source;
    dc_part *part = dc_decode(source, c->bytes, c->size, ".data file") == DC_OK ? dc_read_parts(source) : NULL;
    if (!part) return DC_INVALID;
    if (part->next || !part->entries) {
        dc_report(source, DC_CODE_NOT_A_CFG, part->next ? part->next->at : part->at, "this is not a .data file: it %s",
                  part->next ? "has sections, as a cfg does" : "is empty");
        return DC_INVALID;
    }
    if (part->at.end > part->at.start && part->entries->key_at.line == 1)
        dc_report(source, DC_CODE_ENCODING | (strcmp(part->entries->key, "classes") == 0 ? 0 : DC_CRASHES), part->at,
                  "the file starts with a UTF-8 byte order mark (BOM), which hides this key from Darknet; save it "
                  "without one");
    c->node = (dc_node){.network = &c->data, .section = &dc_data_section, .part = part};
    dc_bind_keys(&c->node);
    check_classes(c);
    return source->counts[DC_ERROR] ? DC_INVALID : DC_OK;
}

dc_status dc_data_check(const dc_network *network, const char *path, dc_diagnostics *diagnostics) {
    check c = {.network = network};
    c.data.source = (dc_source){.name = path, .diagnostics = diagnostics, .as_darknet = network->source.as_darknet};
    size_t first = dc_diagnostics_size(diagnostics);
    dc_status status = dc_read_path(path, diagnostics, &c.bytes, &c.size);
    if (status == DC_OK) status = dc_arena_run(&c.data.source.arena, run, &c);
    dc_diagnostics_sort(diagnostics, first);
    dc_arena_free(&c.data.source.arena);
    free(c.bytes);
    return status;
}
