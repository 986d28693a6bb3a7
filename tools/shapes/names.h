/* What the names of members suggest. A list of words has a space on each side of each word. */
#ifndef TOOLS_SHAPES_NAMES_H
#define TOOLS_SHAPES_NAMES_H

#include "support.h"

/* Whether the name's words, run together, are in the list. Letter case, underscores and a prefix
 * such as the m of mRows make no difference. The result is the place in the list, or NULL. */
const char *name_is(const char *name, const char *words);

/* One of the name's words is in the list. */
bool name_has(const char *name, const char *words);

/* The names are equal without the listed words, as first_part and last_part may be. */
bool names_differ_only_in(const char *a, const char *b, const char *words);

/* Each word of `part` is in `whole`, as text is in VALUE_TEXT. */
bool name_is_within(const char *part, const char *whole);

/* It ends in a plural, or has the prefix of an array, as padfX has. */
bool is_plural(const char *name);

/* It has the prefix or the last word of a string, as pszTitle and file_name have. */
bool is_named_as_text(const char *name);

/* The name ends the type's, as in `draw_options *options`. */
bool is_named_after_type(const char *name, const char *type_name);

/* A number with this name counts something that the name gives, as num_rows and nVertices do. */
bool is_named_count(const char *name);

/* How surely a number is named after an array. */
typedef enum likeness {
    UNLIKE,
    SHARES_A_WORD, /* n_parts and part_starts */
    SAME_THING     /* n_items, nitems or item_count, and items */
} likeness;

likeness likeness_as_count(const char *number, const char *array);

/* It is named as the array's capacity, as max_items is for items. */
bool is_capacity_of(const char *number, const char *array);

#endif
