#include "table.h"

#include "cells.h"
#include "heading.h"
#include "tabs.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* What stands between the values of a row. A doubtful separator could be a thousands mark. */
typedef struct row_marks {
    char separator;   /* 0 for one value, and a tab if any of the blanks is one */
    char doubtful;    /* or 0 */
    bool splits_zero; /* a 0 follows a doubtful separator, as in 7,000 */
    bool pads_zero;   /* any other value starts with a needless 0 */
} row_marks;

typedef struct parser {
    line_reader *reader;
    integer_table *table;
    size_t count, capacity, max_values;
    tab_survey tabs;
    heading_lines heading;
    char declared; /* the separator of a sep= line, or 0 */
    row_marks first;
    size_t first_line, doubtful_rows;
    size_t split_zero_line; /* the first, or 0 */
    bool pads_zero, has_comments, has_groups;
} parser;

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
static char skip_separator(const char **cursor, row_marks *marks) {
    for (; **cursor == ' ' || **cursor == '\t'; ++*cursor)
        if (!marks->separator || marks->separator == ' ')
            marks->separator = **cursor;
    char separator = **cursor;
    if (!separator || !strchr(SEPARATORS, separator))
        return ' ';
    *cursor += 1 + strspn(*cursor + 1, BLANKS);
    return marks->separator = separator;
}

/* Spreadsheets pad short and empty rows with separators. */
static void trim_end(char *line) {
    size_t length = strlen(line);
    while (length && strchr(SEPARATORS, line[length - 1]))
        line[--length] = '\0';
}

static bool read_values(parser *p, const char *cursor, row_marks *marks) {
    char previous = 0;
    for (bool in_doubt = false; *cursor;) {
        table_cell cell = cell_at(cursor, SEPARATORS);
        int64_t value = 0;
        if (!cell_parse(p->reader, cell, &value, &p->has_groups) || !append(p, value))
            return false;
        if (cursor[0] == '0' && isdigit((unsigned char)cursor[1]))
            *(in_doubt ? &marks->splits_zero : &marks->pads_zero) = true;
        cursor += cell.length;
        in_doubt = cell_may_go_on(cell);
        if (in_doubt)
            marks->doubtful = *cursor;
        char separator = skip_separator(&cursor, marks);
        if (*cursor && previous && separator != previous)
            return lines_fail(p->reader,
                              "both '%c' and '%c' stand between digits, so one may be a decimal or "
                              "thousands mark; write plain integers with one separator",
                              previous, separator);
        previous = separator;
    }
    return true;
}

static bool refuse_mark(const parser *p, char mark) {
    return lines_fail(p->reader,
                      "a %s between digits may be a thousands mark; write digits alone, and "
                      "separate all values with tabs or semicolons",
                      mark == ',' ? "comma" : "space");
}

static bool start_table(parser *p, size_t width, row_marks marks) {
    p->table->columns = width;
    p->first = marks;
    p->first_line = p->reader->number;
    return heading_name_columns(&p->heading, p->reader, marks.separator, p->table);
}

static bool check_row(parser *p, size_t width, row_marks marks) {
    const char doubtful = (char)(marks.doubtful ? marks.doubtful : p->first.doubtful);
    if (width != p->table->columns)
        return lines_fail(
            p->reader, "this row's length is %zu and the first row's %zu; make them even%s", width,
            p->table->columns, doubtful ? ", and take out any thousands marks" : "");
    if (doubtful && (doubtful != marks.separator || doubtful != p->first.separator))
        return refuse_mark(p, doubtful);
    if (p->declared && marks.separator && marks.separator != p->declared)
        return lines_fail(p->reader, "the separator is not that of the sep= line, so it may be a "
                                     "decimal or thousands mark; correct one of the two");
    p->doubtful_rows += marks.doubtful != 0;
    p->pads_zero |= marks.pads_zero;
    if (marks.splits_zero && !p->split_zero_line)
        p->split_zero_line = p->reader->number;
    return true;
}

static bool read_row(parser *p, char *line) {
    size_t before = p->count;
    bool had_groups = p->has_groups;
    row_marks marks = {0};
    if (!tabs_add_row(&p->tabs, p->reader))
        return false;
    trim_end(line);
    if (!read_values(p, line, &marks))
        return false;
    if (p->has_groups && !had_groups)
        lines_note(p->reader, p->reader->number,
                   "marks within a value are read as thousands marks");
    size_t width = p->count - before;
    if (width == 0)
        return true;
    return (p->table->rows++ || start_table(p, width, marks)) && check_row(p, width, marks);
}

/* One row without a doubtful separator shows that all the columns are real, and so does a sep=
 * line or a heading. A heading cut at spaces does not, since it may be one name of two words. */
static void judge_doubtful_rows(parser *p) {
    const char mark = p->first.doubtful;
    if (p->doubtful_rows < p->table->rows || p->declared || (p->table->names && mark == ','))
        return;
    bool lacks_names = mark == ',' && p->heading.cells > 1 && p->heading.cells < p->table->columns;
    p->reader->number = p->split_zero_line ? p->split_zero_line : p->first_line;
    if (lacks_names || (p->split_zero_line && !p->pads_zero))
        refuse_mark(p, mark);
    else
        lines_note(p->reader, p->first_line,
                   "in every row a separator could be a thousands mark; if it is one, take it out, "
                   "since it has split a value in two");
}

/* A spreadsheet's failed formula, such as #N/A or #DIV/0!, is a bad value and not a comment. */
static bool starts_comment(const char *text) {
    if (*text != '#')
        return *text == '%' || strncmp(text, "\"# ", 3) == 0;
    size_t length = strspn(text + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ/0");
    bool is_error = length && (text[length + 1] == '!' || text[length + 1] == '?');
    bool is_overflow = text[1] == '#' && text[strspn(text, "#")] &&
                       strchr(",;\t", text[strspn(text, "#")]); /* of a narrow column */
    return !is_error && !is_overflow && strncmp(text, "#N/A", 4) != 0;
}

/* A comment is a whole line, or starts with # after a value and a blank. */
static void cut_comment(parser *p, char *line) {
    char *end = line;
    if (!starts_comment(line)) {
        end += strspn(line, SEPARATORS "0123456789+-.eE\"");
        if (end == line || *end != '#' || !strchr(BLANKS, end[-1]) || !starts_comment(end))
            return;
    }
    while (end > line && strchr(BLANKS, end[-1]))
        end--;
    *end = '\0';
    if (!p->has_comments)
        lines_note(p->reader, p->reader->number, "this comment and all later ones are skipped");
    p->has_comments = true;
}

static bool read_line(parser *p, char *line) {
    cut_comment(p, line);
    if (p->table->rows)
        return read_row(p, line);
    const char *unquoted = line + (*line == '"');
    if (strncasecmp(unquoted, "sep=", 4) == 0) {
        p->declared = unquoted[4];
        lines_note(p->reader, p->reader->number, "skipped as a spreadsheet's sep= line");
        return strchr(SEPARATORS, p->declared) ||
               lines_fail(p->reader, "'%c' is no separator; use commas, semicolons, bars or blanks",
                          p->declared);
    }
    if (!heading_is_text(line))
        return read_row(p, line);
    trim_end(line);
    return heading_hold(&p->heading, p->reader);
}

bool table_read(line_reader *reader, size_t max_values, integer_table *table) {
    parser p = {.reader = reader, .table = table, .max_values = max_values};
    *table = (integer_table){0};
    char *line = lines_next(reader, TABLE_MAX_LINE);
    while (line && read_line(&p, line))
        line = lines_next(reader, TABLE_MAX_LINE);
    if (p.count == 0) {
        heading_blame(&p.heading, reader);
        lines_fail(reader, "the file has no values; give a row of integers on each line");
    }
    heading_free(&p.heading);
    if (!reader->error[0])
        judge_doubtful_rows(&p);
    if (!reader->error[0]) {
        tabs_finish(&p.tabs, reader);
        return true;
    }
    table_free(table);
    return false;
}

void table_free(integer_table *table) {
    free(table->values);
    free(table->names);
    *table = (integer_table){0};
}
