#include "matrix_market.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

typedef enum market_format { MARKET_COORDINATE, MARKET_ARRAY } market_format;
typedef enum market_field {
    MARKET_REAL,
    MARKET_INTEGER,
    MARKET_UNSIGNED,
    MARKET_PATTERN
} market_field;
typedef enum market_symmetry { MARKET_GENERAL, MARKET_SYMMETRIC, MARKET_SKEW } market_symmetry;

typedef struct market_header {
    market_format format;
    market_field field;
    market_symmetry symmetry;
    size_t rows, columns;
    size_t stored; /* the lines of entries that must follow */
} market_header;

/* The words of a line, and the first lines of the file. */

#define BANNER "'%%MatrixMarket matrix coordinate real general'"
#define NO_BREAK_SPACE "\xc2\xa0"

/* The next line that is neither blank nor a comment, or NULL. */
static char *next_line(line_reader *reader) {
    char *line = lines_next(reader, MARKET_MAX_LINE);
    while (line && *line == '%')
        line = lines_next(reader, MARKET_MAX_LINE);
    return line;
}

/* Cuts a line into `count` words; `expected` names them for the message. Further words are an
 * error if `has_more` is NULL, and otherwise set it. */
static bool split_line(line_reader *reader, char *line, char **words, size_t count,
                       const char *expected, bool *has_more) {
    size_t found = 0;
    char *rest = NULL;
    const char *odd_space = strstr(line, NO_BREAK_SPACE);
    if (odd_space && odd_space < line + strcspn(line, "%")) {
        lines_fail(reader, "a no-break space, as from a web page; put a plain space there");
        return false;
    }
    for (char *word = strtok_r(line, " \t", &rest); word && *word != '%';
         word = strtok_r(NULL, " \t", &rest)) {
        if (found < count)
            words[found] = word;
        found++;
    }
    if (has_more && found > count) {
        *has_more = true;
        return true;
    }
    if (found != count)
        lines_fail(reader, "expected %s, separated by spaces, but found %zu %s", expected, found,
                   found == 1 ? "word" : "words");
    return found == count;
}

/* As strtod, but Fortran's exponent is read too. */
static double read_real(char *word, char **end) {
    errno = 0;
    double value = strtod(word, end);
    if (**end == 'D' || **end == 'd') {
        char *letter = *end, original = **end;
        *letter = 'e';
        errno = 0;
        value = strtod(word, end);
        *letter = original;
    }
    return value;
}

/* Whether it stops short of its units, as 1234567 does in printf's 1.23457e+06. Fewer digits than
 * those six are a short form, such as 1e+05. */
static bool may_be_rounded(const char *word) {
    const char *point = strchr(word, '.'), *exponent = strpbrk(word, "eEdD");
    long decimals = point && exponent ? exponent - point - 1 : 0;
    return decimals >= 5 && strtol(exponent + 1, NULL, 10) > decimals;
}

/* A number too large for size_t reads as SIZE_MAX, which is past every limit. */
static bool parse_whole_number(line_reader *reader, char *word, const char *name, size_t *number) {
    char *end = NULL;
    *number = strtoul(word, &end, 10);
    if (*end && strchr(".eEdD", *end)) { /* 7.0 or 7e+00, from a writer of doubles */
        double real = read_real(word, &end);
        if (real != trunc(real) || errno == ERANGE)
            end = word;
        *number = real >= 0 && real < (double)LINES_EXACT_INTEGERS ? (size_t)real : SIZE_MAX;
        if (!*end && may_be_rounded(word))
            return lines_fail(reader, "the %s %.40s may be rounded; write all its digits", name,
                              word);
    }
    if (*end || word[strspn(word, "\v\f")] == '-')
        return lines_fail(reader, "the %s is '%.40s'; write it in digits alone", name, word);
    return true;
}

typedef struct spelling {
    const char *word;
    int meaning;
} spelling;

static const spelling objects[] = {{"matrix", 0}, {0}};
static const spelling formats[] = {{"coordinate", MARKET_COORDINATE}, {"array", MARKET_ARRAY}, {0}};
static const spelling fields[] = {
    {"real", MARKET_REAL},       {"double", MARKET_REAL},
    {"integer", MARKET_INTEGER}, {"unsigned-integer", MARKET_UNSIGNED},
    {"pattern", MARKET_PATTERN}, {0}};
/* A real number is its own conjugate, so without complex values hermitian means symmetric. */
static const spelling symmetries[] = {{"general", MARKET_GENERAL},
                                      {"symmetric", MARKET_SYMMETRIC},
                                      {"hermitian", MARKET_SYMMETRIC},
                                      {"skew-symmetric", MARKET_SKEW},
                                      {0}};

/* The word's meaning, or -1. */
static int choose(line_reader *reader, const char *word, const spelling *known,
                  const char *choices) {
    for (; known->word; known++)
        if (strcasecmp(word, known->word) == 0)
            return known->meaning;
    lines_fail(reader, "'%.40s' is not supported; the first line needs %s there", word, choices);
    return -1;
}

static bool read_banner(line_reader *reader, market_header *header) {
    char *line = lines_next(reader, MARKET_MAX_LINE), *words[5];
    bool has_more = false;
    if (!line)
        return lines_fail(reader, "the file is empty; it should begin like %s", BANNER);
    line += strspn(line, "% \t");
    if (strncasecmp(line, "MatrixMarket", strlen("MatrixMarket")) != 0)
        return lines_fail(reader, "not a Matrix Market file; it should begin like %s", BANNER);
    if (!split_line(reader, line, words, 5, "five words like " BANNER, &has_more))
        return false;
    if (strcasecmp(words[3], "complex") == 0)
        return lines_fail(reader, "complex numbers have no minimum or maximum; save the real "
                                  "parts or the magnitudes as a real matrix");
    int object = choose(reader, words[1], objects, "matrix");
    int format = choose(reader, words[2], formats, "coordinate or array");
    int field = choose(reader, words[3], fields, "real, integer, unsigned-integer or pattern");
    int symmetry =
        choose(reader, words[4], symmetries, "general, symmetric, skew-symmetric or hermitian");
    if (object < 0 || format < 0 || field < 0 || symmetry < 0)
        return false;
    header->format = (market_format)format;
    header->field = (market_field)field;
    header->symmetry = (market_symmetry)symmetry;
    if (field == MARKET_PATTERN && format == MARKET_ARRAY)
        return lines_fail(reader, "a pattern has no values, so it cannot be an array; declare it "
                                  "real and give the values");
    if (field == MARKET_UNSIGNED && symmetry == MARKET_SKEW)
        return lines_fail(reader, "a skew-symmetric matrix has negative values, so it cannot be "
                                  "unsigned; declare it integer");
    if (has_more)
        lines_note(reader, reader->number, "the words after the fifth are ignored");
    return true;
}

static bool within_limit(line_reader *reader, size_t number, size_t limit, const char *name) {
    return number <= limit ||
           lines_fail(reader, "more %s than the limit of %zu; split the matrix", name, limit);
}

static size_t array_entries(const market_header *header) {
    size_t cells = header->rows * header->columns;
    if (header->symmetry == MARKET_GENERAL)
        return cells;
    return (header->symmetry == MARKET_SKEW ? cells - header->rows : cells + header->rows) / 2;
}

static bool read_sizes(line_reader *reader, market_header *header) {
    bool array = header->format == MARKET_ARRAY;
    const char *expected = array ? "'rows columns'" : "'rows columns entries'";
    char *line = next_line(reader), *words[3];
    if (!line)
        return lines_fail(reader, "the file ends before its sizes; add a line of %s", expected);
    if (!split_line(reader, line, words, array ? 2 : 3, expected, NULL) ||
        !parse_whole_number(reader, words[0], "number of rows", &header->rows) ||
        !parse_whole_number(reader, words[1], "number of columns", &header->columns) ||
        !within_limit(reader, header->rows, MARKET_MAX_ROWS, "rows") ||
        !within_limit(reader, header->columns, MARKET_MAX_COLUMNS, "columns"))
        return false;
    if (header->symmetry != MARKET_GENERAL && header->rows != header->columns)
        return lines_fail(reader, "%zu x %zu is not square; correct that, or declare it general",
                          header->rows, header->columns);
    if (array)
        header->stored = array_entries(header);
    else if (!parse_whole_number(reader, words[2], "number of entries", &header->stored))
        return false;
    return within_limit(reader, header->stored, MARKET_MAX_ENTRIES, "entries");
}

static bool read_header(line_reader *reader, market_header *header) {
    return read_banner(reader, header) && read_sizes(reader, header);
}

/* The entries. */

typedef struct parser {
    line_reader *reader;
    market_header header;
    market_matrix *matrix;
    size_t capacity;
    size_t row, column; /* of the entry in hand, counted from 0 */
    bool seen_lower, seen_upper;
    bool ignored_values; /* a pattern has had some */
} parser;

static bool parse_index(line_reader *reader, char *word, const char *name, size_t size,
                        size_t *index) {
    if (!parse_whole_number(reader, word, name, index))
        return false;
    if (*index < 1 || *index > size)
        return lines_fail(reader, "%s %.40s is outside 1 to %zu; correct it or the header's sizes",
                          name, word, size);
    --*index;
    return true;
}

static bool parse_integer(line_reader *reader, char *word, double *value) {
    char *end = NULL;
    long long integer = strtoll(word, &end, 10);
    *value = (double)integer;
    bool too_large = integer > LINES_EXACT_INTEGERS || integer < -LINES_EXACT_INTEGERS;
    if (*end && strchr(".eEdD", *end)) {
        *value = read_real(word, &end) + 0;                       /* the sum turns -0 into 0 */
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
    *value = read_real(word, &end);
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
    if (!(pattern ? split_line(p->reader, line, words, 2, "'row column'", &p->ignored_values)
                  : split_line(p->reader, line, words, 3, "'row column value'", NULL)))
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
    if (!split_line(p->reader, line, &word, 1, "one value", NULL) ||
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
        char *line = next_line(p->reader);
        if (!line)
            return lines_fail(p->reader,
                              "the file ends after %zu of %zu entries; get a whole copy, or "
                              "correct the header's sizes",
                              done, promised);
        if (!(p->header.format == MARKET_ARRAY ? read_array_entry(p, line)
                                               : read_coordinate_entry(p, line)))
            return false;
    }
    if (next_line(p->reader))
        return lines_fail(p->reader, "more entries than the header's %zu; correct its sizes",
                          promised);
    return !p->reader->error[0];
}

bool market_read(line_reader *reader, market_matrix *matrix) {
    parser p = {.reader = reader, .matrix = matrix};
    *matrix = (market_matrix){0};
    if (!read_header(reader, &p.header) || !read_entries(&p)) {
        free(matrix->entries);
        *matrix = (market_matrix){0};
        return false;
    }
    matrix->rows = p.header.rows;
    matrix->columns = p.header.columns;
    return true;
}
