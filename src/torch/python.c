#include "torch/python.h"

#include <assert.h>
#include <ctype.h>
#include <stdbool.h>
#include <string.h>

enum { LINE_WIDTH = 88, INDENT = 4 };

static const char template[] = {
#include "template.inc"
    0};

typedef struct span {
    const char *start, *end;
} span;

static int length(span text) { return (int)(text.end - text.start); }

static int nesting(char c) { return (c == '(' || c == '[') - (c == ')' || c == ']'); }

/* `text` is flat, and any brackets in it close at its end. Nesting is that of our own calls: four deep at most. */
// NOLINTNEXTLINE(misc-no-recursion)
static void write_expression(FILE *stream, int indent, span text, const char *after) {
    const char *open = text.start;
    while (open < text.end && nesting(*open) <= 0) open++;
    if (indent + length(text) + strlen(after) <= LINE_WIDTH || open + 2 >= text.end) {
        fprintf(stream, "%*s%.*s%s\n", indent, "", length(text), text.start, after);
        return;
    }
    fprintf(stream, "%*s%.*s\n", indent, "", length((span){text.start, open + 1}), text.start);
    const char *item = open + 1, *close = text.end - 1;
    for (int depth = 0; item < close; depth += nesting(*open)) {
        if (++open < close && (*open != ',' || depth > 0)) continue;
        write_expression(stream, indent + INDENT, (span){item, open}, ",");
        item = open + strlen(", ");
    }
    fprintf(stream, "%*s%c%s\n", indent, "", *close, after);
}

void dc_python_statement(FILE *stream, int indent, const char *text) {
    write_expression(stream, indent, (span){text, text + strlen(text)}, "");
}

static bool in_name(char c) { return isalnum((unsigned char)c) || c == '_'; }

static span name_at(const char *start) {
    span name = {start, start};
    while (in_name(*name.end)) name.end++;
    return name;
}

/* Whether the text calls, extends, indexes or annotates with `name`; prose and attributes do not count. */
static bool uses(span text, span name) {
    size_t size = (size_t)length(name);
    for (const char *at = text.start + 1; (at = memmem(at, (size_t)(text.end - at), name.start, size)); at += size) {
        bool code = strchr("()[", at[size]) || (at[size] == '.' && in_name(at[size + 1]));
        if (code && !in_name(at[-1]) && at[-1] != '.') return true;
    }
    return false;
}

typedef struct definition {
    span text;
    bool wanted;
} definition;

static bool used_by_any(const definition *first, const definition *end, span name) {
    for (; first < end; first++)
        if (first->wanted && uses(first->text, name)) return true;
    return false;
}

#define GAP "\n\n\n"

enum { MOST_DEFINITIONS = 96 };

/* Returns the end of the list. The first holds the docstring and the imports. */
static definition *split_template(definition *all) {
    definition *next = all;
    for (const char *start = template; start; next++) {
        assert(next < all + MOST_DEFINITIONS);
        const char *gap = strstr(start, GAP);
        *next = (definition){.text = {start, gap ? gap + 1 : start + strlen(start)}};
        start = gap ? gap + strlen(GAP) : NULL;
    }
    return next;
}

/* An import line that ends in a name which nothing uses is left out. */
static void write_preamble(FILE *stream, const definition *all, const definition *end) {
    for (const char *line = all->text.start, *stop; line < all->text.end; line = stop + 1) {
        stop = strchr(line, '\n');
        span name = {stop, stop};
        while (name.start > line && in_name(name.start[-1])) name.start--;
        bool import = strncmp(line, "import ", strlen("import ")) == 0 || strncmp(line, "from ", strlen("from ")) == 0;
        if (!import || used_by_any(all + 1, end, name)) fprintf(stream, "%.*s\n", length((span){line, stop}), line);
    }
}

void dc_python_module(FILE *stream, const char *model) {
    definition all[MOST_DEFINITIONS], *end = split_template(all);
    bool from_model_on = true;
    for (definition *each = end - 1; each > all; each--) {
        span name = name_at(each->text.start + strcspn(each->text.start, " ") + 1);
        each->wanted = from_model_on || used_by_any(each + 1, end, name);
        if (strncmp(each->text.start, "class Model(", strlen("class Model(")) != 0) continue;
        each->text = (span){model, model + strlen(model)};
        from_model_on = false;
    }
    write_preamble(stream, all, end);
    for (const definition *each = all + 1; each < end; each++)
        if (each->wanted) fprintf(stream, "\n\n%.*s", length(each->text), each->text.start);
}
