/* Images and lists for the loader's tests. */
#ifndef DC_TEST_IMAGES_FIXTURE_H
#define DC_TEST_IMAGES_FIXTURE_H

#include "data/files/lists.h"
#include "data/images/image.h"
#include "support/folder.h"
#include "support/support.h"

/* Waves of colour, some 40 pixels long, which differ with the seed. */
dc_image wavy_image(int width, int height, int seed);
void save_wavy_image(const char *path, int width, int height, int seed);

/* Writes "0_cat.png", "1_dog.png", "2_bird.png", "3_cat.png"... of several sizes, each with a label file of boxes of
 * three classes, and reads their list. */
dc_list make_images(int count);
extern const dc_list animals;

double mean_difference(const float *a, const float *b, size_t count);
double largest_difference(const float *a, const float *b, size_t count);

#endif
