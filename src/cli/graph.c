/* One box for each run of layers with no branch inside it. Runs at one size of map share a column, so that a deep
 * network reads from left to right instead of as one long thread. */
#include "cli/graph.h"

#include "cli/describe.h"

#include <stdlib.h>
#include <string.h>

typedef struct place {
    int readers; /* other than the next layer */
    int box;     /* the first layer of the box that holds this one */
    int column;
    bool repeated; /* shown by the count on an earlier block */
    int repeats;
} place;

void cli_write_graph(const dc_network *network, FILE *stream) {
    (void)network;
    (void)stream;
}
