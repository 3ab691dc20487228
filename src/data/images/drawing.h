/* Boxes and names, drawn on an image of three channels. Whatever lies outside it is left out. */
#ifndef DC_DATA_IMAGES_DRAWING_H
#define DC_DATA_IMAGES_DRAWING_H

#include "data/images/resample.h"

/* The lines and the letters grow with the image. Each class has a colour of its own. */
void dc_draw_frame(dc_image *image, dc_rectangle box, int class_index);

/* Text on the class's colour, above (left, top) if there is room, and else below. The font has ASCII alone. */
void dc_draw_caption(dc_image *image, int left, int top, const char *text, int class_index);

#endif
