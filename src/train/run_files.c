#include "train/run_files.h"

#include "train/checkpoint.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static char *path_of(const dc_run_files *files, const char *ending) {
    char *path;
    return asprintf(&path, "%s/%s%s", files->folder, files->name, ending) < 0 ? NULL : path;
}

dc_status dc_run_files_prepare(const char *folder, const char *cfg, dc_diagnostics *diagnostics, dc_run_files *out) {
    size_t length = strlen(folder);
    while (length > 1 && folder[length - 1] == '/') length--;
    const char *name = basename(cfg);
    *out = (dc_run_files){.folder = strndup(folder, length), .name = strndup(name, strcspn(name, "."))};
    if (!out->folder || !out->name) return DC_NO_MEMORY;
    out->last = dc_checkpoint_path(out->folder, out->name, "last");
    out->best = dc_checkpoint_path(out->folder, out->name, "best");
    out->final = dc_checkpoint_path(out->folder, out->name, "final");
    out->state = path_of(out, "_last.state");
    out->csv = path_of(out, "_history.csv");
    out->chart = path_of(out, "_chart.svg");
    if (!out->last || !out->best || !out->final || !out->state || !out->csv || !out->chart) return DC_NO_MEMORY;
    bool created;
    dc_status status = dc_checkpoint_prepare(out->folder, out->name, &created);
    if (status == DC_IO_ERROR)
        dc_diagnostics_add(diagnostics, DC_ERROR, "unwritable", folder, "cannot save weights in this backup folder: %s",
                           strerror(errno));
    return status;
}

void dc_run_files_free(dc_run_files *files) {
    char *owned[] = {files->folder, files->name,  files->last, files->best,
                     files->final,  files->state, files->csv,  files->chart};
    for (size_t i = 0; i < sizeof owned / sizeof *owned; i++) free(owned[i]);
    *files = (dc_run_files){0};
}

static bool same_file(const char *path, const char *other) {
    struct stat first, second;
    return stat(path, &first) == 0 && stat(other, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

uint64_t dc_weights_seen(const char *path) {
    FILE *stream = fopen(path, "rbe");
    if (!stream) return 0;
    unsigned char bytes[DC_WEIGHTS_HEADER_MAX];
    size_t size = fread(bytes, 1, sizeof bytes, stream);
    fclose(stream);
    dc_weights_header header;
    return dc_weights_header_decode(bytes, size, &header) == DC_OK ? header.seen : 0;
}

/* The state is saved first, so after a kill the weights may be those of the save before. If they are neither, they
 * have been removed, or Darknet has trained on since. */
static bool belongs_with(const dc_state_header *state, const char *weights) {
    uint64_t seen = dc_weights_seen(weights);
    return seen > 0 && (seen == state->seen || seen == state->seen_at_save_before);
}

static dc_status find_state(const dc_run_files *files, const dc_run_start *start, uint64_t images_in_run,
                            dc_diagnostics *diagnostics, bool *resume, dc_state_header *header) {
    *resume = false;
    if (start->restart || access(files->state, F_OK) != 0) return DC_OK;
    dc_status status = dc_state_read_header(files->state, diagnostics, header);
    if (status != DC_OK || !belongs_with(header, files->last)) return status;
    bool same_weights = !start->weights || (same_file(start->weights, files->last) && !start->clear) ||
                        dc_checksum_of_file(start->weights) == header->start;
    bool same_seed = !start->has_seed || start->seed == header->seed;
    *resume = same_weights && same_seed;
    if (*resume || header->seen >= images_in_run) return DC_OK;
    dc_diagnostics_add(diagnostics, DC_ERROR, "training-state", files->state,
                       "this is an unfinished run that began with %s. Leave %s out to go on with it, or add --restart "
                       "to replace it",
                       same_weights ? "another seed" : "other weights", same_weights ? "--seed" : "the weights file");
    return DC_INVALID;
}

dc_status dc_run_find_earlier(const dc_run_files *files, const dc_run_start *start, uint64_t images_in_run,
                              dc_diagnostics *diagnostics, bool *resume, dc_state_header *header) {
    dc_status status = find_state(files, start, images_in_run, diagnostics, resume, header);
    bool meant = start->restart || (start->weights && same_file(start->weights, files->last));
    if (status == DC_OK && !*resume && !meant && access(files->last, F_OK) == 0)
        dc_diagnostics_add(diagnostics, DC_WARNING, "training-state", files->last,
                           "a new run is starting, and its first save will replace this file of an earlier one. To "
                           "go on from it, give it as the weights");
    return status;
}

void dc_run_write_history(const dc_run_files *files, const dc_history *history, const dc_history_titles *titles,
                          dc_diagnostics *diagnostics) {
    for (int chart = 0; chart < 2; chart++) {
        const char *path = chart ? files->chart : files->csv;
        dc_atomic_file file;
        dc_status status = dc_atomic_open(&file, path);
        if (status == DC_OK) {
            file.skip_sync = true;
            (chart ? dc_history_write_chart : dc_history_write_csv)(history, titles, file.stream);
            status = dc_atomic_commit(&file);
        }
        if (status != DC_OK)
            dc_diagnostics_add(diagnostics, DC_WARNING, "unwritable", path, "cannot write it: %s", strerror(errno));
    }
}
