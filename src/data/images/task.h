/* What a network does with an image: it is a detector if it has a head, and else a classifier. */
#ifndef DC_DATA_IMAGES_TASK_H
#define DC_DATA_IMAGES_TASK_H

#include <darkconv/network.h>

/* The head whose keys Darknet takes for the whole detector; null in a classifier. */
const dc_layer *dc_last_detection_head(const dc_network *network);

/* The layer whose output is a classifier's answer: the last one that is no [cost]. */
const dc_layer *dc_answer_layer(const dc_network *network);

/* DC_UNSUPPORTED, naming the line, unless it takes grey or colour images and its outputs are ones that we can read. */
dc_status dc_check_image_input(const dc_network *network, dc_diagnostics *diagnostics);

#endif
