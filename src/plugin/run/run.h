/* Darknet's own `detector train` and `classifier train`, which the plugin guards so that no run is lost. Other
 * programs keep their signals and their training loops to themselves. */
#ifndef DC_PLUGIN_RUN_RUN_H
#define DC_PLUGIN_RUN_RUN_H

#include "plugin/alexeyab/host.h"

typedef struct dc_run {
    char *last_path; /* NAME_last.weights in the backup folder */
    bool clears;     /* -clear */
} dc_run;

/* start.c: whether this thread runs any of Darknet's own `detector` and `classifier` commands. */
bool dc_in_darknet_command(void);

/* The run that this thread leads, once its network is built; else null. */
const dc_run *dc_current_run(void);

/* Told of each network that is parsed for training. In a train command, finds what would end the run later. */
void dc_run_start(void);

/* Told when weights have been loaded. */
void dc_run_resume(const network *net, const char *path);

#endif
