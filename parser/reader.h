/* Text as sections and keys. Each line is kept twice: as its author meant it, and as Darknet sees it. */
#ifndef DC_PARSER_READER_H
#define DC_PARSER_READER_H

#include "source.h"

/* Why the two differ. */
typedef enum dc_flaw {
    DC_FLAW_NONE,
    DC_FLAW_LOOKALIKE,   /* a full-width or invisible character */
    DC_FLAW_COLON,       /* key: value */
    DC_FLAW_NO_EQUALS,   /* key value */
    DC_FLAW_SHARED_LINE, /* the second key on a line */
    DC_FLAW_BRACKET,     /* a section name without both its brackets */
    DC_FLAW_WRAPPED,     /* a list that goes on in the next line */
    DC_FLAW_ARRAY,       /* the same, in rows that start with a bracket, as NumPy prints them */
} dc_flaw;

typedef struct dc_entry {
    struct dc_entry *next;
    const char *key, *value;             /* in ASCII where a look-alike was typed, with no comment */
    const char *stock_key, *stock_value; /* the value is null where Darknet finds none */
    dc_span key_at, value_at, comment_at;
    dc_flaw key_flaw, value_flaw;
} dc_entry;

typedef struct dc_part {
    struct dc_part *next;
    const char *name;  /* without brackets */
    const char *stock; /* the whole line as Darknet sees it; null for a section whose name is missing */
    dc_span at, comment_at;
    dc_flaw flaw;
    dc_entry *entries;
    const dc_entry *lost_from; /* from here on, keys of a section whose name is missing, and reported as such */
} dc_part;

/* Sets source->text. `kind` is what messages call such a file. DC_INVALID or DC_UNSUPPORTED after a diagnostic. */
dc_status dc_decode(dc_source *source, const char *bytes, size_t size, const char *kind);
dc_span dc_first_line(const dc_source *source);

/* The first part has no name, and holds whatever comes before any section. Null, reported, if nothing can be read. */
dc_part *dc_read_parts(dc_source *source);

/* Whether a strict host takes the entry's line for a key at all. */
bool dc_is_key_to_strict_host(const dc_entry *entry);
/* The fix for the problem just reported, where that is to make the entry's line a comment. */
void dc_fix_by_commenting(dc_source *source, const dc_entry *entry);

/* The first look-alike in a span, such as "the character U+FF0C, which only looks like ','". */
const char *dc_describe_lookalike(dc_source *source, dc_span span);

#endif
