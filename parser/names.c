/* Looks names up in the schema, and finds the one that a wrong name was meant to be. */
#include "schema.h"

#include <ctype.h>
#include <string.h>

enum { LONGEST_NAME = 48 };

const dc_section *dc_find_section(const char *name) {
    for (const dc_section *s = dc_sections + DC_LAYER_NET; s < dc_sections + DC_LAYER_TYPE_COUNT; s++)
        if (strcasecmp(name, s->name) == 0 || (s->alias && strcasecmp(name, s->alias) == 0)) return s;
    return NULL;
}

const dc_key *dc_find_key(const dc_section *section, const char *name) {
    DC_EACH_KEY(key, section) {
        if (*key->name == *name && strcmp(key->name, name) == 0) return key;
    }
    return NULL;
}

const dc_key *dc_find_key_anywhere(const char *name, const dc_section **section) {
    for (const dc_section *s = dc_sections + DC_LAYER_NET; s < dc_sections + DC_LAYER_TYPE_COUNT; s++) {
        const dc_key *key = dc_find_key(s, name);
        if (key && section) *section = s;
        if (key) return key;
    }
    return NULL;
}

/* Lower case, with no separators or quotes: "Batch-Normalize" and "batch_normalize" are the same word. */
static int simplify(const char *name, char out[LONGEST_NAME + 1]) {
    int length = 0;
    for (; *name && length < LONGEST_NAME; name++)
        if (!strchr("_- \"'", *name)) out[length++] = (char)tolower((unsigned char)*name);
    out[length] = '\0';
    return length;
}

static int least(int a, int b) { return a < b ? a : b; }

/* Insertions, deletions, replacements and swaps of neighbours; any number above `limit` once it is past that. */
static int distance(const char *a, int m, const char *b, int n, int limit) {
    int d[LONGEST_NAME + 1][LONGEST_NAME + 1];
    for (int j = 0; j <= n; j++) d[0][j] = j;
    for (int i = 1; i <= m; i++) {
        int best = d[i][0] = i;
        for (int j = 1; j <= n; j++) {
            d[i][j] = least(least(d[i - 1][j], d[i][j - 1]) + 1, d[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                d[i][j] = least(d[i][j], d[i - 2][j - 2] + 1);
            best = least(best, d[i][j]);
        }
        if (best > limit) return best;
    }
    return d[m][n];
}

typedef struct search {
    char wanted[LONGEST_NAME + 1];
    int length;
    int distance;     /* of the best so far */
    const void *best; /* null after a tie: a guess has to be the only one */
} search;

static search start_search(const char *name) {
    search s = {.distance = LONGEST_NAME};
    s.length = simplify(name, s.wanted);
    return s;
}

static void consider(search *s, const char *name, const void *meaning, bool exactly) {
    char simple[LONGEST_NAME + 1];
    int length = simplify(name, simple), longer = length > s->length ? length : s->length;
    int allowed = exactly || longer < 3 ? 0 : longer < 6 ? 1 : longer < 12 ? 2 : 3;
    if (longer - least(length, s->length) > allowed) return;
    int found = distance(s->wanted, s->length, simple, length, allowed);
    if (found > allowed || found > s->distance) return;
    s->best = found < s->distance || s->best == meaning ? meaning : NULL;
    s->distance = found;
}

const dc_section *dc_guess_section(const char *name) {
    search s = start_search(name);
    for (const dc_synonym *other = dc_section_synonyms; other->theirs; other++)
        consider(&s, other->theirs, dc_find_section(other->ours), false);
    for (const dc_section *section = dc_sections + DC_LAYER_NET; section < dc_sections + DC_LAYER_TYPE_COUNT;
         section++) {
        consider(&s, section->name, section, false);
        if (section->alias) consider(&s, section->alias, section, false);
    }
    return s.best;
}

const dc_key *dc_guess_key(const dc_section *section, const char *name) {
    search s = start_search(name);
    bool elsewhere = dc_find_key_anywhere(name, NULL); /* then it is out of place, not misspelt */
    for (const dc_synonym *other = dc_key_synonyms; other->theirs; other++) {
        const dc_key *key = dc_find_key(section, other->ours);
        if (key) consider(&s, other->theirs, key, true);
    }
    DC_EACH_KEY(key, section) consider(&s, key->name, key, elsewhere);
    return s.best;
}

const char *dc_guess_choice(const dc_choices *choices, const char *name, const dc_synonym **synonym) {
    search s = start_search(name);
    for (const dc_synonym *other = choices->synonyms; other && other->theirs; other++)
        consider(&s, other->theirs, other, true);
    *synonym = s.best;
    if (*synonym) return (*synonym)->ours;
    for (const char *const *choice = choices->names; *choice; choice++) consider(&s, *choice, *choice, false);
    return s.best;
}
