/* Runs the outside programs that we leave work to: Graphviz's dot, and diff. */
#ifndef DC_CLI_TOOL_H
#define DC_CLI_TOOL_H

#include <stdio.h>

/* An empty file with no name, which a program that we run can open as /dev/fd/N. Ends the program on failure. */
FILE *cli_scratch_file(void);

/* Runs argv, found on the PATH, reading all of `input` (if not null) and writing to `output`.
 * Returns its exit status, or -1 after saying that it could not run and that `package` has it. */
int cli_run_tool(const char *const *argv, const char *package, FILE *input, FILE *output);

#endif
