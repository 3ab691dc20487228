/* A table of text, printed for people, as CSV or as Markdown. */
#ifndef DC_CLI_TABLE_H
#define DC_CLI_TABLE_H

#include "cli/cli.h"

typedef struct cli_table cli_table;

/* `headings` ends with null. One that starts with '>' marks a column of numbers, aligned to the right. */
cli_table *cli_table_create(const char *const *headings);
/* Fills the next cell, row by row. Any text is safe in any format. */
void cli_table_cell(cli_table *table, const char *format, ...) DC_PRINTF(2);
/* Fills the next cell with "16x256x256" (CxHxW), or "?" for a shape that an error hides. */
void cli_table_shape(cli_table *table, dc_shape shape);
/* Leaves the rest of the row, if one is begun, empty. */
void cli_table_end_row(cli_table *table);
/* Prints to stdout as CLI_TABLE, CLI_CSV or CLI_MARKDOWN, and frees the table. */
void cli_table_finish(cli_table *table, cli_format format);

#endif
