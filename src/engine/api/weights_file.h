/* Reading a .weights file into the descriptions' arrays, and writing one from them. */
#ifndef DC_ENGINE_API_WEIGHTS_FILE_H
#define DC_ENGINE_API_WEIGHTS_FILE_H

#include "engine/description.h"

#include <darkconv/engine.h>

/* A network's tensors and where they live. */
typedef struct dc_stored_model {
    const dc_network *network;
    const dc_description *layers;
    uint64_t seed; /* for the tensors that a file does not fill */
} dc_stored_model;

/* Sets every tensor: from the file, or else to its starting values. The file is checked before any is touched.
 * `seen` gets the header's count, or 0 where the file only starts a new training. */
dc_status dc_read_weights_file(const dc_stored_model *model, const char *path, dc_weights_use use,
                               dc_diagnostics *diagnostics, uint64_t *seen);

dc_status dc_write_weights_file(const dc_stored_model *model, const char *path, uint64_t seen,
                                dc_diagnostics *diagnostics);

#endif
