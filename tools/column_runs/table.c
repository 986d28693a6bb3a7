#include "table.h"

#include "tabs.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t"
#define SEPARATORS BLANKS ",;"

typedef struct parser {
    line_reader *reader;
    integer_table *table;
    size_t count, capacity, max_values;
    tab_survey tabs;
} parser;

/* A writer of doubles spells 3 as 3.0 or 3.000000e+00. */
static bool parse_whole_real(line_reader *reader, const char *start, const char *end,
                             int64_t *value) {
    int shown = end - start < 40 ? (int)(end - start) : 40;
    const char *point = start + strspn(start, "+-0123456789");
    char *parsed = NULL;
    errno = 0;
    double real = strtod(start, &parsed);
    if (parsed == end && fabs(real) >= (double)LINES_EXACT_INTEGERS)
        return lines_fail(reader, "%.*s is past 2^53, so it may be rounded; write digits alone",
                          shown, start);
    if (parsed != end || errno == ERANGE || real != (double)(int64_t)real)
        return false;
    if (end - point == 4 && strncmp(point, ".000", 4) == 0 && real != 0 && fabs(real) < 1000)
        return lines_fail(reader, "the point in %.*s may be a thousands mark; write digits alone",
                          shown, start);
    *value = (int64_t)real;
    return true;
}

static bool parse_integer(line_reader *reader, const char *word, size_t length, int64_t *value) {
    size_t quoted = length > 2 && word[0] == '"' && word[length - 1] == '"';
    int shown = length < 40 ? (int)length : 40;
    char *end = NULL;
    errno = 0;
    *value = strtoll(word + quoted, &end, 10);
    if (length == 0)
        return lines_fail(reader, "a cell is empty; put an integer in it");
    if (*end && strchr(".eE", *end) &&
        parse_whole_real(reader, word + quoted, word + length - quoted, value))
        return true;
    if (end != word + length - quoted) /* an earlier message, which says more, is kept */
        return lines_fail(reader,
                          "'%.*s' is not an integer; write digits alone, and remove any headings",
                          shown, word);
    if (errno == ERANGE)
        return lines_fail(reader, "%.*s does not fit in 64 bits; scale the values", shown, word);
    return true;
}

static bool append(parser *p, int64_t value) {
    if (p->count == p->max_values)
        return lines_fail(p->reader, "more values than the limit of %zu; split the table",
                          p->max_values);
    if (p->count == p->capacity) {
        int64_t *grown = lines_grow(p->reader, p->table->values, &p->capacity, sizeof *grown);
        if (!grown)
            return false;
        p->table->values = grown;
    }
    p->table->values[p->count++] = value;
    return true;
}

/* Steps over a separator and the blanks around it. Blanks alone are a space. */
static char skip_separator(const char **cursor) {
    *cursor += strspn(*cursor, BLANKS);
    char separator = **cursor;
    if (separator != ',' && separator != ';')
        return ' ';
    *cursor += 1 + strspn(*cursor + 1, BLANKS);
    return separator;
}

/* Spreadsheets pad short and empty rows with separators. */
static void trim_end(char *line) {
    size_t length = strlen(line);
    while (length && strchr(SEPARATORS, line[length - 1]))
        line[--length] = '\0';
}

static bool read_values(parser *p, const char *cursor) {
    char previous = 0;
    while (*cursor) {
        size_t length = strcspn(cursor, SEPARATORS);
        int64_t value = 0;
        if (!parse_integer(p->reader, cursor, length, &value) || !append(p, value))
            return false;
        cursor += length;
        char separator = skip_separator(&cursor);
        if (*cursor && previous && separator != previous)
            return lines_fail(p->reader,
                              "both '%c' and '%c' stand between digits, so one may be a decimal or "
                              "thousands mark; write plain integers with one separator",
                              previous, separator);
        previous = separator;
    }
    return true;
}

static bool read_row(parser *p, char *line) {
    size_t before = p->count;
    if (!tabs_add_row(&p->tabs, p->reader))
        return false;
    trim_end(line);
    if (!read_values(p, line))
        return false;
    size_t width = p->count - before;
    if (width == 0)
        return true;
    if (p->table->rows++ == 0)
        p->table->columns = width;
    return width == p->table->columns ||
           lines_fail(p->reader, "this row's length is %zu and the first row's %zu; make them even",
                      width, p->table->columns);
}

bool table_read(line_reader *reader, size_t max_values, integer_table *table) {
    parser p = {.reader = reader, .table = table, .max_values = max_values};
    *table = (integer_table){0};
    char *line = lines_next(reader, TABLE_MAX_LINE);
    while (line && read_row(&p, line))
        line = lines_next(reader, TABLE_MAX_LINE);
    if (p.count == 0)
        lines_fail(reader, "the file has no values; give a row of integers on each line");
    if (!reader->error[0]) {
        tabs_finish(&p.tabs, reader);
        return true;
    }
    free(table->values);
    *table = (integer_table){0};
    return false;
}
