/* The files that Darknet reads and writes. A program that looks up load_network() or save_weights() in the library, as
 * darknet.py does, passes any hook on them by; so we watch fopen(), fclose() and Darknet's line reader, which nobody
 * passes. */
#ifndef DC_PLUGIN_FILES_H
#define DC_PLUGIN_FILES_H

#include <darkconv/setup.h>
#include <darkconv/weights.h>
#include <stdbool.h>
#include <stdio.h>

/* files.c: says that the next text file that this thread reads is a cfg, whatever it looks like. */
void dc_expect_cfg(void);
/* Says that the next file that this thread writes is weights, whatever its name. */
void dc_expect_save(void);
/* Says that the next binary file that this thread reads is weights that have been checked. Darknet gets `replacement`
 * in its place, unless that is null. */
void dc_expect_checked_weights(FILE *replacement);
/* For a Darknet whose line reader no hook reaches. If `caller` is Darknet and `path` is a .cfg, checks it as
 * dc_check_cfg() does, and then the weights that Darknet opens next. Null for any other file. */
FILE *dc_check_named_cfg(const char *path, const void *caller);

/* checks.c: the cfg that a network was built from, as one block to free(). */
typedef struct dc_cfg_source dc_cfg_source;

/* Reads and checks a cfg; fatal on errors. Returns a stream of the text that Darknet should parse. */
FILE *dc_check_cfg(FILE *stream, const char *path);
/* The cfg that this thread checked last, once; else null. */
dc_cfg_source *dc_take_cfg(void);

typedef struct dc_checked_weights {
    dc_network *network; /* to destroy; null where nothing could be checked */
    dc_weights_fit fit;
} dc_checked_weights;

/* Fatal if the file does not fit. The source may be null. */
dc_checked_weights dc_check_weights(const dc_cfg_source *source, const char *path, dc_weights_options options);
/* The same after Darknet has read `bytes_read` of it, for an unknown number of layers. */
void dc_check_read_weights(const dc_cfg_source *source, const char *path, int64_t bytes_read, bool met_end);

/* Fatal if the data set would end or ruin a run of this network. The source may be null. */
void dc_check_setup(const dc_cfg_source *source, const char *data_path, const dc_setup_options *options);

/* files.c: if this thread has just read the header of unchecked weights that have seen this many images, has them
 * checked when the file is closed. */
void dc_spot_weights(const dc_cfg_source *source, uint64_t seen);

/* Each host defines this: how it reads a cfg. */
extern const dc_host dc_plugin_host;

/* saving.c: a stream that replaces `path` only when it is closed whole; fatal if it cannot be. */
FILE *dc_open_for_saving(const char *path);
/* Says that this thread is one of Darknet's train commands, which never saves NaN, and how far it has come. */
void dc_note_iteration(int iteration);
/* Ends a run whose weights are not finite, in place of saving them to `path`. */
_Noreturn void dc_stop_diverged(const char *path);

#endif
