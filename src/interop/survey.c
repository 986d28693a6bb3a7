/* The first half of every export: follows a view's table and lengths to the range that its rows
 * cover. The second half describes that range, and pins it. */
#include "interop.h"

#define PACK_THEM "copy them with um_import, or pack lists with um_lists_compact, and export that"

static um_status fetch_table_and_extents(um_rows *rows, size_t data_bytes, umi_reader *reader) {
    /* The lengths of an arena's rows may be in memory from cudaMalloc, or in system memory that a
     * kernel is still writing. */
    um_arena *arena = umi_arena_holding(rows->table);
    if (!arena && um_has_offsets_(rows) && rows->table) /* they may count from one */
        arena = umi_arena_holding((const char *)rows->table + rows->element_size);
    if (arena && umi_extents_bytes(rows) && !umi_arena_is_on_host(arena))
        UMI_TRY(umi_wait_for(um_arena_device(arena), reader->stream, NULL));
    UMI_TRY(umi_reader_suit(reader, arena));
    UMI_TRY(umi_fetch(reader, &rows->table, um_has_table_(rows) ? data_bytes : 0, "the row table"));
    UMI_TRY(umi_fetch_extents(reader, rows));
    return umi_check_lengths(rows);
}

static um_status fail_apart(size_t row, bool allows_gaps) {
    return UMI_FAIL(UM_ERROR_ARGUMENT, "the rows %s at row %zu; " PACK_THEM,
                    allows_gaps ? "neither adjoin nor are evenly spaced" : "do not adjoin", row);
}

static um_status measure_gap(umi_survey *s, bool allows_gaps) {
    const um_rows *rows = &s->rows;
    if (!umi_is_even(rows) || rows->count < 2 || rows->width == 0)
        return UM_OK;
    const size_t step = (uintptr_t)umi_row_address(rows, 1) - (uintptr_t)umi_row_address(rows, 0);
    s->gap = step / rows->element_size - rows->width;
    return s->gap > (allows_gaps ? UMI_MAX_BYTES : 0) ? fail_apart(1, allows_gaps) : UM_OK;
}

/* An empty row may point anywhere. */
static um_status follow_table(umi_survey *s, bool allows_gaps, size_t *bytes) {
    const um_rows rows = s->rows;
    const char *const *table = rows.table;
    size_t row = 0, end = 0; /* in elements, of the rows so far */
    while (row < rows.count && umi_length_at(&rows, row) == 0)
        row++;
    s->values = row < rows.count ? table[row] : NULL;
    for (size_t next = 0; row < rows.count && end <= UMI_MAX_BYTES; row++, next = end + s->gap) {
        end = next + umi_length_at(&rows, row);
        if (end > next && (uintptr_t)table[row] != (uintptr_t)s->values + next * rows.element_size)
            return fail_apart(row, allows_gaps);
    }
    return umi_bytes(end, rows.element_size, bytes);
}

static um_status require_one_allocation(const umi_survey *s, size_t bytes) {
    umi_location location;
    UMI_TRY(umi_locate(s->values, &location));
    /* Offsets that lead to no values have left the allocation of the view's own pointer. */
    if (!location.room && um_has_offsets_(&s->rows) && umi_arena_holding(s->rows.table)) {
        bytes += (size_t)(s->values - (const char *)s->rows.table);
        UMI_TRY(umi_locate(s->rows.table, &location));
    }
    if (location.where != UMI_IN_ARENA)
        return UMI_FAIL(UM_ERROR_POINTER, "the first row is %s", umi_location_fault(&location));
    if (bytes > location.room)
        return UMI_FAIL(UM_ERROR_POINTER,
                        "the rows take %zu bytes, but their allocation has %zu; check the sizes. "
                        "If each row was allocated alone, " PACK_THEM,
                        bytes, location.room);
    return UM_OK;
}

/* Rows that hold nothing take their side from `own`, the view's own pointer. */
static um_status find_side(umi_survey *s, const void *own, size_t bytes) {
    UMI_TRY(umi_refuse_early_start(s->values, bytes, "the first row"));
    s->device = -1;
    s->arena = umi_arena_holding(bytes ? s->values : own);
    if (!s->arena && bytes)
        return UMI_FAIL(UM_ERROR_POINTER,
                        "the rows at %p are in no arena, so nothing would keep them alive; copy "
                        "them with um_import, and export that",
                        (const void *)s->values);
    if (!s->arena)
        return UM_OK;
    UMI_TRY(umi_use_arena(&s->reader.use, s->arena, UMI_NEED_A_SIDE));
    if (bytes)
        UMI_TRY(require_one_allocation(s, bytes));
    if (umi_arena_is_on_host(s->arena))
        return UM_OK;
    s->rows.read_only |= bytes && umi_arena_direction(s->arena) == UM_DIRECTION_INPUT;
    s->device = um_arena_device(s->arena);
    if (s->device < 0 && umi_arena_is_strict(s->arena))
        return UMI_FAIL(UM_ERROR_ON_DEVICE,
                        "arena \"%s\" has no GPU, and strict mode keeps the CPU out of it between "
                        "the moves; call um_to_host first",
                        umi_arena_name(s->arena));
    return umi_wait_for(s->device, s->reader.stream, NULL);
}

um_status umi_survey_rows(umi_survey *s, const char *type, bool allows_gaps) {
    const void *own = s->rows.table;
    umi_view_sizes sizes;
    UMI_TRY(umi_element_of_rows(&s->rows, type, &s->element));
    UMI_TRY(umi_view_measure(&s->rows, &sizes));
    UMI_TRY(fetch_table_and_extents(&s->rows, sizes.data, &s->reader));
    UMI_TRY(measure_gap(s, allows_gaps));
    size_t bytes = 0;
    UMI_TRY(um_has_table_(&s->rows) ? follow_table(s, allows_gaps, &bytes)
                                    : umi_find_values(&s->rows, &s->values, &bytes));
    s->elements = bytes / s->rows.element_size;
    return find_side(s, own, bytes);
}

um_status umi_pin_values(const umi_survey *s, const void **pinned) {
    if (s->elements)
        UMI_TRY(umi_export_begin(s->arena, s->values, s->elements * s->element->size));
    *pinned = s->values;
    return UM_OK;
}
