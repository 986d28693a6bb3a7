#include "market_header.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define BANNER "'%%MatrixMarket matrix coordinate real general'"
#define NO_BREAK_SPACE "\xc2\xa0"

char *market_next_line(line_reader *reader) {
    char *line = lines_next(reader, MARKET_MAX_LINE);
    while (line && *line == '%')
        line = lines_next(reader, MARKET_MAX_LINE);
    return line;
}

bool market_split(line_reader *reader, char *line, char **words, size_t count, const char *expected,
                  bool *has_more) {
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

bool market_whole_number(line_reader *reader, const char *word, const char *name, size_t *number) {
    char *end = NULL;
    *number = strtoul(word, &end, 10);
    if (*end || strchr(word, '-'))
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
    if (!market_split(reader, line, words, 5, "five words like " BANNER, &has_more))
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
    char *line = market_next_line(reader), *words[3];
    if (!line)
        return lines_fail(reader, "the file ends before its sizes; add a line of %s", expected);
    if (!market_split(reader, line, words, array ? 2 : 3, expected, NULL) ||
        !market_whole_number(reader, words[0], "number of rows", &header->rows) ||
        !market_whole_number(reader, words[1], "number of columns", &header->columns) ||
        !within_limit(reader, header->rows, MARKET_MAX_ROWS, "rows") ||
        !within_limit(reader, header->columns, MARKET_MAX_COLUMNS, "columns"))
        return false;
    if (header->symmetry != MARKET_GENERAL && header->rows != header->columns)
        return lines_fail(reader, "%zu x %zu is not square; correct that, or declare it general",
                          header->rows, header->columns);
    if (array)
        header->stored = array_entries(header);
    else if (!market_whole_number(reader, words[2], "number of entries", &header->stored))
        return false;
    return within_limit(reader, header->stored, MARKET_MAX_ENTRIES, "entries");
}

bool market_read_header(line_reader *reader, market_header *header) {
    return read_banner(reader, header) && read_sizes(reader, header);
}
