/* Each pass gets the schedule that the planner would choose, and takes as long as its busiest worker by the planner's
 * estimates. A core is idle while it has no task, and while the workers start and stop. */
#include "simulate.h"

#include "conv/nhwc/costs.h"
#include "engine/window_shape.h"

#include <darkconv/network.h>
#include <math.h>

typedef struct totals {
    double wall, working; /* cycles: of the step, and of all cores together */
} totals;

typedef struct choice {
    dc_nhwc_schedule schedule;
    double forks;
} choice;

static void keep_fastest(void *context, const dc_nhwc_schedule *schedule, const dc_costs *counts) {
    choice *best = context;
    if (schedule->cycles < best->schedule.cycles) *best = (choice){*schedule, counts->fork};
}

static void add_layer(const dc_layer *l, int batch, int cores, totals *sum) {
    dc_conv_shape shape = dc_window_shape(&l->window, batch, l->input, l->output.c);
    dc_nhwc_plan plan = {.planar_input = l->index == 0 && l->input.c < DC_CHANNEL_STEP, .threads = cores};
    if (dc_geometry_of(&shape, &plan.geometry) != DC_OK) return;
    dc_cpu cpu = *dc_this_cpu();
    cpu.l3.cores = 8;
    cpu.threads_per_core = 1;
    dc_target_cpu target = dc_target_for(&cpu, dc_nhwc(), cores);
    for (dc_pass pass = 0; pass < DC_PASS_COUNT; pass++) {
        if (pass == DC_BACKWARD_INPUT && l->index == 0) continue;
        choice best = {.schedule.cycles = INFINITY};
        dc_each_schedule(&plan, pass, &target, keep_fastest, &best);
        const dc_nhwc_schedule *s = &best.schedule;
        sum->wall += s->cycles;
        sum->working += (s->cycles - best.forks * target.cycles->fork) * s->busy * s->workers;
    }
}

int simulate(const char *cfg, int batch) {
    dc_network *network;
    if (dc_network_load(cfg, NULL, NULL, &network) != DC_OK) {
        fputs("schedules: that cfg cannot be read; try darkconv check\n", stderr);
        dc_network_destroy(network);
        return 2;
    }
    if (batch == 0) batch = dc_network_mini_batch(network);
    double alone = 0;
    for (int cores = 1; cores <= 64; cores *= 4) {
        totals sum = {0};
        for (int i = 0; i < dc_network_size(network); i++)
            if (dc_network_layer(network, i)->type == DC_LAYER_CONVOLUTIONAL)
                add_layer(dc_network_layer(network, i), batch, cores, &sum);
        if (cores == 1) alone = sum.wall;
        printf("batch %d, %2d cores: %3.0f%% busy, %4.1f times as fast as one\n", batch, cores,
               100 * sum.working / (sum.wall * cores), alone / sum.wall);
    }
    dc_network_destroy(network);
    return 0;
}
