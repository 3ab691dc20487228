#include "conv/planes.h"
static bool plan(const dc_call *call, const dc_machine *machine, dc_schedule *out) { return !call && !machine && !out; }
const dc_method DC_ISA(dc_winograd) = {plan, NULL};
