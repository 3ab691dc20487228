/* Saving a training run so that it is never lost: a folder that is known to work before the first iteration, weights
 * that are finite, and a stop that waits for the iteration to end. Nothing here prints or sets a signal's handler. */
#ifndef DC_TRAIN_CHECKPOINT_H
#define DC_TRAIN_CHECKPOINT_H

#include "base/atomic_file.h"

/* For the message when training has made a weight NaN or infinite. */
#define DC_DIVERGENCE_CAUSES                                                                                           \
    "The likely causes are a learning_rate that is too high, a burn_in that is too short, a very small batch, and "    \
    "wrong labels, which `darkconv check FILE.cfg --data FILE.data` looks for"

bool dc_all_finite(const float *values, size_t count);

/* "FOLDER/NAME_KIND.weights", to free(); null when out of memory. Darknet's kinds are last, best and final. */
char *dc_checkpoint_path(const char *folder, const char *name, const char *kind);

/* Makes the folder and its parents if they are missing, and sets *created. Then finds out whether the `last` and
 * `final` files can be saved, without changing them. DC_NO_MEMORY, or DC_IO_ERROR with errno set. */
dc_status dc_checkpoint_prepare(const char *folder, const char *name, bool *created);

/* A .weights file being saved. It replaces the previous one only when it is whole and finite. */
typedef struct dc_checkpoint {
    dc_atomic_file file;
    size_t bytes;
    bool finite; /* so far */
} dc_checkpoint;

/* Failures are DC_IO_ERROR, with errno set, and leave nothing to abort. Write whole values at a time. */
dc_status dc_checkpoint_open(dc_checkpoint *checkpoint, const char *path);
dc_status dc_checkpoint_write(dc_checkpoint *checkpoint, const void *bytes, size_t size);
/* Also DC_INVALID, if a value was not finite and that is not allowed. */
dc_status dc_checkpoint_commit(dc_checkpoint *checkpoint, bool allow_non_finite);
void dc_checkpoint_abort(dc_checkpoint *checkpoint);

/* For a program's handler of SIGINT and SIGTERM, in which it is safe. The first call only notes the signal. A second
 * ends the process as dc_stop_now() does: at once or, so that no temporary file remains, when a checkpoint that is
 * being written has been dropped. */
void dc_stop_request(int signal_number);

/* The first signal that was noted, or 0. Ask after each iteration, then save and call dc_stop_now(). */
int dc_stop_requested(void);

/* Dies of the signal, so that a shell that runs the program stops too. Flushes no stream. */
_Noreturn void dc_stop_now(int signal_number);

#endif
