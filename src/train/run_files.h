/* A run's files in the backup folder, and whether they hold a run to go on with. */
#ifndef DC_TRAIN_RUN_FILES_H
#define DC_TRAIN_RUN_FILES_H

#include "train/state.h"

typedef struct dc_run_files {
    char *folder, *name; /* the name is the cfg's, up to its first full stop, as in Darknet */
    char *last, *best, *final, *state, *csv, *chart;
} dc_run_files;

/* Makes the folder, and finds out whether it can be written to. After any result, end with dc_run_files_free. */
dc_status dc_run_files_prepare(const char *folder, const char *cfg, dc_diagnostics *diagnostics, dc_run_files *out);
void dc_run_files_free(dc_run_files *files);

/* The images that a .weights file has been trained on; 0 if it cannot be read. */
uint64_t dc_weights_seen(const char *path);

/* How a run was asked for. */
typedef struct dc_run_start {
    const char *weights; /* may be null */
    bool clear;          /* count from iteration 0, whatever the weights have seen */
    bool restart;        /* replace an earlier run */
    bool has_seed;
    uint64_t seed;
} dc_run_start;

/* Sets *resume, and then *header, if the folder holds a run that was started in the same way, or whose _last.weights
 * is what `start` names. Any other run is replaced only if it has seen `images_in_run`; else DC_INVALID. */
dc_status dc_run_find_earlier(const dc_run_files *files, const dc_run_start *start, uint64_t images_in_run,
                              dc_diagnostics *diagnostics, bool *resume, dc_state_header *header);

/* Writes the CSV file and the chart. A failure is only a warning. */
void dc_run_write_history(const dc_run_files *files, const dc_history *history, const dc_history_titles *titles,
                          dc_diagnostics *diagnostics);

#endif
