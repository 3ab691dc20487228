#include "fit.h"

#include <math.h>
#include <string.h>

/* The planner only ranks one pass's schedules, so an error that they all share counts for this much of the others. */
static const double SHARED_ERROR_WEIGHT = 0.3;

/* Each sample asks for estimate / time = 1, so that small layers count as much as large ones. */
static void ratios_of(const sample *s, double ratios[COSTS]) {
    memcpy(ratios, &s->counts, sizeof s->counts);
    for (int k = 0; k < COSTS; k++) ratios[k] /= s->seconds;
}

void fit_add(fit *f, const sample *samples, int count) {
    double mean[COSTS] = {0}, row[COSTS];
    for (int i = 0; i < count; i++) {
        ratios_of(&samples[i], row);
        for (int k = 0; k < COSTS; k++) mean[k] += row[k] / count;
    }
    for (int i = 0; i < count; i++) {
        ratios_of(&samples[i], row);
        for (int k = 0; k < COSTS; k++) row[k] -= (1 - SHARED_ERROR_WEIGHT) * mean[k];
        for (int k = 0; k < COSTS; k++) {
            f->targets[k] += row[k] * SHARED_ERROR_WEIGHT;
            for (int j = 0; j < COSTS; j++) f->products[k][j] += row[k] * row[j];
        }
    }
}

/* Coordinate descent, which keeps to the bound by clamping each step. */
dc_costs fit_solve(const fit *f) {
    double x[COSTS] = {0};
    for (int sweep = 0; sweep < 200000; sweep++)
        for (int k = 0; k < COSTS; k++) {
            double residual = f->targets[k];
            for (int j = 0; j < COSTS; j++) residual -= f->products[k][j] * x[j];
            if (f->products[k][k] > 0) x[k] = fmax(x[k] + residual / f->products[k][k], 0);
        }
    dc_costs costs;
    memcpy(&costs, x, sizeof costs);
    double cycles_per_second = 0.5 / costs.fma;
#define TO_CYCLES(name) costs.name *= cycles_per_second;
    DC_EACH_COST(TO_CYCLES)
    return costs;
}
