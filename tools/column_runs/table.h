/* Reads a table of integers. umnest-column-runs --help has the rules. */
#ifndef TOOLS_COLUMN_RUNS_TABLE_H
#define TOOLS_COLUMN_RUNS_TABLE_H

#include "../text/lines.h"

#define TABLE_SUFFIXES "csv|tsv|txt|dat"
#define TABLE_MAX_VALUES ((size_t)100000000)
#define TABLE_MAX_LINE ((size_t)1 << 30)

typedef struct integer_table {
    size_t rows, columns;
    int64_t *values; /* row after row */
    char *names;     /* a string for each column, one after another, or NULL without a heading */
} integer_table;

/* On failure the table is empty and reader->error says why. */
bool table_read(line_reader *reader, size_t max_values, integer_table *table);
void table_free(integer_table *table);

#endif
