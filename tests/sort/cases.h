/* A sort of random rows, made twice: in an arena of the kind under test, and in one of the host
 * kind, where the CPU version gives the answer. */
#ifndef UMNEST_TESTS_SORT_CASES_H
#define UMNEST_TESTS_SORT_CASES_H

#include "../engine/views.h"

typedef enum id_style { NO_IDS, TABLE_IDS, FLAT_IDS, ID_STYLES } id_style;

typedef struct sort_input {
    um_arena *arena;
    fixture keys, ids;
    id_style style;
} sort_input;

typedef struct sort_case {
    sort_input tested, model;
} sort_case;

/* Flat ids become table ids if the layout has a table. The keys follow a random pattern. */
sort_case make_case(um_type type, id_style style, layout how, row_lengths lengths);

/* With a random type, style and layout. */
sort_case random_case(row_lengths lengths);

um_status start_sort(const sort_input *input, um_stream stream);

/* These wait for the tested sort, check it and the bytes around its rows, and end the case. */
void require_sorted(const sort_case *sort, um_stream stream);
void require_only_guards_intact(const sort_case *sort);

#endif
