/* NAME_last.state: all that a run needs to go on exactly as if it had not stopped. It has its own copy of the weights,
 * so that a kill between the writing of two files cannot leave them out of step.
 *
 * Version 1, little-endian: dc_state_header; the history's dc_records; for each of each layer's dc_tensors, those of
 * its dc_arrays that exist; the moving average; and a 64-bit checksum of all that. */
#ifndef DC_TRAIN_STATE_H
#define DC_TRAIN_STATE_H

#include "train/history.h"

#include <darkconv/engine.h>

typedef struct dc_state_header {
    char magic[8];
    uint32_t version, records;
    uint64_t floats;
    uint64_t seed;
    uint64_t start; /* dc_checksum_of_file of the weights that the run began with; 0 for none */
    uint64_t seen;  /* images */
    uint64_t seen_at_save_before;
} dc_state_header;

/* What is not in the engine. */
typedef struct dc_state {
    dc_state_header header;
    dc_history history;
    float *average; /* see average.h */
} dc_state;

/* These fail with a diagnostic. The engine must have been planned for training. */
dc_status dc_state_save(const char *path, dc_engine *engine, dc_state *state, dc_diagnostics *diagnostics);
dc_status dc_state_read_header(const char *path, dc_diagnostics *diagnostics, dc_state_header *out);
/* After a failure, the engine's parameters are of no use. */
dc_status dc_state_load(const char *path, dc_engine *engine, dc_state *state, dc_diagnostics *diagnostics);

/* Whether none of the engine's parameters, or of their momentum, is NaN or infinite. */
bool dc_state_is_finite(dc_engine *engine);

/* 0 if it cannot be read. */
uint64_t dc_checksum_of_file(const char *path);

#endif
