#include "train/checkpoint.h"

#include "base/folders.h"

#include <darkconv/weights.h>
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* timeout(1) sends its one signal twice: to the process, and to its group. */
enum { SAME_REQUEST_MILLISECONDS = 100 };

static atomic_int first_signal, second_signal, open_checkpoints;

/* The bytes need not be aligned. With no early exit, the loop is vectorised. */
static bool words_are_finite(const char *bytes, size_t count) {
    const uint32_t exponent = 0x7f800000U;
    uint32_t found = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t word;
        memcpy(&word, bytes + i * sizeof word, sizeof word);
        found |= (word & exponent) == exponent;
    }
    return !found;
}

bool dc_all_finite(const float *values, size_t count) { return words_are_finite((const char *)values, count); }

char *dc_checkpoint_path(const char *folder, const char *name, const char *kind) {
    size_t size = strlen(folder) + strlen(name) + strlen(kind) + sizeof "/_.weights";
    char *path = malloc(size);
    if (path) snprintf(path, size, "%s/%s_%s.weights", folder, name, kind);
    return path;
}

static dc_status try_saving(const char *folder, const char *name, const char *kind, bool *created) {
    char *path = dc_checkpoint_path(folder, name, kind);
    if (!path) return DC_NO_MEMORY;
    *created |= dc_make_folders_for(path) > 0;
    dc_checkpoint checkpoint;
    dc_status status = dc_checkpoint_open(&checkpoint, path);
    if (status == DC_OK) dc_checkpoint_abort(&checkpoint);
    free(path);
    return status;
}

dc_status dc_checkpoint_prepare(const char *folder, const char *name, bool *created) {
    *created = false;
    dc_status status = try_saving(folder, name, "last", created);
    return status == DC_OK ? try_saving(folder, name, "final", created) : status;
}

static dc_status end_checkpoint(dc_status status) {
    if (--open_checkpoints == 0 && second_signal) dc_stop_now(second_signal);
    return status;
}

dc_status dc_checkpoint_open(dc_checkpoint *checkpoint, const char *path) {
    *checkpoint = (dc_checkpoint){.finite = true};
    open_checkpoints++;
    dc_status status = dc_atomic_open(&checkpoint->file, path);
    return status == DC_OK ? status : end_checkpoint(status);
}

void dc_checkpoint_abort(dc_checkpoint *checkpoint) {
    dc_atomic_abort(&checkpoint->file);
    end_checkpoint(DC_OK);
}

dc_status dc_checkpoint_write(dc_checkpoint *checkpoint, const void *bytes, size_t size) {
    size_t header_left = checkpoint->bytes < DC_WEIGHTS_HEADER_MAX ? DC_WEIGHTS_HEADER_MAX - checkpoint->bytes : 0;
    if (size > header_left)
        checkpoint->finite &= words_are_finite((const char *)bytes + header_left, (size - header_left) / sizeof(float));
    checkpoint->bytes += size;
    if (!second_signal && fwrite(bytes, 1, size, checkpoint->file.stream) == size) return DC_OK;
    if (second_signal) errno = EINTR;
    dc_checkpoint_abort(checkpoint);
    return DC_IO_ERROR;
}

dc_status dc_checkpoint_commit(dc_checkpoint *checkpoint, bool allow_non_finite) {
    if (checkpoint->finite || allow_non_finite) return end_checkpoint(dc_atomic_commit(&checkpoint->file));
    dc_checkpoint_abort(checkpoint);
    return DC_INVALID;
}

void dc_stop_request(int signal_number) {
    static atomic_llong first_time;
    struct timespec clock;
    clock_gettime(CLOCK_MONOTONIC, &clock);
    long long now = 1 + clock.tv_sec * 1000LL + clock.tv_nsec / 1000000, earlier = 0;
    if (atomic_compare_exchange_strong(&first_time, &earlier, now)) {
        first_signal = signal_number;
        return;
    }
    if (now - earlier < SAME_REQUEST_MILLISECONDS) return;
    second_signal = signal_number;
    if (open_checkpoints == 0) dc_stop_now(signal_number);
}

int dc_stop_requested(void) { return first_signal; }

void dc_stop_now(int signal_number) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, signal_number);
    signal(signal_number, SIG_DFL);
    pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
    raise(signal_number);
    _exit(128 + signal_number); /* A container's first process does not die of its own signal. */
}
