/* Checks seeded random layers on the instruction set that is chosen by default, which must be the one named.
 * It does without Check, which a cross-compiler's libraries lack. */
#include "block/trial.h"

#include <stdio.h>
#include <string.h>

int main(int argc, char **argv) {
    int failed = 0;
    uint64_t state = 1;
    for (int i = 0; i < 2 * DC_ACTIVATION_COUNT; i++) {
        dc_options options = {.algorithm = 1 + i % (DC_ALGORITHM_COUNT - 1), .threads = 1 + i % 2};
        dc_trial_layer layer = dc_random_layer(&state, options.algorithm, i % DC_ACTIVATION_COUNT);
        dc_trial trial;
        dc_trial_errors errors;
        if (dc_trial_create(&layer, &options, state, &trial) != DC_OK) return 1;
        const char *isa = dc_isa_name(dc_plan_isa(trial.plan));
        double worst = dc_trial_check_layer(&trial, &errors) == DC_OK ? dc_trial_worst(&errors) : 1;
        printf("%s %s %s: %.1e\n", isa, dc_algorithm_name(options.algorithm), dc_activation_name(layer.activation),
               worst);
        failed += !(worst < DC_TOLERANCE && argc == 2 && strcmp(isa, argv[1]) == 0);
        dc_trial_destroy(&trial);
    }
    return failed > 0;
}
