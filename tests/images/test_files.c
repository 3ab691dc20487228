/* Probing and decoding: every format, every rotation, and files that are cut or damaged. */
#include "base/random.h"
#include "images/fixture.h"

#include <stdlib.h>
#include <sys/stat.h>

typedef struct file {
    unsigned char bytes[1 << 16];
    size_t size;
} file;

static void append(file *to, const void *bytes, size_t size) {
    memcpy(to->bytes + to->size, bytes, size);
    to->size += size;
}
#define APPEND(to, text) append(to, text, sizeof(text) - 1)

static void write_file(const file *from, size_t size) {
    FILE *stream = fopen("image", "wb");
    ck_assert(stream && fwrite(from->bytes, 1, size, stream) == size && fclose(stream) == 0);
}

enum { WIDTH = 48, HEIGHT = 32 };
static const char *const formats[] = {"JPEG", "PNG", "PNM", "BMP"};

static void encode(const char *format, file *out) {
    dc_image image = wavy_image(WIDTH, HEIGHT, 1);
    out->size = 0;
    if (strcmp(format, "PNM") == 0) {
        APPEND(out, "P6\n# a comment\n48 32\n255\n");
        append(out, image.pixels, dc_image_bytes(&image));
    } else if (strcmp(format, "BMP") == 0) {
        static const unsigned char header[54] = {
            'B', 'M', [10] = 54, [14] = 40, [18] = WIDTH, [22] = HEIGHT, [26] = 1, [28] = 24};
        append(out, header, sizeof header);
        for (int y = HEIGHT - 1; y >= 0; y--)
            for (int i = 0; i < 3 * WIDTH; i++) append(out, image.pixels + 3 * WIDTH * y + i / 3 * 3 + 2 - i % 3, 1);
    } else {
        const char *path = strcmp(format, "PNG") == 0 ? "saved.png" : "saved.jpg";
        ck_assert_int_eq(dc_image_save(&image, path), DC_OK);
        FILE *stream = fopen(path, "rb");
        ck_assert(stream);
        out->size = fread(out->bytes, 1, sizeof out->bytes, stream);
        fclose(stream);
    }
    dc_image_free(&image);
}

static dc_image_fault load(dc_decode_options options, dc_image *image) {
    return dc_image_load("image", &options, image);
}

static void expect_fault(const char *path, dc_image_fault fault) {
    dc_image image;
    ck_assert_int_eq(dc_image_probe(path, &(dc_image_info){0}), fault);
    ck_assert_int_eq(dc_image_load(path, &(dc_decode_options){.channels = 3}, &image), fault);
    ck_assert_ptr_null(image.pixels);
}

START_TEST(each_format_is_known_by_its_content) {
    static file whole;
    encode(formats[_i], &whole);
    APPEND(&whole, "what a phone appends");
    write_file(&whole, whole.size);
    dc_image_info info;
    ck_assert_int_eq(dc_image_probe("image", &info), DC_IMAGE_FINE);
    ck_assert_str_eq(info.format, formats[_i]);
    ck_assert(info.width == WIDTH && info.height == HEIGHT && info.orientation == 1);
    dc_image colour, grey, expected = wavy_image(WIDTH, HEIGHT, 1);
    ck_assert_int_eq(load((dc_decode_options){.channels = 3}, &colour), DC_IMAGE_FINE);
    ck_assert_int_eq(load((dc_decode_options){.channels = 1}, &grey), DC_IMAGE_FINE);
    int loss = _i == 0 ? 8 : 0;
    for (int i = 0; i < WIDTH * HEIGHT; i++) {
        const unsigned char *rgb = expected.pixels + 3 * i;
        for (int c = 0; c < 3; c++) ck_assert(abs(colour.pixels[3 * i + c] - rgb[c]) <= loss);
        ck_assert(abs(grey.pixels[i] - (299 * rgb[0] + 587 * rgb[1] + 114 * rgb[2]) / 1000) <= loss + 1);
    }
    dc_image_free(&colour);
    dc_image_free(&grey);
    dc_image_free(&expected);
}
END_TEST

START_TEST(a_cut_file_is_never_taken) {
    static file whole;
    encode(formats[_i], &whole);
    for (size_t size = 4; size < whole.size - 3; size += size < 40 ? 1 : 53) {
        write_file(&whole, size);
        expect_fault("image", DC_IMAGE_CUT);
    }
}
END_TEST

START_TEST(damage_gives_an_image_or_a_fault) {
    static file whole, damaged;
    encode(formats[_i], &whole);
    uint64_t state = 1;
    int faults = 0;
    for (int i = 0; i < 150; i++) {
        damaged = whole;
        damaged.bytes[dc_random_between(&state, 0, i % 2 ? 30 : (int)whole.size - 1)] ^= 1 << i % 8;
        write_file(&damaged, damaged.size);
        dc_image image;
        dc_image_fault fault = load((dc_decode_options){.channels = 3}, &image);
        ck_assert((fault == DC_IMAGE_FINE) == (image.pixels != NULL));
        faults += fault != DC_IMAGE_FINE;
        dc_image_free(&image);
    }
    ck_assert_int_gt(faults, 0);
}
END_TEST

START_TEST(a_jpeg_that_lacks_its_middle_is_damaged) {
    static file whole;
    encode("JPEG", &whole);
    whole.size -= 200;
    APPEND(&whole, "\xff\xd9");
    write_file(&whole, whole.size);
    ck_assert_int_eq(load((dc_decode_options){.channels = 3}, &(dc_image){0}), DC_IMAGE_DAMAGED);
}
END_TEST

START_TEST(other_files_are_refused_with_the_cause) {
    expect_fault("missing", DC_IMAGE_UNREADABLE);
    ck_assert_str_eq(dc_image_fault_text(dc_image_probe("missing", &(dc_image_info){0})), "does not exist");
    expect_fault(".", DC_IMAGE_NOT_AN_IMAGE);
    ck_assert_int_eq(mkfifo("pipe", 0600), 0);
    expect_fault("pipe", DC_IMAGE_NOT_AN_IMAGE);
    static const struct {
        const char *text;
        dc_image_fault fault;
    } cases[] = {{"", DC_IMAGE_EMPTY},
                 {"<html>Not found</html>", DC_IMAGE_NOT_AN_IMAGE},
                 {"BMW and other makes of cars, in a list", DC_IMAGE_NOT_AN_IMAGE},
                 {"RIFF....WEBPVP8 ", DC_IMAGE_OTHER_FORMAT},
                 {"P5 1 1 65535\nxx", DC_IMAGE_OTHER_FORMAT},
                 {"P6 0 0 255\n", DC_IMAGE_DAMAGED},
                 {"P6 99999999999999 70000 255\n", DC_IMAGE_TOO_LARGE}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        test_write_text("image", cases[i].text);
        expect_fault("image", cases[i].fault);
    }
}
END_TEST

static void write_turned_jpeg(unsigned char orientation, bool little_endian) {
    static file plain, turned;
    encode("JPEG", &plain);
    turned.size = 0;
    APPEND(&turned, "\xff\xd8\xff\xe1\x00\x22"
                    "Exif\0\0");
    if (little_endian)
        APPEND(&turned, "II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0");
    else
        APPEND(&turned, "MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0");
    append(&turned, &orientation, 1);
    append(&turned, "\0\0\0\0\0\0\0", little_endian ? 7 : 6);
    append(&turned, plain.bytes + 2, plain.size - 2);
    write_file(&turned, turned.size);
}

/* For each orientation, the stored corners that show at the upper left and the upper right. 0 and 1 are the upper two
 * from the left, and 2 and 3 the lower. */
START_TEST(exif_turns_a_jpeg_upright) {
    static const int corners[9][2] = {[1] = {0, 1}, {1, 0}, {3, 2}, {2, 3}, {0, 2}, {2, 0}, {3, 1}, {1, 3}};
    write_turned_jpeg((unsigned char)_i, _i % 2);
    dc_image stored, upright;
    ck_assert_int_eq(load((dc_decode_options){.channels = 3, .ignore_exif = true}, &stored), DC_IMAGE_FINE);
    ck_assert_int_eq(load((dc_decode_options){.channels = 3}, &upright), DC_IMAGE_FINE);
    ck_assert_int_eq(stored.width, WIDTH);
    ck_assert_int_eq(upright.full_width, _i >= 5 ? HEIGHT : WIDTH);
    for (int side = 0; side < 2; side++) {
        int corner = corners[_i][side], at = corner / 2 * (HEIGHT - 1) * WIDTH + corner % 2 * (WIDTH - 1);
        ck_assert_mem_eq(upright.pixels + 3 * side * (upright.width - 1), stored.pixels + 3 * at, 3);
    }
    dc_image_free(&stored);
    dc_image_free(&upright);
}
END_TEST

START_TEST(a_reduced_scale_leaves_the_pixels_that_are_wanted) {
    write_turned_jpeg(6, true); /* upright, it is 32 wide and 48 high */
    static const int cases[][3] = {{4, 6, 4}, {4, 7, 8}, {16, 24, 16}, {17, 24, 32}, {0, 0, 32}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        dc_image image;
        dc_decode_options options = {.channels = 3, .least_width = cases[i][0], .least_height = cases[i][1]};
        ck_assert_int_eq(load(options, &image), DC_IMAGE_FINE);
        ck_assert_int_eq(image.width, cases[i][2]);
        ck_assert(image.full_width == HEIGHT && image.full_height == WIDTH);
        dc_image_free(&image);
    }
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("image files");
    TCase *tests = tcase_create("files");
    suite_add_tcase(suite, tests);
    test_use_fresh_folders(tests);
    tcase_set_timeout(tests, 120);
    tcase_add_loop_test(tests, each_format_is_known_by_its_content, 0, 4);
    tcase_add_loop_test(tests, a_cut_file_is_never_taken, 0, 4);
    tcase_add_loop_test(tests, damage_gives_an_image_or_a_fault, 0, 4);
    tcase_add_test(tests, a_jpeg_that_lacks_its_middle_is_damaged);
    tcase_add_test(tests, other_files_are_refused_with_the_cause);
    tcase_add_loop_test(tests, exif_turns_a_jpeg_upright, 1, 9);
    tcase_add_test(tests, a_reduced_scale_leaves_the_pixels_that_are_wanted);
    return suite;
}
