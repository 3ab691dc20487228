/* Shapes, geometry, keys and costs, through the C API. */
#include "fixture.h"

#include <string.h>

static void load(const char *path) {
    parse(detector);
    dc_network_destroy(network);
    ck_assert_int_eq(dc_network_load(text_of(DC_SOURCE_DIR "/%s", path), NULL, found, &network), DC_OK);
    ck_assert_str_eq(listing(), "");
}

static dc_status parse_layers(const char *layers) {
    return parse(text_of("[net]\nwidth=20\nheight=12\nchannels=4\n%s", layers));
}

START_TEST(pad_is_a_switch) {
    load("cfg/pad-flag.cfg");
    assert_output(0, 16, 256, 256);
    ck_assert_int_eq(layer(0)->window.padding, 0);
}
END_TEST

START_TEST(the_examples_are_clean) {
    load("cfg/sobel-stride1.cfg");
    assert_output(0, 1, 4, 3);
    load("cfg/sobel-stride2.cfg");
    assert_output(0, 1, 2, 2);
    load("cfg/example.cfg");
    assert_output(19, 24, 32, 32);
}
END_TEST

/* The numbers are those that Darknet prints for this file, and the length of the weights file that it saves. */
START_TEST(every_section_has_darknets_shape) {
    static const dc_shape shapes[] = {
        {4, 12, 20}, {8, 12, 10}, {8, 12, 10}, {8, 12, 10}, {8, 12, 10}, {8, 12, 10}, {8, 1, 1},   {8, 12, 10},
        {8, 12, 10}, {8, 12, 10}, {8, 12, 10}, {8, 12, 10}, {8, 12, 10}, {32, 6, 5},  {8, 12, 10}, {4, 12, 10},
        {4, 36, 30}, {4, 18, 15}, {4, 9, 8},   {4, 8, 7},   {2, 8, 7},   {6, 8, 7},   {4, 8, 7},   {5, 8, 7},
        {6, 8, 7},   {6, 8, 7},   {10, 3, 3},  {10, 3, 3},  {6, 3, 3},   {6, 3, 3},   {4, 1, 1},   {5, 1, 1},
        {3, 1, 1},   {24, 1, 1},  {24, 1, 1},  {24, 1, 1},  {24, 1, 1},  {3, 2, 1},   {8, 12, 10}, {960, 1, 1}};
    load("tests/parser/every-section.cfg");
    bool seen[DC_LAYER_TYPE_COUNT] = {0};
    ck_assert_int_eq(dc_network_size(network), COUNT(shapes));
    for (int i = 0; i < COUNT(shapes); i++) {
        assert_output(i, shapes[i].c, shapes[i].h, shapes[i].w);
        seen[layer(i)->type] = true;
    }
    for (int type = DC_LAYER_NET + 1; type < DC_LAYER_TYPE_COUNT; type++)
        ck_assert_msg(seen[type], "%s", dc_layer_type_name(type));
    ck_assert_int_eq(dc_weights_bytes(network) + DC_WEIGHTS_HEADER_MAX, 43980);
}
END_TEST

START_TEST(windows_hold_real_pixels) {
    parse_layers(
        "[conv]\nsize=5\npad=1\ndilation=3\n[maxpool]\nstride=2\n[conv]\nsize=3\npad=1\nstride=2\nantialiasing=1\n"
        "[maxpool]\nsize=2\nstride=2\nantialiasing=2\n[route]\nlayers=2\n");
    ck_assert(layer(0)->window.padding == 2 && layer(0)->window.pad_before == 6 && layer(0)->window.pad_after == 6);
    assert_output(0, 1, 12, 20);
    ck_assert(layer(1)->window.size == 2 && layer(1)->window.pad_before == 0 && layer(1)->window.pad_after == 1);
    assert_output(2, 1, 3, 5);
    assert_output(3, 1, 1, 2);
    assert_output(4, 1, 3, 5);
}
END_TEST

START_TEST(the_two_readings_differ_where_darknet_misreads) {
    const char *text =
        "[net]\nwidth=20\nheight=12\nchannels=4\n[conv]\nFilters=16\nsize=3\npad=2\nactivation=leaky # x\n"
        "[conv]\nfilters=2\nsize=3\ndilation=2\nactivation=relu\n";
    ck_assert_int_eq(parse(text), DC_INVALID);
    assert_output(0, 16, 14, 22);
    assert_output(1, 2, 10, 18);
    ck_assert_str_eq(layer(0)->activation, "leaky");
    ck_assert_int_eq(parse_with(text, strlen(text), (dc_read_options){.as_darknet = true}), DC_OK);
    assert_output(0, 1, 12, 20);
    assert_output(1, 2, 10, 18);
    ck_assert_str_eq(layer(0)->activation, "relu");
    ck_assert_uint_eq(dc_diagnostics_count(found, DC_WARNING), 4);
}
END_TEST

START_TEST(keys_have_their_values_or_defaults) {
    parse_with(detector, strlen(detector), (dc_read_options){.width = 128});
    const double *values;
    ck_assert(dc_layer_list(layer(5), "anchors", &values) == 12 && values[11] == 24);
    ck_assert(dc_layer_has(layer(5), "num") && !dc_layer_has(layer(5), "jitter"));
    ck_assert_double_eq(dc_layer_float(layer(5), "jitter"), 0.2);
    ck_assert_str_eq(dc_layer_string(layer(5), "iou_loss"), "mse");
    ck_assert(dc_layer_int(layer(3), "padding") == 1 && dc_layer_int(layer(3), "stride_y") == 2);
    ck_assert(dc_layer_int(layer(-1), "width") == 128 && dc_layer_int(layer(-1), "max_crop") == 256);
    ck_assert(dc_layer_int(layer(3), "filters") == 0 && !dc_layer_string(layer(3), "activation"));
    ck_assert(layer(8)->source_count == 2 && layer(8)->sources[0] == 7 && layer(8)->sources[1] == 2);
    ck_assert(!dc_network_layer(network, 11) && !dc_network_layer(network, -2));
    ck_assert_int_eq(dc_network_mini_batch(network), 4);
    assert_output(10, 18, 16, 64);
}
END_TEST

START_TEST(costs_and_fields_match_a_hand_count) {
    parse(detector);
    ck_assert_int_eq(layer(0)->parameters, 8 * 3 * 9 + 2 * 8);
    ck_assert_double_eq(layer(0)->flops, 2.0 * 8 * 27 * 32 * 16);
    ck_assert_double_eq(layer(0)->training_bytes, 4.0 * (5 * 4 * 8 * 32 * 16 + 3 * 232));
    const double fields[] = {3, 11, 11, 13, 13, 13, 13, 13, 13, 13, 13}, steps[] = {2, 2, 2, 4, 4, 4, 4, 2, 2, 2, 2};
    for (int i = 0; i < COUNT(fields); i++) ck_assert(layer(i)->field_w == fields[i] && layer(i)->step_h == steps[i]);
}
END_TEST

START_TEST(an_error_hides_only_the_shapes_that_depend_on_it) {
    parse(replaced(detector, "[upsample]", "[mystery]"));
    assert_output(6, 8, 8, 16);
    assert_output(7, 0, 0, 0);
    assert_output(10, 0, 0, 0);
    parse(replaced(detector, "size=1", "size=99"));
    assert_output(4, 0, 0, 0);
    assert_output(10, 18, 16, 32);
}
END_TEST

START_TEST(sizes_come_from_the_graph) {
    const char *thirds =
        "[maxpool]\nstride=1\n[maxpool]\nstride=3\npadding=0\n[upsample]\nstride=3\n[route]\nlayers=-1,0\n";
    parse_layers(thirds);
    only(DC_ERROR, "input-size", "width=20 does not suit this network: the nearest that do are 18 and 21");
    parse(text_of("[net]\nwidth=96\nheight=96\nchannels=6\n%s[yolo]\nclasses=7\nanchors=1,1\nrandom=1\n", thirds));
    only(DC_WARNING, "random-resize", "resize_step=96");
}
END_TEST

START_TEST(only_a_resnet_may_add_across_sizes) {
    const char *block = "[maxpool]\n[conv]\nfilters=8\nsize=1\nstride=2\nactivation=linear\n[shortcut]\nfrom=0\n";
    ck_assert_int_eq(parse_layers(text_of("%s[avgpool]\n[softmax]\n", block)), DC_OK);
    only(DC_WARNING, "shortcut-stride", "pjreddie");
    assert_output(2, 8, 6, 10);
    parse_layers(block);
    only(DC_ERROR, "shape-mismatch", "aborts");
}
END_TEST

Suite *test_suite(void) {
    TCase *tests;
    Suite *suite = suite_of("shapes", &tests);
    tcase_add_test(tests, pad_is_a_switch);
    tcase_add_test(tests, the_examples_are_clean);
    tcase_add_test(tests, every_section_has_darknets_shape);
    tcase_add_test(tests, windows_hold_real_pixels);
    tcase_add_test(tests, the_two_readings_differ_where_darknet_misreads);
    tcase_add_test(tests, keys_have_their_values_or_defaults);
    tcase_add_test(tests, costs_and_fields_match_a_hand_count);
    tcase_add_test(tests, an_error_hides_only_the_shapes_that_depend_on_it);
    tcase_add_test(tests, sizes_come_from_the_graph);
    tcase_add_test(tests, only_a_resnet_may_add_across_sizes);
    return suite;
}
