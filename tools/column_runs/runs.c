#include "runs.h"

#include <inttypes.h>
#include <string.h>

/* Pairs of key and id that all come from the column and strictly rise are the whole column. */
static bool is_sorted_column(const column_runs *runs, const integer_table *table, size_t column) {
    const int64_t *keys = runs->keys[column];
    const int32_t *ids = runs->ids[column];
    for (size_t i = 0; i < table->rows; i++) {
        size_t row = (size_t)ids[i];
        if (row >= table->rows || keys[i] != table->values[row * table->columns + column])
            return false;
        if (i > 0 && (keys[i] == keys[i - 1] ? ids[i] <= ids[i - 1] : keys[i] < keys[i - 1]))
            return false;
    }
    return true;
}

static bool is_counted_column(const column_runs *runs, size_t rows, size_t column) {
    const int64_t *keys = runs->keys[column];
    size_t run = 0;
    for (size_t start = 0, end = 0; start < rows; start = end, run++) {
        while (end < rows && keys[end] == keys[start])
            end++;
        if (runs->values[column][run] != keys[start] || runs->counts[column][run] != end - start)
            return false;
    }
    return run == runs->distinct[column];
}

bool runs_match_table(const column_runs *runs, const integer_table *table) {
    for (size_t column = 0; column < table->columns; column++)
        if (!is_sorted_column(runs, table, column) || !is_counted_column(runs, table->rows, column))
            return false;
    return true;
}

static void print_column(const column_runs *runs, size_t column, const char *name, bool csv) {
    const int32_t *first_id = runs->ids[column];
    for (size_t run = 0; run < runs->distinct[column]; run++) {
        int64_t value = runs->values[column][run];
        size_t count = runs->counts[column][run];
        if (csv)
            printf("%zu,%" PRId64 ",%zu\n", column + 1, value, count);
        else
            printf("%9zu %20" PRId64 " %10zu %10" PRId32 "%s%s\n", column + 1, value, count,
                   *first_id + 1, *name ? "  " : "", name);
        first_id += count;
    }
}

void runs_print(const column_runs *runs, const integer_table *table, bool csv) {
    const char *name = table->names ? table->names : "";
    if (csv)
        puts("column,value,count");
    else
        printf("%9s %20s %10s %10s%s\n", "Column", "Value", "Count", "First row",
               table->names ? "  Name" : "");
    for (size_t column = 0; column < table->columns && !ferror(stdout); column++) {
        print_column(runs, column, name, csv);
        name += table->names ? strlen(name) + 1 : 0;
    }
}
