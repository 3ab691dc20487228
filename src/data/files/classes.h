/* A data set's classes: their number and their names, against a network's. */
#ifndef DC_DATA_FILES_CLASSES_H
#define DC_DATA_FILES_CLASSES_H

#include "data_file.h"
#include "lists.h"

/* The last head, or a classifier's [softmax], and its number of classes; null if no layer says for sure. */
const dc_layer *dc_find_classes(const dc_network *network, int *classes);

/* Compares the .data file's classes= with the network's. */
void dc_check_class_count(const dc_network *network, const dc_data_file *data, dc_findings *findings);

/* Checks the files that its names= and labels= give. *names, to dc_list_free, is what this network trains with: a
 * classifier's labels, or else the names. It is empty if there are none to read. */
void dc_check_class_names(const dc_network *network, const dc_data_file *data, dc_findings *findings, dc_list *names);

/* Both, with the findings reported. */
dc_status dc_classes_check(const dc_network *network, const dc_data_file *data, dc_diagnostics *diagnostics,
                           dc_list *names);

#endif
