#include "plugin/alexeyab/host.h"

void dc_convolutions_attach(network *net) { (void)net; }
