/* The lists and names that a .data file leads to. */
#ifndef DC_TRAIN_DATA_SET_H
#define DC_TRAIN_DATA_SET_H

#include "data/files/data_file.h"
#include "data/files/lists.h"

typedef struct dc_data_set {
    dc_data_file *file;
    dc_list names; /* a classifier's labels; a detector may have none */
    dc_list train, valid;
} dc_data_set;

/* Which lists are read. While training, the valid list is optional. */
typedef enum dc_data_use { DC_DATA_TO_TRAIN, DC_DATA_TO_SCORE, DC_DATA_TO_TRAIN_AND_SCORE } dc_data_use;

/* After any result, end with dc_data_set_close. */
dc_status dc_data_set_open(const dc_network *network, const char *path, dc_data_use use, bool as_darknet,
                           dc_diagnostics *diagnostics, dc_data_set *out);
void dc_data_set_close(dc_data_set *set);

#endif
