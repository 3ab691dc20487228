#include "base/clock.h"
#include "base/parallel.h"
#include "cli/running.h"
#include "train/checkpoint.h"
#include "train/trainer.h"

#include <darkconv/setup.h>

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char *seed_option;
static int clear, restart, score_every = -1;

static dc_run_start start_of(const char *weights) {
    dc_run_start start = {.weights = weights, .clear = clear, .restart = restart, .has_seed = seed_option};
    if (!seed_option) {
        start.seed = (uint64_t)(dc_nanoseconds() / DC_MICROSECOND + getpid()) % 1000000;
        return start;
    }
    char *end;
    errno = 0;
    start.seed = strtoull(seed_option, &end, 10);
    if (*end || errno || *seed_option < '0' || *seed_option > '9')
        exit(cli_fail(CLI_USAGE, "--seed takes a whole number, not '%s'", seed_option));
    return start;
}

static void print_duration(double seconds) {
    long whole = lround(seconds);
    if (whole < 60)
        printf("%ld s", whole);
    else if (whole < 3600)
        printf("%ld min %02ld s", whole / 60, whole % 60);
    else
        printf("%ld h %02ld min", whole / 3600, whole / 60 % 60);
}

static void print_path(const char *label, const char *path) {
    char *text = cli_text("%s", path);
    printf("  %-9s%s\n", label, text);
    free(text);
}

/* On a terminal, one line that is written over; in a pipe or a file, a line every few seconds. */
typedef struct display {
    bool in_place, line_is_open;
    int64_t shown_at;
    int shown_iteration, first_iteration;
    double seconds_per_iteration; /* smoothed over about half a minute */
} display;

static void clear_line(display *screen) {
    if (screen->line_is_open) fputs("\r\033[K", stdout);
    screen->line_is_open = false;
}

static void show_progress(display *screen, const dc_progress *progress) {
    const dc_record *now = &progress->now;
    bool scored = !isnan(now->score);
    bool first = screen->shown_iteration == screen->first_iteration, last = now->iteration == progress->last_iteration;
    int64_t time = dc_nanoseconds();
    double seconds = (double)(time - screen->shown_at) / DC_SECOND;
    if (seconds < (screen->in_place ? 0.2 : 5) && !scored && !first && !last) return;
    double pace = seconds / (now->iteration - screen->shown_iteration);
    double weight = fmax(seconds / (seconds + 30), (double)(now->iteration - screen->shown_iteration) /
                                                       (now->iteration - screen->first_iteration));
    screen->seconds_per_iteration += (pace - screen->seconds_per_iteration) * weight;
    screen->shown_at = time;
    screen->shown_iteration = now->iteration;

    clear_line(screen);
    printf("%*d/%d  loss %-7.4g  %.*f images/s", (int)log10(progress->last_iteration) + 1, now->iteration,
           progress->last_iteration, now->average_loss, pace * 100 > progress->images_per_iteration,
           progress->images_per_iteration / (screen->in_place ? screen->seconds_per_iteration : pace));
    if (!last) {
        fputs("  ", stdout);
        print_duration(screen->seconds_per_iteration * (progress->last_iteration - now->iteration));
        fputs(" left", stdout);
    }
    if (scored) printf("  %s %.1f%%", progress->score_name, 100 * now->score);
    screen->line_is_open = screen->in_place && !scored && !last;
    if (!screen->line_is_open) putchar('\n');
    fflush(stdout);
}

static void print_start(const dc_progress *progress, const dc_data_set *data) {
    char *name = cli_text("%s", progress->files->name);
    int threads = dc_default_threads();
    printf("%s %s on %d images: ", progress->resumed ? "Resuming" : "Training", name, data->train.count);
    if (progress->now.iteration > 0) printf("from iteration %d of ", progress->now.iteration);
    printf("%d iterations, batch %d, %d thread%s, seed %" PRIu64 "\n", progress->last_iteration,
           progress->images_per_iteration, threads, threads == 1 ? "" : "s", progress->seed);
    fflush(stdout);
    free(name);
}

static void print_summary(const dc_progress *progress) {
    bool finished = progress->now.iteration == progress->last_iteration;
    printf("%s %d iterations, in ", finished ? "Finished" : "Stopped after", progress->now.iteration);
    print_duration(progress->now.seconds);
    putchar('.');
    if (progress->best)
        printf(" Best %s: %.1f%%, at iteration %d.", progress->score_name, 100 * progress->best->score,
               progress->best->iteration);
    putchar('\n');
    if (progress->images.skipped > 0 || progress->skipped_in_scoring > 0)
        printf("Skipped %d training and %d validation images that could not be read.\n", progress->images.skipped,
               progress->skipped_in_scoring);
    if (progress->images.cached < progress->images.read)
        printf("The cache held %d of %d images, in %zu MB.\n", progress->images.cached, progress->images.read,
               progress->images.cached_bytes >> 20);
    if (progress->best) print_path("best", progress->files->best);
    print_path(finished ? "final" : "last", finished ? progress->files->final : progress->files->last);
    print_path("chart", progress->files->chart);
    print_path("history", progress->files->csv);
    if (!finished) puts("Run the same command to go on.");
}

static void catch_signals(void) {
    struct sigaction action = {.sa_handler = dc_stop_request, .sa_flags = SA_RESTART};
    static const int stops[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    for (size_t i = 0; i < sizeof stops / sizeof *stops; i++) {
        struct sigaction before;
        bool ignored = sigaction(stops[i], NULL, &before) == 0 && before.sa_handler == SIG_IGN; /* as under nohup */
        if (!ignored) sigaction(stops[i], &action, NULL);
    }
}

static dc_status train(cli_cfg *cfg, dc_trainer *trainer, const dc_data_set *data) {
    dc_progress progress = dc_trainer_progress(trainer);
    bool was_finished = progress.now.iteration == progress.last_iteration;
    cli_show_diagnostics(cfg);
    if (was_finished)
        puts("This run has already finished. Raise max_batches to go on with it, or add --restart to replace it.");
    else
        print_start(&progress, data);
    const char *terminal = getenv("TERM");
    display screen = {.in_place = isatty(STDOUT_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0),
                      .shown_at = dc_nanoseconds(),
                      .shown_iteration = progress.now.iteration,
                      .first_iteration = progress.now.iteration};
    catch_signals();
    dc_status status = DC_OK;
    while (status == DC_OK && progress.now.iteration < progress.last_iteration && !dc_stop_requested()) {
        status = dc_trainer_step(trainer, cfg->diagnostics);
        progress = dc_trainer_progress(trainer);
        if (status != DC_OK || dc_diagnostics_size(cfg->diagnostics) > 0) clear_line(&screen);
        if (status != DC_OK) return status;
        cli_show_diagnostics(cfg);
        if (!dc_stop_requested()) show_progress(&screen, &progress);
    }
    if (was_finished || progress.now.iteration < progress.last_iteration)
        status = dc_trainer_save(trainer, cfg->diagnostics);
    clear_line(&screen);
    progress = dc_trainer_progress(trainer);
    if (status == DC_OK) print_summary(&progress);
    return status;
}

/* The check has said all that reading the data set again would, unless that fails. */
static dc_status open_data(const cli_cfg *cfg, const char *path, dc_data_set *data) {
    dc_setup_options options = {.before_training = true,
                                .validates = score_every != 0,
                                .without_darknet = true,
                                .progress = isatty(STDERR_FILENO) ? stderr : NULL};
    dc_status status = dc_setup_check(cfg->network, path, &options, cfg->diagnostics, NULL);
    if (status != DC_OK) return status;
    bool as_darknet = cli_read_options().as_darknet;
    dc_data_use use = score_every != 0 ? DC_DATA_TO_TRAIN_AND_SCORE : DC_DATA_TO_TRAIN;
    if (dc_data_set_open(cfg->network, path, use, as_darknet, NULL, data) == DC_OK) return DC_OK;
    dc_data_set_close(data);
    return dc_data_set_open(cfg->network, path, use, as_darknet, cfg->diagnostics, data);
}

static int run(int count, const char **args) {
    (void)count;
    dc_trainer_options options = {
        .start = start_of(args[2]), .score_every = score_every, .ignore_exif = cli_ignores_exif()};
    cli_cfg cfg = cli_begin_run(args[1], true);
    if (cfg.status != CLI_OK) return cli_finish(&cfg);
    dc_data_set data = {0};
    dc_trainer *trainer = NULL;
    dc_status status = open_data(&cfg, args[0], &data);
    if (status == DC_OK) status = dc_trainer_create(cfg.network, &data, &options, cfg.diagnostics, &trainer);
    if (status == DC_OK) status = train(&cfg, trainer, &data);
    dc_trainer_destroy(trainer);
    dc_data_set_close(&data);
    int exit_status = cli_end_run(&cfg, status);
    if (status == DC_OK && dc_stop_requested()) dc_stop_now(dc_stop_requested());
    return exit_status;
}

const cli_command cli_train = {
    .name = "train",
    .summary = "Train a detector or a classifier on the CPU, with no Darknet",
    .usage = "FILE.data FILE.cfg [FILE.weights]",
    .description = "Checks the set-up, trains by the cfg's schedule and scores the valid list as it\n"
                   "goes. Weights, a CSV file and a chart go into the .data file's backup folder.\n"
                   "After Ctrl-C or a kill, the same command goes on where the run stopped.",
    .examples =
        (const cli_example[]){{"darkconv train obj.data yolov4-tiny.cfg yolov4-tiny.conv.29", "From a backbone"},
                              {"darkconv train obj.data net.cfg other.weights --clear", "Fine-tune a trained network"},
                              {"darkconv train obj.data net.cfg --seed 1 --restart", "A run that repeats exactly"},
                              {0}},
    .options =
        (const struct poptOption[]){
            {"seed", '\0', POPT_ARG_STRING, &seed_option, 0, "Make every random choice from this number", "N"},
            {"clear", '\0', POPT_ARG_NONE, &clear, 0, "Count from iteration 0, whatever the weights have seen", NULL},
            {"restart", '\0', POPT_ARG_NONE, &restart, 0, "Replace the run that the backup folder holds", NULL},
            {"score-every", '\0', POPT_ARG_INT, &score_every, 0, "Iterations between scorings; 0 for none", "N"},
            CLI_RUN_OPTIONS,
            POPT_TABLEEND},
    .min_args = 2,
    .max_args = 3,
    .run = run,
};
