#include "cli/transfer.h"

#include <signal.h>

static volatile sig_atomic_t held;

static void hold(int number) { held = number; }

/* A call that waits fails at once, and the work cleans up; a copy, which is short, finishes. A second signal kills. */
static void hold_once(int number) {
    struct sigaction old, action = {.sa_handler = hold, .sa_flags = SA_RESETHAND};
    if (sigaction(number, NULL, &old) == 0 && old.sa_handler != SIG_IGN) sigaction(number, &action, NULL);
}

cli_cfg cli_begin_transfer(const char *path) {
    dc_read_options options = cli_read_options();
    options.lenient_anchors = true; /* Decoded boxes are to equal Darknet's, and nothing else depends on anchors. */
    cli_cfg cfg = cli_load_with(path, options);
    signal(SIGXFSZ, SIG_IGN); /* The write fails instead, as on a full disk. */
    hold_once(SIGINT);
    hold_once(SIGTERM);
    hold_once(SIGHUP);
    return cfg;
}

int cli_end_transfer(cli_cfg *cfg, dc_status status) {
    if (held) raise(held);
    if (status == DC_NO_MEMORY) cli_need(NULL);
    if (cfg->status == CLI_OK) cfg->status = cli_exit_status(status);
    return cli_finish(cfg);
}
