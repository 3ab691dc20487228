/* Given the same numbers from rand(), our samples are those of AlexeyAB's Darknet. DARKCONV_TEST_LIBRARY names another
 * build to compare with: only one with OpenCV has mosaics and blur. */
#include "data/images/augment.h"
#include "data/images/fit.h"
#include "images/fixture.h"

#include <darknet.h>
#include <dlfcn.h>

enum { IMAGES = 6, WIDTH = 64, HEIGHT = 48, FLOATS = 3 * WIDTH * HEIGHT, BOXES = 4, SAMPLES = 60 };

static void *darknet;
static bool has_opencv;

static void run_stock(load_args args) {
    pthread_t (*start)(load_args) = dlsym(darknet, "load_data_in_thread");
    pthread_join(start(args), NULL);
}

static void free_matrix_of_one(matrix rows) {
    free(rows.vals[0]);
    free(rows.vals);
}

static int next_rand(void *unused) {
    (void)unused;
    return rand();
}

static load_args args_for(const dc_augmentation *how, char **paths, int height) {
    static char *labels[] = {"cat", "dog", "bird"};
    return (load_args){.type = how->detector ? DETECTION_DATA : CLASSIFICATION_DATA,
                       .paths = paths,
                       .labels = labels,
                       .m = IMAGES,
                       .n = 1,
                       .w = WIDTH,
                       .h = height,
                       .c = 3,
                       .classes = 3,
                       .num_boxes = BOXES,
                       .truth_size = DC_TRUTH_BOX_FLOATS,
                       .flip = how->flip,
                       .hue = how->hue,
                       .saturation = how->saturation,
                       .exposure = how->exposure,
                       .jitter = how->jitter,
                       .resize = how->resize,
                       .letter_box = how->letter_box,
                       .mixup = (int)how->mixing,
                       .mosaic_bound = how->mosaic_bound,
                       .blur = how->blur,
                       .min = how->min_crop,
                       .max = how->max_crop,
                       .angle = how->angle,
                       .aspect = how->aspect,
                       .label_smooth_eps = how->label_smoothing};
}

static void expect_same_truth(const dc_augmentation *how, const float *ours, const float *stocks) {
    if (!how->detector) ck_assert_double_lt(largest_difference(ours, stocks, 3), 1e-5);
    for (int i = 0; how->detector && i < BOXES; i++, ours += DC_TRUTH_BOX_FLOATS, stocks += DC_TRUTH_BOX_FLOATS) {
        ck_assert_double_lt(largest_difference(ours, stocks, stocks[0] == 0 ? 1 : 5), 1e-5);
        if (stocks[0] == 0) break;
    }
}

/* Returns the mean difference between the pixels of the sample where that is largest. */
static double compare_samples(dc_augmentation how, int height) {
    how.classes = 3;
    how.max_boxes = BOXES;
    how.without_opencv = !has_opencv;
    dc_list list = make_images(IMAGES);
    char *paths[IMAGES];
    for (int i = 0; i < IMAGES; i++) paths[i] = (char *)list.items[i].path;
    dc_image_set_setup files = {.images = &list, .labels = &animals, .channels = 3};
    dc_image_set *set = dc_image_set_create(&files, how.detector ? 3 : 0);
    double worst = 0;
    for (unsigned seed = 1; seed <= SAMPLES; seed++) {
        data stocks;
        load_args args = args_for(&how, paths, height);
        args.d = &stocks;
        srand(seed);
        run_stock(args);

        static float pixels[3 * WIDTH * WIDTH], truth[BOXES * DC_TRUTH_BOX_FLOATS];
        dc_sample sample = {.draws = {.next = next_rand},
                            .set = set,
                            .index = -1,
                            .truth = truth,
                            .image = {.values = pixels, .width = WIDTH, .height = height, .channels = 3}};
        srand(seed);
        /* Stock first draws a number for a file's name. Without OpenCV it draws none for mixing, which makes up for it.
         */
        if (how.detector && has_opencv) next_rand(NULL);
        ck_assert_int_eq((how.detector ? dc_augment_for_detector : dc_augment_for_classifier)(&how, &sample), DC_OK);
        expect_same_truth(&how, truth, stocks.y.vals[0]);
        /* Not the last row, which stock's resizing sometimes leaves black. */
        double difference = 0;
        for (int at = 0; at < 3 * WIDTH * height; at += WIDTH * height)
            difference += mean_difference(pixels + at, stocks.X.vals[0] + at, WIDTH * (height - 1)) / 3;
        ck_assert(isfinite(difference));
        worst = fmax(worst, difference);
        free_matrix_of_one(stocks.X);
        free_matrix_of_one(stocks.y);
    }
    dc_image_set_destroy(set);
    dc_list_free(&list);
    return worst;
}

#define PLAIN .saturation = 1, .exposure = 1, .flip = true
#define COLOURED .hue = 0.1F, .saturation = 1.5F, .exposure = 1.5F, .flip = true
enum { DETECTORS_IN_ANY_BUILD = 5 };
static const dc_augmentation detectors[] = {
    {.detector = true, PLAIN, .resize = 1},
    {.detector = true, COLOURED, .jitter = 0.3F, .resize = 1},
    {.detector = true, PLAIN, .jitter = 0.1F, .resize = 1.5F},
    {.detector = true, PLAIN, .jitter = 0.2F, .resize = 0.6F},
    {.detector = true, COLOURED, .jitter = 0.2F, .resize = 1, .letter_box = true},
    {.detector = true, COLOURED, .jitter = 0.2F, .resize = 1, .mixing = DC_MIXUP},
    {.detector = true, PLAIN, .jitter = 0.3F, .resize = 1, .mixing = DC_MOSAIC},
    {.detector = true, COLOURED, .jitter = 0.1F, .resize = 1.5F, .mixing = DC_MOSAIC, .mosaic_bound = true},
    {.detector = true, PLAIN, .jitter = 0.2F, .resize = 1, .blur = 1},
    {.detector = true, PLAIN, .jitter = 0.2F, .resize = 1, .blur = 9, .mixing = DC_MOSAIC},
};

/* OpenCV works in bytes, and keeps the hue in steps of two degrees. */
START_TEST(detector_samples) { ck_assert_double_lt(compare_samples(detectors[_i], HEIGHT), has_opencv ? 8e-3 : 1e-5); }
END_TEST

enum { CLASSIFIERS_IN_ANY_BUILD = 6 };
static const dc_augmentation classifiers[] = {
    {PLAIN, .min_crop = 64, .max_crop = 128, .aspect = 1},
    {COLOURED, .min_crop = 50, .max_crop = 90, .aspect = 0.75F, .angle = 20, .label_smoothing = 0.1F},
    {PLAIN, .min_crop = 64, .max_crop = 80, .aspect = 1, .mixing = DC_MIXUP},
    {PLAIN, .min_crop = 64, .max_crop = 80, .aspect = 1, .mixing = DC_CUTMIX},
    {PLAIN, .min_crop = 64, .max_crop = 80, .aspect = 1, .angle = 7, .mixing = DC_MOSAIC},
    {COLOURED, .min_crop = 64, .max_crop = 80, .aspect = 1, .mixing = DC_CUTMIX_OR_MOSAIC, .label_smoothing = 0.1F},
    {PLAIN, .min_crop = 64, .max_crop = 80, .aspect = 1, .blur = 1},
};

START_TEST(classifier_samples) {
    ck_assert_double_lt(compare_samples(classifiers[_i], WIDTH), classifiers[_i].blur ? 4e-3 : 1e-5);
}
END_TEST

/* Stock resamples twice here, and we once. */
START_TEST(oblong_classifier_samples) { ck_assert_double_lt(compare_samples(classifiers[0], HEIGHT), 4e-3); }
END_TEST

/* Among these sizes are some at which stock's last row is black. */
START_TEST(images_are_fitted_alike) {
    image (*resize_min)(image, int) = dlsym(darknet, "resize_min");
    image (*crop)(image, int, int, int, int) = dlsym(darknet, "crop_image");
    int black_rows = 0;
    for (int i = 0; i < 60; i++) {
        save_wavy_image("image.png", 10 + i * 37 % 150, 40 + i, i);
        dc_fit fit = (dc_fit)_i;
        image original, stocks;
        run_stock((load_args){.type = fit == DC_FIT_LETTERBOX ? LETTERBOX_DATA : IMAGE_DATA,
                              .path = "image.png",
                              .w = WIDTH,
                              .h = HEIGHT,
                              .c = 3,
                              .im = &original,
                              .resized = &stocks});
        if (fit == DC_FIT_CENTRE_CROP) {
            image resized = resize_min(original, WIDTH);
            free(stocks.data);
            stocks = crop(resized, (resized.w - WIDTH) / 2, (resized.h - HEIGHT) / 2, WIDTH, HEIGHT);
            if (resized.data != original.data) free(resized.data);
        }
        dc_image source;
        ck_assert_int_eq(dc_image_load("image.png", &(dc_decode_options){.channels = 3}, &source), DC_IMAGE_FINE);
        static float ours[FLOATS];
        dc_image_fit(&source, fit, (dc_planes){.values = ours, .width = WIDTH, .height = HEIGHT, .channels = 3});
        ck_assert_double_lt(largest_difference(ours, stocks.data, FLOATS), 1e-5);
        black_rows += stocks.data[FLOATS - 1] < 1e-3;
        dc_image_free(&source);
        free(original.data);
        free(stocks.data);
    }
    if (_i == DC_FIT_STRETCH) ck_assert_int_gt(black_rows, 0);
}
END_TEST

Suite *test_suite(void) {
    const char *other = getenv("DARKCONV_TEST_LIBRARY");
    darknet = dlopen(other ? other : DARKNET_LIBRARY, RTLD_NOW);
    if (!darknet) test_skip(dlerror());
    has_opencv = dlsym(darknet, "load_image_mat_cv");
    Suite *suite = suite_create("images and stock");
    TCase *tests = tcase_create("stock");
    suite_add_tcase(suite, tests);
    test_use_fresh_folders(tests);
    tcase_set_timeout(tests, 120);
    tcase_add_loop_test(tests, detector_samples, 0,
                        has_opencv ? sizeof detectors / sizeof *detectors : DETECTORS_IN_ANY_BUILD);
    tcase_add_loop_test(tests, classifier_samples, 0,
                        has_opencv ? sizeof classifiers / sizeof *classifiers : CLASSIFIERS_IN_ANY_BUILD);
    tcase_add_test(tests, oblong_classifier_samples);
    tcase_add_loop_test(tests, images_are_fitted_alike, DC_FIT_STRETCH, DC_FIT_CENTRE_CROP + 1);
    return suite;
}
