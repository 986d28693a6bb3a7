/* How do I sort each column of a matrix of structs, and count its equal values?
 *
 * Transpose it, so that each column is a row. Split the structs into keys and ids, sort the rows,
 * and count the runs. It all lies in one arena, so nothing is copied by hand. */
#include <err.h>
#include <stdlib.h>
#include <umnest/umnest.h>

#ifdef __cplusplus
extern "C" { /* nvcc compiles this file as C++, and its helpers are C */
#endif
#include "../text/command.h"
#include "runs.h"
#ifdef __cplusplus
}
#endif

static const char usage[] =
    "usage: umnest-column-runs [--csv] FILE\n"
    "Counts the equal values in each column of a table of integers, which are separated by\n"
    "spaces, tabs, commas, semicolons or bars. A heading may name the columns.\n"
    "\n"
    "It lists each column's values in ascending order, with their counts and first rows. The\n"
    "CSV is column,value,count. Rows and columns count from 1, and a heading is no row.\n"
    "- The heading is the last line of text above the rows, if it has a name for each column.\n"
    "  Names after the first may be years. A line of numbers alone is a row.\n"
    "- A title of up to 100 lines, a sep= line, and comments after # or % are skipped.\n"
    "- Values may be quoted. Separators that end a line are ignored.\n"
    "- \"1,200\", \"1 200\", 1'200 and 1.200.000 are one value each, and 1.200 is refused.\n"
    "- Without quotes, 1,200 is two values. It is refused where the heading, another\n"
    "  separator or a group such as 7,000 suggests a thousands mark. A sep= line settles\n"
    "  that.\n"
    "- Runs of blanks, and tabs that align the columns, are one separator.\n"
    "- 3.0 and 3.000e+00 are read as 3, below 2^53.\n"
    "- Two kinds of separator on a line, text among the rows, #N/A, fractions, empty cells\n"
    "  and uneven rows are refused.\n"
    "\n"
    "The limits are 100 million values and 1 GiB a line. It takes 68 bytes a value, 8 a row\n"
    "and 48 a column, and scratch memory. In an archive it reads a .csv, .tsv, .txt or .dat\n"
    "file.\n";

typedef struct cell {
    int64_t value;
    int32_t row_id;
} cell;

#ifdef __CUDACC__
/* One thread per cell in a flat grid, which works for tall and wide tables alike. */
__global__ void split_on_gpu(cell **a, int64_t **keys, int32_t **ids, size_t height, size_t width) {
    size_t thread = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    size_t i = thread / width, j = thread % width;
    if (i < height) {
        keys[i][j] = a[i][j].value;
        ids[i][j] = a[i][j].row_id;
    }
}
#endif

static void split(um_arena *arena, cell **a, int64_t **keys, int32_t **ids, size_t height,
                  size_t width) {
#ifdef __CUDACC__
    if (um_arena_device(arena) >= 0) {
        command_require(um_to_device(arena, NULL) == UM_OK);
        split_on_gpu<<<um_grid_size(height * width, 256), 256>>>(a, keys, ids, height, width);
        cudaError_t launch = cudaGetLastError();
        if (launch != cudaSuccess)
            errx(EXIT_FAILURE, "cannot launch the kernel: %s", cudaGetErrorString(launch));
        return;
    }
#endif
    command_require(um_to_host(arena, NULL) == UM_OK);
    for (size_t i = 0; i < height; i++)
        for (size_t j = 0; j < width; j++) {
            keys[i][j] = a[i][j].value;
            ids[i][j] = a[i][j].row_id;
        }
}

static column_runs find_runs(um_arena *arena, const integer_table *table) {
    size_t rows = table->rows, columns = table->columns;

    /* Allocate first: from the first kernel until um_to_host, the arena belongs to the GPU. */
    cell **by_row = UM_MATRIX(arena, cell, rows, columns);
    cell **by_column = UM_MATRIX(arena, cell, columns, rows);
    column_runs runs;
    runs.keys = UM_MATRIX(arena, int64_t, columns, rows);
    runs.ids = UM_MATRIX(arena, int32_t, columns, rows);
    runs.values = UM_MATRIX(arena, int64_t, columns, rows);
    runs.counts = UM_MATRIX(arena, size_t, columns, rows);
    runs.distinct = (size_t *)um_calloc(arena, columns, sizeof(size_t));
    if (!(by_row && by_column && runs.keys && runs.ids && runs.values && runs.counts &&
          runs.distinct))
        errx(EXIT_FAILURE, "%s", um_error());

    for (size_t i = 0; i < rows; i++)
        for (size_t j = 0; j < columns; j++) {
            by_row[i][j].value = table->values[i * columns + j];
            by_row[i][j].row_id = (int32_t)i;
        }

    um_rows transposed = UM_ROWS(by_column, columns, rows);
    um_rows keys = UM_ROWS(runs.keys, columns, rows);
    command_require(um_matrix_transpose(transposed, UM_ROWS(by_row, rows, columns), NULL) == UM_OK);
    split(arena, by_column, runs.keys, runs.ids, columns, rows);
    command_require(um_sort_rows(keys, runs.ids, NULL) == UM_OK);
    command_require(um_count_runs(keys, runs.values, runs.counts, runs.distinct, NULL) == UM_OK);
    command_require(um_to_host(arena, NULL) == UM_OK);
    return runs;
}

int main(int argc, char **argv) {
    command_line command = command_parse(argc, argv, usage);
    integer_table table;
    line_reader reader = command_open(command, TABLE_SUFFIXES);
    table_read(&reader, TABLE_MAX_VALUES, &table);
    command_close(command, &reader);

    um_arena *arena = um_arena_create(NULL);
    command_require(arena != NULL);
    column_runs runs = find_runs(arena, &table);
    if (!runs_match_table(&runs, &table))
        errx(EXIT_FAILURE, "the result fails the CPU's check; report this as a bug in umnest");

    runs_print(&runs, &table, command.csv);
    command_finish(command, arena);
    um_arena_destroy(arena);
    table_free(&table);
    return EXIT_SUCCESS;
}
