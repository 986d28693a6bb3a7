/* What umnest-column-runs finds, checked and printed on the CPU. */
#ifndef TOOLS_COLUMN_RUNS_RUNS_H
#define TOOLS_COLUMN_RUNS_RUNS_H

#include "table.h"

/* The first index of each array is the table's column. */
typedef struct column_runs {
    int64_t **keys;   /* the column, sorted */
    int32_t **ids;    /* the row that each key came from */
    int64_t **values; /* the distinct keys */
    size_t **counts;  /* how often each occurs */
    size_t *distinct; /* how many there are */
} column_runs;

bool runs_match_table(const column_runs *runs, const integer_table *table);
void runs_print(const column_runs *runs, const integer_table *table, bool csv);

#endif
