/* Tells a tab-separated table with empty cells from a table that is only aligned with tabs.
 *
 * Both have runs of tabs. In the first, rows with equally many tabs hold their values in different
 * cells. That can also happen in the second, but there the values stand under each other on the
 * screen, which only the whole table can show. */
#ifndef TOOLS_COLUMN_RUNS_TABS_H
#define TOOLS_COLUMN_RUNS_TABS_H

#include "../text/lines.h"

enum { TAB_WIDTHS = 2 }; /* 4 and 8, the ones that editors use */

/* Where one row's values stand. Positions are hashed, since a row may have millions. */
typedef struct tab_layout {
    size_t line, tabs;
    uint64_t cells, on_screen[TAB_WIDTHS];
    bool has_gap, ends_in_tab;
} tab_layout;

/* Zero it before the first row. */
typedef struct tab_survey {
    tab_layout first, widest;
    bool misaligned[TAB_WIDTHS];
    size_t gap_line;               /* the first line whose tabs could stand for empty cells, or 0 */
    size_t other_line, empty_line; /* the first pair with as many tabs and different cells, or 0 */
} tab_survey;

/* Adds the reader's latest line. Fails once the lines so far show an empty cell. */
bool tabs_add_row(tab_survey *survey, line_reader *reader);

/* After the last row: says how runs of tabs were read, if there were any. */
void tabs_finish(const tab_survey *survey, line_reader *reader);

#endif
