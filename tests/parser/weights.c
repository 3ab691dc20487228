/* Weights files, .data files and lists of names, against a network. */
#include "fixture.h"
#include "invariants.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static dc_weights_fit fit;

typedef struct file {
    char *bytes;
    size_t size;
} file;

/* What Darknet would save for this cfg, with every value 0.5; there is room for 64 more bytes. */
static file saved(const char *cfg, dc_weights_header header) {
    parse(cfg);
    size_t count = (size_t)dc_weights_bytes(network) / 4;
    file f = {keep(calloc(4 * count + DC_WEIGHTS_HEADER_MAX + 64, 1)), 0};
    f.size = dc_weights_header_encode(&header, (unsigned char *)f.bytes);
    for (size_t i = 0; i < count; i++, f.size += 4) memcpy(f.bytes + f.size, &(float){0.5F}, 4);
    return f;
}

#define CURRENT ((dc_weights_header){0, 2, 5, 1ULL << 33})

static dc_status check(const char *cfg, file f, dc_weights_options options) {
    parse(cfg);
    return dc_weights_check(network, scratch_file("w.weights", f.bytes, f.size), &options, found, &fit);
}

static dc_status check_detector(file f) { return check(detector, f, (dc_weights_options){0}); }

static size_t offset_of(int index, int tensor) {
    return DC_WEIGHTS_HEADER_MAX + (size_t)layer(index)->tensors[tensor].offset;
}

START_TEST(a_whole_file_fits_with_either_header) {
    ck_assert_int_eq(check_detector(saved(detector, CURRENT)), DC_OK);
    ck_assert(fit.layers == 11 && fit.header.seen == 1ULL << 33 && fit.file_bytes == 20 + 4 * (248 + 1608 + 162 + 306));
    ck_assert_int_eq(check_detector(saved(detector, (dc_weights_header){0, 1, 0, 7})), DC_OK);
    ck_assert(fit.header.seen == 7 && fit.file_bytes == fit.expected_bytes &&
              dc_weights_header_size(&fit.header) == 16);
    ck_assert_str_eq(listing(), "");
}
END_TEST

START_TEST(tensors_are_in_darknets_order) {
    parse("[net]\nwidth=2\nheight=2\nchannels=4\n[conv]\nfilters=6\ngroups=2\nbatch_normalize=1\n[connected]\noutput="
          "5\nbatch_normalize=1\n");
    const char *names = "";
    for (int i = 0; i < 2; i++)
        for (int k = 0; k < layer(i)->tensor_count; k++)
            names = text_of("%s%s:%d ", names, layer(i)->tensors[k].name, (int)layer(i)->tensors[k].count);
    ck_assert_str_eq(names, "biases:6 scales:6 rolling_mean:6 rolling_variance:6 weights:12 "
                            "biases:5 weights:120 scales:5 rolling_mean:5 rolling_variance:5 ");
}
END_TEST

START_TEST(a_backbone_is_a_starting_point) {
    file f = saved(detector, CURRENT);
    size_t whole = f.size;
    f.size = offset_of(4, 0);
    ck_assert_int_eq(check_detector(f), DC_OK);
    only(DC_NOTE, "weights-backbone", "first 4 of 11");
    ck_assert_int_eq(check(detector, f, (dc_weights_options){.need_complete = true}), DC_INVALID);
    f.size = whole - 6;
    ck_assert_int_eq(check(detector, f, (dc_weights_options){.cutoff = 4}), DC_OK);
    ck_assert_str_eq(listing(), "");
}
END_TEST

START_TEST(a_wrong_length_gets_its_likely_cause) {
    file f = saved(detector, CURRENT);
    check_detector((file){f.bytes, offset_of(1, 1) + 41});
    only(DC_ERROR, "weights-short", "weights of layer 1 ([convolutional], t.cfg:23)");
    check_detector((file){f.bytes, offset_of(1, 1)});
    only(DC_ERROR, "weights-short", "download");
    check_detector((file){f.bytes, DC_WEIGHTS_HEADER_MAX});
    only(DC_ERROR, "weights-short", "layer 0");
    check_detector((file){f.bytes, f.size + 40});
    only(DC_ERROR, "weights-long", "40 are left over");

    char *other;
    dc_edit_text(detector, strlen(detector), "t.cfg", &(dc_edit){.classes = 80}, NULL, &other);
    check_detector(saved(keep(other), CURRENT));
    only(DC_ERROR, "weights-classes", "with 80 classes");
    check(other, f, (dc_weights_options){0});
    only(DC_ERROR, "weights-classes", "with 1 class");
    check(replaced(detector, "channels=3", "channels=1"), f, (dc_weights_options){0});
    only(DC_ERROR, "weights-channels", "channels=3");
}
END_TEST

START_TEST(training_finds_each_tensor_in_weights_for_other_classes) {
    char *other;
    dc_edit_text(detector, strlen(detector), "t.cfg", &(dc_edit){.classes = 80}, NULL, &other);
    const char *cfgs[] = {detector, keep(other)};
    const char *tail = "[route]\nlayers=2\n[conv]\nfilters=2\nsize=1\nactivation=relu\n";
    file f = saved(text_of("%s%s", cfgs[_i], tail), CURRENT);
    size_t early = offset_of(1, 1);
    size_t late = offset_of(12, 1);
    ck_assert_int_eq(check(text_of("%s%s", cfgs[!_i], tail), f, (dc_weights_options){.for_training = true}), DC_OK);
    only(DC_WARNING, "weights-new-heads", "layer 4 ([convolutional], t.cfg:36), layer 9");
    ck_assert_int_eq(fit.other_classes, _i ? 80 : 1);
    ck_assert_int_eq(dc_weights_position(&fit, layer(1), &layer(1)->tensors[1]), early);
    ck_assert_int_eq(dc_weights_position(&fit, layer(12), &layer(12)->tensors[1]), late);
    ck_assert_int_eq(dc_weights_position(&fit, layer(4), &layer(4)->tensors[0]), -1);
    ck_assert_int_eq(dc_weights_position(&fit, layer(9), &layer(9)->tensors[1]), -1);

    f.size -= 4;
    ck_assert_int_eq(check(text_of("%s%s", cfgs[!_i], tail), f, (dc_weights_options){.for_training = true}),
                     DC_INVALID);
}
END_TEST

START_TEST(pjreddies_files_have_their_own_layout) {
    const char *cfg = "[net]\nwidth=8\nheight=8\nchannels=3\n[conv]\nfilters=8\nsize=1\nactivation=linear\n"
                      "[batchnorm]\n[conv]\nfilters=6\nsize=1\nactivation=linear\nnumload=4\n";
    file f = saved(cfg, CURRENT);
    f.size = 20 + 4 * ((8 + 8 * 3) + 3 * 8 + (4 + 4 * 8));
    ck_assert_int_eq(check(cfg, f, (dc_weights_options){0}), DC_INVALID);
    parse_with(cfg, strlen(cfg), (dc_read_options){.host = DC_HOST_PJREDDIE});
    ck_assert_int_eq(dc_weights_check(network, scratch_file("w.weights", f.bytes, f.size), NULL, found, &fit), DC_OK);
    ck_assert_str_eq(listing(), "");
    ck_assert_int_eq(fit.layers, 3);
}
END_TEST

START_TEST(bad_values_are_found) {
    file f = saved(detector, CURRENT);
    memcpy(f.bytes + offset_of(0, 3), &(float){-7e-44F}, 4);
    check_detector(f);
    ck_assert_str_eq(listing(), "");
    memset(f.bytes + offset_of(9, 0), 0, f.size - offset_of(9, 0));
    ck_assert_int_eq(check_detector(f), DC_OK);
    only(DC_WARNING, "weights-values", "after layer 4");
    memcpy(f.bytes + offset_of(0, 3), &(float){-1}, 4);
    check_detector(f);
    only(DC_WARNING, "weights-values", "negative variance");
    memcpy(f.bytes + f.size - 4, &(float){INFINITY}, 4);
    check_detector(f);
    only(DC_ERROR, "weights-nan", "weights of layer 9");
    memcpy(f.bytes + offset_of(1, 0), &(float){NAN}, 4);
    f.size = offset_of(4, 0);
    check_detector(f);
    only(DC_ERROR, "weights-nan", "biases of layer 1");
    ck_assert_int_eq(check(detector, f, (dc_weights_options){.skip_values = true}), DC_OK);
}
END_TEST

START_TEST(dontload_does_not_step_over_bytes) {
    file f = saved(detector, CURRENT);
    ck_assert_int_eq(check(replaced(detector, "size=01", "size=01\ndontload=1"), f, (dc_weights_options){0}), DC_OK);
    ck_assert_int_eq(layer(9)->tensors[0].load_offset, -1);
    check(replaced(detector, "size=3", "size=3\ndontloadscales=1"), f, (dc_weights_options){0});
    only(DC_ERROR, "weights-long", "dontload");
    ck_assert_int_eq(layer(0)->tensors[4].load_offset, 4 * 8);
}
END_TEST

START_TEST(other_files_are_named) {
    const char *const files[][2] = {{"", "empty"},
                                    {"<!DOCTYPE html><html>Google Drive", "HTML"},
                                    {detector, "text"},
                                    {"version https://git-lfs.github.com", "LFS"},
                                    {"\1\2", "header"}};
    for (int i = 0; i < COUNT(files); i++) {
        ck_assert_int_eq(check_detector((file){(char *)files[i][0], strlen(files[i][0])}), DC_INVALID);
        only(DC_ERROR, "not-weights", files[i][1]);
    }
    ck_assert_int_eq(dc_weights_check(network, "/", NULL, NULL, NULL), DC_IO_ERROR);
}
END_TEST

START_TEST(any_bytes_keep_the_invariants) {
    char bytes[400] = {0, 0, 0, 0, 0, 2};
    unsigned state = 1;
    for (int i = 0; i < 2000; i++) {
        bytes[0] = (char)rand_r(&state);
        bytes[21 + rand_r(&state) % 379] = (char)rand_r(&state);
        check_any_weights(bytes, (size_t)rand_r(&state) % sizeof bytes);
    }
    check_any_data(bytes + 30, 20);
}
END_TEST

static const struct {
    const char *data, *names;
    dc_severity severity;
    const char *code, *mention;
} data_files[] = {
    {"classes = 2\r\nnames = obj.names\r\nbackup = backup/\r\n", "cat\r\nhot dog", DC_NOTE, NULL, NULL},
    {"classes=3\nnames=obj.names\n", "a\nb\nc\n", DC_ERROR, "data-classes", "t.cfg:60 has 2"},
    {"classes=3\nnames=obj.names\n", "a\nb\n", DC_ERROR, "data-classes", "classes=2"},
    {"classes=2\nnames=obj.names\n", "a\nb\nc\n", DC_ERROR, "data-names", "3 names"},
    {"classes=2\nnames=obj.names\n", "a\n\nb\n", DC_ERROR, "data-names", "line 2"},
    {"classes=2\nnames=obj.names\n", "a\nb\n\n", DC_WARNING, "data-names", "line 3"},
    {"classes=2\nnames=lost.names\n", "", DC_ERROR, "data-names", "No such file"},
    {"classes=2\nnames=obj.names # mine\n", "a\nb\n", DC_ERROR, "inline-comment", "obj.names#mine"},
    {"classes=2\nnames=my files/obj.names\n", "a\nb\n", DC_ERROR, "unknown-value", "myfiles"},
    {"classes=2\nname=obj.names\n", "a\nb\n", DC_ERROR, "misspelt-key", "names="},
    {"\xEF\xBB\xBFnames=obj.names\nclasses=2\n", "a\nb\n", DC_ERROR, "encoding", "BOM"},
    {"[net]\nwidth=3\n", "", DC_ERROR, "not-a-cfg", "not a .data file"},
};

START_TEST(data_files_are_checked_against_the_heads) {
    char *cfg;
    dc_edit_text(detector, strlen(detector), "t.cfg", &(dc_edit){.classes = 2}, NULL, &cfg);
    parse(keep(cfg));
    const char *names = scratch_file("obj.names", data_files[_i].names, strlen(data_files[_i].names));
    ck_assert_int_eq(chdir(replaced(names, "obj.names", "")), 0);
    dc_status status =
        dc_data_check(network, scratch_file("obj.data", data_files[_i].data, strlen(data_files[_i].data)), found);
    if (data_files[_i].code)
        only(data_files[_i].severity, data_files[_i].code, data_files[_i].mention);
    else
        ck_assert_str_eq(listing(), "");
    ck_assert_int_eq(status, data_files[_i].severity == DC_ERROR ? DC_INVALID : DC_OK);
}
END_TEST

Suite *test_suite(void) {
    TCase *tests;
    Suite *suite = suite_of("weights", &tests);
    tcase_add_test(tests, a_whole_file_fits_with_either_header);
    tcase_add_test(tests, tensors_are_in_darknets_order);
    tcase_add_test(tests, a_backbone_is_a_starting_point);
    tcase_add_test(tests, a_wrong_length_gets_its_likely_cause);
    tcase_add_loop_test(tests, training_finds_each_tensor_in_weights_for_other_classes, 0, 2);
    tcase_add_test(tests, pjreddies_files_have_their_own_layout);
    tcase_add_test(tests, bad_values_are_found);
    tcase_add_test(tests, dontload_does_not_step_over_bytes);
    tcase_add_test(tests, other_files_are_named);
    tcase_add_test(tests, any_bytes_keep_the_invariants);
    tcase_add_loop_test(tests, data_files_are_checked_against_the_heads, 0, COUNT(data_files));
    return suite;
}
