#include "fixture.h"

#include <ftw.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

/* clang-format off */
const char detector[] =
    "[net]\nbatch=64\nsubdivisions=16\nwidth=64\nheight=32\nchannels=3\nlearning_rate=0.001\nmomentum=0.9\n"
    "burn_in=100\nmax_batches=6000\npolicy=steps\nsteps=4800,5400\nscales=.1,.1\n\n"
    /* 0 */ "[convolutional]\nbatch_normalize=1\nfilters=8\nsize=3\nstride=2\npad=1\nactivation=mish\n\n"
    /* 1 */ "[conv]\nfilters=08\nsize=5\npad=01\nactivation=leaky\n\n"
    /* 2 */ "[shortcut]\nfrom=-2\n\n"
    /* 3 */ "[maxpool]\nsize=2\nstride=02\n\n"
    /* 4 */ "[convolutional]\nfilters=18\nsize=1\nactivation=linear\n\n"
    /* 5 */ "[yolo]\nmask=3,4,5\nanchors=3,4, 6,5, 7,11, 13,9, 17,21, 28,24\nclasses=1\nnum=6\n\n"
    /* 6 */ "[route]\nlayers=-3\n\n"
    /* 7 */ "[upsample]\n\n"
    /* 8 */ "[route]\nlayers=-1,2\n\n"
    /* 9 */ "[convolutional]\nfilters=018\nsize=01\nactivation = linear\n\n"
    /* 10 */ "[yolo]\nmask=0,1,2\nanchors=3,4,6,5,7,11,13,9,17,21,28,24\nclasses=01\nnum=06\n";
/* clang-format on */

dc_network *network;
dc_diagnostics *found;

dc_status parse_with(const char *text, size_t size, dc_read_options options) {
    dc_network_destroy(network);
    dc_diagnostics_destroy(found);
    found = dc_diagnostics_create();
    return dc_network_parse(text, size, "t.cfg", &options, found, &network);
}

dc_status parse(const char *text) { return parse_with(text, strlen(text), (dc_read_options){0}); }

const dc_layer *layer(int index) {
    const dc_layer *result = dc_network_layer(network, index);
    ck_assert_ptr_nonnull(result);
    return result;
}

void assert_output(int index, int c, int h, int w) {
    dc_shape got = layer(index)->output;
    ck_assert_msg(got.c == c && got.h == h && got.w == w, "%s: layer %d is %dx%dx%d, not %dx%dx%d",
                  dc_network_name(network), index, got.c, got.h, got.w, c, h, w);
}

typedef struct kept {
    struct kept *next;
    char *memory;
} kept;
kept *kept_memory;

char *keep(char *memory) {
    kept *entry = malloc(sizeof *entry);
    *entry = (kept){kept_memory, memory};
    kept_memory = entry;
    return memory;
}

char *text_of(const char *format, ...) {
    char *text;
    va_list args;
    va_start(args, format);
    int size = vasprintf(&text, format, args);
    va_end(args);
    ck_assert_int_ge(size, 0);
    return keep(text);
}

const char *listing(void) {
    char *text;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    dc_diagnostics_write(found, DC_NOTE, false, stream);
    fclose(stream);
    return text_of("%.1500s", keep(text));
}

const dc_diagnostic *only(dc_severity severity, const char *code, const char *mention) {
    bool alone = dc_diagnostics_count(found, severity) == 1;
    for (dc_severity worse = severity + 1; worse <= DC_ERROR; worse++) alone &= !dc_diagnostics_count(found, worse);
    ck_assert_msg(alone, "expected one %s, %s, in:\n%s", dc_severity_name(severity), code, listing());
    const dc_diagnostic *d = dc_diagnostics_at(found, 0);
    for (size_t i = 1; d->severity != severity; i++) d = dc_diagnostics_at(found, i);
    ck_assert_msg((!code || strcmp(d->code, code) == 0) && strstr(d->message, mention), "expected %s with '%s' in:\n%s",
                  code, mention, listing());
    return d;
}

char *replaced(const char *text, const char *old, const char *new) {
    const char *at = strstr(text, old);
    ck_assert_msg(at, "no '%s' to replace", old);
    return text_of("%.*s%s%s", (int)(at - text), text, new, at + strlen(old));
}

char *replaced_all(const char *text, const char *old, const char *new) {
    char *result = text_of("%s", "");
    for (const char *at; (at = strstr(text, old)); text = at + strlen(old))
        result = text_of("%s%.*s%s", result, (int)(at - text), text, new);
    return text_of("%s%s", result, text);
}

char *fingerprint(void) {
    char *text = text_of("%g %d %s", dc_layer_float(layer(-1), "learning_rate"), dc_layer_int(layer(-1), "max_batches"),
                         dc_layer_string(layer(-1), "policy"));
    for (int i = 0; i < dc_network_size(network); i++) {
        const dc_layer *l = layer(i);
        text = text_of("%s|%d %dx%dx%d p%d %lld %s %d %d", text, l->type, l->output.c, l->output.h, l->output.w,
                       l->window.padding, (long long)l->parameters, l->activation ? l->activation : "",
                       dc_layer_list(l, "anchors", NULL), dc_layer_int(l, "num"));
    }
    return text;
}

static char folder[] = "/tmp/darkconv-test-XXXXXX";

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static void make_folder(void) { ck_assert_ptr_nonnull(mkdtemp(folder)); }
static void remove_folder(void) { nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS); }

const char *scratch_file(const char *name, const void *bytes, size_t size) {
    const char *path = text_of("%s/%s", folder, name);
    FILE *stream = fopen(path, "wb");
    ck_assert(stream && fwrite(bytes, 1, size, stream) == size && fclose(stream) == 0);
    return path;
}

Suite *suite_of(const char *name, TCase **tests) {
    Suite *suite = suite_create(name);
    *tests = tcase_create(name);
    tcase_add_unchecked_fixture(*tests, make_folder, remove_folder);
    suite_add_tcase(suite, *tests);
    return suite;
}
