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
enum { ACTION = 2, DATA_FILE, CFG_FILE };
enum { DARKNET_PATH_BYTES = 256 };

static _Thread_local char **command_line;
static _Thread_local dc_run run;

bool dc_in_darknet_command(void) { return command_line != NULL; }

const dc_run *dc_current_run(void) { return run.last_path ? &run : NULL; }

static void follow(void (*command)(int, char **), int argc, char **argv) {
    if (dc_plugin_enabled() && argc > CFG_FILE) command_line = argv;
    for (int i = 0; i < argc; i++) run.clears |= argv[i] && !strcmp(argv[i], "-clear");
    command(argc, argv);
    command_line = NULL;
    free(run.last_path);
    run = (dc_run){0};
}

DC_HOOK(void, run_detector, (int argc, char **argv)) { follow(DC_STOCK(run_detector), argc, argv); }

DC_HOOK(void, run_classifier, (int argc, char **argv)) { follow(DC_STOCK(run_classifier), argc, argv); }

static void prepare_backup(const char *folder, const char *name) {
    const char *data_file = command_line[DATA_FILE];
    if (!folder && access("/backup", W_OK) != 0)
        dc_fatal("%s names no folder for the weights; add a line such as backup=backup", data_file);
    if (!folder) folder = "/backup/"; /* Darknet's default */

    run.last_path = dc_need(dc_checkpoint_path(folder, name, "last"));
    if (strlen(run.last_path) + strlen("000000") >= DARKNET_PATH_BYTES)
        dc_fatal("Darknet has no room for a path as long as %s; write a shorter backup= in %s", run.last_path,
                 data_file);
    bool created = false;
    if (dc_checkpoint_prepare(folder, name, &created) != DC_OK)
        dc_fatal("cannot save weights in %s, the backup folder of %s: %s", folder, data_file, strerror(errno));
    if (created) dc_notice("made the backup folder %s", folder);
}

void dc_run_start(void) {
    if (!command_line || !command_line[CFG_FILE] || strcmp(command_line[ACTION], "train") != 0 || run.last_path) return;
    list *keys = DC_STOCK(read_data_cfg)(command_line[DATA_FILE]);
    char *name = DC_STOCK(basecfg)(command_line[CFG_FILE]);
    prepare_backup(DC_STOCK(option_find)(keys, "backup"), name);
    free(name);
    DC_STOCK(free_list_contents_kvp)(keys);
    DC_STOCK(free_list)(keys);
}

void dc_run_resume(const network *net, const char *path) {
    if (dc_current_run() && !run.clears && net->max_batches > 0 && *net->cur_iteration >= net->max_batches)
        dc_notice("warning: %s is at iteration %d and max_batches is %d, so nothing will be trained. Add -clear to "
                  "count from 0, or raise max_batches",
                  path, *net->cur_iteration, net->max_batches);
}
