/* A training run on the engine, an iteration at a time, with its scoring and its checkpoints. */
#ifndef DC_TRAIN_TRAINER_H
#define DC_TRAIN_TRAINER_H

#include "data/images/loader.h"
#include "train/data_set.h"
#include "train/run_files.h"

typedef struct dc_trainer dc_trainer;

typedef struct dc_trainer_options {
    dc_run_start start; /* its seed is used for a new run, even without has_seed */
    int score_every;    /* iterations; 0 for never, and negative to choose by the lengths of the run and the lists */
    bool ignore_exif;
} dc_trainer_options;

/* Starts a run, or takes up an earlier one. The network and the data must outlast the trainer. */
dc_status dc_trainer_create(const dc_network *network, const dc_data_set *data, const dc_trainer_options *options,
                            dc_diagnostics *diagnostics, dc_trainer **out);
void dc_trainer_destroy(dc_trainer *trainer);

/* Runs one iteration, and then scores and saves if either is due. DC_INVALID if training has diverged. */
dc_status dc_trainer_step(dc_trainer *trainer, dc_diagnostics *diagnostics);

/* Saves what a later run needs to go on, and after the last iteration also the final weights. */
dc_status dc_trainer_save(dc_trainer *trainer, dc_diagnostics *diagnostics);

typedef struct dc_progress {
    dc_record now;         /* of the last iteration */
    const dc_record *best; /* null before the first score; it lasts until the next step */
    int last_iteration, images_per_iteration;
    bool resumed;
    uint64_t seed;
    const char *score_name; /* "mAP" or "top-1" */
    const dc_run_files *files;
    dc_image_set_counts images;
    int skipped_in_scoring;
} dc_progress;
dc_progress dc_trainer_progress(const dc_trainer *trainer);

#endif
