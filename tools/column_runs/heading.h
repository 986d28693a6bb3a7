/* The lines of text above a table's first row: a title, and a heading that names the columns.
 *
 * They are held until that row has shown the separator and the number of columns. None may be a
 * mistyped row, which would be lost. */
#ifndef TOOLS_COLUMN_RUNS_HEADING_H
#define TOOLS_COLUMN_RUNS_HEADING_H

#include "table.h"

enum { HEADING_MAX_LINES = 100 };

/* Starts zeroed. */
typedef struct heading_lines {
    size_t count;
    char *text[HEADING_MAX_LINES];
    size_t number[HEADING_MAX_LINES];
    size_t cells; /* of the last line, once the columns are named */
} heading_lines;

/* Whether a line above the first row has a word, or is a rule of dashes. */
bool heading_is_text(const char *line);

/* Adds the reader's latest line. */
bool heading_hold(heading_lines *held, line_reader *reader);

/* Gives the table, which has its first row, the heading's names, and notes what is skipped. */
bool heading_name_columns(heading_lines *held, line_reader *reader, char separator,
                          integer_table *table);

/* For a file in which no row was found: fails at the first line that has a value and a word. */
void heading_blame(const heading_lines *held, line_reader *reader);

void heading_free(heading_lines *held);

#endif
