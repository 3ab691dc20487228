/* Mistakes in a data set's many files. The same mistake, however often it is made, becomes one diagnostic. */
#ifndef DC_DATA_FILES_FINDINGS_H
#define DC_DATA_FILES_FINDINGS_H

#include <darkconv/network.h>

/* Start from {0}. One thread at a time adds to it. Null, as the findings to add to, discards. */
typedef struct dc_findings {
    struct dc_finding *first;
    bool out_of_memory;
} dc_findings;

/* Where a mistake is. */
typedef struct dc_place {
    const char *file;
    int line;         /* from 1; 0 for the file as a whole */
    const char *text; /* the line, if there is one, up to a newline or NUL */
    const char *part; /* what to underline in it; null for all */
    size_t part_size;
    const char *fix; /* what the line should be, where that is plain */
    bool in_list;    /* each line of this file stands for a file of the data set */
} dc_place;

/* A key's value in a cfg or .data file, or its section's name if it is not set. */
dc_place dc_place_of_key(const dc_layer *layer, const char *key);

/* Calls with the same `format` are the same mistake, and only the first one's message is kept.
 * `code` is one of parser/codes.h. */
void dc_findings_add(dc_findings *findings, int code, dc_place place, const char *format, ...) DC_PRINTF(4);

/* Appends `from`'s, which are of other kinds, to `to`'s. */
void dc_findings_move(dc_findings *from, dc_findings *to);
/* The file and line where the first of them was found; valid until they are reported. */
dc_place dc_findings_first_place(const dc_findings *findings);

typedef struct dc_findings_rules {
    bool as_darknet;      /* an error that Darknet survives is a warning */
    size_t lenient_below; /* and so it is where fewer files than this have it */
} dc_findings_rules;

/* Moves them to `diagnostics`, each with its count and a few more places. DC_INVALID if any is an error. */
dc_status dc_findings_report(dc_findings *findings, dc_findings_rules rules, dc_diagnostics *diagnostics);

#endif
