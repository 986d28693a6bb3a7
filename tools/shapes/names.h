/* What the names of members suggest. The lists of words have a space on each side of each word. */
#ifndef TOOLS_SHAPES_NAMES_H
#define TOOLS_SHAPES_NAMES_H

#include "support.h"

/* The name's letters and digits alone are one of the words. */
bool name_is(const char *name, const char *words);

/* Which of them it is, as a place in the list, or NULL. */
const char *find_name(const char *name, const char *words);

/* One of the name's words is one of these. */
bool name_has(const char *name, const char *words);

bool is_plural(const char *name);

/* `count` is named after `array`, as n_items, nitems and item_count are after items. */
bool is_count_of(const char *count, const char *array);

/* The two share a word or the start of one, as VALUE_TEXT and text do. */
bool names_agree(const char *a, const char *b);

#endif
