/* The first half of every export: finds out whether a view's rows make one range of one allocation,
 * and where that is. The second half describes the range, and pins it. */
#ifndef UMNEST_SRC_SURVEY_H
#define UMNEST_SRC_SURVEY_H

#include "elements.h"
#include "fetch.h"

/* Starts zeroed, on the caller's stack. umi_survey_end must follow, after a failure too. Until then
 * the arena stays on its side. */
typedef struct umi_survey {
    um_rows rows; /* the same view, with a table and lengths that the host can read */
    const umi_element *element;
    char *values;    /* the first; NULL if the rows hold none */
    size_t elements; /* from there to the end of the last row */
    size_t stride;   /* of even rows, in elements */
    um_arena *arena; /* NULL only if the rows hold nothing */
    int device;      /* the GPU that has the values, or -1 if the host has */
    bool read_only;
    umi_fetched table, extents;
    umi_use use;
} umi_survey;

/* Even rows may have equal gaps between them if `allows_gaps`. */
um_status umi_survey_rows(const um_rows *rows, const char *type, bool allows_gaps, um_stream stream,
                          umi_survey *survey);
void umi_survey_end(umi_survey *survey);

/* What an export has pinned. Unpinning one that is still zeroed does nothing. */
typedef struct umi_pinned_values {
    um_arena *arena;
    const void *values;
} umi_pinned_values;

um_status umi_pin_values(const umi_survey *survey, umi_pinned_values *pinned);
void umi_unpin_values(const umi_pinned_values *pinned);

#endif
