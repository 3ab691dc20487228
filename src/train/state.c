#include "train/state.h"

#include "base/atomic_file.h"
#include "train/average.h"
#include "train/checkpoint.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define MAGIC "dcstate"
enum { VERSION = 1, MOST_RECORDS = 1 << 24 };
_Static_assert(sizeof(dc_state_header) == 56 && sizeof(dc_record) == 24, "the file holds these as they are");

/* One walk over the file's parts serves to write them, to read them and, with no stream, to count or check them. */
typedef struct transfer {
    FILE *stream;
    bool reading, checking, failed;
    uint64_t bytes, checksum;
} transfer;

/* FNV-1a's step, on 32 bits at a time. */
static uint64_t add_to_checksum(uint64_t checksum, const void *bytes, size_t size) {
    for (size_t i = 0; i + sizeof(uint32_t) <= size; i += sizeof(uint32_t)) {
        uint32_t word;
        memcpy(&word, (const char *)bytes + i, sizeof word);
        checksum = (checksum ^ word) * 0x100000001b3U;
    }
    return checksum;
}

uint64_t dc_checksum_of_file(const char *path) {
    FILE *stream = fopen(path, "rbe");
    if (!stream) return 0;
    uint64_t checksum = 1;
    char block[1 << 16];
    for (size_t size; (size = fread(block, 1, sizeof block, stream)) > 0;)
        checksum = add_to_checksum(checksum, block, size);
    fclose(stream);
    return checksum;
}

static void move(transfer *job, void *bytes, size_t size) {
    job->bytes += size;
    if (job->checking && !dc_all_finite(bytes, size / sizeof(float))) job->failed = true;
    if (!job->stream || job->failed || size == 0) return;
    job->failed = (job->reading ? fread(bytes, size, 1, job->stream) : fwrite(bytes, size, 1, job->stream)) != 1;
    job->checksum = add_to_checksum(job->checksum, bytes, size);
}

static void move_arrays(transfer *job, dc_engine *engine) {
    const dc_network *network = dc_engine_network(engine);
    for (int i = 0; i < dc_network_size(network); i++) {
        const dc_layer *layer = dc_network_layer(network, i);
        for (int t = 0; t < layer->tensor_count; t++) {
            for (dc_array array = DC_VALUES; array <= DC_ADAM_V; array++) {
                float *values = dc_engine_array(engine, i, layer->tensors[t].name, array);
                if (values) move(job, values, (size_t)layer->tensors[t].count * sizeof *values);
            }
        }
    }
}

static uint64_t count_floats(dc_engine *engine) {
    transfer job = {0};
    move_arrays(&job, engine);
    return job.bytes / sizeof(float) + dc_average_floats(dc_engine_network(engine));
}

bool dc_state_is_finite(dc_engine *engine) {
    transfer job = {.checking = true};
    move_arrays(&job, engine);
    return !job.failed;
}

/* False if the checksum that is read is not that of the rest. */
static bool move_all(transfer *job, dc_engine *engine, dc_state *state) {
    move(job, &state->header, sizeof state->header);
    move(job, state->history.records, state->history.count * sizeof(dc_record));
    move_arrays(job, engine);
    move(job, state->average, dc_average_floats(dc_engine_network(engine)) * sizeof(float));
    uint64_t expected = job->checksum, stored = expected;
    move(job, &stored, sizeof stored);
    return !job->failed && stored == expected;
}

dc_status dc_state_save(const char *path, dc_engine *engine, dc_state *state, dc_diagnostics *diagnostics) {
    dc_state_header *header = &state->header;
    memcpy(header->magic, MAGIC, sizeof header->magic);
    header->version = VERSION;
    header->records = state->history.count;
    header->floats = count_floats(engine);
    header->seen = dc_engine_seen(engine);
    dc_atomic_file file;
    dc_status status = dc_atomic_open(&file, path);
    if (status == DC_OK) {
        (void)move_all(&(transfer){.stream = file.stream}, engine, state); /* The commit notices a failed write. */
        status = dc_atomic_commit(&file);
    }
    if (status != DC_OK)
        dc_diagnostics_add(diagnostics, DC_ERROR, "unwritable", path, "cannot write it: %s", strerror(errno));
    return status;
}

static dc_status refuse(const char *path, const char *reason, dc_diagnostics *diagnostics) {
    dc_diagnostics_add(diagnostics, DC_ERROR, "training-state", path,
                       "%s. To go on without it, from the weights alone, remove it and give the _last.weights file",
                       reason);
    return DC_INVALID;
}

dc_status dc_state_read_header(const char *path, dc_diagnostics *diagnostics, dc_state_header *out) {
    FILE *stream = fopen(path, "rbe");
    if (!stream) return refuse(path, strerror(errno), diagnostics);
    bool whole = fread(out, sizeof *out, 1, stream) == 1;
    fclose(stream);
    if (!whole || memcmp(out->magic, MAGIC, sizeof out->magic) != 0)
        return refuse(path, "this is not the state of a training run", diagnostics);
    if (out->version != VERSION) return refuse(path, "a later version of darkconv wrote this file", diagnostics);
    return out->records > MOST_RECORDS ? refuse(path, "this file is damaged", diagnostics) : DC_OK;
}

dc_status dc_state_load(const char *path, dc_engine *engine, dc_state *state, dc_diagnostics *diagnostics) {
    dc_status status = dc_state_read_header(path, diagnostics, &state->header);
    if (status != DC_OK) return status;
    if (state->header.floats != count_floats(engine))
        return refuse(path, "this is the state of a network with other layers or another optimiser", diagnostics);
    free(state->history.records);
    state->history.records = calloc((size_t)state->header.records + 1, sizeof(dc_record));
    state->history.count = state->history.records ? state->header.records : 0;
    if (!state->history.records) return DC_NO_MEMORY;
    FILE *stream = fopen(path, "rbe");
    if (!stream) return refuse(path, strerror(errno), diagnostics);
    bool sound = move_all(&(transfer){.stream = stream, .reading = true}, engine, state);
    fclose(stream);
    dc_engine_weights_changed(engine);
    dc_engine_set_seen(engine, state->header.seen);
    return sound ? DC_OK : refuse(path, "this file is cut short or damaged", diagnostics);
}
