#include "cli/tool.h"

#include "cli/cli.h"

#include <errno.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

FILE *cli_scratch_file(void) {
    int fd = memfd_create("darkconv", 0);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "w+");
    if (!file) exit(cli_fail(CLI_USAGE, "cannot make a temporary file: %s", strerror(errno)));
    return file;
}

int cli_run_tool(const char *const *argv, const char *package, FILE *input, FILE *output) {
    cli_flush_output();
    fflush(NULL);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    if (input) {
        rewind(input);
        posix_spawn_file_actions_adddup2(&actions, fileno(input), STDIN_FILENO);
    }
    posix_spawn_file_actions_adddup2(&actions, fileno(output), STDOUT_FILENO);
    pid_t child;
    int status = 0, error = posix_spawnp(&child, argv[0], &actions, NULL, (char *const *)argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error)
        return cli_fail(-1, "cannot run %s: %s; it comes with the %s package", argv[0], strerror(error), package);
    if (waitpid(child, &status, 0) < 0 || !WIFEXITED(status)) return cli_fail(-1, "%s did not finish", argv[0]);
    return WEXITSTATUS(status);
}
