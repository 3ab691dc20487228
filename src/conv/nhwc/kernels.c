/* One instruction set's entry points. */
#include "conv/nhwc/finish.h"
#include "conv/nhwc/passes.h"
#include "conv/nhwc/weights.h"

static void pack(const dc_nhwc_call *call) {
    const dc_nhwc_schedule *s = &call->plan->schedules[call->pass];
    if (s->method == DC_DEPTHWISE) {
        dc_pack_depthwise(call);
    } else if (s->packs_ahead) {
        dc_nhwc_product product = dc_nhwc_product_of(call, s, DC_LANES, 0);
        dc_pack_weights(&product);
    }
}

static void run(const dc_nhwc_call *call) {
    const dc_nhwc_schedule *s = &call->plan->schedules[call->pass];
    bool packs = call->pass == DC_BACKWARD_INPUT && s->packs_ahead;
    if (s->method == DC_DEPTHWISE) {
        if (packs) dc_pack_depthwise(call);
        dc_run_depthwise(call);
        return;
    }
    for (ptrdiff_t phase = 0; phase < dc_nhwc_phases(call, s); phase++) {
        dc_nhwc_product product = dc_nhwc_product_of(call, s, DC_LANES, phase);
        if (packs) dc_pack_weights(&product);
        if (call->pass == DC_BACKWARD_WEIGHTS)
            dc_run_weight_gradient(&product, NULL, NULL);
        else
            dc_run_results(&product);
    }
}

static void stream(const dc_nhwc_stream *s) {
    const dc_nhwc_schedule *schedules = s->dw.plan->schedules;
    if (s->dx.x.data) pack(&s->dx);
    if (schedules[DC_BACKWARD_WEIGHTS].method == DC_DEPTHWISE) {
        dc_stream_depthwise(s);
        return;
    }
    dc_nhwc_product dw = dc_nhwc_product_of(&s->dw, &schedules[DC_BACKWARD_WEIGHTS], DC_LANES, 0), dx;
    if (s->dx.x.data) dx = dc_nhwc_product_of(&s->dx, &schedules[DC_BACKWARD_INPUT], DC_LANES, 0);
    dc_run_weight_gradient(&dw, s, s->dx.x.data ? &dx : NULL);
}

const dc_nhwc_kernels DC_ISA(dc_nhwc_table) = {.lanes = DC_LANES,
                                               .registers = DC_REGISTERS,
                                               .pack = pack,
                                               .run = run,
                                               .stream = stream,
                                               .activate = dc_activate_patch,
                                               .deactivate = dc_deactivate_patch,
                                               .denormalise = dc_denormalise_patch,
                                               .checksum = dc_checksum};
