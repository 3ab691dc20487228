/* Parts as layers: which section each one is, and whether the file has the outline of a cfg. */
#include "model.h"

#include <string.h>

#define NET (&dc_sections[DC_LAYER_NET])
#define UNKNOWN (&dc_sections[DC_LAYER_UNKNOWN])

static const dc_fork_section *find_fork(const char *name) {
    for (const dc_fork_section *fork = dc_fork_sections; fork->name; fork++)
        if (strcasecmp(name, fork->name) == 0) return fork;
    return NULL;
}

static const dc_section *section_meant(const dc_part *part) {
    const dc_section *section = dc_find_section(part->name);
    if (!section && !find_fork(part->name)) section = dc_guess_section(part->name);
    return section ? section : UNKNOWN;
}

static void fix_name(dc_source *source, const dc_part *part, const char *name) {
    const char *text = dc_format(&source->arena, "[%s]", name);
    bool alone = !part->entries || part->entries->key_at.line != part->at.line;
    if (alone && part->comment_at.start < part->comment_at.end)
        dc_fix_by_lifting(source, part->at, text, part->comment_at);
    else
        dc_fix(source, part->at, text);
}

static void report_unknown(dc_node *node) {
    dc_source *source = &node->network->source;
    const char *name = node->part->name;
    static const char *const effect = "Darknet makes an empty layer of it and then fails";
    if (dc_is_listed(source->host->own_sections, name)) {
        dc_leave_unmodelled(node, node->part->at);
    } else if (node->fork) {
        dc_complain(node, NULL, DC_CODE_FORK_SECTION, "[%s] belongs to another fork, and %s cannot load it; %s", name,
                    source->host->title, node->fork->advice ? node->fork->advice : "it has no equivalent here");
    } else if (node->section == UNKNOWN) {
        dc_complain(node, NULL, DC_CODE_UNKNOWN_SECTION, "there is no section [%.40s]; %s", name, effect);
    } else {
        dc_complain(node, NULL, DC_CODE_UNKNOWN_SECTION, "there is no section [%.40s]; %s. Write [%s]", name, effect,
                    node->section->name);
        fix_name(source, node->part, node->section->name);
    }
}

static void check_name(dc_node *node) {
    dc_source *source = &node->network->source;
    const dc_part *part = node->part;
    const dc_section *section = node->section;
    const char *name = section->alias && strcasecmp(part->name, section->alias) == 0 ? section->alias : section->name;
    if (!part->stock) return;
    if (!dc_find_section(part->name)) {
        report_unknown(node);
        return;
    }
    if (part->flaw == DC_FLAW_BRACKET || (*part->stock != '[' && section != NET)) {
        dc_complain(node, NULL, DC_CODE_SECTION_SYNTAX,
                    "Darknet does not see a section here, because of %s; write [%s]",
                    part->flaw == DC_FLAW_BRACKET ? "a missing bracket or text beside it"
                                                  : dc_describe_lookalike(source, part->at),
                    name);
    } else if (strcmp(part->stock, dc_text(node, "[%s]", name)) != 0 &&
               !(source->host->strict && !part->flaw && strcmp(part->name, name) == 0)) {
        const char *cause = part->flaw                      ? dc_describe_lookalike(source, part->at)
                            : strcmp(part->name, name) != 0 ? "its letter case"
                                                            : "the comment after it";
        dc_complain(node, NULL, DC_CODE_SECTION_FORM,
                    "Darknet cannot load this section, because of %s; write [%s] alone on its line", cause, name);
    } else {
        return;
    }
    fix_name(source, part, name);
}

static bool has_key(const dc_part *part, const char *key) {
    for (const dc_entry *entry = part->entries; entry; entry = entry->next)
        if (strcmp(entry->key, key) == 0) return true;
    return false;
}

static void report_no_sections(dc_source *source, const dc_part *preamble) {
    const char *what = "it has no [net] section, nor any other that Darknet knows";
    if (!preamble->entries && !preamble->next)
        what = source->text[strspn(source->text, " \t\r\n")] ? "it is empty but for comments" : "it is empty";
    if (has_key(preamble, "classes") && (has_key(preamble, "train") || has_key(preamble, "names")))
        what = "it has no [net] section, and looks like a .data file; give that to --data";
    if (has_key(preamble, "nc") || has_key(preamble, "backbone")) what = "it is YAML, as the PyTorch YOLOs use";
    if (strcasestr(source->text, "</html>") || strcasestr(source->text, "</div>"))
        what = "it is an HTML web page; download the raw file";
    dc_report(source, DC_CODE_NOT_A_CFG, dc_first_line(source), "this is not a cfg: %s", what);
}

static void report_preamble(dc_source *source, const dc_part *preamble) {
    const dc_entry *entry = preamble->entries;
    dc_report(source, DC_CODE_BEFORE_NET, entry->key_at,
              "Darknet crashes on text before [net]; move it below, or make it a comment with #");
    if (!dc_find_key_anywhere(entry->key, NULL))
        dc_fix(source,
               (dc_span){entry->key_at.start, entry->key_at.start, entry->key_at.line_start, entry->key_at.line}, "# ");
}

/* Makes the preamble stand in for a [net] that the file lacks. */
static dc_part *invent_net(dc_source *source, dc_part *preamble) {
    const dc_part *first = preamble->next, *known = first;
    while (known && !dc_find_section(known->name)) known = known->next;
    const char *missing = "the file has no [net] section, so Darknet refuses it";
    if (preamble->entries && (has_key(preamble, "width") || has_key(preamble, "inputs"))) {
        dc_report(source, DC_CODE_NET_SECTION, preamble->entries->key_at, "%s; write [net] above this line", missing);
    } else if (first && section_meant(first) == UNKNOWN && has_key(first, "width")) {
        dc_report(source, DC_CODE_NET_SECTION, first->at, "%s; write [net] in place of this", missing);
        preamble->entries = first->entries;
        preamble->next = first->next;
    } else if (known) {
        dc_report(source, DC_CODE_NET_SECTION, first->at,
                  "%s; it must start with [net], giving width, height and channels", missing);
        preamble->entries = NULL;
    } else {
        report_no_sections(source, preamble);
        preamble->entries = NULL;
        preamble->next = NULL;
    }
    preamble->name = NET->name;
    return preamble;
}

/* Returns [net], at the head of the list of parts. */
static dc_part *find_net(dc_source *source, dc_part *preamble) {
    dc_part *first = preamble->next, **link = &preamble->next;
    while (*link && section_meant(*link) != NET) link = &(*link)->next;
    dc_part *net = *link;
    if (!net) return invent_net(source, preamble);
    if (preamble->entries) report_preamble(source, preamble);
    if (net == first) return net;
    dc_report(source, DC_CODE_NET_SECTION, net->at,
              "Darknet refuses a cfg whose first section is not [net]; move this above line %d", first->at.line);
    *link = net->next;
    net->next = first;
    return net;
}

static void make_node(dc_network *network, int index, dc_part *part) {
    dc_node *node = &network->nodes[index];
    *node = (dc_node){.network = network, .part = part, .section = section_meant(part), .fork = find_fork(part->name)};
    if (index >= 0 && node->section == NET) {
        dc_complain(node, NULL, DC_CODE_NET_SECTION,
                    "a second [net]: Darknet makes an empty layer of it and then fails; keep only the one of line %d",
                    network->nodes[-1].layer.line);
        node->section = UNKNOWN;
    } else {
        check_name(node);
    }
    if (index >= 0 && part->at.line < network->nodes[-1].layer.line) node->doubt = DC_SETS_SHAPE; /* above [net] */
    char *shown = dc_copy_text(&network->source.arena, part->name, strnlen(part->name, 64));
    for (char *c = shown; *c; c++)
        if (*c < ' ' || *c > '~') *c = '?';
    node->layer = (dc_layer){.index = index,
                             .type = (dc_layer_type)(node->section - dc_sections),
                             .section = shown,
                             .line = part->at.line,
                             .shares = -1};
    dc_check_host_section(node);
}

static dc_status refuse_size(dc_source *source, const dc_part *part) {
    dc_report(source, DC_CODE_LIMIT, part->at, "the network has more than the limit of %d layers", DC_MAX_LAYERS);
    return DC_UNSUPPORTED;
}

dc_status dc_outline(dc_network *network, dc_part *parts) {
    dc_source *source = &network->source;
    int count = 0;
    for (const dc_part *part = parts; part; part = part->next)
        if (count++ > DC_MAX_LAYERS + 1) return refuse_size(source, part);
    if (parts && parts->at.end > parts->at.start) {
        dc_report(source, DC_CODE_ENCODING, parts->at,
                  "the file starts with a UTF-8 byte order mark (BOM), which makes Darknet crash; save it without one");
        dc_fix(source, parts->at, "");
    }
    dc_part *net = parts ? find_net(source, parts) : dc_allocate(&source->arena, 1, sizeof *net);
    if (!parts) *net = (dc_part){.name = NET->name, .at = dc_first_line(source)};

    network->size = -1;
    for (dc_part *part = net; part; part = part->next) {
        if (network->size++ == DC_MAX_LAYERS) return refuse_size(source, part);
        const dc_section *section = section_meant(part);
        if (section != UNKNOWN) dc_split_at_lost_name(source, part, section);
    }
    network->nodes = (dc_node *)dc_allocate(&source->arena, (size_t)network->size + 1, sizeof(dc_node)) + 1;
    int index = -1;
    for (dc_part *part = net; part; part = part->next) make_node(network, index++, part);
    if (!network->size && net->stock)
        dc_report(source, DC_CODE_NO_LAYERS, net->at,
                  "no layer follows [net], so Darknet crashes; is the file cut short?");
    return DC_OK;
}
