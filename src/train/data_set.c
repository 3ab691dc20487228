#include "train/data_set.h"

#include "data/files/classes.h"
#include "data/images/task.h"

#include <errno.h>
#include <string.h>

static dc_status read_list(const dc_data_file *file, const char *key, const char *path, dc_diagnostics *diagnostics,
                           dc_list *list) {
    if (!path) {
        dc_layer_report(file->keys, NULL, diagnostics, DC_ERROR, "missing-key",
                        "there is no %s=, which names a file with one image's path on each line", key);
        return DC_INVALID;
    }
    dc_status status = dc_image_list_read(path, file->folder, NULL, list);
    if (status == DC_NO_MEMORY || list->count > 0) return status;
    dc_layer_report(file->keys, key, diagnostics, DC_ERROR, "unreadable", "cannot read any image's path from %s: %s",
                    path, status == DC_IO_ERROR ? strerror(errno) : "it is empty, or not a list");
    return status == DC_OK ? DC_INVALID : status;
}

dc_status dc_data_set_open(const dc_network *network, const char *path, dc_data_use use, bool as_darknet,
                           dc_diagnostics *diagnostics, dc_data_set *out) {
    *out = (dc_data_set){0};
    dc_status status = dc_data_file_read(path, as_darknet, diagnostics, &out->file);
    if (status == DC_OK) status = dc_classes_check(network, out->file, diagnostics, &out->names);
    if (status != DC_OK) return status;
    const dc_data_file *file = out->file;
    if (!dc_last_detection_head(network) && out->names.count == 0) {
        dc_layer_report(file->keys, "labels", diagnostics, DC_ERROR, "data-names",
                        "a classifier needs labels=, a file with the word that marks each class in an image's path");
        return DC_INVALID;
    }
    if (use != DC_DATA_TO_SCORE) status = read_list(file, "train", file->train, diagnostics, &out->train);
    if (status == DC_OK && (use == DC_DATA_TO_SCORE || (use == DC_DATA_TO_TRAIN_AND_SCORE && file->valid)))
        status = read_list(file, "valid", file->valid, diagnostics, &out->valid);
    return status;
}

void dc_data_set_close(dc_data_set *set) {
    dc_list_free(&set->names);
    dc_list_free(&set->train);
    dc_list_free(&set->valid);
    dc_data_file_destroy(set->file);
    *set = (dc_data_set){0};
}
