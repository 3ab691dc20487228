#include "layers/split.h"

#include "base/parallel.h"

/* One core adds this many cached values in about 2 us, which is what it takes to start and join a team. */
enum { WORTH_THREADS = 32768 };

typedef struct shared_job {
    size_t count, shares;
    dc_range_fn *run;
    const void *job;
} shared_job;

static void run_share(const void *data, ptrdiff_t share) {
    const shared_job *job = data;
    job->run(job->job, job->count * (size_t)share / job->shares, job->count * ((size_t)share + 1) / job->shares);
}

int dc_split_workers(size_t count, size_t floats) {
    return count < 2 || count * floats < WORTH_THREADS ? 1 : dc_default_threads();
}

void dc_split(size_t count, size_t floats, dc_range_fn *run, const void *job) {
    int threads = dc_split_workers(count, floats);
    if (threads == 1)
        run(job, 0, count);
    else
        dc_each_worker(threads, run_share,
                       &(shared_job){.count = count, .shares = (size_t)threads, .run = run, .job = job});
}

typedef struct strip_job {
    size_t length, per_row;
    dc_strip_fn *run;
    const void *job;
} strip_job;

static void run_strips(const void *data, size_t first, size_t end) {
    const strip_job *job = data;
    dc_strip strip = {.row = first / job->per_row, .first = first % job->per_row * DC_STRIP};
    for (size_t i = first; i < end; i++) {
        strip.count = dc_smaller(DC_STRIP, job->length - strip.first);
        job->run(job->job, strip);
        strip.first += strip.count;
        if (strip.first == job->length) {
            strip.row++;
            strip.first = 0;
        }
    }
}

static void run_rows(const void *data, size_t first, size_t end) {
    const strip_job *job = data;
    run_strips(job, first * job->per_row, end * job->per_row);
}

void dc_split_strips(size_t rows, size_t length, dc_strip_fn *run, const void *job) {
    strip_job strips = {.length = length, .per_row = dc_parts(length, DC_STRIP), .run = run, .job = job};
    if (length) dc_split(rows * strips.per_row, length / strips.per_row, run_strips, &strips);
}

void dc_split_rows(size_t rows, size_t length, dc_strip_fn *run, const void *job) {
    strip_job strips = {.length = length, .per_row = dc_parts(length, DC_STRIP), .run = run, .job = job};
    if (length) dc_split(rows, length, run_rows, &strips);
}
