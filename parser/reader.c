#include "reader.h"

#include "base/text.h"
#include "schema.h"

#include <ctype.h>
#include <string.h>

enum { INVISIBLE = 0, FOREIGN = -1, MOST_KEYS_ON_A_LINE = 16, MOST_WRAPPED_LINES = 64, MOST_WRAPPED_BYTES = 4096 };

typedef struct reader {
    dc_source *source;
    dc_part *first, *part;
    dc_entry *entry; /* the last of `part` */
    int wrapped_lines;
} reader;

/* What Darknet's strip() drops, from anywhere in a line. */
static bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\r'; }

/* The ASCII character that the one at `at` stands for, INVISIBLE or FOREIGN; *next is where the next one starts. */
static int fold(const char *at, const char *end, const char **next) {
    uint32_t c = (unsigned char)*at;
    size_t length = c < 0x80 ? 1 : dc_utf8_next(at, (size_t)(end - at), &c);
    *next = at + length;
    if (c < 0x80) return isspace((int)c) || c == 0x1A ? ' ' : (int)c;
    if (c >= 0xFF01 && c <= 0xFF5E) return (int)c - 0xFEE0;
    if (c == 0xA0 || *at == '\xA0' || (c >= 0x2000 && c <= 0x200A) || c == 0x202F || c == 0x3000) return ' ';
    if ((c >= 0x200B && c <= 0x200F) || (c >= 0x202A && c <= 0x202E) || c == 0x2060 || c == 0xFEFF) return INVISIBLE;
    if ((c >= 0x2010 && c <= 0x2015) || c == 0x2212) return '-';
    if (c >= 0x2018 && c <= 0x201F) return '"';
    return c == 0x3001 ? ',' : c == 0x3002 ? '.' : c == 0x3010 ? '[' : c == 0x3011 ? ']' : FOREIGN;
}

static dc_span trimmed(dc_span line, const char *start, const char *end) {
    while (start < end && is_blank(*start)) start++;
    while (end > start && is_blank(end[-1])) end--;
    return (dc_span){start, end, line.line_start, line.line};
}

static const char *find_lookalike(dc_span span) {
    for (const char *at = span.start, *next; at < span.end; at = next) {
        int c = fold(at, span.end, &next);
        if (c != FOREIGN && c != *at && !is_blank(*at)) return at;
    }
    return NULL;
}

const char *dc_describe_lookalike(dc_source *source, dc_span span) {
    const char *at = find_lookalike(span), *next;
    if (!at) return "a look-alike character";
    uint32_t point;
    if (dc_utf8_next(at, (size_t)(span.end - at), &point) == 1) point = (unsigned char)*at;
    int c = fold(at, span.end, &next);
    if (c == INVISIBLE || c == ' ')
        return dc_format(&source->arena, "the invisible %scharacter U+%04X", c ? "non-ASCII space " : "", point);
    return dc_format(&source->arena, "the non-ASCII %s U+%04X, which only looks like '%c'",
                     c == ',' ? "comma" : "character", point, c);
}

/* The span as it was meant, trimmed, with each run of spaces as one. */
static char *meant_text(dc_source *source, dc_span span) {
    char *text = dc_allocate(&source->arena, (size_t)(span.end - span.start) + 1, 1), *out = text;
    for (const char *at = span.start, *next; at < span.end; at = next) {
        int c = fold(at, span.end, &next);
        if (c == FOREIGN)
            out = mempcpy(out, at, (size_t)(next - at));
        else if (c != INVISIBLE && (c != ' ' || (out > text && out[-1] != ' ')))
            *out++ = (char)c;
    }
    if (out > text && out[-1] == ' ') out[-1] = '\0';
    return text;
}

static char *stock_text(dc_source *source, dc_span span) {
    char *text = dc_allocate(&source->arena, (size_t)(span.end - span.start) + 1, 1), *out = text;
    for (const char *at = span.start; at < span.end; at++)
        if (!is_blank(*at)) *out++ = *at;
    return text;
}

/* Where the first of `wanted`, or a look-alike of it, starts and ends; both are span.end if there is none. */
static dc_span find(dc_span span, const char *wanted) {
    for (const char *at = span.start, *next; at < span.end; at = next) {
        int c = fold(at, span.end, &next);
        if (c > 0 && strchr(wanted, c)) return (dc_span){at, next, span.line_start, span.line};
    }
    return (dc_span){span.end, span.end, span.line_start, span.line};
}

static bool is_numbers(const char *start, const char *end) {
    bool digit = false;
    for (; start < end && strchr("0123456789+-.,; \t\r", *start); start++) digit |= isdigit((unsigned char)*start) != 0;
    return digit && (start == end || *start == '#');
}

static dc_span find_comment(dc_span line) {
    bool list = false; /* "3;4;5" has the wrong separator, not a comment */
    for (dc_span mark = find(line, "#;/"); mark.start < line.end;
         mark = find(trimmed(line, mark.end, line.end), "#;/")) {
        char before = (char)(mark.start > line.start ? mark.start[-1] : ' ');
        if (*mark.start == ';' && (list || (isdigit((unsigned char)before) && is_numbers(mark.end, line.end)))) {
            list = true;
            continue;
        }
        bool slashes = mark.end[0] == '/' && (is_blank(before) || isdigit((unsigned char)before));
        if (*mark.start != '/' || slashes) return trimmed(line, mark.start, line.end);
    }
    return trimmed(line, line.end, line.end);
}

static bool is_name(char c) { return isalnum((unsigned char)c) || c == '_'; }

/* Where "stride=2" starts in the value of "size=3 stride=2"; value.end if nothing like it does. */
static const char *find_second_key(dc_span value) {
    const char *equals = memchr(value.start, '=', (size_t)(value.end - value.start));
    if (!equals) return value.end;
    const char *start = trimmed(value, value.start, equals).end;
    while (start > value.start && is_name(start[-1])) start--;
    if (start == value.start)
        while (isdigit((unsigned char)*start)) start++;
    return start > value.start && isalpha((unsigned char)*start) ? start : value.end;
}

static dc_entry *add_entry(reader *r) {
    dc_entry *entry = dc_allocate(&r->source->arena, 1, sizeof *entry);
    *(r->entry ? &r->entry->next : &r->part->entries) = entry;
    r->wrapped_lines = 0;
    return r->entry = entry;
}

static dc_span find_separator(dc_span code, dc_flaw *flaw) {
    dc_span separator = find(code, "=:");
    if (separator.start < code.end) {
        const char *next;
        bool colon = fold(separator.start, code.end, &next) == ':';
        if (colon && *next == '=') separator.end++;
        *flaw = colon ? DC_FLAW_COLON : *separator.start == '=' ? DC_FLAW_NONE : DC_FLAW_LOOKALIKE;
        return separator;
    }
    *flaw = DC_FLAW_NO_EQUALS;
    separator.start = code.start;
    while (separator.start < code.end && (isalpha((unsigned char)*separator.start) || *separator.start == '_'))
        separator.start++;
    separator.end = separator.start;
    return separator;
}

/* A strict host keeps the spaces inside a value, and ends it at a #. */
static const char *strict_value(dc_source *source, dc_span separator) {
    dc_span value = trimmed(separator, separator.end, separator.end + strcspn(separator.end, "#\n"));
    return value.start < value.end ? dc_copy_text(&source->arena, value.start, (size_t)(value.end - value.start))
                                   : NULL;
}

/* One word, '=' and a value, before any #. */
static bool is_strict_key(const char *line) {
    const char *word = line + strspn(line, " \t");
    size_t length = strcspn(word, "#= \t\r\n");
    const char *equals = word + length + strspn(word + length, " \t");
    return length && *equals == '=' && !strchr("#\n", equals[1 + strspn(equals + 1, " \t\r")]);
}

bool dc_is_key_to_strict_host(const dc_entry *entry) {
    return entry->key_flaw != DC_FLAW_SHARED_LINE && is_strict_key(entry->key_at.start);
}

void dc_fix_by_commenting(dc_source *source, const dc_entry *entry) {
    bool shares_line =
        entry->key_flaw == DC_FLAW_SHARED_LINE || (entry->next && entry->next->key_flaw == DC_FLAW_SHARED_LINE);
    if (shares_line || entry->value_flaw == DC_FLAW_WRAPPED || entry->value_flaw == DC_FLAW_ARRAY) return;
    dc_span start = entry->key_at;
    start.end = start.start;
    dc_fix(source, start, "# ");
}

/* entry = key "=" value [comment]. `stock` is the line as Darknet sees it; null if it sees no key here. */
static void read_entries(reader *r, dc_span code, dc_span comment, char *stock) {
    for (int count = 1; code.start < code.end; count++, stock = NULL) {
        dc_entry *entry = add_entry(r);
        dc_span separator = find_separator(code, &entry->key_flaw);
        entry->key_at = trimmed(code, code.start, separator.start);
        dc_span rest = trimmed(code, separator.end, code.end);
        code.start = count < MOST_KEYS_ON_A_LINE ? find_second_key(rest) : rest.end;
        entry->value_at = trimmed(code, rest.start, code.start);
        entry->comment_at = code.start == code.end ? comment : trimmed(code, code.end, code.end);
        entry->key = meant_text(r->source, entry->key_at);
        entry->value = meant_text(r->source, entry->value_at);
        if (!entry->key_flaw && find_lookalike(entry->key_at)) entry->key_flaw = DC_FLAW_LOOKALIKE;
        if (find_lookalike(entry->value_at)) entry->value_flaw = DC_FLAW_LOOKALIKE;
        if (!stock) entry->key_flaw = DC_FLAW_SHARED_LINE;

        char *equals = stock ? strchr(stock, '=') : NULL;
        entry->stock_key = equals ? stock : "";
        if (equals) *equals = '\0';
        if (equals && equals[1]) entry->stock_value = equals + 1;
        if (equals && r->source->host->strict) entry->stock_value = strict_value(r->source, separator);
        if (code.start < code.end) entry->stock_value = stock_text(r->source, entry->value_at); /* reported once */
    }
}

/* "[ 14.  14.]]" or "[14, 14],": a row of an array as NumPy, PyTorch or Python prints it, or the bracket that ends one.
 */
static bool is_array_row(dc_span code) {
    size_t length = (size_t)(code.end - code.start);
    bool digit_or_end = *code.start == ']' || strcspn(code.start, "0123456789") < length;
    return strchr("[]", *code.start) && digit_or_end && strspn(code.start, "0123456789+-.,e[]() \t") >= length;
}

static bool continue_list(reader *r, dc_span code) {
    dc_entry *entry = r->entry;
    if (!entry || entry->value_at.line + r->wrapped_lines + 1 != code.line) return false;
    if (!is_numbers(code.start, code.end) && !is_array_row(code)) return false;
    bool room =
        r->wrapped_lines < MOST_WRAPPED_LINES && entry->value_at.end - entry->value_at.start < MOST_WRAPPED_BYTES;
    bool open = room && *entry->key && entry->comment_at.start == entry->comment_at.end;
    const dc_key *key = open ? dc_find_key_anywhere(entry->key, NULL) : NULL;
    if (!key || key->type < DC_INTEGERS) return false;
    r->wrapped_lines++;
    entry->value = dc_format(&r->source->arena, "%s %s", entry->value, meant_text(r->source, code));
    entry->value_at.end = code.end;
    if (entry->value_flaw != DC_FLAW_ARRAY) entry->value_flaw = *code.start == '[' ? DC_FLAW_ARRAY : DC_FLAW_WRAPPED;
    return true;
}

/* The name in "[name]", or in a broken form of it such as "name]"; null if `meant` is no section's line. */
static const char *section_name(dc_source *source, const char *meant, dc_flaw *flaw) {
    if (*meant != '[' && strpbrk(meant, "=:")) return NULL;
    size_t opening = strspn(meant, "[({< "), length = strcspn(meant + opening, "])}>");
    dc_span inside = {.start = meant + opening, .end = meant + opening + length};
    const char *name = stock_text(source, inside);
    bool whole = strspn(meant, "[ ") == opening && strrchr(meant, '[') == meant && strcmp(inside.end, "]") == 0;
    *flaw = whole ? DC_FLAW_NONE : DC_FLAW_BRACKET;
    return *meant == '[' || (dc_find_section(name) && (*inside.end || !dc_find_key_anywhere(name, NULL))) ? name : NULL;
}

/* section = "[" name "]" [comment] */
static bool read_section(reader *r, dc_span code, dc_span comment, const char *meant, const char *stock) {
    dc_span after = trimmed(code, find(code, "]").end, code.end);
    if (*meant == '[' && memchr(after.start, '=', (size_t)(after.end - after.start))) {
        code = trimmed(code, code.start, after.start);
        meant = meant_text(r->source, code);
        stock = stock_text(r->source, code); /* the key is reported, once */
    } else {
        after.start = after.end;
    }
    dc_flaw flaw;
    const char *name = section_name(r->source, meant, &flaw);
    if (!name) return false;
    dc_part *part = dc_allocate(&r->source->arena, 1, sizeof *part);
    *part = (dc_part){.name = name, .stock = stock, .at = code, .comment_at = comment, .flaw = flaw};
    if (!flaw && find_lookalike(code)) part->flaw = DC_FLAW_LOOKALIKE;
    r->part = r->part->next = part;
    r->entry = NULL;
    read_entries(r, after, comment, NULL);
    return true;
}

/* A line that is blank or a comment to its author, but not to Darknet. */
static void report_false_blank(reader *r, dc_span line, dc_span comment) {
    bool leading = r->part == r->first;
    dc_span lookalike = {line.start, find(comment, "#;/").end, line.line_start, line.line};
    if (!leading && find_lookalike(lookalike)) return; /* an unused key, and nothing to see */
    const char *cause = find_lookalike(lookalike) ? dc_describe_lookalike(r->source, lookalike) : "//";
    dc_report(r->source, leading ? DC_CODE_ENCODING : DC_CODE_STRAY_LINE, lookalike,
              "this line starts with %s, so Darknet %s; a comment starts with #", cause,
              leading ? "crashes on it" : "takes it for an unused key");
    if (*comment.start == '/') lookalike.end++;
    dc_fix(r->source, lookalike, comment.start < comment.end ? "#" : "");
}

static void read_line(reader *r, dc_span line) {
    if (r->source->host->strict && line.start < line.end && strchr(";/", *line.start) && is_strict_key(line.start)) {
        dc_span mark = {.start = line.start,
                        .end = line.start + strspn(line.start, ";/"),
                        .line_start = line.line_start,
                        .line = line.line};
        dc_report(r->source, DC_CODE_STRAY_LINE | DC_CRASHES, mark,
                  "%s takes this line for a key, and refuses it; a comment starts with #", r->source->host->title);
        dc_fix(r->source, mark, "#");
        return;
    }
    if (line.start == line.end || *line.start == '#' || *line.start == ';') return;
    dc_span comment = find_comment(line), code = trimmed(line, line.start, comment.start);
    const char *meant = meant_text(r->source, code);
    char *stock = stock_text(r->source, line);
    if (!*meant)
        report_false_blank(r, line, comment);
    else if (!continue_list(r, code) && !read_section(r, code, comment, meant, stock))
        read_entries(r, code, comment, stock);
}

dc_part *dc_read_parts(dc_source *source) {
    reader r = {.source = source};
    r.first = r.part = dc_allocate(&source->arena, 1, sizeof(dc_part));
    r.first->at = dc_first_line(source);
    dc_span line = r.first->at;
    if (strncmp(line.start, "\xEF\xBB\xBF", 3) == 0) line.end += 3;
    r.first->at.end = line.end; /* the byte order mark */
    for (const char *at = line.end; *at; line.line++) {
        const char *end = strchrnul(at, '\n');
        line.line_start = at;
        if (strncmp(at, "<<<<<<< ", 8) == 0) {
            dc_report(source, DC_CODE_MERGE_CONFLICT, trimmed(line, at, end),
                      "a merge conflict starts here, and Darknet would read both sides; keep one of them");
            return NULL;
        }
        read_line(&r, trimmed(line, at, end));
        at = *end ? end + 1 : end;
    }
    return r.first;
}
