/* Stands in for a fork whose structs differ: it is compiled against an edited copy of darknet.h. */
#include <darknet.h>

void *make_list(void);
void *make_list(void) { return NULL; }
load_args get_base_args(network *net) { return (load_args){.w = net->w}; }
int network_width(network *net) { return net->w; }

#ifdef DC_HOST_alexeyab
layer *get_network_layer(network *net, int i) { return net->layers + i; }
network make_network(int n);
network make_network(int n) { return (network){.n = n}; }
#else
layer get_network_output_layer(network *net) { return net->layers[net->n - 1]; }
#endif
