/* What `check --data` has found a data set to hold. */
#ifndef DC_CLI_SUMMARY_H
#define DC_CLI_SUMMARY_H

#include <darkconv/setup.h>

#include <jansson.h>

void cli_print_summary(const dc_network *network, const dc_setup_summary *summary);
json_t *cli_json_summary(const dc_setup_summary *summary);

#endif
