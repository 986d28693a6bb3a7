/* Loads a matrix into a ragged array and reduces every row, on the GPU if there is one. */
#include "../text/command.h"
#include "matrix_market.h"
#include "report.h"

#include <err.h>
#include <stdlib.h>
#include <umnest/umnest.h>

static const char usage[] =
    "usage: umnest-rowstats [--csv] [FILE]\n"
    "Finds the count, sum, minimum and maximum of each row of a Matrix Market file. It prints a\n"
    "summary, or every row as CSV. With no FILE it makes a matrix of its own.\n"
    "\n"
    "The CSV is row,count,sum,min,max, with rows counted from 1 and 17 significant digits. An\n"
    "empty row has sum 0, and no min or max. The figures cover the stored entries and their\n"
    "mirror images, and not the implied zeros.\n"
    "\n"
    "It reads coordinate and array files; real, double, integer, unsigned-integer and pattern\n"
    "values; and general, symmetric, skew-symmetric and hermitian matrices.\n"
    "- A stored zero is an entry, and a position that is given twice is two entries.\n"
    "- A pattern entry is 1. Values in a pattern file are ignored, with a note.\n"
    "- Either triangle may be stored. Entries in both are refused, since they could count\n"
    "  twice, and so is a nonzero on a skew-symmetric diagonal.\n"
    "- inf, nan and 1.5D+02 are read. A NaN makes its row's sum, min and max nan.\n"
    "- An integer, index or size may be written as 7.0 or 7e+00. One that looks rounded, such\n"
    "  as 1.23457e+06, is refused.\n"
    "- Complex values, reals too large for a double, integers beyond 2^53, indices out of\n"
    "  range and a wrong number of entries are refused.\n"
    "\n"
    "The limits are 100 million rows, 4 billion columns, 4 billion entries and 1 MiB a line.\n"
    "It takes 24 bytes an entry and 48 a row. In an archive it reads a .mtx or .mm file.\n";

static market_matrix read_matrix(command_line command) {
    market_matrix matrix;
    line_reader reader = command_open(command, MARKET_SUFFIXES);
    market_read(&reader, &matrix);
    command_close(command, &reader);
    return matrix;
}

/* Like a real graph: a few very long rows, many short ones and some empty ones. */
static market_matrix make_matrix(void) {
    enum { ROWS = 100000, LONGEST = 90000 };
    market_matrix matrix = {.rows = ROWS, .columns = ROWS};
    for (size_t row = 0; row < ROWS; row++)
        matrix.count += LONGEST / (row + 1);
    market_entry *next = matrix.entries = calloc(matrix.count, sizeof *next);
    if (!next)
        err(EXIT_FAILURE, "cannot make a matrix");
    for (size_t row = 0; row < ROWS; row++)
        for (size_t j = 0; j < LONGEST / (row + 1); j++)
            *next++ = (market_entry){(uint32_t)row, (uint32_t)j, (double)((row + j) % 17) / 4 - 2};
    warnx("no file was given, so this is a generated matrix");
    return matrix;
}

static double **gather_rows(um_arena *arena, const market_matrix *matrix) {
    size_t *lengths = calloc(matrix->rows + 1, sizeof *lengths);
    if (!lengths)
        err(EXIT_FAILURE, "cannot hold %zu rows", matrix->rows);
    for (size_t i = 0; i < matrix->count; i++)
        lengths[matrix->entries[i].row]++;
    double **rows = UM_RAGGED(arena, double, matrix->rows, lengths);
    if (!rows)
        errx(EXIT_FAILURE, "%s", um_error());
    /* The array has its own copy of the lengths, so these can count down the free places. */
    for (size_t i = matrix->count; i-- > 0;) {
        market_entry entry = matrix->entries[i];
        rows[entry.row][--lengths[entry.row]] = entry.value;
    }
    free(lengths);
    return rows;
}

static row_figures reduce_rows(um_arena *arena, double **rows, size_t count, size_t columns) {
    size_t *lengths = um_row_lengths(arena, rows);
    double *sum = um_calloc(arena, count, sizeof *sum);
    double *min = um_calloc(arena, count, sizeof *min);
    double *max = um_calloc(arena, count, sizeof *max);
    command_require(lengths && sum && min && max);

    um_rows view = UM_RAGGED_ROWS(rows, count, lengths);
    command_require(um_to_device(arena, NULL) == UM_OK);
    command_require(um_reduce_rows(view, UM_REDUCE_SUM, sum, NULL) == UM_OK);
    command_require(um_reduce_rows(view, UM_REDUCE_MIN, min, NULL) == UM_OK);
    command_require(um_reduce_rows(view, UM_REDUCE_MAX, max, NULL) == UM_OK);
    command_require(um_to_host(arena, NULL) == UM_OK);
    return (row_figures){count, columns, lengths, sum, min, max};
}

int main(int argc, char **argv) {
    command_line command = command_parse(argc, argv, usage);
    market_matrix matrix = command.path ? read_matrix(command) : make_matrix();

    um_arena *arena = um_arena_create(NULL);
    command_require(arena != NULL);
    double **rows = gather_rows(arena, &matrix);
    free(matrix.entries);
    row_figures figures = reduce_rows(arena, rows, matrix.rows, matrix.columns);

    if (command.csv)
        report_csv(&figures);
    else
        report_summary(&figures);
    command_finish(command, arena);
    um_arena_destroy(arena);
    return EXIT_SUCCESS;
}
