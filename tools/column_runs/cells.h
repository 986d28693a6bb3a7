/* The cells of a line, and the integers in them. */
#ifndef TOOLS_COLUMN_RUNS_CELLS_H
#define TOOLS_COLUMN_RUNS_CELLS_H

#include "../text/lines.h"

#define BLANKS " \t"
#define SEPARATORS BLANKS ",;|"

typedef struct table_cell {
    const char *start;
    size_t length;
} table_cell;

/* The text up to the first of `separators` that is outside double quotes. */
table_cell cell_at(const char *text, const char *separators);

/* Without the blanks and the double quotes around it. */
table_cell cell_content(table_cell cell);

/* Whether it is a number, a mistyped one, or a sign for a missing one, rather than a name. */
bool cell_is_value(table_cell cell);

/* Whether it is a well-formed number, whole or not. */
bool cell_is_number(table_cell cell);

/* Whether the character after the cell could be a thousands mark, as in 1,200 or 1 200. */
bool cell_may_go_on(table_cell cell);

/* *grouped is set if the integer has thousands marks, and else left alone. */
bool cell_parse(line_reader *reader, table_cell cell, int64_t *value, bool *grouped);

#endif
