/* Writing Python: tidy lines, and the definitions in template.py. */
#ifndef DC_TORCH_PYTHON_H
#define DC_TORCH_PYTHON_H

#include <stdio.h>

/* Writes a statement, breaking it at its brackets as ruff would if it is too long.
 * Its strings may hold no brackets and no commas. */
void dc_python_statement(FILE *stream, int indent, const char *text);

/* Writes template.py with `model` in place of its own Model, less the imports and definitions that are not used. */
void dc_python_module(FILE *stream, const char *model);

#endif
