/* What the loader's hooks need to know of the host. */
#ifndef DC_PLUGIN_LOADER_HOST_IMAGES_H
#define DC_PLUGIN_LOADER_HOST_IMAGES_H

#include "data/images/image.h"

#include <pthread.h>

/* False under DARKCONV=off or DARKCONV_LOADER=off. */
bool dc_loader_enabled(void);

bool dc_host_has_opencv(void);
/* Whether the network runs on a GPU, and so leaves the cores to the loader. */
bool dc_host_uses_gpu(void);

/* Has the host decode a format that we do not. False if it cannot either. */
bool dc_host_decode(const char *path, int channels, dc_image *out);

/* A thread for the host to join. */
pthread_t dc_start_thread(void *(*work)(void *), void *argument);

/* Counts images for a line at the program's exit. */
void dc_count_skipped_images(int count);

#endif
