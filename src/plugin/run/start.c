/* Notices a train command, and checks it before its first iteration. */
#include "plugin/run/run.h"

#include "plugin/files.h"
#include "train/checkpoint.h"

#include <errno.h>
#include <unistd.h>

/* Darknet's, from headers that it does not install. */
typedef struct list list;
list *read_data_cfg(char *path);
char *option_find(list *options, char *key);
void free_list_contents_kvp(list *options);
void free_list(list *options);
char *basecfg(char *path);

/* Darknet takes the options out of argv, and then finds these in it. */
enum { ACTION = 2, DATA_FILE, CFG_FILE, WEIGHTS_FILE };
enum { DARKNET_PATH_BYTES = 256 };

static _Thread_local char **command_line;
static _Thread_local struct { bool clear, validation; } given;
static _Thread_local char *last_path;

bool dc_in_darknet_command(void) { return command_line != NULL; }

char *dc_run_last_path(void) { return last_path; }

static bool has_option(int argc, char **argv, const char *option) {
    for (int i = 0; i < argc; i++)
        if (argv[i] && !strcmp(argv[i], option)) return true;
    return false;
}

static void follow(void (*command)(int, char **), int argc, char **argv) {
    if (dc_plugin_enabled() && argc > CFG_FILE) command_line = argv;
    given.clear = has_option(argc, argv, "-clear");
    given.validation = has_option(argc, argv, "-map") || has_option(argc, argv, "-topk");
    command(argc, argv);
    command_line = NULL;
    free(last_path);
    last_path = NULL;
}

DC_HOOK(void, run_detector, (int argc, char **argv)) { follow(DC_STOCK(run_detector), argc, argv); }

DC_HOOK(void, run_classifier, (int argc, char **argv)) { follow(DC_STOCK(run_classifier), argc, argv); }

static void prepare_backup(const char *folder, const char *name) {
    const char *data_file = command_line[DATA_FILE];
    if (!folder && access("/backup", W_OK) != 0)
        dc_fatal("%s names no folder for the weights; add a line such as backup=backup", data_file);
    if (!folder) folder = "/backup/"; /* Darknet's default */

    last_path = dc_need(dc_checkpoint_path(folder, name, "last"));
    if (strlen(last_path) + strlen("000000") >= DARKNET_PATH_BYTES)
        dc_fatal("Darknet has no room for a path as long as %s; write a shorter backup= in %s", last_path, data_file);
    bool created = false;
    if (dc_checkpoint_prepare(folder, name, &created) != DC_OK)
        dc_fatal("cannot save weights in %s, the backup folder of %s: %s", folder, data_file, strerror(errno));
    if (created) dc_notice("made the backup folder %s", folder);
}

static void check_setup(const network *net) {
    dc_setup_options options = {.weights = command_line[WEIGHTS_FILE],
                                .clear = given.clear,
                                .before_training = true,
                                .validates = given.validation,
                                .progress = isatty(STDERR_FILENO) ? stderr : NULL};
    dc_check_setup(dc_cfg_of(net), command_line[DATA_FILE], &options);
}

void dc_run_start(const network *net) {
    if (!command_line || !command_line[CFG_FILE] || strcmp(command_line[ACTION], "train") != 0 || last_path) return;
    list *keys = DC_STOCK(read_data_cfg)(command_line[DATA_FILE]);
    char *name = DC_STOCK(basecfg)(command_line[CFG_FILE]);
    prepare_backup(DC_STOCK(option_find)(keys, "backup"), name);
    free(name);
    DC_STOCK(free_list_contents_kvp)(keys);
    DC_STOCK(free_list)(keys);
    if (net->n > 0) check_setup(net);
}
