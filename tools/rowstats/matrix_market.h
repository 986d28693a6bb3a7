/* Reads a Matrix Market file. umnest-rowstats --help has the rules. */
#ifndef TOOLS_ROWSTATS_MATRIX_MARKET_H
#define TOOLS_ROWSTATS_MATRIX_MARKET_H

#include "../text/lines.h"

#define MARKET_SUFFIXES "mtx|mm"
#define MARKET_MAX_ROWS ((size_t)100000000)
#define MARKET_MAX_COLUMNS ((size_t)4000000000)
#define MARKET_MAX_ENTRIES ((size_t)4000000000)
#define MARKET_MAX_LINE ((size_t)1 << 20)

typedef struct market_entry {
    uint32_t row, column; /* counted from 0; the limits on the sizes keep them in range */
    double value;
} market_entry;

typedef struct market_matrix {
    size_t rows, columns;
    size_t count;
    market_entry *entries; /* in the file's order, each followed by its mirror image if any */
} market_matrix;

/* The caller frees `entries`. On failure the matrix is empty and reader->error says why.
 * Memory follows what the file holds, not what its header promises. */
bool market_read(line_reader *reader, market_matrix *matrix);

#endif
