/* Files as people save them, files that are no cfg, limits, and the form of a diagnostic. */
#include "fixture.h"
#include "invariants.h"

#include "../../parser/schema.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

static const char *const harmless[][2] = {
    {"\n", "\r\n"},
    {"\n", " \t\n\t"},
    {"=", " = "},
    {",", " , "},
    {"\n\n", "\n# r\xC3\xA9seau \xE7\xBD\x91\xE7\xBB\x9C, size=9\n"},
    {"\n\n", "\n; caf\xE9 in Latin-1\n"},
    {"\n\n", "\n\xC2\xA0\n"},
    {"[route]", "[ route ]"},
    {"=18\n", "=18#255\n"},
    {"=18\n", "=18; 3 x 6\n"},
    {"=18\n", "=18.0\n"},
    {"=18\n", "=+18 // six each\n"},
    {"=-2", "=- 2"},
    {"24\n", "24,\n"},
    {"24\n", "24 # big, small\n"},
    {"0.001", "1e-3"},
    {"num=06\n", "num=06"},
    {"num=06\n", "num=06\n\x1A"},
    {"5400\n", "5400 # 80%, 90%\n"},
};

START_TEST(ordinary_oddities_change_nothing) {
    parse(detector);
    const char *clean = fingerprint();
    ck_assert_int_eq(parse(replaced_all(detector, harmless[_i][0], harmless[_i][1])), DC_OK);
    ck_assert_str_eq(listing(), "");
    ck_assert_str_eq(fingerprint(), clean);
}
END_TEST

START_TEST(what_darknet_cannot_load_has_a_clean_text) {
    parse(text_of("\xEF\xBB\xBF%s",
                  replaced(replaced(detector, "[maxpool]", "[MaxPool]"), "[upsample]", "[upsample] # x2")));
    ck_assert(dc_diagnostics_count(found, DC_WARNING) == 3 && dc_diagnostics_size(found) == 3);
    ck_assert_str_eq(dc_network_clean_text(network), detector);

    ck_assert_int_eq(parse(replaced_all(detector, "\n", "\r")), DC_OK);
    only(DC_WARNING, "encoding", "CR alone");
    ck_assert_str_eq(dc_network_clean_text(network), detector);

    size_t size = 2 * strlen(detector) + 2;
    char *wide = keep(calloc(size, 1));
    wide[0] = '\xFF';
    wide[1] = '\xFE';
    for (size_t i = 0; detector[i]; i++) wide[2 * i + 2] = detector[i];
    ck_assert_int_eq(parse_with(wide, size, (dc_read_options){0}), DC_OK);
    only(DC_WARNING, "encoding", "UTF-16");
    ck_assert_str_eq(dc_network_clean_text(network), detector);
}
END_TEST

#define BYTES(text) text, sizeof(text) - 1
static const struct {
    const char *bytes;
    size_t size;
    const char *mention;
} others[] = {
    {BYTES(""), "empty"},
    {BYTES(" \r\n"), "empty"},
    {BYTES("\xEF\xBB\xBF"), "empty"},
    {BYTES("# to do\n"), "comments"},
    {BYTES("\n\n<!DOCTYPE html>\n[net]\n"), "HTML"},
    {BYTES("<div>[net]</div>"), "HTML"},
    {BYTES("404: Not Found"), "404"},
    {BYTES("version https://git-lfs.github.com/spec/v1\n"), "LFS"},
    {BYTES("{\"payload\": [1]}"), "JSON"},
    {BYTES("{\\rtf1 [net]"), "RTF"},
    {BYTES("\0\0\0\0\2\0\0\0\5\0\0\0\0\0\0\0\0\0\0\0"), "weights"},
    {BYTES("PK\3\4\0"), "zip"},
    {BYTES("[net]\nwidth=3\0\0"), "NUL"},
    {BYTES("classes=2\ntrain=a.txt\n"), ".data"},
    {BYTES("nc: 80\nbackbone:\n  [[-1, 1, Conv, [64, 6]]]\n"), "YAML"},
    {BYTES("[metadata]\nname = x\n[options]\nzip_safe = 0\n[flake8]\n"), "no [net]"},
    {BYTES("cat\ndog\n"), "no [net]"},
};

START_TEST(other_files_get_one_error_that_says_what_they_are) {
    ck_assert_int_eq(parse_with(others[_i].bytes, others[_i].size, (dc_read_options){0}), DC_INVALID);
    ck_assert_int_eq(only(DC_ERROR, "not-a-cfg", others[_i].mention)->line, 1);
    ck_assert_int_eq(dc_network_size(network), 0);
}
END_TEST

static char *repeated(const char *start, const char *piece, size_t count) {
    char *text = keep(malloc(strlen(start) + count * strlen(piece) + 1)), *end = stpcpy(text, start);
    while (count--) end = stpcpy(end, piece);
    return text;
}

START_TEST(input_past_a_limit_is_refused) {
    const char *net = "[net]\nwidth=2\nheight=2\nchannels=1\n";
    ck_assert_int_eq(parse(repeated(net, "[max]\n", DC_MAX_LAYERS)), DC_OK);
    ck_assert_int_eq(parse(repeated(net, "[max]\n", DC_MAX_LAYERS + 1)), DC_UNSUPPORTED);
    only(DC_ERROR, "limit", "100000 layers");
    ck_assert_ptr_null(network);
    ck_assert_int_eq(parse(repeated(detector, "\n", DC_MAX_CFG_LINES)), DC_UNSUPPORTED);
    only(DC_ERROR, "limit", "1000000 lines");
    ck_assert_int_eq(parse(repeated(detector, "# 16 characters.", DC_MAX_CFG_BYTES / 16)), DC_UNSUPPORTED);
    only(DC_ERROR, "limit", "16 MB");
    parse(text_of("%s[conv]\nfilters=60000\nsize=1\nactivation=relu\n[conv]\nfilters=60000\nsize=1\nactivation=relu\n",
                  net));
    only(DC_ERROR, "limit", "weights");
    parse(repeated(net, "[max]\nsize=0\n", 2000));
    ck_assert_uint_eq(dc_diagnostics_size(found), 501);
    ck_assert_str_eq(dc_diagnostics_at(found, 500)->code, "too-many");
}
END_TEST

#ifndef __SANITIZE_ADDRESS__ /* which cannot run in a small address space */
START_TEST(running_out_of_memory_is_a_status) {
    const char *text = repeated(detector, "[conv]\nsize=1\n", DC_MAX_LAYERS / 2);
    setrlimit(RLIMIT_AS, &(struct rlimit){32 << 20, 32 << 20});
    ck_assert_int_eq(parse(text), DC_NO_MEMORY);
    ck_assert_ptr_null(network);
}
END_TEST
#endif

START_TEST(a_diagnostic_reads_like_a_compilers) {
    parse(replaced(detector, "activation=leaky", "\tactivation = leeky"));
    ck_assert_str_eq(listing(),
                     "t.cfg:27:15: error: activation=leeky is not a name that Darknet knows; Darknet uses relu. Write "
                     "activation=leaky [unknown-value]\n"
                     "    27 |  activation = leeky\n"
                     "       |               ^~~~~\n"
                     "   fix |  activation = leaky\n");
    parse(replaced(detector, "=leaky", "=\033[2J\xFF\xE2\x80\xAE\xE2\x80\xAC"));
    ck_assert(!strpbrk(listing(), "\033\xFF\xAE"));
    ck_assert_int_eq(dc_network_load("/no/such.cfg", NULL, found, &(dc_network *){NULL}), DC_IO_ERROR);
    ck_assert(errno == ENOENT && strstr(listing(), "/no/such.cfg: error: cannot read it"));
}
END_TEST

static unsigned next(unsigned *state, size_t bound) { return (unsigned)rand_r(state) % (unsigned)bound; }

START_TEST(any_damage_keeps_the_invariants) {
    static const char *const pieces[] = {"",
                                         "\n",
                                         "=",
                                         ",",
                                         "-",
                                         "0",
                                         "7",
                                         "2147483647",
                                         "#",
                                         "[",
                                         "]",
                                         " ",
                                         "\r",
                                         "\xEF\xBB\xBF",
                                         "e9",
                                         ".",
                                         "\n[route]\nlayers=-1,0\n",
                                         "\ngroups=3\n",
                                         "\nstride=5\n",
                                         "\ndilation=2\n",
                                         "\n[avg]\n"};
    unsigned state = (unsigned)_i;
    const char *text = detector;
    for (int step = 0; step < 60; step++) {
        if (step % 6 == 0) text = detector;
        size_t at = next(&state, strlen(text)), cut = next(&state, 4);
        text = text_of("%.*s%s%s", (int)at, text, pieces[next(&state, COUNT(pieces))], text + strnlen(text, at + cut));
        check_any_cfg(text, strlen(text));
    }
}
END_TEST

static void write_random_section(FILE *stream, const dc_section *section, unsigned *state) {
    static const char *const values[] = {"1",          "2",     "3", "5",    "12",      "-1",  "-2",     "0",
                                         "2147483647", "46341", "",  "-1,0", "1,2,3,4", "0.5", "2 # a,b"};
    enum { ORDINARY = 6 };
    fprintf(stream, "[%s]\n", section->name);
    DC_EACH_KEY(key, section) {
        if (!(key->flags & DC_REQUIRED) && next(state, key->flags ? 3 : 40)) continue;
        const char *value =
            values[next(state, next(state, 8) ? ORDINARY - !(key->flags & DC_LAYER_INDEX) : COUNT(values))];
        fprintf(stream, "%s=%s\n", key->name, key->choices ? key->choices->names[next(state, 3)] : value);
    }
}

/* Damage to a text seldom builds the rarer layers, so these are made from the schema. */
START_TEST(any_mix_of_sections_keeps_the_invariants) {
    unsigned state = (unsigned)_i;
    for (int trial = 0; trial < 150; trial++) {
        char *text;
        size_t size;
        FILE *stream = open_memstream(&text, &size);
        fprintf(stream, "[net]\nwidth=%u\nheight=12\nchannels=6\n[max]\n", 1 + next(&state, 24));
        for (unsigned count = 1 + next(&state, 4); count; count--)
            write_random_section(
                stream, &dc_sections[DC_LAYER_NET + 1 + next(&state, DC_LAYER_TYPE_COUNT - DC_LAYER_NET - 1)], &state);
        fclose(stream);
        check_any_cfg(text, size);
        free(text);
    }
}
END_TEST

/* Inputs that once broke an invariant. */
static const char *const findings[] = {
    "[net]\nwidth=4\nheight=4\nchannels=1\n[max]\n[route]\nlayers=",
    "[net]\nwidth=4\nheight=4\nchannels=5\n[max]\n[avg]\n[reorg]\nstride=2",
    "[net]\nwidth=1\nheight=4\nchannels=5\n[max]\nmaxpool_depth=1\nantialiasing=2",
    "[net]\ninputs=4\n[detection]\nnum=2147483647\ncoords=2147483647",
    "[net]\ninputs=4\n[rnn]\nclip=1\nclip=1\nlogistic=1\n#[conv]\ndilation=7\nantialiasing=2",
};

START_TEST(past_findings_stay_fixed) {
    check_any_cfg(findings[_i], strlen(findings[_i]));
    check_any_cfg(text_of("%s\n", findings[_i]), strlen(findings[_i]) + 1); /* The length picks the kind of edit. */
}
END_TEST

Suite *test_suite(void) {
    TCase *tests;
    Suite *suite = suite_of("files", &tests);
    tcase_add_loop_test(tests, ordinary_oddities_change_nothing, 0, COUNT(harmless));
    tcase_add_test(tests, what_darknet_cannot_load_has_a_clean_text);
    tcase_add_loop_test(tests, other_files_get_one_error_that_says_what_they_are, 0, COUNT(others));
    tcase_add_test(tests, input_past_a_limit_is_refused);

#ifndef __SANITIZE_ADDRESS__
    tcase_add_test(tests, running_out_of_memory_is_a_status);
#endif
    tcase_add_test(tests, a_diagnostic_reads_like_a_compilers);
    tcase_add_loop_test(tests, any_damage_keeps_the_invariants, 0, 20);
    tcase_add_loop_test(tests, any_mix_of_sections_keeps_the_invariants, 0, 20);
    tcase_add_loop_test(tests, past_findings_stay_fixed, 0, COUNT(findings));
    return suite;
}
