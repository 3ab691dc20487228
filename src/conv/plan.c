/* The public API: picks the cheapest algorithm for each pass, and runs it. */
#include "base/cpu.h"
#include "conv/method.h"
#include "conv/scratch.h"
#include "simd/isa.h"

#include <stdlib.h>

DC_ISA_TABLE(dc_method, dc_gemm);
DC_ISA_TABLE(dc_method, dc_winograd);
DC_ISA_TABLE(dc_method, dc_direct);

static const struct {
    const char *name;
    const dc_method *const *by_isa;
} algorithms[DC_ALGORITHM_COUNT] = {
    [DC_ALGORITHM_AUTO] = {"auto", NULL},
    [DC_ALGORITHM_GEMM] = {"gemm", dc_gemm},
    [DC_ALGORITHM_WINOGRAD] = {"winograd", dc_winograd},
    [DC_ALGORITHM_DIRECT] = {"direct", dc_direct},
};

struct dc_plan {
    dc_conv_shape shape;
    dc_geometry geometry;
    dc_isa isa;
    int threads;
    dc_algorithm algorithm[DC_PASS_COUNT];
    dc_schedule schedule[DC_PASS_COUNT];
};

/* Held to the range that the estimates were fitted on. */
static ptrdiff_t cache_floats(dc_cache cache, long least_kib, long most_kib) {
    return dc_min(dc_max((ptrdiff_t)cache.bytes, least_kib << 10), most_kib << 10) / (ptrdiff_t)sizeof(float);
}

static bool choose(dc_plan *plan, dc_pass pass, dc_algorithm wanted) {
    const dc_cpu *cpu = dc_this_cpu();
    dc_machine machine = {.threads = plan->threads,
                          .l1 = cache_floats(cpu->l1, 32, 64),
                          .l2 = cache_floats(cpu->l2, 512, 2048),
                          .l3 = cache_floats(cpu->l3, 16 << 10, 32 << 10)};
    dc_call call = {.geometry = &plan->geometry, .pass = pass};
    for (dc_algorithm a = DC_ALGORITHM_AUTO + 1; a < DC_ALGORITHM_COUNT; a++) {
        dc_schedule schedule = {0};
        if (wanted != DC_ALGORITHM_AUTO && wanted != a) continue;
        if (!algorithms[a].by_isa[plan->isa]->plan(&call, &machine, &schedule)) continue;
        if (plan->algorithm[pass] == DC_ALGORITHM_AUTO || schedule.cycles < plan->schedule[pass].cycles)
            plan->algorithm[pass] = a, plan->schedule[pass] = schedule;
    }
    return plan->algorithm[pass] != DC_ALGORITHM_AUTO;
}

dc_status dc_plan_create(const dc_conv_shape *shape, const dc_options *options, dc_plan **out) {
    if (!out) return DC_INVALID;
    *out = NULL;
    dc_options o = options ? *options : (dc_options){0};
    if (!shape || (unsigned)o.algorithm >= DC_ALGORITHM_COUNT || (unsigned)o.isa >= DC_ISA_COUNT || o.threads < 0)
        return DC_INVALID;
    dc_plan plan = {.shape = *shape,
                    .isa = o.isa == DC_ISA_AUTO ? dc_isa_default() : o.isa,
                    .threads = o.threads ? (int)dc_min(o.threads, DC_MOST_THREADS) : dc_default_threads()};
    dc_status status = dc_geometry_of(&plan.shape, &plan.geometry);
    if (status != DC_OK) return status;
    if (!dc_isa_supported(plan.isa)) return DC_UNSUPPORTED;
    for (dc_pass pass = 0; pass < DC_PASS_COUNT; pass++)
        if (!choose(&plan, pass, o.algorithm)) return DC_UNSUPPORTED;
    *out = malloc(sizeof plan);
    if (!*out) return DC_NO_MEMORY;
    **out = plan;
    return DC_OK;
}

void dc_plan_destroy(dc_plan *plan) { free(plan); }

const dc_conv_shape *dc_plan_shape(const dc_plan *plan) { return &plan->shape; }
const dc_geometry *dc_plan_geometry(const dc_plan *plan) { return &plan->geometry; }
dc_algorithm dc_plan_algorithm(const dc_plan *plan, dc_pass pass) { return plan->algorithm[pass]; }
dc_isa dc_plan_isa(const dc_plan *plan) { return plan->isa; }
int dc_plan_threads(const dc_plan *plan) { return plan->threads; }

size_t dc_plan_scratch_bytes(const dc_plan *plan, dc_pass pass) {
    return (size_t)plan->schedule[pass].scratch * sizeof(float);
}

const char *dc_algorithm_name(dc_algorithm algorithm) {
    return (unsigned)algorithm < DC_ALGORITHM_COUNT ? algorithms[algorithm].name : "unknown";
}

static dc_status run(const dc_plan *plan, dc_call call) {
    call.geometry = &plan->geometry;
    call.scratch = dc_scratch(DC_SCRATCH_CONV, dc_plan_scratch_bytes(plan, call.pass));
    if (!call.scratch) return DC_NO_MEMORY;
    algorithms[plan->algorithm[call.pass]].by_isa[plan->isa]->run(&call, &plan->schedule[call.pass]);
    return DC_OK;
}

dc_status dc_forward(const dc_plan *plan, const float *x, const float *w, float *y, dc_write mode) {
    return run(plan, (dc_call){.pass = DC_FORWARD, .x = (float *)x, .w = (float *)w, .y = y, .mode = mode});
}

dc_status dc_forward_fused(const dc_plan *plan, const float *x, const float *w, const dc_epilogue *epilogue, float *y) {
    return run(plan, (dc_call){.pass = DC_FORWARD, .x = (float *)x, .w = (float *)w, .y = y, .epilogue = epilogue});
}

dc_status dc_backward_input(const dc_plan *plan, const float *dy, const float *w, float *dx, dc_write mode) {
    return run(plan, (dc_call){.pass = DC_BACKWARD_INPUT, .x = dx, .w = (float *)w, .y = (float *)dy, .mode = mode});
}

dc_status dc_backward_weights(const dc_plan *plan, const float *x, const float *dy, float *dw, dc_write mode) {
    return run(plan, (dc_call){.pass = DC_BACKWARD_WEIGHTS, .x = (float *)x, .w = dw, .y = (float *)dy, .mode = mode});
}
