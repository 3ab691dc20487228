#include "cli/table.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

typedef struct column {
    int width;
    bool numeric;
} column;

struct cli_table {
    char **cells; /* row by row, headings first */
    size_t count, capacity, column_count;
    column columns[];
};

cli_table *cli_table_create(const char *const *headings) {
    size_t count = 1;
    while (headings[count]) count++;
    cli_table *table = cli_need(calloc(1, sizeof *table + count * sizeof(column)));
    table->column_count = count;
    for (size_t i = 0; i < count; i++) {
        table->columns[i].numeric = headings[i][0] == '>';
        cli_table_cell(table, "%s", headings[i] + table->columns[i].numeric);
    }
    return table;
}

static int width_of(const char *text) { return (int)dc_utf8_length(text, strlen(text)); }

void cli_table_cell(cli_table *table, const char *format, ...) {
    if (table->count == table->capacity) {
        table->capacity = 2 * table->capacity + 64;
        table->cells = cli_need(realloc(table->cells, table->capacity * sizeof *table->cells));
    }
    va_list args;
    va_start(args, format);
    char *text = cli_vtext(format, args);
    va_end(args);
    column *at = &table->columns[table->count % table->column_count];
    if (width_of(text) > at->width) at->width = width_of(text);
    table->cells[table->count++] = text;
}

void cli_table_shape(cli_table *table, dc_shape shape) {
    if (shape.c)
        cli_table_cell(table, "%dx%dx%d", shape.c, shape.h, shape.w);
    else
        cli_table_cell(table, "?");
}

void cli_table_end_row(cli_table *table) {
    while (table->count % table->column_count) cli_table_cell(table, "%s", "");
}

static void print_aligned_row(const cli_table *table, char **row) {
    int gap = 0; /* owed spaces, so that no line ends in them */
    for (size_t i = 0; i < table->column_count; i++) {
        int slack = table->columns[i].width - width_of(row[i]);
        if (table->columns[i].numeric) gap += slack;
        if (*row[i]) {
            printf("%*s%s", gap, "", row[i]);
            gap = 0;
        }
        gap += 2 + (table->columns[i].numeric ? 0 : slack);
    }
}

static void print_csv_row(const cli_table *table, char **row) {
    for (size_t i = 0; i < table->column_count; i++) {
        bool quoted = strpbrk(row[i], ",\"");
        bool formula = !table->columns[i].numeric && *row[i] && strchr("=+-@", *row[i]); /* to a spreadsheet */
        printf("%s%s%s", i ? "," : "", quoted ? "\"" : "", formula ? "'" : "");
        for (const char *c = row[i]; *c; c++) {
            if (*c == '"') putchar('"');
            putchar(*c);
        }
        if (quoted) putchar('"');
    }
}

static void print_markdown_row(const cli_table *table, char **row) {
    for (size_t i = 0; i < table->column_count; i++) {
        fputs("| ", stdout);
        for (const char *c = row[i]; *c; c++) {
            if (strchr("\\`*[]<>|&~", *c)) putchar('\\');
            putchar(*c);
        }
        putchar(' ');
    }
    putchar('|');
    if (row != table->cells) return;
    fputs("\n|", stdout);
    for (size_t i = 0; i < table->column_count; i++) fputs(table->columns[i].numeric ? "--:|" : "---|", stdout);
}

void cli_table_finish(cli_table *table, cli_format format) {
    cli_table_end_row(table);
    for (size_t at = 0; at < table->count; at += table->column_count) {
        bool bold = at == 0 && format == CLI_TABLE && cli_colour(stdout);
        if (bold) fputs("\033[1m", stdout);
        if (format == CLI_CSV)
            print_csv_row(table, table->cells + at);
        else if (format == CLI_MARKDOWN)
            print_markdown_row(table, table->cells + at);
        else
            print_aligned_row(table, table->cells + at);
        puts(bold ? "\033[0m" : "");
    }
    for (size_t i = 0; i < table->count; i++) free(table->cells[i]);
    free(table->cells);
    free(table);
}
