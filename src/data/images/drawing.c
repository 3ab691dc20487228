#include "data/images/drawing.h"

#include "base/integers.h"

#include <stb_easy_font.h>
#include <string.h>

typedef unsigned char colour[3];

/* Light enough for black letters. */
static const unsigned char *colour_of(int class_index) {
    static const colour palette[] = {{255, 196, 0},   {0, 220, 255},   {255, 110, 180}, {110, 240, 90},
                                     {255, 130, 60},  {180, 150, 255}, {0, 230, 180},   {255, 240, 130},
                                     {120, 170, 255}, {255, 100, 100}, {200, 230, 0},   {230, 230, 230}};
    return palette[(size_t)class_index % (sizeof palette / sizeof *palette)];
}

/* The side of one of the font's dots, and the width of a line. */
static int dot_of(const dc_image *image) { return (int)dc_max(image->width, image->height) / 500 + 1; }

static void fill(dc_image *image, int left, int top, int right, int bottom, const unsigned char *paint) {
    for (ptrdiff_t y = dc_max(top, 0); y < dc_min(bottom, image->height); y++)
        for (ptrdiff_t x = dc_max(left, 0); x < dc_min(right, image->width); x++)
            memcpy(image->pixels + (y * image->width + x) * 3, paint, sizeof(colour));
}

void dc_draw_frame(dc_image *image, dc_rectangle box, int class_index) {
    const unsigned char *paint = colour_of(class_index);
    int line = dot_of(image), right = box.left + box.width, bottom = box.top + box.height;
    fill(image, box.left, box.top, right, box.top + line, paint);
    fill(image, box.left, bottom - line, right, bottom, paint);
    fill(image, box.left, box.top, box.left + line, bottom, paint);
    fill(image, right - line, box.top, right, bottom, paint);
}

void dc_draw_caption(dc_image *image, int left, int top, const char *text, int class_index) {
    enum { MOST_LETTERS = 64, STROKES_PER_LETTER = 16, MARGIN = 2, LINE_HEIGHT = 12 };
    char letters[MOST_LETTERS + 1] = "";
    for (int i = 0; i < MOST_LETTERS && text[i]; i++)
        letters[i] = (char)(text[i] >= ' ' && text[i] <= '~' ? text[i] : '?');
    int dot = dot_of(image), width = (stb_easy_font_width(letters) + 2 * MARGIN) * dot, height = LINE_HEIGHT * dot;
    left = (int)dc_max(dc_min(left, image->width - width), 0);
    if (top >= height) top -= height;
    fill(image, left, top, left + width, top + height, colour_of(class_index));

    /* A stroke is a rectangle: four corners of x, y and two more values. */
    float strokes[MOST_LETTERS * STROKES_PER_LETTER][4][4];
    int count = stb_easy_font_print(MARGIN, MARGIN, letters, NULL, strokes, sizeof strokes);
    for (int i = 0; i < count; i++) {
        const float *first = strokes[i][0], *opposite = strokes[i][2];
        fill(image, left + (int)first[0] * dot, top + (int)first[1] * dot, left + (int)opposite[0] * dot,
             top + (int)opposite[1] * dot, (colour){0, 0, 0});
    }
}
