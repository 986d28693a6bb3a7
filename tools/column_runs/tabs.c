#include "tabs.h"

#include <string.h>

static const size_t tab_widths[TAB_WIDTHS] = {4, 8};

static uint64_t add_position(uint64_t hash, size_t position) {
    hash = (hash + position + 1) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

/* False if anything but tabs separates the values, since the tabs then mark no cells. */
static bool measure(const char *cell, tab_layout *row) {
    size_t screen[TAB_WIDTHS] = {0};
    for (bool after_value = false, after_gap = false;; row->tabs++) {
        const char *value = cell + strspn(cell, " "), *end = value + strcspn(value, " \t,;|");
        bool filled = end > value;
        end += strspn(end, " ");
        if (*end && *end != '\t')
            return false;
        if (filled)
            row->cells = add_position(row->cells, row->tabs);
        for (size_t i = 0; i < TAB_WIDTHS; i++) {
            if (filled)
                row->on_screen[i] = add_position(row->on_screen[i], screen[i]);
            screen[i] += ((size_t)(end - cell) / tab_widths[i] + 1) * tab_widths[i];
        }
        row->has_gap |= filled && after_gap;
        row->ends_in_tab = !filled;
        after_gap |= !filled && after_value;
        after_value |= filled;
        if (!*end)
            return after_value;
        cell = end + 1;
    }
}

bool tabs_add_row(tab_survey *survey, line_reader *reader) {
    tab_layout row = {.line = reader->number};
    if (!measure(reader->whole_line, &row))
        return true;
    if (!survey->first.line)
        survey->first = row;
    if (!survey->gap_line && (row.has_gap || row.cells != survey->first.cells))
        survey->gap_line = row.line;

    bool aligned = false;
    for (size_t i = 0; i < TAB_WIDTHS; i++) {
        survey->misaligned[i] |= row.on_screen[i] != survey->first.on_screen[i];
        aligned |= !survey->misaligned[i];
    }
    const tab_layout *widest = &survey->widest;
    if (!widest->line || row.tabs > widest->tabs) {
        survey->widest = row;
    } else if (row.tabs == widest->tabs && row.cells != widest->cells) {
        if (!survey->other_line) {
            survey->other_line = widest->line;
            survey->empty_line = row.line;
        }
        /* Aligning takes no tab after the last value, but an empty last cell does. */
        aligned &= row.ends_in_tab == widest->ends_in_tab;
    }
    return aligned || !survey->empty_line ||
           lines_fail(reader,
                      "a cell is empty, since lines %zu and %zu have as many tabs and their values "
                      "in different cells; put an integer in every cell",
                      survey->other_line, survey->empty_line);
}

void tabs_finish(const tab_survey *survey, line_reader *reader) {
    if (survey->gap_line)
        lines_note(reader, survey->gap_line,
                   "the extra tabs are read as alignment; if they stand for empty cells, put an "
                   "integer in each");
}
