/* A key's text as numbers or a name: once as it was meant and once as Darknet reads it, reporting any difference. */
#include "model.h"

#include <ctype.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"

/* How the text departs from a plain value, and the plain value's text. */
typedef struct reading {
    const char *cause; /* null for none */
    const char *right;
    int code;
} reading;

static bool is_whole(const dc_key *key) { return key->type == DC_INTEGER || key->type == DC_INTEGERS; }

/* A decimal number and nothing else; strtod alone also takes "nan" and hexadecimal. */
static bool parse_number(const char *text, size_t length, double *number) {
    if (!length || strspn(text, DIGITS "+-.eE") < length) return false;
    char *end;
    *number = strtod(text, &end);
    return end == text + length;
}

static const char *misfit(const dc_key *key, double number) {
    if (fabs(number) > (is_whole(key) ? INT_MAX : FLT_MAX)) return "is too large";
    return is_whole(key) && number != floor(number) ? "is not a whole number" : NULL;
}

static char *without(dc_source *source, const char *text, const char *unwanted) {
    char *copy = dc_copy_text(&source->arena, text, strlen(text)), *out = copy;
    for (; *text; text++)
        if (!strchr(unwanted, *text)) *out++ = *text;
    *out = '\0';
    return copy;
}

/* "500,200" or "1 000 000" */
static bool has_thousands(const char *text) {
    size_t first = strspn(text, DIGITS);
    if (first < 1 || first > 3 || *text == '0' || !text[first]) return false;
    for (text += first; *text; text += 4)
        if (!strchr(",_' ", *text) || strspn(text + 1, DIGITS) != 3) return false;
    return true;
}

static const char *truth_digit(const char *text) {
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on"};
    for (int i = 0; i < DC_COUNT(words); i++)
        if (strcasecmp(text, words[i]) == 0) return i % 2 ? "1" : "0";
    return NULL;
}

/* The number in a text that is plainly one, though not written as one. */
static reading repair_number(dc_source *source, const dc_key *key, char *text) {
    size_t sign = *text == '-', length = strspn(text, DIGITS "+-.");
    char *rest = text + length;
    if (truth_digit(text)) return (reading){.cause = "is a word, not a number", .right = truth_digit(text)};
    if (is_whole(key) && has_thousands(text))
        return (reading){.cause = "has a thousands separator", .right = without(source, text, ",_' ")};
    if (sign && text[1] == ' ') return (reading){.right = without(source, text, " ")};
    if (!is_whole(key) && *rest == ',' && isdigit((unsigned char)rest[1]) && !strchr(text, '.')) {
        *rest = '.';
        return (reading){.cause = "has a decimal comma", .right = text};
    }
    const char *bare = without(source, rest, " ");
    bool twice = (*bare == ',' || *bare == 'x') && strlen(bare + 1) == length && strncmp(bare + 1, text, length) == 0;
    if (!twice && strcmp(bare, ",") != 0 && strcmp(bare, "px") != 0 && strcmp(bare, "f") != 0) return (reading){0};
    *rest = '\0';
    return (reading){.cause = "is more than one plain number", .right = text};
}

/* "2,1" or "3x1" */
static bool is_pair(const char *text) {
    size_t first = strspn(text, DIGITS);
    size_t gap = strspn(text + first, ", x");
    const char *second = text + first + gap;
    return first && gap && *second && !second[strspn(second, DIGITS)];
}

static reading read_number(dc_source *source, dc_value *value) {
    const char *given = value->entry->value;
    char *text = without(source, given + (*given == '='), "\"[]()");
    text += *text == ' ';
    if (*text == '\'') text = without(source, text, "'");
    text[strcspn(text, ";")] = '\0';
    reading r = {.right = text, .cause = strpbrk(given, "\"'[]()") ? "is in quotes or brackets" : NULL};
    if (*given == '=') r.cause = "has a second '='";
    double *number = value->numbers = dc_allocate(&source->arena, 1, sizeof *number);
    value->count = 1;
    if (!parse_number(text, strlen(text), number)) r = repair_number(source, value->key, text);
    if (!r.right || !parse_number(r.right, strlen(r.right), number))
        r = (reading){.cause = is_pair(text) ? "is two numbers, but this key takes one" : "is not a number"};
    else if (misfit(value->key, *number))
        r = (reading){.cause = misfit(value->key, *number)};
    else if (is_whole(value->key) && strpbrk(r.right, "eE"))
        r = (reading){.cause = "has an exponent", .right = dc_format(&source->arena, "%.0f", *number)};
    r.code = DC_CODE_BAD_NUMBER;
    return r;
}

static const char *list_gap_flaw(const char *gap, size_t length, bool inner) {
    size_t commas = 0;
    for (size_t i = 0; i < length; i++) {
        if (gap[i] == ';') return "has ';' in place of a comma";
        if (gap[i] != ',' && gap[i] != ' ') return "has brackets or quotes";
        commas += gap[i] == ',';
    }
    if (commas == inner) return NULL;
    return !commas        ? "lacks a comma between two numbers"
           : !gap[length] ? "has a trailing comma"
                          : "has a comma too many";
}

static reading read_list(dc_source *source, dc_value *value) {
    static const char gaps[] = ", ;\"'[]()";
    const char *text = value->entry->value;
    if (isalpha((unsigned char)*text) && strstr(text, "([")) text = strstr(text, "(["); /* array([[10, 14], ...]) */
    size_t size = strlen(text);
    char *right = dc_allocate(&source->arena, size + 1, 1), *out = right;
    reading r = {.right = right, .code = DC_CODE_BAD_LIST};
    value->numbers = dc_allocate(&source->arena, size / 2 + 1, sizeof(double));
    for (;;) {
        size_t gap = strspn(text, gaps), length = strcspn(text + gap, gaps);
        if (!r.cause) r.cause = list_gap_flaw(text, gap, value->count && length);
        if (!length) break;
        if (value->count) out = stpcpy(out, gap > 1 && text[gap - 1] == ' ' ? ", " : ",");
        text += gap;
        char *token = out;
        if (length == 1 && *text == '-' && text[1] == ' ') { /* Darknet drops the space too. */
            *out++ = '-';
            text += 2;
            length = strcspn(text, gaps);
        }
        out = mempcpy(out, text, length);
        text += length;
        double *number = &value->numbers[value->count++];
        const char *flaw =
            parse_number(token, (size_t)(out - token), number) ? misfit(value->key, *number) : "is not a number";
        if (flaw) return (reading){dc_format(&source->arena, "holds '%.20s', which %s", token, flaw), NULL, r.code};
        if (is_whole(value->key) && strpbrk(token, "eE")) return (reading){"holds an exponent", NULL, r.code};
    }
    if (!value->count) return (reading){"holds no number", NULL, r.code};
    if (value->entry->value_flaw == DC_FLAW_WRAPPED) r.cause = "goes on in the next line";
    if (value->entry->value_flaw == DC_FLAW_ARRAY) r.cause = "is an array printed over several lines";
    return r;
}

static const char *find_choice(const dc_choices *choices, const char *name) {
    const char *const *choice = choices->names;
    while (*choice && strcmp(*choice, name) != 0) choice++;
    return *choice;
}

static reading read_word(dc_source *source, dc_value *value) {
    const dc_choices *choices = value->key->choices;
    const char *given = value->entry->value;
    reading r = {.right = find_choice(choices, given), .code = DC_CODE_UNKNOWN_VALUE};
    if (!r.right) {
        const dc_synonym *synonym;
        r.right = dc_guess_choice(choices, without(source, given, ","), &synonym);
        r.cause = r.right && strcasecmp(given, r.right) == 0 ? "is in the wrong letter case"
                                                             : "is not a name that Darknet knows";
        if (synonym && synonym->fork) r = (reading){"belongs to another fork of Darknet", r.right, DC_CODE_FORK_VALUE};
    }
    if (r.right && dc_is_listed(source->host->lacking_words, r.right)) {
        r = (reading){.cause = dc_format(&source->arena, "is not in %s", source->host->title),
                      .code = DC_CODE_FORK_VALUE};
    }
    value->string = r.right;
    return r;
}

/* The value's numbers, each with as few decimals as give the same float. */
static const char *in_plain_digits(dc_source *source, const dc_value *value) {
    enum { MOST_DECIMALS = 50, MOST_BYTES = 100 };
    char *text = dc_allocate(&source->arena, (size_t)value->count, MOST_BYTES);
    char *end = text;
    for (int i = 0; i < value->count; i++) {
        if (i) *end++ = ',';
        int decimals = 0;
        do snprintf(end, MOST_BYTES - 1, "%.*f", decimals++, value->numbers[i]);
        while ((float)strtod(end, NULL) != (float)value->numbers[i] && decimals < MOST_DECIMALS);
        end += strlen(end);
    }
    return text;
}

static reading read_meant(dc_source *source, dc_value *value) {
    reading r = {.right = value->entry->value, .code = DC_CODE_UNKNOWN_VALUE};
    if (!*value->entry->value)
        r = (reading){"has no value", NULL,
                      value->key->type <= DC_FLOAT      ? DC_CODE_BAD_NUMBER
                      : value->key->type >= DC_INTEGERS ? DC_CODE_BAD_LIST
                                                        : r.code};
    else if (value->key->type == DC_PATH && strchr(r.right, ' '))
        r = (reading){"has a space in it", NULL, r.code};
    else if (value->key->type == DC_PATH)
        value->string = r.right;
    else if (value->key->type == DC_WORD)
        r = read_word(source, value);
    else
        r = value->key->type <= DC_FLOAT ? read_number(source, value) : read_list(source, value);
    value->unknown = !r.right;
    if (r.right && value->numbers && value->entry->value_flaw == DC_FLAW_ARRAY)
        r.right = in_plain_digits(source, value);
    if (source->host->strict && r.right && value->numbers && strpbrk(r.right, "eE+")) {
        r.right = in_plain_digits(source, value);
        if (!r.cause) r.cause = "has an exponent or a plus sign";
    }
    return r;
}

void dc_read_meant_value(dc_source *source, dc_value *value) { read_meant(source, value); }

/* atoi or atof, at the start and, in a list, after each comma that Darknet counts. */
static void read_stock_numbers(dc_source *source, dc_value *value, const char *text) {
    size_t counted = value->key->type <= DC_FLOAT ? 0 : strcspn(text, value->key->flags & DC_STOPS_AT_HASH ? "#" : "");
    value->count = 1;
    for (size_t i = 0; i < counted; i++) value->count += text[i] == ',';
    value->numbers = dc_allocate(&source->arena, (size_t)value->count, sizeof(double));
    for (int i = 0; i < value->count; i++, text = strchrnul(text, ',') + 1) {
        double number = is_whole(value->key) ? (int)strtol(text, NULL, 10) : strtod(text, NULL);
        value->numbers[i] = fmax(-FLT_MAX, fmin(number, FLT_MAX));
    }
}

/* A strict host takes one number only in plain digits. In a list it picks out each run of them, whatever is between. */
static void read_strict_numbers(dc_source *source, dc_value *value, const char *text) {
    const char *plain = value->key->type == DC_INTEGERS ? DIGITS "-" : DIGITS "-.";
    value->numbers = dc_allocate(&source->arena, strlen(text) / 2 + 1, sizeof(double));
    if (value->key->type <= DC_FLOAT && text[strspn(text, plain)]) text = "";
    for (text += strcspn(text, plain); *text; text += strcspn(text, plain)) {
        size_t length = strspn(text, plain);
        const char *run = dc_copy_text(&source->arena, text, length);
        char *end;
        double number = fmax(-FLT_MAX, fmin(strtod(run, &end), FLT_MAX));
        if (end == run) break;
        value->numbers[value->count++] = is_whole(value->key) ? trunc(fmax(INT_MIN, fmin(number, INT_MAX))) : number;
        text += length;
    }
    value->unknown = !value->count;
}

static dc_value read_stock(dc_source *source, const dc_value *meant) {
    const dc_key *key = meant->key;
    const char *text = meant->entry->stock_value;
    dc_value stock = {.next = meant->next, .key = key, .entry = meant->entry, .unknown = !text};
    if (text && key->type == DC_PATH) {
        stock.string = text;
    } else if (text && key->type == DC_WORD) {
        stock.string = find_choice(key->choices, text);
        if (dc_is_listed(source->host->lacking_words, text)) stock.string = NULL;
        if (!stock.string && !source->host->strict) stock.string = key->choices->otherwise;
        stock.unknown = !stock.string;
    } else if (text && source->host->strict) {
        read_strict_numbers(source, &stock, text);
    } else if (text) {
        read_stock_numbers(source, &stock, text);
    }
    return stock;
}

static bool agree(const dc_value *meant, const dc_value *stock) {
    if (meant->unknown || stock->unknown) return false;
    if (meant->string) return strcmp(meant->string, stock->string) == 0;
    if (stock->count < meant->count || (stock->count > meant->count && !(meant->key->flags & DC_OPEN_ENDED)))
        return false;
    for (int i = 0; i < meant->count; i++)
        if (meant->numbers[i] != stock->numbers[i]) return false;
    return true;
}

static const char *describe_stock(dc_source *source, const dc_value *meant, const dc_value *stock) {
    enum { SHOWN = 8 };
    if (!stock->entry->stock_value) return "ignores the line";
    if (stock->unknown) return "refuses it";
    if (stock->string) return dc_format(&source->arena, "uses %.60s", stock->string);
    const char *list = "";
    for (int i = 0; i < stock->count && i < SHOWN; i++)
        list = dc_format(&source->arena, "%s%s%.10g", list, i ? "," : "", stock->numbers[i]);
    if (stock->count <= SHOWN) return dc_format(&source->arena, "reads %s", list);
    int first = 0; /* Show where it goes wrong. */
    while (!meant->unknown && first + 1 < stock->count && first < meant->count &&
           meant->numbers[first] == stock->numbers[first])
        first++;
    return dc_format(&source->arena, "reads %d numbers, with %.10g as number %d", stock->count, stock->numbers[first],
                     first + 1);
}

static const char *describe_right(dc_source *source, const dc_key *key, const char *right) {
    if (right) return dc_format(&source->arena, "Write %s=%.120s", key->name, right);
    if (strcmp(key->name, "stride") == 0)
        return "It takes a whole number; convolutions and pools have stride_x and stride_y for the two axes";
    if (!key->choices) {
        static const char *const wanted[] = {[DC_INTEGER] = "a whole number",
                                             [DC_FLOAT] = "a number",
                                             [DC_PATH] = "a path with no spaces",
                                             [DC_INTEGERS] = "whole numbers with commas between",
                                             [DC_FLOATS] = "numbers with commas between"};
        return dc_format(&source->arena, "It takes %s", wanted[key->type]);
    }
    const char *list = "It takes";
    for (const char *const *name = key->choices->names; *name; name++)
        if (!dc_is_listed(source->host->lacking_words, *name))
            list = dc_format(&source->arena, "%s%s %s", list, name == key->choices->names ? "" : ",", *name);
    return list;
}

static void report_reading(dc_source *source, const dc_value *value, const dc_value *stock, reading r) {
    const dc_entry *entry = value->entry;
    const char *name = value->key->name, *effect = describe_stock(source, value, stock);
    bool comment = entry->comment_at.start < entry->comment_at.end;
    int level = agree(value, stock)                                                         ? DC_HARMLESS
                : stock->unknown && (entry->stock_value || value->key->flags & DC_REQUIRED) ? DC_CRASHES
                                                                                            : 0;
    if (entry->value_flaw == DC_FLAW_ARRAY) {
        effect = "takes each further row for a section, and fails";
        level = DC_CRASHES;
    }
    if (entry->value_flaw == DC_FLAW_LOOKALIKE && r.right)
        r.cause = dc_format(&source->arena, "holds %s", dc_describe_lookalike(source, entry->value_at));
    if (!r.cause && comment) {
        dc_report(source, DC_CODE_INLINE_COMMENT | level, entry->comment_at,
                  "Darknet takes a comment after a value as part of it%s, so it %s where %s=%.60s is meant; move the "
                  "comment to a line of its own",
                  value->string || source->host->strict ? "" : " and counts its commas", effect, name, r.right);
        dc_fix_by_lifting(source, entry->value_at, r.right, entry->comment_at);
        return;
    }
    dc_report(source, r.code | level, entry->value_at, "%s=%.40s%s %s; Darknet %s%s. %s", name, entry->value,
              strlen(entry->value) > 40 ? "..." : "", r.cause ? r.cause : "has a space in it", effect,
              level == DC_HARMLESS ? " all the same" : "", describe_right(source, value->key, r.right));
    if (r.right && value->key->type != DC_PATH) dc_fix(source, entry->value_at, r.right);
}

void dc_check_range(dc_source *source, dc_value *value) {
    const dc_bounds *range = value->key->range;
    for (int i = 0; range && !value->unknown && i < value->count; i++) {
        if (value->numbers[i] >= range->least && value->numbers[i] <= range->most) continue;
        dc_report(source, range->code, value->entry->value_at,
                  "%s%s%.10g is out of range, and Darknet %s; it must be %s", value->key->name,
                  value->count > 1 ? ": " : "=", value->numbers[i], range->otherwise, range->text);
        value->unknown = range->code == DC_CODE_BAD_VALUE;
        value->doubtful = source->last_was_error;
        return;
    }
}

static bool read_both(dc_source *source, dc_value *value) {
    reading r = read_meant(source, value);
    dc_value stock = read_stock(source, value);
    bool same = agree(value, &stock);
    bool ordinary =
        !r.cause || (value->key->type >= DC_INTEGERS && (value->key->flags & DC_OPEN_ENDED || source->host->strict));
    if (value->entry->value_flaw == DC_FLAW_ARRAY) ordinary = false;
    if (!same || !ordinary) report_reading(source, value, &stock, r);
    if (source->as_darknet && !value->entry->stock_value) return false;
    if (!same && !stock.unknown && (source->as_darknet || (value->unknown && value->key->choices))) *value = stock;
    if (!stock.unknown) value->stock_numbers = stock.numbers;
    dc_check_range(source, value);
    return true;
}

bool dc_read_value(dc_source *source, dc_value *value) {
    bool as_darknet = source->as_darknet;
    source->as_darknet |= source->lenient_anchors && strcmp(value->key->name, "anchors") == 0;
    bool set = read_both(source, value);
    source->as_darknet = as_darknet;
    return set;
}
