/* Prints a page of the reference from the schema: `reference keys` or `reference codes`. */
#include "../codes.h"
#include "../schema.h"

#include <float.h>
#include <stdio.h>
#include <string.h>

static void print_title(const char *title) {
    printf("# %s\n\n<!-- Generated from parser/: run `cmake --build build --target reference`. -->\n\n", title);
}

static void print_default(const dc_key *key) {
    if (key->flags & DC_REQUIRED)
        printf("required");
    else if (key->word)
        printf("`%s`", key->word);
    else if (key->like && key->times != 1)
        printf("%d x `%s`", key->times, key->like);
    else if (key->like)
        printf("`%s`%s", key->like, key->fallback ? " - 1" : "");
    else if (key->type > DC_FLOAT || key->flags & DC_LAYER_INDEX || key->fallback == FLT_MAX ||
             (key->range && key->fallback < key->range->least))
        printf("none");
    else
        printf("%g", key->fallback);
}

static void print_values(const dc_key *key) {
    static const char *const types[] = {[DC_INTEGER] = "integer", [DC_FLOAT] = "number",      [DC_WORD] = "name",
                                        [DC_PATH] = "text",       [DC_INTEGERS] = "integers", [DC_FLOATS] = "numbers"};
    if (strstr(key->name, "activation")) {
        printf("[activation](#activations)");
    } else if (key->choices) {
        for (const char *const *name = key->choices->names; *name; name++) printf("`%s`%s", *name, name[1] ? ", " : "");
    } else if (key->flags & DC_LAYER_INDEX) {
        printf(key->type == DC_INTEGER ? "layer" : "layers");
    } else {
        printf("%s%s%s", types[key->type], key->range ? ", " : "", key->range ? key->range->text : "");
    }
}

static void print_keys(const dc_key *const *groups, const dc_key *except) {
    if (*groups != except) puts("\n| Key | Default | Values | Meaning |\n|---|---|---|---|");
    for (; *groups != except && *groups; groups++)
        for (const dc_key *key = *groups; key->name; key++) {
            printf("| `%s` | ", key->name);
            print_default(key);
            printf(" | ");
            print_values(key);
            printf(" | %s |\n", key->doc);
        }
}

static void print_activations(void) {
    const dc_choices *choices = dc_find_key_anywhere("activation", NULL)->choices;
    printf("\n## Activations\n\n");
    for (const char *const *name = choices->names; *name; name++) printf("`%s`%s", *name, name[1] ? ", " : ".\n");
    printf("\nDarknet takes any other name for `%s`.\n", choices->otherwise);
}

static void print_forks(void) {
    puts("\n## Names from other forks\n\n`check` knows these, and says that AlexeyAB's Darknet does not.\n\n| Name | "
         "Instead |\n|---|---|");
    for (const dc_fork_section *fork = dc_fork_sections; fork->name; fork++)
        printf("| `[%s]` | %s |\n", fork->name, fork->advice ? fork->advice : "no equivalent");
    for (const dc_synonym *other = dc_find_key_anywhere("activation", NULL)->choices->synonyms; other->theirs; other++)
        if (other->fork)
            printf("| `activation=%s` | %s%s |\n", other->theirs, other->ours ? "use " : "",
                   other->ours ? other->ours : "no equivalent");
}

static void print_format(void) {
    print_title("Sections and keys");
    puts("Everything that AlexeyAB's Darknet reads in a cfg. Layers count from 0, starting after `[net]`; a negative\n"
         "index counts back from the layer that holds it. Names are case-sensitive.");
    for (const dc_section *s = dc_sections + DC_LAYER_NET; s < dc_sections + DC_LAYER_TYPE_COUNT; s++) {
        printf("\n## [%s]\n\n%s", s->name, s->doc);
        if (s->alias) printf(" Also written `[%s]`.", s->alias);
        putchar('\n');
        print_keys(s->keys, dc_layer_keys);
    }
    puts("\n## Keys of every layer");
    print_keys((const dc_key *const[]){dc_layer_keys, NULL}, NULL);
    print_activations();
    printf("\n## .data files\n\n%s\n", dc_data_section.doc);
    print_keys(dc_data_section.keys, NULL);
    print_forks();
}

static void print_codes(void) {
    static const char *const levels[] = {[DC_LEVEL_FATAL] = "error",
                                         [DC_LEVEL_MISREAD] = "error (survived)",
                                         [DC_LEVEL_UNLOADABLE] = "warning (cleaned)",
                                         [DC_LEVEL_ODD] = "warning",
                                         [DC_LEVEL_NOTE] = "note"};
    print_title("Diagnostic codes");
    puts("Codes are stable; the wording of messages is not. The table gives each code's usual severity. A case in "
         "which\n"
         "Darknet still ends up with what was meant is only a warning, and one that makes it crash is always an "
         "error.\n\n"
         "- *survived*: Darknet runs on, so `--as-darknet` makes it a warning.\n"
         "- *cleaned*: Darknet cannot load the file, but the plugin hands it the clean text.\n\n"
         "| Code | Severity | Meaning |\n|---|---|---|");
    for (const dc_code_info *code = dc_codes; code < dc_codes + DC_CODE_COUNT; code++)
        printf("| `%s` | %s | %s |\n", code->name, levels[code->level], code->doc);
}

int main(int argc, char **argv) {
    if (argc == 2 && strcmp(argv[1], "codes") == 0)
        print_codes();
    else
        print_format();
    return 0;
}
