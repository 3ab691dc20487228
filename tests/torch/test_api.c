/* The translator through its C interface. */
#include "fuzz_safetensors.h"
#include "support/support.h"

#include <darkconv/torch.h>

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NET "[net]\nwidth=256\nheight=256\nchannels=16\n"

static dc_network *parse(const char *text) {
    dc_network *network = NULL;
    ck_assert_int_eq(dc_network_parse(text, strlen(text), "test.cfg", NULL, NULL, &network), DC_OK);
    return network;
}

static const struct {
    const char *section, *python;
    int naive;
} cases[] = {
    {"[conv]\nfilters=16\nsize=1\npad=1\nactivation=linear", "nn.Conv2d(16, 16, kernel_size=1, padding=0)", 258},
    {"[conv]\nfilters=8\nsize=3\npad=1\nbatch_normalize=1\nactivation=leaky",
     "nn.Conv2d(16, 8, kernel_size=3, padding=1, bias=False) nn.BatchNorm2d(8) nn.LeakyReLU(0.1)", 0},
    {"[conv]\nfilters=8\nsize=5\npad=1\ndilation=2\nstride_x=2\nstride_y=1\ngroups=4\nactivation=linear",
     "nn.Conv2d(16, 8, kernel_size=5, stride=(1, 2), padding=4, dilation=2, groups=4)", 250},
    {"[maxpool]\nsize=5\nstride=1", "nn.MaxPool2d(kernel_size=5, stride=1, padding=2)", 0},
    {"[maxpool]\nsize=2\nstride=2", "nn.MaxPool2d(kernel_size=2, stride=2, padding=0, ceil_mode=True)", 0},
    {"[maxpool]\nsize=2\nstride=1",
     "nn.ConstantPad2d(padding=(0, 1, 0, 1), value=-math.inf) nn.MaxPool2d(kernel_size=2, stride=1, padding=0)", 0},
    {"[yolo]\nclasses=3\nnum=3\nmask=2,0\nanchors=1,2,3,4,5.5,6\nscale_x_y=1.05",
     "Yolo(anchors=[(5.5, 6), (1, 2)], scale_x_y=1.05)", 0},
};

START_TEST(maps_a_section) {
    char text[256];
    snprintf(text, sizeof text, NET "%s\n", cases[_i].section);
    dc_network *network = parse(text);
    dc_torch_layer mapped;
    ck_assert_int_eq(dc_torch_map(network, 0, &mapped), DC_OK);
    FILE *stream = fmemopen(text, sizeof text, "w");
    for (int i = 0; i < mapped.step_count; i++) {
        if (i) fputc(' ', stream);
        dc_torch_step_write(&mapped.steps[i], stream);
    }
    fclose(stream);
    ck_assert_str_eq(text, cases[_i].python);
    ck_assert_int_eq(mapped.naive_output.h, cases[_i].naive);
    ck_assert_int_eq(dc_torch_map(network, 1, &mapped), DC_INVALID);
    ck_assert_int_eq(dc_torch_map(network, -1, &mapped), DC_INVALID);
    dc_network_destroy(network);
}
END_TEST

/* Returns the size of a fresh model.safetensors for FUZZ_CFG. */
static size_t export_sample(uint8_t *bytes, size_t room) {
    char folder[] = DC_BUILD_DIR "/export-XXXXXX";
    ck_assert(mkdtemp(folder) && chdir(folder) == 0);
    dc_network *network = parse(FUZZ_CFG);
    ck_assert_int_eq(dc_torch_export(network, ".", NULL, NULL), DC_OK);
    dc_network_destroy(network);
    FILE *file = fopen("model.safetensors", "rb");
    size_t size = fread(bytes, 1, room, file);
    fclose(file);
    ck_assert(unlink("model.py") == 0 && unlink("model.safetensors") == 0 && rmdir(folder) == 0);
    return size;
}

START_TEST(refuses_a_file_cut_anywhere) {
    uint8_t sample[2048];
    size_t size = export_sample(sample, sizeof sample);
    ck_assert_int_eq(fuzz_import(sample, size), DC_OK);
    for (size_t cut = 0; cut < size; cut++) ck_assert_int_eq(fuzz_import(sample, cut), DC_INVALID);
}
END_TEST

START_TEST(survives_damage) {
    static const char alphabet[] = "0123456789-e.\"[]{},:\\\xff";
    uint8_t sample[2048], damaged[2048];
    size_t size = export_sample(sample, sizeof sample);
    unsigned seed = 1;
    int accepted = 0, rounds = 20000;
    for (int round = 0; round < rounds; round++) {
        memcpy(damaged, sample, size);
        for (int i = 0; i <= round % 3; i++) damaged[rand_r(&seed) % size] = alphabet[rand_r(&seed) % sizeof alphabet];
        accepted += fuzz_import(damaged, size) == DC_OK;
    }
    ck_assert(accepted > 0 && accepted < rounds / 2);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("torch");
    TCase *all = tcase_create("all");
    tcase_add_loop_test(all, maps_a_section, 0, sizeof cases / sizeof *cases);
    tcase_add_test(all, refuses_a_file_cut_anywhere);
    tcase_add_test(all, survives_damage);
    suite_add_tcase(suite, all);
    return suite;
}
