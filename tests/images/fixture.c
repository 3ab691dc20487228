#include "images/fixture.h"

#include "base/random.h"

#include <math.h>

const dc_list animals = {.items = (dc_list_item[]){{.text = "cat"}, {.text = "dog"}, {.text = "bird"}}, .count = 3};

dc_image wavy_image(int width, int height, int seed) {
    dc_image image;
    ck_assert(dc_image_create(width, height, 3, &image));
    unsigned char *value = image.pixels;
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++)
            for (int c = 0; c < 3; c++)
                *value++ = (unsigned char)(128 + 60 * sin(x / (5. + c) + seed * c) + 60 * cos(y / (8. - c) + seed));
    return image;
}

void save_wavy_image(const char *path, int width, int height, int seed) {
    dc_image image = wavy_image(width, height, seed);
    ck_assert_int_eq(dc_image_save(&image, path), DC_OK);
    dc_image_free(&image);
}

static void write_boxes(const char *path, int count, uint64_t *state) {
    FILE *stream = fopen(path, "w");
    ck_assert(stream);
    for (int i = 0; i < count; i++) {
        double width = 0.02 + 0.5 * dc_random(state), height = 0.02 + 0.5 * dc_random(state);
        double x = width / 2 + (1 - width) * dc_random(state), y = height / 2 + (1 - height) * dc_random(state);
        fprintf(stream, "%d %f %f %f %f\n", i % 3, x, y, width, height);
    }
    fclose(stream);
}

dc_list make_images(int count) {
    FILE *stream = fopen("list.txt", "w");
    ck_assert(stream);
    uint64_t state = 1;
    for (int i = 0; i < count; i++) {
        char path[32];
        snprintf(path, sizeof path, "%d_%s.png", i, animals.items[i % 3].text);
        save_wavy_image(path, 60 + 23 * (i % 4), 110 - 17 * (i % 5), i);
        fprintf(stream, "%s\n", path);
        snprintf(path, sizeof path, "%d_%s.txt", i, animals.items[i % 3].text);
        write_boxes(path, (i + 1) % 6, &state);
    }
    fclose(stream);
    dc_list list;
    ck_assert_int_eq(dc_image_list_read("list.txt", "", NULL, &list), DC_OK);
    return list;
}

double mean_difference(const float *a, const float *b, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; i++) sum += fabsf(a[i] - b[i]);
    return sum / (double)count;
}

double largest_difference(const float *a, const float *b, size_t count) {
    double largest = 0;
    for (size_t i = 0; i < count; i++) largest = isnan(a[i] - b[i]) ? INFINITY : fmax(largest, fabsf(a[i] - b[i]));
    return largest;
}
