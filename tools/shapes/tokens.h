/* Cuts a line of a .shapes file into C's tokens, as far as it takes to find the keywords. */
#ifndef TOOLS_SHAPES_TOKENS_H
#define TOOLS_SHAPES_TOKENS_H

#include "support.h"

typedef struct token {
    const char *text;  /* "" for the one that ends the line */
    const char *start; /* in the line */
    unsigned depth;    /* of the brackets around it; a bracket counts as outside its own pair */
    bool is_name;      /* an identifier */
    bool is_member;    /* it follows . or -> */
} token;

/* An array that ends with an empty token, before any comment. The tokens are safe to put between
 * parentheses in C source: they are balanced, and hold no statement or comment. If they are not,
 * this reports why and returns NULL. */
const token *tokenize(const char *line, place at);

/* The line's text from `first` up to `end`. */
const char *text_between(const token *first, const token *end);

#endif
