/* Working memory, kept per calling thread so that all its layers share it. */
#ifndef DC_CONV_SCRATCH_H
#define DC_CONV_SCRATCH_H

#include <stddef.h>

/* The layer holds its buffer across calls to the convolution. */
typedef enum dc_scratch_user { DC_SCRATCH_CONV, DC_SCRATCH_BLOCK, DC_SCRATCH_USERS } dc_scratch_user;

/* At least `bytes`, page aligned, valid until this thread asks for that user's buffer again. Null if out of memory. */
void *dc_scratch(dc_scratch_user user, size_t bytes);

#endif
