/* The files that Darknet reads and writes. A program that looks up load_network() or save_weights() in the library, as
 * darknet.py does, passes any hook on them by; so we watch fopen() and Darknet's line reader, which nobody passes. */
#ifndef DC_PLUGIN_FILES_H
#define DC_PLUGIN_FILES_H

#include <stdbool.h>
#include <stdio.h>

/* files.c: says that the next text file that this thread reads is a cfg, whatever it looks like. */
void dc_expect_cfg(void);
/* Says that the next file that this thread writes is weights, whatever its name. */
void dc_expect_save(void);
/* Starts, or stops, watching for this thread's next fopen(), which is of the weights if load_network() was given any.
 */
void dc_watch_for_weights(bool watch);
/* The path of that file if it is open now, once; else null. */
const char *dc_weights_being_read(void);

/* checks.c: the cfg that a network was built from, as one block that Darknet can free with a layer. */
typedef struct dc_cfg_source dc_cfg_source;
/* Where both hosts keep it: a field that no layer uses. */
#define DC_CFG_SOURCE(net) ((net)->layers[0].spatial_mean)

/* Reads and checks a cfg; fatal on errors. Returns a stream of the text that Darknet should parse. */
FILE *dc_check_cfg(FILE *stream, const char *path);
/* The cfg that this thread checked last, once; else null. */
dc_cfg_source *dc_take_cfg(void);
/* Fatal if the file does not fit the first `cutoff` layers, or all of them for 0. Does nothing without a source. */
void dc_check_weights(const dc_cfg_source *source, const char *path, int cutoff);

/* Each host defines this: whether an error with this code is one for that host. */
bool dc_host_has_rule(const char *code);

/* saving.c: a stream that replaces `path` only when it is closed whole; fatal if it cannot be. */
FILE *dc_open_for_saving(const char *path);

#endif
