#include "heading.h"

#include "cells.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_YEAR = 1800, LAST_YEAR = 2199 };

typedef struct cell_census {
    size_t cells, values;
    table_cell word;                    /* the first cell that is neither a value nor empty */
    bool starts_with_value, has_number; /* a year after the first cell is no number */
} cell_census;

/* Steps over a cell and its separator. A run of spaces, with any tabs, is one separator. */
static table_cell next_cell(const char **cursor, const char *separators) {
    bool in_runs = strchr(separators, ' ') != NULL;
    *cursor += in_runs ? strspn(*cursor, separators) : 0;
    table_cell cell = cell_at(*cursor, separators);
    *cursor += cell.length;
    *cursor += in_runs ? strspn(*cursor, separators) : **cursor != '\0';
    return cell_content(cell);
}

static bool is_year(table_cell cell) {
    long year = cell.length == 4 ? strtol(cell.start, NULL, 10) : 0;
    return year >= FIRST_YEAR && year <= LAST_YEAR;
}

static cell_census take_census(const char *line, const char *separators) {
    cell_census census = {0};
    for (; *line; census.cells++) {
        table_cell cell = next_cell(&line, separators);
        if (cell_is_value(cell)) {
            census.values++;
            census.has_number |= cell_is_number(cell) && !(census.cells && is_year(cell));
            census.starts_with_value |= census.cells == 0;
        } else if (!census.word.length) {
            census.word = cell;
        }
    }
    return census;
}

static bool is_rule(const char *line) {
    return !line[strspn(line, SEPARATORS "-=+:")] && (strstr(line, "--") || strstr(line, "=="));
}

bool heading_is_text(const char *line) {
    return is_rule(line) || take_census(line, SEPARATORS).word.length;
}

static bool has_open_quote(const char *line) {
    bool open = false;
    for (; *line; line++)
        open ^= *line == '"';
    return open;
}

bool heading_hold(heading_lines *held, line_reader *reader) {
    const char *line = reader->whole_line;
    char *text = NULL;
    if (is_rule(line))
        return true;
    /* A spreadsheet keeps the line break in a name, between quotes. */
    bool goes_on =
        held->count && has_open_quote(line) && has_open_quote(held->text[held->count - 1]);
    if (!goes_on && held->count == HEADING_MAX_LINES) {
        heading_blame(held, reader);
        return lines_fail(reader, "more lines of text than the limit of %d; start them with #",
                          HEADING_MAX_LINES);
    }
    if ((goes_on ? asprintf(&text, "%s %s", held->text[held->count - 1], line)
                 : asprintf(&text, "%s", line)) < 0)
        return lines_fail_memory(reader);
    if (goes_on)
        free(held->text[held->count - 1]);
    else
        held->number[held->count++] = reader->number;
    held->text[held->count - 1] = text;
    return true;
}

static bool refuse(const heading_lines *held, size_t index, table_cell word, line_reader *reader) {
    reader->number = held->number[index];
    return lines_fail(reader,
                      "'%.*s' is not an integer, and the line has values too; correct it, or if "
                      "it is a title or heading, start it with #",
                      word.length < 40 ? (int)word.length : 40, word.start);
}

void heading_blame(const heading_lines *held, line_reader *reader) {
    for (size_t i = 0; i < held->count && !reader->error[0]; i++) {
        cell_census census = take_census(held->text[i], SEPARATORS);
        if (census.values)
            refuse(held, i, census.word, reader);
    }
}

/* A name is printed, so it must not steer the terminal. C2 80 to C2 9F are controls too. */
static char *copy_name(table_cell name, char *to) {
    const unsigned char *from = (const unsigned char *)name.start;
    for (size_t i = 0; i < name.length; i++) {
        bool wide_control = from[i] == 0xc2 && (from[i + 1] & 0xe0) == 0x80;
        *to++ = (char)(from[i] < ' ' || from[i] == 0x7f || wide_control ? '?' : from[i]);
        i += wide_control || (from[i] == '"' && from[i + 1] == '"');
    }
    *to = '\0';
    return to + 1;
}

static bool copy_names(const char *line, const char *separators, line_reader *reader,
                       integer_table *table) {
    char *name = table->names = malloc(strlen(line) + 1);
    if (!name)
        return lines_fail_memory(reader);
    for (size_t column = 0; column < table->columns; column++)
        name = copy_name(next_cell(&line, separators), name);
    return true;
}

bool heading_name_columns(heading_lines *held, line_reader *reader, char separator,
                          integer_table *table) {
    if (held->count == 0)
        return true;
    const size_t last = held->count - 1;
    const char alone[] = {separator, '\0'};
    const char *separators = separator == ' ' ? BLANKS : alone;
    cell_census census = take_census(held->text[last], separators);
    if (separator == '\t' && census.cells != table->columns) { /* the tabs only align */
        separators = BLANKS;
        census = take_census(held->text[last], separators);
    }
    held->cells = census.cells;
    /* Columns are often named for years, but any other number makes the line look like a row.
     * Beside a word, names such as Na, 25% and 0-9 do not. */
    bool is_heading = census.cells == table->columns && !census.has_number &&
                      (census.word.length || !census.values);
    for (size_t i = 0; !is_heading && i <= last; i++) {
        census = take_census(held->text[i], separators);
        if (census.values && (census.cells == table->columns || census.starts_with_value))
            return refuse(held, i, take_census(held->text[i], SEPARATORS).word, reader);
    }
    for (size_t i = 0; i < last; i++)
        lines_note(reader, held->number[i], "skipped as a title");
    lines_note(reader, held->number[last],
               is_heading ? "read as the names of the columns"
                          : "skipped as a title, since it does not have one name for each column");
    return !is_heading || copy_names(held->text[last], separators, reader, table);
}

void heading_free(heading_lines *held) {
    while (held->count)
        free(held->text[--held->count]);
}
