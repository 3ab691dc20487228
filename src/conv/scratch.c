#include "conv/scratch.h"

#include <darkconv/conv.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { PAGE = 4096, HUGE_PAGE = 2 << 20 };

static _Thread_local struct {
    void *data;
    size_t bytes;
} buffers[DC_SCRATCH_USERS];

static pthread_key_t thread_end;

void dc_scratch_release(void) {
    for (int i = 0; i < DC_SCRATCH_USERS; i++) {
        free(buffers[i].data);
        buffers[i].data = NULL, buffers[i].bytes = 0;
    }
}

static void release_at_thread_end(void *unused) {
    (void)unused;
    dc_scratch_release();
}

static void watch_thread_ends(void) { pthread_key_create(&thread_end, release_at_thread_end); }

void *dc_scratch(dc_scratch_user user, size_t bytes) {
    if (buffers[user].data && bytes <= buffers[user].bytes) return buffers[user].data;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_thread_ends);
    pthread_setspecific(thread_end, buffers);

    /* Packed blocks are sized to fill L2, and only contiguous physical memory spreads evenly over its sets. */
    size_t alignment = bytes >= HUGE_PAGE / 4 ? HUGE_PAGE : PAGE;
    bytes = (bytes / alignment + 1) * alignment;
    free(buffers[user].data);
    void *data = aligned_alloc(alignment, bytes);
    if (data && alignment == HUGE_PAGE) madvise(data, bytes, MADV_HUGEPAGE);
    buffers[user].data = data, buffers[user].bytes = bytes;
    return data;
}
