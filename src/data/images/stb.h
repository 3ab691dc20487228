/* The formats that stb_image reads and writes for us. */
#ifndef DC_DATA_IMAGES_STB_H
#define DC_DATA_IMAGES_STB_H

#include "data/images/image.h"

#include <stdio.h>

/* PNG, BMP, PNM, or a JPEG that libjpeg cannot give as RGB. */
dc_image_fault dc_stb_decode(const unsigned char *bytes, size_t size, int channels, dc_image *image);

/* False if it cannot be encoded. A failed write shows in the stream. */
bool dc_stb_write_png(const dc_image *image, FILE *stream);

#endif
