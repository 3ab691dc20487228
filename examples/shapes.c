/* Prints the shape of each layer of a cfg, and its mistakes.
 *     cc shapes.c $(pkg-config --cflags --libs darkconv) -o shapes */
#include <darkconv/network.h>

#include <stdio.h>

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("usage: shapes FILE.cfg\n", stderr);
        return 2;
    }
    dc_diagnostics *diagnostics = dc_diagnostics_create();
    if (!diagnostics) return 2;

    /* A cfg with errors still gives a network, with every shape that could be worked out. */
    dc_network *network = NULL;
    dc_status status = dc_network_load(argv[1], NULL, diagnostics, &network);
    for (int i = 0; network && i < dc_network_size(network); i++) {
        const dc_layer *layer = dc_network_layer(network, i);
        printf("%3d %-14s %dx%dx%d\n", i, dc_layer_type_name(layer->type), layer->output.c, layer->output.h,
               layer->output.w);
    }
    dc_diagnostics_write(diagnostics, DC_WARNING, false, stderr);

    dc_network_destroy(network);
    dc_diagnostics_destroy(diagnostics);
    return status == DC_OK ? 0 : 1;
}
