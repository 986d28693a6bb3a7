#include "matrix_market.h"

#include "market_header.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

typedef struct parser {
    line_reader *reader;
    market_header header;
    market_matrix *matrix;
    size_t capacity;
    size_t row, column; /* of the entry in hand, counted from 0 */
    bool seen_lower, seen_upper;
    bool ignored_values; /* a pattern has had some */
} parser;

static bool parse_index(line_reader *reader, const char *word, const char *name, size_t size,
                        size_t *index) {
    if (!market_whole_number(reader, word, name, index))
        return false;
    if (*index < 1 || *index > size)
        return lines_fail(reader, "%s %.40s is outside 1 to %zu; correct it or the header's sizes",
                          name, word, size);
    --*index;
    return true;
}

static bool parse_integer(line_reader *reader, const char *word, double *value) {
    char *end = NULL;
    long long integer = strtoll(word, &end, 10);
    *value = (double)integer;
    bool too_large = integer > LINES_EXACT_INTEGERS || integer < -LINES_EXACT_INTEGERS;
    if (*end == '.' || *end == 'e' || *end == 'E') { /* 7.0 or 7e+00, from a writer of doubles */
        *value = strtod(word, &end) + 0;             /* the sum turns -0 into 0 */
        too_large = fabs(*value) >= (double)LINES_EXACT_INTEGERS; /* 2^53 + 1 rounds to 2^53 */
    }
    if (*end || *value != trunc(*value))
        return lines_fail(reader, "'%.40s' is not an integer; correct it, or declare the file real",
                          word);
    if (too_large)
        return lines_fail(reader, "%.40s is past 2^53; declare the file real to have it rounded",
                          word);
    return true;
}

static bool parse_real(line_reader *reader, char *word, double *value) {
    char *end = NULL;
    errno = 0;
    *value = strtod(word, &end);
    if (*end == 'D' || *end == 'd') { /* Fortran's exponent */
        char *letter = end, original = *end;
        *letter = 'e';
        errno = 0;
        *value = strtod(word, &end);
        *letter = original;
    }
    if (*end)
        return lines_fail(reader, "'%.40s' is not a number; write it like -1234.5 or 1e-3", word);
    if (errno == ERANGE && isinf(*value))
        return lines_fail(reader, "%.40s is too large for a double; scale the matrix", word);
    return true;
}

static bool parse_value(parser *p, char *word, double *value) {
    if (p->header.field == MARKET_REAL)
        return parse_real(p->reader, word, value);
    if (!parse_integer(p->reader, word, value))
        return false;
    return p->header.field != MARKET_UNSIGNED || *value >= 0 ||
           lines_fail(p->reader, "%.40s is negative; correct it, or declare the file integer",
                      word);
}

static bool append(parser *p, size_t row, size_t column, double value) {
    market_matrix *matrix = p->matrix;
    if (matrix->count == p->capacity) {
        market_entry *grown = lines_grow(p->reader, matrix->entries, &p->capacity, sizeof *grown);
        if (!grown)
            return false;
        matrix->entries = grown;
    }
    matrix->entries[matrix->count++] = (market_entry){(uint32_t)row, (uint32_t)column, value};
    return true;
}

static bool append_with_mirror(parser *p, double value) {
    bool skew = p->header.symmetry == MARKET_SKEW;
    if (skew && p->row == p->column && value != 0)
        return lines_fail(p->reader, "a skew-symmetric matrix has zeros on its diagonal; correct "
                                     "this entry, or store the whole matrix as general");
    if (p->header.symmetry == MARKET_GENERAL || p->row == p->column)
        return append(p, p->row, p->column, value);
    p->seen_lower |= p->row > p->column;
    p->seen_upper |= p->row < p->column;
    if (p->seen_lower && p->seen_upper)
        return lines_fail(p->reader, "entries on both sides of the diagonal could count twice; "
                                     "keep one triangle, or declare the file general");
    /* Subtracting keeps the mirror image of 0 from being -0. */
    return append(p, p->row, p->column, value) &&
           append(p, p->column, p->row, skew ? 0 - value : value);
}

static bool read_coordinate_entry(parser *p, char *line) {
    bool pattern = p->header.field == MARKET_PATTERN;
    char *words[3];
    double value = 1;
    bool noted = p->ignored_values;
    if (!(pattern ? market_split(p->reader, line, words, 2, "'row column'", &p->ignored_values)
                  : market_split(p->reader, line, words, 3, "'row column value'", NULL)))
        return false;
    if (p->ignored_values && !noted)
        lines_note(p->reader, p->reader->number,
                   "the file is declared a pattern, so its values are ignored and each entry is 1; "
                   "declare it real to use them");
    return parse_index(p->reader, words[0], "row", p->header.rows, &p->row) &&
           parse_index(p->reader, words[1], "column", p->header.columns, &p->column) &&
           (pattern || parse_value(p, words[2], &value)) && append_with_mirror(p, value);
}

/* An array runs down each column, from the top or from the diagonal. */
static size_t first_array_row(const parser *p) {
    if (p->header.symmetry == MARKET_GENERAL)
        return 0;
    return p->header.symmetry == MARKET_SKEW ? p->column + 1 : p->column;
}

static bool read_array_entry(parser *p, char *line) {
    char *word = NULL;
    double value = 0;
    if (!market_split(p->reader, line, &word, 1, "one value", NULL) ||
        !parse_value(p, word, &value) || !append_with_mirror(p, value))
        return false;
    if (++p->row == p->header.rows) {
        p->column++;
        p->row = first_array_row(p);
    }
    return true;
}

static bool read_entries(parser *p) {
    size_t promised = p->header.stored;
    p->row = first_array_row(p);
    for (size_t done = 0; done < promised; done++) {
        char *line = market_next_line(p->reader);
        if (!line)
            return lines_fail(p->reader,
                              "the file ends after %zu of %zu entries; get a whole copy, or "
                              "correct the header's sizes",
                              done, promised);
        if (!(p->header.format == MARKET_ARRAY ? read_array_entry(p, line)
                                               : read_coordinate_entry(p, line)))
            return false;
    }
    if (market_next_line(p->reader))
        return lines_fail(p->reader, "more entries than the header's %zu; correct its sizes",
                          promised);
    return !p->reader->error[0];
}

bool market_read(line_reader *reader, market_matrix *matrix) {
    parser p = {.reader = reader, .matrix = matrix};
    *matrix = (market_matrix){0};
    if (!market_read_header(reader, &p.header) || !read_entries(&p)) {
        free(matrix->entries);
        *matrix = (market_matrix){0};
        return false;
    }
    matrix->rows = p.header.rows;
    matrix->columns = p.header.columns;
    return true;
}
