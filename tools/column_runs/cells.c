#include "cells.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define DIGITS "0123456789"

enum { GROUP = 3, MOST_SHOWN = 40 };

table_cell cell_at(const char *text, const char *separators) {
    const char *end = text + strspn(text, " ");
    if (*end != '"' || (end > text && strchr(separators, ' ')))
        end = text;
    for (const char *close; *end == '"' && (close = strchr(end + 1, '"'));) /* "" is a quote */
        end = close + 1;
    return (table_cell){text, (size_t)(end - text) + strcspn(end, separators)};
}

static table_cell without_blanks(table_cell cell) {
    for (; cell.length && isblank((unsigned char)*cell.start); cell.length--)
        cell.start++;
    while (cell.length && isblank((unsigned char)cell.start[cell.length - 1]))
        cell.length--;
    return cell;
}

table_cell cell_content(table_cell cell) {
    cell = without_blanks(cell);
    if (cell.length >= 2 && cell.start[0] == '"' && cell.start[cell.length - 1] == '"')
        return without_blanks((table_cell){cell.start + 1, cell.length - 2});
    return cell;
}

/* The bytes that start a letter in UTF-8. C2 and E2 start signs, such as the minus and the euro. */
static bool is_letter(unsigned char c) {
    return isalpha(c) || c == '_' || (c > 0xc2 && c != 0xe2);
}

bool cell_is_value(table_cell cell) {
    static const char *const missing[] = {"NA",   "N/A", "#N/A", "NaN", "-NaN", "null", "None",
                                          "-inf", "inf", "\\N",  "-",   "?",    ".",    NULL};
    cell = cell_content(cell);
    for (const char *const *word = missing; *word; word++)
        if (strlen(*word) == cell.length && strncasecmp(*word, cell.start, cell.length) == 0)
            return true;
    size_t digits = 0, letters = 0;
    for (size_t i = 0; i < cell.length; i++) {
        digits += isdigit((unsigned char)cell.start[i]) != 0;
        letters += is_letter((unsigned char)cell.start[i]);
    }
    return digits && letters <= 2 && !is_letter((unsigned char)*cell.start);
}

bool cell_may_go_on(table_cell cell) {
    const char *digits = cell.start + strspn(cell.start, "+-"), *mark = cell.start + cell.length;
    return (*mark == ',' || *mark == ' ') && mark > digits && mark - digits <= GROUP &&
           *digits != '0' && digits + strspn(digits, DIGITS) == mark &&
           strspn(mark + 1, DIGITS) == GROUP;
}

static int shown(table_cell cell) {
    return cell.length < MOST_SHOWN ? (int)cell.length : MOST_SHOWN;
}

/* Copies the sign and digits of an integer with one kind of mark between its groups of three. */
static bool ungroup(table_cell cell, char plain[static MOST_SHOWN + 1]) {
    /* The last four are the no-break, narrow and thin spaces, and the typographer's apostrophe. */
    static const char *const marks[] = {
        ",", ".", " ", "'", "_", "\xc2\xa0", "\xe2\x80\xaf", "\xe2\x80\x89", "\xe2\x80\x99", NULL};
    const char *at = cell.start + strspn(cell.start, "+-"), *end = cell.start + cell.length;
    size_t leading = strspn(at, DIGITS);
    if (cell.length > MOST_SHOWN || leading == 0 || leading > GROUP || *at == '0')
        return false;
    at += leading;
    const char *const *mark = marks;
    while (*mark && strncmp(at, *mark, strlen(*mark)) != 0)
        mark++;
    plain = mempcpy(plain, cell.start, (size_t)(at - cell.start));
    for (; *mark && at < end && strncmp(at, *mark, strlen(*mark)) == 0; at += GROUP) {
        at += strlen(*mark);
        if (strspn(at, DIGITS) != GROUP)
            return false;
        plain = mempcpy(plain, at, GROUP);
    }
    *plain = '\0';
    return at == end;
}

bool cell_is_number(table_cell cell) {
    char *end = NULL, plain[MOST_SHOWN + 1];
    cell = cell_content(cell);
    (void)strtod(cell.start, &end);
    return cell.length && !isalpha((unsigned char)*cell.start) &&
           (end == cell.start + cell.length || ungroup(cell, plain));
}

/* A writer of doubles spells 3 as 3.0 or 3.000000e+00. */
static bool parse_whole_real(line_reader *reader, table_cell cell, int64_t *value) {
    char *end = NULL;
    errno = 0;
    double real = strtod(cell.start, &end);
    if (end != cell.start + cell.length)
        return false;
    if (fabs(real) >= (double)LINES_EXACT_INTEGERS)
        return lines_fail(reader, "%.*s is past 2^53, so it may be rounded; write digits alone",
                          shown(cell), cell.start);
    *value = (int64_t)real;
    return errno != ERANGE && real == (double)*value;
}

bool cell_parse(line_reader *reader, table_cell cell, int64_t *value, bool *grouped) {
    char *end = NULL, plain[MOST_SHOWN + 1];
    cell = cell_content(cell);
    if (cell.length == 0)
        return lines_fail(reader, "a cell is empty; put an integer in it");
    errno = 0;
    *value = strtoll(cell.start, &end, 10);
    if (end != cell.start + cell.length && ungroup(cell, plain)) {
        if (*end == '.' && cell.length == strlen(plain) + 1)
            return lines_fail(reader,
                              "the point in %.*s may be a thousands mark; write digits alone",
                              shown(cell), cell.start);
        *value = strtoll(plain, NULL, 10);
        *grouped = true;
    } else if (end != cell.start + cell.length) { /* an earlier message, which says more, is kept */
        return (strchr(".eE", *end) && parse_whole_real(reader, cell, value)) ||
               lines_fail(reader,
                          "'%.*s' is not an integer; write digits alone, with no decimal or "
                          "thousands mark, or start the line with # to skip it",
                          shown(cell), cell.start);
    }
    return errno != ERANGE || lines_fail(reader, "%.*s does not fit in 64 bits; scale the values",
                                         shown(cell), cell.start);
}
