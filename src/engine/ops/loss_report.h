/* What a loss layer found in one batch. */
#ifndef DC_ENGINE_OPS_LOSS_REPORT_H
#define DC_ENGINE_OPS_LOSS_REPORT_H

#include <stdbool.h>

typedef struct dc_loss_report {
    bool present;
    float cost; /* as Darknet's l.cost */
} dc_loss_report;

#endif
