/* Where a section's name is deleted or commented out, its keys run on from the layer before. Taken one by one they
 * would give a string of errors, so they are recognised together. */
#include "model.h"

#include <string.h>

#define NET (&dc_sections[DC_LAYER_NET])

enum { LONGEST_SECTION = 128 }; /* more keys than any section has */

static bool repeats(const dc_entry *first, const dc_entry *entry) {
    for (int i = 0; first != entry && i < LONGEST_SECTION; first = first->next, i++)
        if (strcmp(first->key, entry->key) == 0) return true;
    return false;
}

static bool is_stray(const dc_part *part, const dc_section *section, const dc_entry *entry) {
    if (dc_find_key(section, entry->key)) return repeats(part->entries, entry);
    return dc_find_key_anywhere(entry->key, NULL) && !dc_guess_key(section, entry->key);
}

/* The section, `likeliest` if it can be, that takes every key from `first` until one repeats. */
static const dc_section *section_taking(const dc_entry *first, const dc_section *likeliest) {
    for (int type = DC_LAYER_NET; type < DC_LAYER_TYPE_COUNT; type++) {
        const dc_section *section = type == DC_LAYER_NET ? likeliest : &dc_sections[type];
        const dc_entry *entry = first;
        while (entry && dc_find_key(section, entry->key) && !repeats(first, entry)) entry = entry->next;
        if (section != NET && (!entry || repeats(first, entry))) return section;
    }
    return NULL;
}

/* Whether the keys from `stray` on are a layer of their own, and not just a key or two out of place. */
static bool is_a_layer(const dc_part *part, const dc_section *section, const dc_entry *stray, bool apart) {
    int strays = 0, count = 0;
    for (const dc_entry *e = stray; e && !repeats(stray, e) && count < LONGEST_SECTION; e = e->next, count++) {
        const dc_key *key = dc_find_key_anywhere(e->key, NULL);
        if (!dc_find_key(section, e->key) && key && key->flags & DC_REQUIRED) return true;
        strays += is_stray(part, section, e);
    }
    return strays >= 3 || (strays == 2 && apart && section != NET);
}

void dc_split_at_lost_name(dc_source *source, dc_part *part, const dc_section *section) {
    dc_entry **link = &part->entries, **paragraph = NULL;
    for (int i = 0; *link && !is_stray(part, section, *link); link = &(*link)->next, i++) {
        if (i == LONGEST_SECTION) return;
        if ((*link)->next && (*link)->next->key_at.line > (*link)->key_at.line + 1) paragraph = &(*link)->next;
    }
    if (!*link || link == &part->entries || !is_a_layer(part, section, *link, paragraph == link)) return;
    if (paragraph && section != NET && section_taking(*paragraph, section)) link = paragraph;
    const dc_section *lost = section_taking(*link, section);
    if (!lost) return;
    dc_report(source, DC_CODE_MISSING_SECTION, (*link)->key_at,
              "these keys look like a layer whose section name, such as [%s], is missing or commented out; Darknet "
              "builds no layer, and counts them to the [%s] of line %d. Restore the name, or remove the keys",
              lost->name, section->name, part->at.line);
    dc_part *rest = dc_allocate(&source->arena, 1, sizeof *rest);
    *rest = (dc_part){.next = part->next, .name = lost->name, .at = (*link)->key_at, .entries = *link};
    if (source->as_darknet) {
        part->lost_from = *link;
        return;
    }
    *link = NULL;
    part->next = rest;
}
