/* Short descriptions for people, shared by the table and the picture. Each returns a string to free(). */
#ifndef DC_CLI_DESCRIBE_H
#define DC_CLI_DESCRIBE_H

#include "cli/cli.h"

/* "3x3/2", with any dilation, groups and blur; "" for a layer with no window. */
char *cli_describe_window(const dc_layer *layer);
/* What else tells this layer from others of its type, such as "bn leaky" or "12, 7". */
char *cli_describe_options(const dc_layer *layer);
/* "18.4K": three digits, and a power of 1000. */
char *cli_describe_count(double count);

#endif
