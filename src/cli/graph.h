/* A picture of a network, in Graphviz's DOT language. */
#ifndef DC_CLI_GRAPH_H
#define DC_CLI_GRAPH_H

#include <darkconv/network.h>

void cli_write_graph(const dc_network *network, FILE *stream);

#endif
