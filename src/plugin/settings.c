#include "plugin/settings.h"

#include "base/text.h"
#include "simd/isa.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_VALUES = 5 };

typedef struct setting {
    const char *name;
    const char *values[MOST_VALUES + 1]; /* with neither these nor `is_count`, any will do */
    bool is_count;
} setting;

static const setting settings[] = {
    {.name = "DARKCONV", .values = {"on", "off"}},
    {.name = "DARKCONV_AS_DARKNET", .values = {"0", "1"}},
    {.name = "DARKCONV_GPU_PRECISION", .values = {"tf32", "bf16"}},
    {.name = "DARKCONV_ISA", .values = {"auto", "scalar", "neon", "avx2", "avx512"}},
    {.name = "DARKCONV_LOADER", .values = {"on", "off"}},
    {.name = "DARKCONV_OUTPUTS", .values = {"all", "heads"}},
    {.name = "DARKCONV_CACHE_MB", .is_count = true},
    /* Those of the project's own scripts and tests. */
    {.name = "DARKCONV_BUILD"},
    {.name = "DARKCONV_CORPUS"},
    {.name = "DARKCONV_INDUCTOR"},
    {.name = "DARKCONV_PLUGIN"},
    {.name = "DARKCONV_PYTHON"},
    {.name = "DARKCONV_TEST_*"},
    {0},
};

bool dc_setting_is(const char *name, const char *value) {
    const char *actual = getenv(name);
    return !strcasecmp(actual ? actual : "", value);
}

static void warn_of_name(const char *name) {
    fprintf(stderr, "darkconv: warning: the variable %s has no effect. The settings are", name);
    for (const setting *s = settings; s->values[0] || s->is_count; s++)
        fprintf(stderr, "%s %s", s == settings ? "" : ",", s->name);
    fputc('\n', stderr);
}

static bool check_value(const setting *s, const char *value) {
    if (s->is_count && value[strspn(value, "0123456789")]) {
        fprintf(stderr, "darkconv: error: %s is '%s', but it takes a whole number\n", s->name, value);
        return false;
    }
    if (!*value || !s->values[0]) return true;
    for (int i = 0; s->values[i]; i++)
        if (!strcasecmp(value, s->values[i])) return true;
    fprintf(stderr, "darkconv: error: %s is '%s', but it takes %s", s->name, value, s->values[0]);
    for (int i = 1; s->values[i]; i++) fprintf(stderr, "%s%s", s->values[i + 1] ? ", " : " or ", s->values[i]);
    fputc('\n', stderr);
    return false;
}

/* An entry of the environment is NAME=VALUE. */
static bool check_entry(const char *entry) {
    char *value = dc_printable(entry, strlen(entry));
    if (!value) return true;
    char *name = strsep(&value, "=");
    const setting *s = settings;
    while (s->name && fnmatch(s->name, name, 0) != 0) s++;
    if (!s->name) warn_of_name(name);
    bool valid = check_value(s, value ? value : "");
    free(name);
    return valid;
}

static void warn_of_missing_isa(void) {
    for (dc_isa isa = DC_ISA_SCALAR; isa < DC_ISA_COUNT; isa++)
        if (dc_setting_is("DARKCONV_ISA", dc_isa_name(isa)) && !dc_isa_supported(isa))
            fprintf(stderr, "darkconv: warning: DARKCONV_ISA is %s, which this CPU lacks; using %s\n", dc_isa_name(isa),
                    dc_isa_name(dc_isa_default()));
}

bool dc_settings_check(void) {
    bool valid = true;
    for (char **entry = environ; entry && *entry; entry++)
        if (!strncasecmp(*entry, "DARKCONV", strlen("DARKCONV"))) valid &= check_entry(*entry);
    warn_of_missing_isa();
    return valid;
}
