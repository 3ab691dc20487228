/* What the readers give for files as people save them, and how strict the check before training is. */
#include "parser/fixture.h"
#include "parser/invariants.h"

#include "data/files/labels.h"
#include "data/files/lists.h"

#include <darkconv/setup.h>

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *text_file(const char *name, const char *text) { return scratch_file(name, text, strlen(text)); }

static const char *const same_boxes[] = {
    "1 0.5 0.25 0.125 0.75\n0 0.5 0.5 1 1\n",
    "\xEF\xBB\xBF"
    "1\t.5\t.25\t1.25e-1\t0.75\r\n\r\n0 0.5 0.5 1 1",
    "1 0,5 0,25 0,125 0,75\r0 0,5 0,5 1 1\r",
    "class,x,y,w,h\n1,0.5,0.25,0.125,0.75\n\"0\", 0.5, 0.5, 1, 1\n",
    "1 .5 .25 .125 .75 0 .5 .5 1 1",
    "1;0,5;0,25;0,125;0,75\n0;0,5;0,5;1;1\n",
    "1.000e+00 0.5 0.25 0.125 0.75 0.99\n7 .5 .5 .5 .5\n0 9 9 9 9\n0 .5 .5 0 0\n0\xC2\xA0"
    "0.5 0.5 1 1 # all\n",
};

START_TEST(labels_are_read_as_they_were_meant) {
    dc_labels labels;
    ck_assert_int_eq(dc_labels_read(text_file("a.txt", same_boxes[_i]), 2, NULL, &labels), DC_OK);
    ck_assert_int_eq(labels.count, 2);
    const dc_label *first = labels.items;
    ck_assert(first->class_index == 1 && first->x == 0.5F && first->y == 0.25F);
    ck_assert(first->width == 0.125F && first->height == 0.75F);
    ck_assert(first[1].class_index == 0 && first[1].height == 1);
    free(labels.items);
}
END_TEST

START_TEST(lists_are_read_as_they_were_meant) {
    dc_list list;
    const char *path = text_file("list.txt", "\xEF\xBB\xBF a b.jpg \r\n\r\n# note\n\"d\\e.png\"\n/abs.jpg");
    ck_assert_int_eq(dc_image_list_read(path, "root/", NULL, &list), DC_OK);
    ck_assert_int_eq(list.count, 3);
    ck_assert_str_eq(list.items[0].path, "root/a b.jpg");
    ck_assert_str_eq(list.items[1].text, "d/e.png");
    ck_assert_int_eq(list.items[1].line, 4);
    ck_assert_str_eq(list.items[2].path, "/abs.jpg");
    dc_list_free(&list);

    static const char utf16[] = "\xFF\xFE\xE9\0\r\0\n\0b\0";
    ck_assert_int_eq(dc_names_read(scratch_file("names", utf16, sizeof utf16 - 1), false, NULL, &list), DC_OK);
    ck_assert_int_eq(list.count, 2);
    ck_assert_str_eq(list.items[0].text, "\xC3\xA9");
    ck_assert_int_eq(dc_next_class_in_path(&list, "x/b.jpg", 0), 1);
    dc_list_free(&list);
}
END_TEST

START_TEST(a_label_path_follows_its_hosts_rule) {
    static const struct {
        dc_host host;
        const char *image, *labels;
    } paths[] = {
        {DC_HOST_ALEXEYAB, "a.b/images/c.d.JPEG", "a.b/images/c.d.txt"},
        {DC_HOST_ALEXEYAB, "voc/JPEGImages/c.jpg", "voc/labels/c.txt"},
        {DC_HOST_ALEXEYAB, "coco/images/val2017/c.jpg", "coco/labels/val2017/c.txt"},
        {DC_HOST_HANK_AI, "voc/JPEGImages/c.webp", "voc/JPEGImages/c.txt"},
        {DC_HOST_PJREDDIE, "images/straw.png", "labels/stlabels.txt"},
    };
    for (int i = 0; i < COUNT(paths); i++)
        ck_assert_str_eq(keep(dc_host_label_path(paths[i].host, paths[i].image)), paths[i].labels);
}
END_TEST

START_TEST(a_file_past_the_limit_is_refused) {
    const char *path = text_file("huge.txt", "");
    ck_assert_int_eq(truncate(path, (DC_MAX_LABEL_MEGABYTES << 20) + 1), 0);
    dc_labels labels;
    ck_assert_int_eq(dc_labels_read(path, 0, NULL, &labels), DC_UNSUPPORTED);
}
END_TEST

START_TEST(any_text_keeps_the_invariants) {
    static const char alphabet[] = "0123456789....,, \n\n\r\t-e;\"#\\\xC2\xA0x";
    unsigned state = 1;
    for (int i = 0; i < 2000; i++) {
        char text[120];
        for (size_t k = 0; k < sizeof text; k++)
            text[k] = (char)(k % 3 == 2 ? ' ' : alphabet[(size_t)rand_r(&state) % (sizeof alphabet - 1)]);
        size_t size = (size_t)rand_r(&state) % sizeof text;
        check_any_labels(text, size);
        check_any_list(text, size);
    }
}
END_TEST

/* Five images, of which the first `bad` have labels in pixels. */
static dc_status check_set(int bad, const char *more_keys, dc_setup_options options) {
    static const char image[] = "P6 1 1 255\nabc";
    const char *list = "";
    for (int i = 0; i < 5; i++) {
        list = text_of("%s%s\n", list, text_file(text_of("%d.ppm", i), image));
        text_file(text_of("%d.txt", i), i < bad ? "0 20 20 9 9" : "0 .5 .5 .2 .3");
    }
    const char *data = text_of("classes=1\ntrain=%s\n%s", text_file("train.txt", list), more_keys);
    parse(detector);
    return dc_setup_check(network, text_file("obj.data", data), &options, found, NULL);
}

START_TEST(before_training_only_what_ruins_the_run_is_an_error) {
    dc_setup_options options = {.before_training = true};
    ck_assert_int_eq(check_set(0, "backup=/tmp\nvalid=lost.txt\n", options), DC_OK);
    ck_assert_str_eq(listing(), "");
    ck_assert_int_eq(check_set(2, "backup=/tmp\n", options), DC_OK);
    only(DC_WARNING, "label-units", "2 files");
    ck_assert_int_eq(check_set(3, "backup=/tmp\n", options), DC_INVALID);
    ck_assert_int_eq(check_set(0, "backup=/tmp\nnames=lost.names\n", options), DC_OK);
    ck_assert_int_eq(check_set(0, "backup=lost\n", options), DC_INVALID);

    options.validates = true;
    ck_assert_int_eq(check_set(0, "backup=/tmp\n", options), DC_INVALID);
    only(DC_ERROR, "data-key", "names=");
    options.without_darknet = true;
    ck_assert_int_eq(check_set(0, "backup=lost\n", options), DC_OK);
    ck_assert_int_eq(check_set(0, "valid=lost.txt\n", options), DC_INVALID);
}
END_TEST

Suite *test_suite(void) {
    TCase *tests;
    Suite *suite = suite_of("readers", &tests);
    tcase_add_loop_test(tests, labels_are_read_as_they_were_meant, 0, COUNT(same_boxes));
    tcase_add_test(tests, lists_are_read_as_they_were_meant);
    tcase_add_test(tests, a_label_path_follows_its_hosts_rule);
    tcase_add_test(tests, a_file_past_the_limit_is_refused);
    tcase_add_test(tests, any_text_keeps_the_invariants);
    tcase_add_test(tests, before_training_only_what_ruins_the_run_is_an_error);
    tcase_set_timeout(tests, 60);
    return suite;
}
