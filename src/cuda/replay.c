#include "cuda/replay.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

/* Growing a buffer forgets every recording, so work that has run twice since then will not grow one. */
enum { RUNS_BEFORE_RECORDING = 2, MOST_RECORDINGS = 4096 };

typedef struct recording {
    dc_cuda_key key;
    int runs;
    cudaGraphExec_t graph;
} recording;

static int compare_keys(const void *a, const void *b) { return memcmp(a, b, sizeof(dc_cuda_key)); }

static void destroy(void *entry) {
    if (((recording *)entry)->graph) cudaGraphExecDestroy(((recording *)entry)->graph);
    free(entry);
}

void dc_cuda_forget_recordings(dc_cuda *cuda) {
    tdestroy(cuda->recordings, destroy);
    cuda->recordings = NULL;
    cuda->recording_count = 0;
}

static recording *find_or_add(dc_cuda *cuda, const dc_cuda_key *key) {
    recording **found = tfind(key, &cuda->recordings, compare_keys);
    if (found) return *found;
    if (cuda->recording_count == MOST_RECORDINGS) dc_cuda_forget_recordings(cuda);
    recording *entry = malloc(sizeof *entry);
    if (entry) *entry = (recording){.key = *key};
    if (!entry || !tsearch(entry, &cuda->recordings, compare_keys)) return free(entry), NULL;
    cuda->recording_count++;
    return entry;
}

/* On a stream of our own: other threads may be adding to the caller's. */
static cudaGraphExec_t record(dc_cuda *cuda, dc_cuda_work work, const void *arguments) {
    if (!dc_cuda_check(cuda, cudaStreamBeginCapture(cuda->recorder, cudaStreamCaptureModeRelaxed))) return NULL;
    cuda->lanes[DC_MAIN_LANE] = cuda->recorder;
    work(cuda, arguments);
    cuda->lanes[DC_MAIN_LANE] = cuda->caller;

    cudaGraph_t graph = NULL;
    cudaGraphExec_t runnable = NULL;
    if (dc_cuda_check(cuda, cudaStreamEndCapture(cuda->recorder, &graph)))
        dc_cuda_check(cuda, cudaGraphInstantiateWithFlags(&runnable, graph, 0));
    if (graph) cudaGraphDestroy(graph);
    return runnable;
}

void dc_cuda_replay(dc_cuda *cuda, const dc_cuda_key *key, dc_cuda_work work, const void *arguments) {
    recording *entry = cuda->caller_captures ? NULL : find_or_add(cuda, key);
    if (!entry || entry->runs < RUNS_BEFORE_RECORDING) {
        if (entry) entry->runs++;
        work(cuda, arguments); /* It may forget the recordings, `entry` among them. */
        return;
    }
    if (!entry->graph) entry->graph = record(cuda, work, arguments);
    if (entry->graph) dc_cuda_check(cuda, cudaGraphLaunch(entry->graph, cuda->caller));
}
