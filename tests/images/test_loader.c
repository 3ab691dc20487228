/* The loader with no Darknet to compare with: boxes stay on their objects, and samples repeat. */
#include "data/images/effects.h"
#include "data/images/loader.h"
#include "images/fixture.h"

#include <math.h>
#include <stdlib.h>

enum { COUNT = 24, WIDTH = 61, HEIGHT = 50, PLANE = WIDTH * HEIGHT, FLOATS = COUNT * 3 * PLANE, BOXES = 8 };

typedef struct samples {
    float images[COUNT][3][HEIGHT][WIDTH];
    float truth[COUNT][BOXES][DC_TRUTH_BOX_FLOATS];
} samples;
static samples first, second;

static dc_loader *loader_of(const dc_list *list, dc_augmentation how, uint64_t seed, int largest) {
    how.detector = true;
    how.classes = 3;
    how.max_boxes = BOXES;
    dc_loader_setup setup = {.files = {.images = list, .channels = 3},
                             .augmentation = how,
                             .largest_width = largest,
                             .largest_height = largest,
                             .seed = seed};
    dc_loader *loader;
    ck_assert_int_eq(dc_loader_create(&setup, &loader), DC_OK);
    return loader;
}

static dc_status fill(dc_loader *loader, int threads, samples *out, dc_diagnostics *diagnostics) {
    memset(out, 0xff, sizeof *out);
    dc_sample_batch batch = {
        .count = COUNT, .width = WIDTH, .height = HEIGHT, .images = (float *)out->images, .truth = (float *)out->truth};
    return dc_loader_fill(loader, &batch, threads, diagnostics);
}

static dc_image_set_counts fill_once(const dc_list *list, dc_augmentation how, uint64_t seed, int threads,
                                     samples *out) {
    dc_loader *loader = loader_of(list, how, seed, WIDTH);
    ck_assert_int_eq(fill(loader, threads, out, NULL), DC_OK);
    dc_image_set_counts counts = dc_loader_counts(loader);
    dc_loader_destroy(loader);
    return counts;
}

static double difference(void) {
    return largest_difference((float *)&first, (float *)&second, sizeof first / sizeof(float));
}

static dc_list list_of_one(const dc_image *image, const char *path, const char *boxes) {
    ck_assert_int_eq(dc_image_save(image, path), DC_OK);
    test_write_text("only.txt", boxes);
    test_write_text("list.txt", path);
    dc_list list;
    ck_assert_int_eq(dc_image_list_read("list.txt", "", NULL, &list), DC_OK);
    return list;
}

START_TEST(samples_depend_on_the_seed_alone) {
    const dc_augmentation all = {.flip = true,
                                 .hue = 0.1F,
                                 .saturation = 1.5F,
                                 .exposure = 1.5F,
                                 .jitter = 0.3F,
                                 .mixing = DC_MOSAIC,
                                 .blur = 1,
                                 .gaussian_noise = 10};
    dc_list list = make_images(6);
    ck_assert_int_eq(fill_once(&list, all, 1, 1, &first).cached, 6);
    setenv("DARKCONV_CACHE_MB", "0", 1);
    ck_assert_int_eq(fill_once(&list, all, 1, 3, &second).cached, 0);
    unsetenv("DARKCONV_CACHE_MB");
    ck_assert_double_eq(difference(), 0);
    fill_once(&list, all, 2, 1, &second);
    ck_assert_double_gt(difference(), 0.5);
    dc_list_free(&list);
}
END_TEST

static const dc_augmentation geometries[] = {
    {.flip = true, .jitter = 0.2F, .resize = 1.5F},
    {.flip = true, .jitter = 0.2F, .letter_box = true},
    {.flip = true, .jitter = 0.3F, .mixing = DC_MOSAIC},
    {.flip = true, .jitter = 0.1F, .resize = 1.5F, .mixing = DC_MOSAIC, .mosaic_bound = true, .gaussian_noise = 1},
    {.flip = true, .jitter = 0.2F, .mixing = DC_MIXUP},
};

/* How far a pixel lies inside the boxes; negative outside them. */
static float depth_in_boxes(float boxes[BOXES][DC_TRUTH_BOX_FLOATS], int x, int y) {
    float depth = -INFINITY;
    for (int i = 0; i < BOXES && boxes[i][0] != 0; i++)
        depth = fmaxf(depth, fminf(boxes[i][2] * WIDTH / 2 - fabsf(boxes[i][0] * WIDTH - (float)x - 0.5F),
                                   boxes[i][3] * HEIGHT / 2 - fabsf(boxes[i][1] * HEIGHT - (float)y - 0.5F)));
    return depth;
}

/* The image is large enough to be decoded at a reduced scale. A sliver of an object may lose its box. */
START_TEST(boxes_stay_on_their_objects) {
    dc_image image;
    ck_assert(dc_image_create(1000, 700, 3, &image));
    memset(image.pixels, 0, dc_image_bytes(&image));
    for (int y = 140; y < 420; y++) memset(image.pixels + 3 * (1000 * y + 200), 255, 3 * 300);
    dc_list list = list_of_one(&image, "only.jpg", "2 0.35 0.4 0.3 0.4\n");
    ck_assert_uint_lt(fill_once(&list, geometries[_i], 1, 1, &first).cached_bytes, dc_image_bytes(&image) / 3);
    int inside = 0, dark_inside = 0, bright_outside = 0;
    for (int i = 0; i < COUNT * PLANE; i++) {
        int sample = i / PLANE, y = i / WIDTH % HEIGHT, x = i % WIDTH;
        float depth = depth_in_boxes(first.truth[sample], x, y);
        bool bright = first.images[sample][1][y][x] > 0.4F;
        inside += depth > 1;
        dark_inside += depth > 1 && !bright;
        bright_outside += depth < -1 && bright;
    }
    ck_assert_int_gt(inside, COUNT * PLANE / 25);
    ck_assert_int_eq(dark_inside, 0);
    ck_assert_int_lt(bright_outside, inside / 100);
    dc_image_free(&image);
    dc_list_free(&list);
}
END_TEST

START_TEST(a_larger_size_decodes_more_pixels) {
    dc_image image = wavy_image(512, 512, 1);
    dc_list list = list_of_one(&image, "only.jpg", "");
    dc_loader *growing = loader_of(&list, (dc_augmentation){0}, 1, 64),
              *large = loader_of(&list, (dc_augmentation){0}, 1, 300);
    ck_assert_int_eq(fill(growing, 1, &first, NULL), DC_OK);
    ck_assert_int_eq(fill(large, 1, &second, NULL), DC_OK);
    ck_assert_double_gt(difference(), 0);
    dc_augmentation plain = {.detector = true, .classes = 3, .max_boxes = BOXES};
    dc_loader_change(growing, &(dc_loader_setup){.augmentation = plain, .largest_width = 300, .largest_height = 300});
    ck_assert_int_eq(fill(growing, 1, &first, NULL), DC_OK);
    ck_assert_double_eq(difference(), 0);
    ck_assert_uint_eq(dc_loader_counts(growing).cached_bytes, dc_loader_counts(large).cached_bytes);
    dc_loader_destroy(growing);
    dc_loader_destroy(large);
    dc_image_free(&image);
    dc_list_free(&list);
}
END_TEST

/* Darknet adds noise in unsigned bytes, which drops its negative half. */
START_TEST(noise_has_the_mean_of_half_a_gaussian) {
    dc_image image;
    ck_assert(dc_image_create(1, 1, 3, &image));
    memset(image.pixels, 0, 3);
    dc_list list = list_of_one(&image, "only.png", "");
    fill_once(&list, (dc_augmentation){.gaussian_noise = 20}, 1, 1, &first);
    int noisy = 0;
    for (int i = 0; i < COUNT; i++) {
        static const float black[3 * PLANE];
        double mean = 255 * mean_difference((float *)first.images[i], black, 3 * PLANE);
        if (mean > 0) ck_assert_double_eq_tol(mean, 20 / sqrt(2 * M_PI), 0.6);
        noisy += mean > 0;
    }
    ck_assert(noisy > COUNT / 5 && noisy < COUNT * 4 / 5);
    dc_image_free(&image);
    dc_list_free(&list);
}
END_TEST

START_TEST(blur_spreads_a_dot_as_a_gaussian) {
    static float values[HEIGHT][WIDTH];
    values[20][1] = 1;
    dc_planes planes = {.values = (float *)values, .width = WIDTH, .height = HEIGHT, .channels = 1};
    ck_assert_int_eq(dc_blur(planes, 17, planes), DC_OK);
    const double deviation = 2.9;
    ck_assert_double_eq_tol(values[23][5] / values[20][5], exp(-9 / (2 * deviation * deviation)), 1e-5);
    ck_assert_double_eq_tol(values[20][0],
                            2 * exp(-1 / (2 * deviation * deviation)) / (2 * M_PI * deviation * deviation), 5e-4);
    ck_assert(values[28][9] > 0 && values[29][9] == 0 && values[28][10] == 0);
}
END_TEST

/* Wider than the kernel's strips. */
START_TEST(an_image_at_its_own_size_is_unchanged) {
    enum { WIDE = 1100, LOW = 3 };
    dc_image image = wavy_image(WIDE, LOW, 1);
    image.channels = _i ? 3 : 1;
    static float values[3 * LOW * WIDE];
    dc_planes out = {.values = values, .width = WIDE, .height = LOW, .channels = image.channels};
    dc_view view = {.image = &image, .x = {.per_column = 1, .high = WIDE}, .y = {.per_row = 1, .high = LOW}};
    dc_resample(&view, out, dc_whole(out));
    for (int i = 0; i < LOW * WIDE * image.channels; i++)
        ck_assert(lrintf(255 * values[i % image.channels * LOW * WIDE + i / image.channels]) == image.pixels[i]);
    dc_image_free(&image);
}
END_TEST

START_TEST(bad_images_are_named_once_until_they_are_most) {
    dc_list list = make_images(6);
    for (int bad = 1; bad <= 4; bad++) {
        test_write_text(list.items[bad].path, "not an image");
        dc_diagnostics *diagnostics = dc_diagnostics_create();
        dc_loader *loader = loader_of(&list, (dc_augmentation){.mixing = DC_MOSAIC}, 1, WIDTH);
        for (int again = 0; again < 2; again++)
            ck_assert_int_eq(fill(loader, 2, &first, diagnostics), bad <= 3 ? DC_OK : DC_INVALID);
        ck_assert_int_eq(dc_diagnostics_count(diagnostics, DC_WARNING), bad);
        ck_assert_int_eq(dc_diagnostics_count(diagnostics, DC_ERROR), bad > 3);
        ck_assert_int_eq(dc_loader_counts(loader).skipped, bad);
        if (bad == 1) ck_assert_str_eq(dc_diagnostics_at(diagnostics, 0)->file, "1_dog.png");
        if (bad <= 3) ck_assert(isfinite(mean_difference((float *)first.images, (float *)second.images, FLOATS)));
        dc_loader_destroy(loader);
        dc_diagnostics_destroy(diagnostics);
    }
    dc_list_free(&list);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("loader");
    TCase *tests = tcase_create("loader");
    suite_add_tcase(suite, tests);
    test_use_fresh_folders(tests);
    tcase_set_timeout(tests, 120);
    tcase_add_test(tests, samples_depend_on_the_seed_alone);
    tcase_add_loop_test(tests, boxes_stay_on_their_objects, 0, sizeof geometries / sizeof *geometries);
    tcase_add_test(tests, a_larger_size_decodes_more_pixels);
    tcase_add_test(tests, noise_has_the_mean_of_half_a_gaussian);
    tcase_add_test(tests, blur_spreads_a_dot_as_a_gaussian);
    tcase_add_loop_test(tests, an_image_at_its_own_size_is_unchanged, 0, 2);
    tcase_add_test(tests, bad_images_are_named_once_until_they_are_most);
    return suite;
}
