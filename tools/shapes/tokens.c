#include "tokens.h"

#include <ctype.h>
#include <string.h>

static bool is_in_name(char c) {
    return isalnum((unsigned char)c) || c == '_';
}

/* 0 if the literal is not closed. */
static size_t literal_length(const char *start) {
    for (const char *at = start + 1; *at; at++) {
        if (*at == *start)
            return (size_t)(at + 1 - start);
        at += at[0] == '\\' && at[1];
    }
    return 0;
}

static size_t token_length(const char *start) {
    if (*start == '"' || *start == '\'')
        return literal_length(start);
    if (starts_with(start, "->") || (strchr("=!<>", *start) && start[1] == '=') ||
        (strchr("&|", *start) && start[1] == *start))
        return 2;
    size_t length = 0;
    while (is_in_name(start[length]))
        length++;
    return length ? length : 1;
}

static bool is_allowed(const char *start, place at) {
    if (*start < ' ' || *start > '~')
        return report_error(at,
                            "byte 0x%02x is not plain ASCII, and may be a special space, quote "
                            "or dash; type that part again",
                            (unsigned char)*start);
    if (starts_with(start, "/*"))
        return report_error(at, "a comment starts with # here, not with /*");
    if (strchr(";{}\\`", *start) || starts_with(start, "??") || starts_with(start, "<%"))
        return report_error(at,
                            "'%c' has no place here; write one description on each line, with "
                            "a C expression and no statement",
                            *start);
    return token_length(start) || report_error(at, "the quote %c is not closed", *start);
}

const token *tokenize(const char *line, place at) {
    token *tokens = allocate_zeroed((strlen(line) + 1) * sizeof *tokens), *next = tokens;
    char *awaited = allocate_zeroed(strlen(line) + 1); /* a stack of closing brackets */
    unsigned depth = 0;
    for (;; next++) {
        line += strspn(line, " \t\f\v");
        *next = (token){.text = "", .start = line};
        if (!*line || *line == '#' || starts_with(line, "//"))
            break;
        if (!is_allowed(line, at))
            return NULL;
        if ((*line == ')' || *line == ']') && (depth == 0 || awaited[--depth] != *line)) {
            report_error(at, "this '%c' closes nothing; check the brackets", *line);
            return NULL;
        }
        next->text = format("%.*s", (int)token_length(line), line);
        next->depth = depth;
        next->is_name = is_in_name(*line) && !isdigit((unsigned char)*line);
        next->is_member =
            next > tokens && (equal(next[-1].text, ".") || equal(next[-1].text, "->"));
        if (*line == '(' || *line == '[')
            awaited[depth++] = *line == '(' ? ')' : ']';
        line += strlen(next->text);
    }
    if (depth)
        report_error(at, "a '%c' is missing; check the brackets", awaited[depth - 1]);
    return depth ? NULL : tokens;
}

const char *text_between(const token *first, const token *end) {
    if (first == end)
        return "";
    return format("%.*s%s", (int)(end[-1].start - first->start), first->start, end[-1].text);
}
