#include "findings.h"

#include "parser/model.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_EXAMPLES = 3 };

typedef struct dc_finding {
    struct dc_finding *next;
    const char *format;
    int code;
    char *message;
    char *file, *text, *fix; /* of the first place */
    dc_span span;
    bool in_list;
    size_t times, files;
    char *last_file;
    char *examples; /* "a.txt:1, b.txt:4" */
    int example_count;
} finding;

dc_place dc_place_of_key(const dc_layer *layer, const char *key) {
    const dc_node *node = (const dc_node *)layer;
    dc_span span = dc_where(node, key);
    return (dc_place){.file = dc_network_name(node->network),
                      .line = span.line,
                      .text = span.line_start,
                      .part = span.start,
                      .part_size = (size_t)(span.end - span.start)};
}

static char *copy_of(dc_findings *findings, const char *text) {
    char *copy = text ? strdup(text) : NULL;
    if (text && !copy) findings->out_of_memory = true;
    return copy;
}

static void keep_first_place(dc_findings *findings, finding *found, dc_place place) {
    found->file = copy_of(findings, place.file);
    found->last_file = copy_of(findings, place.file);
    found->text = copy_of(findings, place.text ? place.text : "");
    found->fix = copy_of(findings, place.fix);
    found->in_list = place.in_list;
    found->times = 1;
    found->files = 1;
    if (!found->text) return;
    const char *start = found->text + (place.part ? place.part - place.text : 0);
    size_t size = place.part ? place.part_size : strlen(start);
    found->span = (dc_span){.start = start, .end = start + size, .line_start = found->text, .line = place.line};
}

static void add_example(finding *found, dc_place place) {
    char line[16] = "";
    if (place.line) snprintf(line, sizeof line, ":%d", place.line);
    char *longer;
    const char *before = found->examples ? found->examples : "";
    if (asprintf(&longer, "%s%s%s%s", before, *before ? ", " : "", place.file, line) < 0) return;
    free(found->examples);
    found->examples = longer;
    found->example_count++;
}

static void count_again(dc_findings *findings, finding *found, dc_place place) {
    found->times++;
    bool same_file = strcmp(found->last_file, place.file) == 0;
    if (same_file && !place.in_list) return;
    found->files++;
    if (found->example_count < MOST_EXAMPLES) add_example(found, place);
    if (same_file) return;
    free(found->last_file);
    found->last_file = copy_of(findings, place.file);
}

void dc_findings_add(dc_findings *findings, int code, dc_place place, const char *format, ...) {
    if (!findings || findings->out_of_memory) return;
    finding **link = &findings->first;
    while (*link && ((*link)->format != format || (*link)->code != code)) link = &(*link)->next;
    if (*link) {
        count_again(findings, *link, place);
        return;
    }
    finding *found = *link = calloc(1, sizeof *found);
    if (!found) {
        findings->out_of_memory = true;
        return;
    }
    found->format = format;
    found->code = code;
    keep_first_place(findings, found, place);
    va_list args;
    va_start(args, format);
    if (vasprintf(&found->message, format, args) < 0) {
        found->message = NULL;
        findings->out_of_memory = true;
    }
    va_end(args);
}

void dc_findings_move(dc_findings *from, dc_findings *to) {
    finding **end = &to->first;
    while (*end) end = &(*end)->next;
    *end = from->first;
    to->out_of_memory |= from->out_of_memory;
    *from = (dc_findings){0};
}

dc_place dc_findings_first_place(const dc_findings *findings) {
    const finding *first = findings->first;
    return first && first->file ? (dc_place){.file = first->file, .line = first->span.line} : (dc_place){.file = ""};
}

static void add_diagnostic(const finding *found, dc_severity severity, dc_diagnostics *diagnostics, const char *format,
                           ...) DC_PRINTF(4);
static void add_diagnostic(const finding *found, dc_severity severity, dc_diagnostics *diagnostics, const char *format,
                           ...) {
    va_list args;
    va_start(args, format);
    const char *code = dc_code_info_of(found->code)->name;
    bool stored = dc_diagnostics_vadd(diagnostics, severity, code, found->file, found->span, format, args);
    va_end(args);
    if (stored && found->fix) dc_diagnostics_set_fix(diagnostics, found->fix);
}

static dc_severity report_one(const finding *found, dc_findings_rules rules, dc_diagnostics *diagnostics) {
    bool lenient = rules.as_darknet || found->files < rules.lenient_below;
    dc_severity severity = dc_severity_of(dc_level_of(found->code), lenient);
    const char *examples = found->examples ? found->examples : "";
    const char *more = found->files > (size_t)found->example_count + 1 ? ", ..." : "";
    if (found->times == 1)
        add_diagnostic(found, severity, diagnostics, "%s", found->message);
    else if (found->files == 1)
        add_diagnostic(found, severity, diagnostics, "%s (%zu times in this file)", found->message, found->times);
    else if (found->in_list)
        add_diagnostic(found, severity, diagnostics, "%s (%zu times; also %s%s)", found->message, found->times,
                       examples, more);
    else
        add_diagnostic(found, severity, diagnostics, "%s (%zu times in %zu files; also %s%s)", found->message,
                       found->times, found->files, examples, more);
    return severity;
}

dc_status dc_findings_report(dc_findings *findings, dc_findings_rules rules, dc_diagnostics *diagnostics) {
    dc_status status = findings->out_of_memory ? DC_NO_MEMORY : DC_OK;
    while (findings->first) {
        finding *found = findings->first;
        findings->first = found->next;
        if (status != DC_NO_MEMORY && report_one(found, rules, diagnostics) == DC_ERROR) status = DC_INVALID;
        char *owned[] = {found->message, found->file, found->text, found->fix, found->last_file, found->examples};
        for (size_t i = 0; i < sizeof owned / sizeof *owned; i++) free(owned[i]);
        free(found);
    }
    findings->out_of_memory = false;
    return status;
}
