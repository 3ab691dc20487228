#ifndef DC_TEST_FUZZ_SAFETENSORS_H
#define DC_TEST_FUZZ_SAFETENSORS_H

#include <darkconv/network.h>

/* Small, with a tensor of each kind that the import treats in its own way. */
#define FUZZ_CFG                                                                                                       \
    "[net]\nwidth=2\nheight=2\nchannels=2\n"                                                                           \
    "[convolutional]\nfilters=2\nsize=1\nbatch_normalize=1\nflipped=1\nactivation=leaky\n"                             \
    "[connected]\noutput=2\nactivation=linear\n"
#define FUZZ_VALUES 30

/* Imports the bytes for FUZZ_CFG. Aborts if an accepted file gives weights that do not fit, or a refused one no
 * message. */
dc_status fuzz_import(const uint8_t *data, size_t size);

#endif
