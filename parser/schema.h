/* The cfg format: every section and key that Darknet reads. Parser, checker and reference all work from this. */
#ifndef DC_PARSER_SCHEMA_H
#define DC_PARSER_SCHEMA_H

#include <darkconv/network.h>

typedef enum dc_key_type { DC_INTEGER, DC_FLOAT, DC_WORD, DC_PATH, DC_INTEGERS, DC_FLOATS } dc_key_type;

typedef struct dc_bounds {
    double least, most;
    int code; /* what to report outside it */
    const char *text, *otherwise;
} dc_bounds;

/* Another name for something. `ours` is null where Darknet has no such thing. */
typedef struct dc_synonym {
    const char *theirs, *ours;
    bool fork; /* some other Darknet does read it */
} dc_synonym;

typedef struct dc_choices {
    const char *const *names; /* ends with null */
    const char *otherwise;    /* what Darknet takes any other name for; null if it refuses */
    const dc_synonym *synonyms;
} dc_choices;

enum {
    DC_SETS_CHANNELS = 1 << 0, /* what a bad value leaves in doubt */
    DC_SETS_SIZE = 1 << 1,
    DC_SETS_SHAPE = DC_SETS_CHANNELS | DC_SETS_SIZE,
    DC_REQUIRED = 1 << 2,
    DC_EXPECTED = 1 << 3,      /* the default is rarely meant */
    DC_STOPS_AT_HASH = 1 << 4, /* Darknet counts a list's commas only up to a # */
    DC_OPEN_ENDED = 1 << 5,    /* Darknet reads only as much of the list as it needs */
    DC_LAYER_INDEX = 1 << 6,
    DC_OFTEN_TWICE = 1 << 7,    /* published networks that work set it twice, so that is only a warning */
    DC_CHANGES_OUTPUT = 1 << 8, /* it changes what the network computes, though not its shapes */
    DC_HIDES_SHAPE = 1 << 9,    /* another host's key, whose effect on shapes we do not model */
};

typedef struct dc_key {
    const char *name, *doc;
    dc_key_type type;
    int flags;
    double fallback; /* the default, to which `times` the key `like` is added */
    const char *like;
    int times;
    const char *word; /* the default of a DC_WORD */
    const dc_bounds *range;
    const dc_choices *choices;
} dc_key;

enum { DC_KEY_GROUPS = 7 };

typedef struct dc_section {
    const char *name, *alias, *doc;
    const dc_key *keys[DC_KEY_GROUPS]; /* groups, which sections share; all end with null */
    bool needs_image;
} dc_section;

typedef struct dc_fork_section {
    const char *name, *advice;
    bool keeps_shape;
} dc_fork_section;

extern const dc_section dc_sections[DC_LAYER_TYPE_COUNT];
extern const dc_section dc_data_section; /* a .data file */
extern const dc_key dc_layer_keys[];     /* the group that every layer has */
extern const dc_fork_section dc_fork_sections[];
extern const dc_synonym dc_section_synonyms[], dc_key_synonyms[];
extern const char *const dc_fork_keys[];

#define DC_EACH_KEY(key, section)                                                                                      \
    for (const dc_key *const *group = (section)->keys; *group; group++)                                                \
        for (const dc_key *key = *group; (key)->name; (key)++) /* NOLINT(bugprone-macro-parentheses): a name */

/* By name or alias, in any letter case. */
const dc_section *dc_find_section(const char *name);
const dc_key *dc_find_key(const dc_section *section, const char *name);
const dc_key *dc_find_key_anywhere(const char *name, const dc_section **section);

/* What a name that is not in the schema was meant to be; null where nothing is near enough. */
const dc_section *dc_guess_section(const char *name);
const dc_key *dc_guess_key(const dc_section *section, const char *name);
/* `synonym` is set where the name is one, even of nothing. */
const char *dc_guess_choice(const dc_choices *choices, const char *name, const dc_synonym **synonym);

#endif
