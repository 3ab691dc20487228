/* Edits change what they must and nothing else. */
#include "fixture.h"

#include <string.h>

/* Null if the edit is refused. */
static const char *edited(const char *text, dc_edit edit, dc_status expected) {
    char *out;
    parse(detector);
    ck_assert_msg(dc_edit_text(text, strlen(text), "t.cfg", &edit, found, &out) == expected, "%s", listing());
    return keep(out);
}

START_TEST(retargeting_keeps_comments_and_layout) {
    const char *before = text_of("\xEF\xBB\xBF%s",
                                 replaced_all(replaced(detector, "filters=18", "\tfilters = 18 # head"), "\n", "\r\n"));
    const char *changes[][2] = {{"= 18 #", "= 24 #"},
                                {"=018", "=24"},
                                {"classes=1", "classes=3"},
                                {"classes=01", "classes=3"},
                                {"width=64", "width=128"}};
    const char *after = before;
    for (int i = 0; i < COUNT(changes); i++) after = replaced(after, changes[i][0], changes[i][1]);
    ck_assert_str_eq(edited(before, (dc_edit){.classes = 3, .width = 128, .height = 32}, DC_OK), after);
    ck_assert_str_eq(edited(detector, (dc_edit){.fix = true, .classes = 1}, DC_OK), detector);
}
END_TEST

#define INPUT "[net]\nwidth=4\nheight=4\nchannels=3\n"
#define LINEAR "size=1\nactivation=linear\n"

START_TEST(every_kind_of_head_is_retargeted) {
    static const struct {
        const char *text;
        int outputs;
    } heads[] = {
        {INPUT "[conv]\n" LINEAR "[yolo]\nanchors=1,2", 12},
        {INPUT "[conv]\nfilters=20\n" LINEAR "[Gaussian_yolo]\nclasses=1\nnum=2\nanchors=1,2,3,4\n", 32},
        {INPUT "[conv]\nfilters=12\n" LINEAR "[dropout]\n[region]\nclasses=1\nnum=2\nanchors=1,2,3,4\n", 24},
        {INPUT "[connected]\noutput=9\nactivation=linear\n[detection]\nside=2\ncoords=4\nclasses=1\n[route]\nlayers="
               "0\n[cost]\n",
         48},
        {INPUT "[conv]\nfilters=1000\n" LINEAR "[avgpool]\n[softmax]\n[cost]\n", 7},
    };
    ck_assert_int_eq(parse(edited(heads[_i].text, (dc_edit){.classes = 7}, DC_OK)), DC_OK);
    ck_assert_int_eq(layer(0)->output.c, heads[_i].outputs);
}
END_TEST

START_TEST(what_would_break_the_network_is_refused) {
    ck_assert_ptr_null(edited(detector, (dc_edit){.width = 58, .height = 32}, DC_INVALID));
    only(DC_ERROR, "input-size", "56 and 59");
    ck_assert_ptr_null(edited(INPUT "[maxpool]\n", (dc_edit){.classes = 2}, DC_INVALID));
    only(DC_ERROR, "retarget", "no classes");
    ck_assert_ptr_null(
        edited(replaced(detector, "num=6", "num=6\ncounters_per_class=5"), (dc_edit){.classes = 2}, DC_INVALID));
    only(DC_ERROR, "head-classes", "counters_per_class");
    ck_assert_ptr_null(edited(detector, (dc_edit){.classes = 2147483647}, DC_INVALID));
    ck_assert_ptr_null(edited("<html>", (dc_edit){.fix = true}, DC_INVALID));
    only(DC_ERROR, "not-a-cfg", "HTML");
}
END_TEST

START_TEST(a_comment_is_lifted_and_not_lost) {
    const char *before = replaced(detector, "activation=leaky", "  Activation=leeky # was relu");
    ck_assert_str_eq(edited(before, (dc_edit){.fix = true}, DC_OK),
                     replaced(detector, "activation=leaky", "  # was relu\n  activation=leaky"));
}
END_TEST

START_TEST(ambiguous_mistakes_are_left_and_reported) {
    const char *ambiguous = replaced(replaced(detector, "size=5", "size=5\nsize=3"), "classes=01", "classes=4");
    ck_assert_str_eq(edited(replaced(ambiguous, "=mish", "=Mish"), (dc_edit){.fix = true}, DC_INVALID), ambiguous);
    ck_assert_uint_eq(dc_diagnostics_count(found, DC_ERROR), 2);
}
END_TEST

Suite *test_suite(void) {
    TCase *tests;
    Suite *suite = suite_of("edit", &tests);
    tcase_add_test(tests, retargeting_keeps_comments_and_layout);
    tcase_add_loop_test(tests, every_kind_of_head_is_retargeted, 0, 5);
    tcase_add_test(tests, what_would_break_the_network_is_refused);
    tcase_add_test(tests, a_comment_is_lifted_and_not_lost);
    tcase_add_test(tests, ambiguous_mistakes_are_left_and_reported);
    return suite;
}
