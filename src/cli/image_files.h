/* The images that predict is given, and the files that it writes for each. */
#ifndef DC_CLI_IMAGE_FILES_H
#define DC_CLI_IMAGE_FILES_H

#include "train/predictor.h"

/* A folder stands for the images directly in it, by name. End with cli_image_list_free. */
dc_list cli_list_images(int count, const char **args);
void cli_image_list_free(dc_list *list);

typedef struct cli_image_outputs {
    const char *drawings, *labels; /* folders; null for none */
    bool replace_labels;
    const dc_list *names;
    dc_diagnostics *diagnostics;
} cli_image_outputs;

/* Makes the folders, and refuses if a file would replace one that it should not. */
dc_status cli_prepare_outputs(const cli_image_outputs *outputs, const dc_list *images);
dc_status cli_write_outputs(const cli_image_outputs *outputs, const dc_prediction *prediction);

/* A box in pixels, cut to its image. */
typedef struct cli_edges {
    float left, top, right, bottom;
} cli_edges;
cli_edges cli_edges_of(const dc_prediction *prediction, const dc_detection *box);

#endif
