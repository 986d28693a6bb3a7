/* Follows a view's table and lengths to the range that its rows cover: see survey.h. */
#include "survey.h"

#include "rows/rows.h"

#define PACK_THEM "copy them with um_import, or pack lists with um_lists_compact, and export that"

static um_status fetch_table_and_extents(const um_rows *rows, um_stream stream, umi_survey *s) {
    umi_view_sizes sizes;
    UMI_TRY(umi_view_measure(rows, &sizes));
    /* The lengths of an arena's rows may be in memory from cudaMalloc, or in system memory that a
     * kernel is still writing. */
    um_arena *arena = umi_arena_holding(rows->table);
    if (!arena && um_has_offsets_(rows) && rows->table) /* they may count from one */
        arena = umi_arena_holding((const char *)rows->table + rows->element_size);
    umi_origin origin = {um_arena_device(arena), stream};
    if (arena && sizes.extents && !umi_arena_is_on_host(arena))
        UMI_TRY(umi_origin_wait(origin, NULL));
    if (origin.device < 0 && umi_gpu_in_use())
        UMI_TRY(umi_gpu_current(&origin.device));
    UMI_TRY(umi_fetch(rows->table, um_has_table_(rows) ? sizes.data : 0, origin, "the row table",
                      &s->table));
    UMI_TRY(umi_fetch(rows->lengths, sizes.extents, origin,
                      um_has_offsets_(rows) ? "the array of offsets" : "the array of lengths",
                      &s->extents));
    s->rows = *rows;
    s->rows.table = s->table.bytes;
    s->rows.lengths = (const size_t *)(const void *)s->extents.bytes;
    for (size_t row = 0; sizes.extents && row < rows->count; row++)
        UMI_TRY(umi_check_length(&s->rows, row));
    return UM_OK;
}

static uintptr_t row_address(const umi_survey *s, size_t row) {
    return (uintptr_t)((void *const *)s->rows.table)[row];
}

static um_status fail_apart(size_t row, bool allows_gaps) {
    return UMI_FAIL(UM_ERROR_ARGUMENT, "the rows %s at row %zu; " PACK_THEM,
                    allows_gaps ? "neither adjoin nor are evenly spaced" : "do not adjoin", row);
}

static um_status measure_even(umi_survey *s, bool allows_gaps) {
    const um_rows *rows = &s->rows;
    bool has_table = um_has_table_(rows);
    s->stride = rows->width;
    if (rows->count == 0 || rows->width == 0)
        return UM_OK;
    if (rows->count > 1 && has_table)
        s->stride = (row_address(s, 1) - row_address(s, 0)) / rows->element_size;
    else if (rows->count > 1 && rows->stride)
        s->stride = rows->stride;
    if (s->stride < rows->width || s->stride > (allows_gaps ? UMI_MAX_BYTES : rows->width))
        return fail_apart(1, allows_gaps);
    for (size_t row = 1; has_table && row < rows->count; row++)
        if (row_address(s, row) - row_address(s, row - 1) != s->stride * rows->element_size)
            return fail_apart(row, allows_gaps);
    UMI_TRY(umi_bytes(rows->count - 1, s->stride, &s->elements));
    s->elements += rows->width;
    s->values = (char *)(has_table ? row_address(s, 0) : (uintptr_t)rows->table);
    return UM_OK;
}

/* An empty row may point anywhere. */
static um_status measure_ragged(umi_survey *s) {
    for (size_t row = 0, bytes = 0; row < s->rows.count; row++) {
        size_t length = umi_length_at(&s->rows, row);
        if (length && s->elements == 0)
            s->values = (char *)row_address(s, row);
        if (length && row_address(s, row) != (uintptr_t)s->values + bytes)
            return fail_apart(row, false);
        s->elements += length;
        UMI_TRY(umi_bytes(s->elements, s->rows.element_size, &bytes));
    }
    return UM_OK;
}

static um_status measure_offsets(umi_survey *s) {
    size_t first = s->rows.count ? umi_offset_at(&s->rows, 0) : 0, skipped = 0;
    s->elements = s->rows.count ? umi_offset_at(&s->rows, s->rows.count) - first : 0;
    UMI_TRY(umi_bytes(first, s->rows.element_size, &skipped));
    s->values = s->elements ? (char *)((uintptr_t)s->rows.table + skipped) : NULL;
    return UM_OK;
}

/* `start` is what the view's values are counted from. */
static um_status require_one_allocation(umi_survey *s, const char *start, bool on_device) {
    size_t bytes = 0;
    umi_location location;
    UMI_TRY(umi_bytes(s->elements, s->rows.element_size, &bytes));
    UMI_TRY(umi_locate(start, &location));
    if (location.where != UMI_IN_ARENA)
        return UMI_FAIL(UM_ERROR_POINTER, "the first row is %s", umi_location_fault(&location));
    bytes += (uintptr_t)s->values - (uintptr_t)start;
    if (bytes > location.room)
        return UMI_FAIL(UM_ERROR_POINTER,
                        "the rows take %zu bytes, but their allocation has %zu; check the sizes. "
                        "If each row was allocated alone, " PACK_THEM,
                        bytes, location.room);
    s->read_only |= on_device && umi_arena_direction(s->arena) == UM_DIRECTION_INPUT;
    return UM_OK;
}

/* Rows that hold nothing take their side from the view's own pointer. */
static um_status find_side(umi_survey *s, const um_rows *rows, um_stream stream) {
    const char *start = s->elements && um_has_table_(rows) ? s->values : rows->table;
    if (um_has_offsets_(rows) && s->elements) { /* the pointer may lie before the values */
        umi_location location;
        UMI_TRY(umi_locate(s->values, &location));
        start = location.where == UMI_IN_ARENA && location.room ? s->values : start;
    }
    UMI_TRY(umi_refuse_early_start(s->values, s->elements * rows->element_size, "the first row"));
    s->device = -1;
    s->arena = umi_arena_holding(start);
    if (!s->arena && s->elements)
        return UMI_FAIL(UM_ERROR_POINTER,
                        "the rows at %p are in no arena, so nothing would keep them alive; copy "
                        "them with um_import, and export that",
                        (const void *)start);
    if (!s->arena)
        return UM_OK;
    UMI_TRY(umi_use_arena(&s->use, s->arena, UMI_NEED_A_SIDE));
    const bool on_device = !umi_arena_is_on_host(s->arena);
    if (s->elements)
        UMI_TRY(require_one_allocation(s, start, on_device));
    if (!on_device)
        return UM_OK;
    s->device = um_arena_device(s->arena);
    if (s->device < 0 && umi_strict())
        return UMI_FAIL(UM_ERROR_ON_DEVICE,
                        "arena \"%s\" has no GPU, and strict mode keeps the CPU out of it between "
                        "the moves; call um_to_host first",
                        umi_arena_name(s->arena));
    return umi_origin_wait((umi_origin){s->device, stream}, NULL);
}

um_status umi_survey_rows(const um_rows *rows, const char *type, bool allows_gaps, um_stream stream,
                          umi_survey *survey) {
    UMI_TRY(umi_element_of_rows(rows, type, &survey->element));
    survey->read_only = rows->read_only;
    UMI_TRY(fetch_table_and_extents(rows, stream, survey));
    if (umi_is_even(rows))
        UMI_TRY(measure_even(survey, allows_gaps));
    else
        UMI_TRY(um_has_offsets_(rows) ? measure_offsets(survey) : measure_ragged(survey));
    return find_side(survey, rows, stream);
}

void umi_survey_end(umi_survey *survey) {
    umi_use_end(&survey->use, UM_OK);
    umi_fetched_end(&survey->extents);
    umi_fetched_end(&survey->table);
}

um_status umi_pin_values(const umi_survey *survey, umi_pinned_values *pinned) {
    if (survey->elements == 0)
        return UM_OK;
    UMI_TRY(
        umi_export_begin(survey->arena, survey->values, survey->elements * survey->element->size));
    *pinned = (umi_pinned_values){survey->arena, survey->values};
    return UM_OK;
}

void umi_unpin_values(const umi_pinned_values *pinned) {
    if (pinned->arena)
        umi_export_end(pinned->arena, pinned->values);
}
