/* What `bench` and `gradcheck` share: their options, and a network's distinct convolutional layers. */
#ifndef DC_CLI_CONVOLUTIONS_H
#define DC_CLI_CONVOLUTIONS_H

#include "block/trial.h"
#include "cli/table.h"

/* --batch, --threads, --isa, --algorithm and --format. */
extern struct poptOption cli_conv_options[];

/* What they say. Both end the program on a bad value. */
dc_options cli_plan_options(void);
cli_format cli_conv_format(void);
int cli_conv_batch(int fallback);

typedef struct cli_convolution {
    const dc_layer *first;
    int copies; /* layers just like it, itself included */
    dc_trial_layer layer;
} cli_convolution;

typedef struct cli_convolutions {
    int count;
    cli_convolution *items; /* to free() */
} cli_convolutions;

/* The cfg must have no errors. */
cli_convolutions cli_convolutions_of(const dc_network *network);

/* Like dc_trial_create, but a forced algorithm gives way on layers that it does not apply to. */
dc_status cli_trial_create(const dc_trial_layer *layer, dc_options options, dc_trial *out);

/* Fills a row's cells under CLI_CONV_HEADINGS. */
#define CLI_CONV_HEADINGS "input", ">filters", "kernel", "activation"
void cli_conv_cells(cli_table *table, const dc_trial_layer *layer);

/* Shows on stderr how far a run is, once it has taken a second. Call it last with done == total. */
void cli_progress(int done, int total);
double cli_seconds(void);

#endif
