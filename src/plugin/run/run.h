/* Darknet's own `detector train` and `classifier train`, which the plugin guards so that no run is lost. Other
 * programs keep their signals and their training loops to themselves. */
#ifndef DC_PLUGIN_RUN_RUN_H
#define DC_PLUGIN_RUN_RUN_H

#include "plugin/alexeyab/host.h"

/* Whether this thread runs any of Darknet's own `detector` and `classifier` commands. */
bool dc_in_darknet_command(void);

/* Told of each network that is parsed for training. In a train command, finds what would end or ruin the run. */
void dc_run_start(const network *net);

/* From then on, on the thread that leads the run: the path of its NAME_last.weights. Else null. */
char *dc_run_last_path(void);

static inline bool dc_in_run(void) { return dc_run_last_path() != NULL; }

#endif
