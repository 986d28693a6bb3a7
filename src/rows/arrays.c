/* Matrices, ragged arrays, deeper arrays and strings: one allocation of tables, one of elements. */
#include "rows/rows.h"

enum { MAX_RANK = 32 };

um_status umi_check_element_size(size_t element_size) {
    if (element_size == 0)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "the element size is 0; pass sizeof the element");
    return umi_bytes(1, element_size, &element_size);
}

um_status umi_use_for_import(umi_use *use, um_arena *arena) {
    UMI_TRY(umi_use_arena(use, arena, UMI_NEED_HOST));
    if (umi_arena_direction(arena) == UM_DIRECTION_OUTPUT)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "arena \"%s\" is output-only, so um_to_device would zero what is imported; "
                        "use another arena",
                        umi_arena_name(arena));
    return UM_OK;
}

/* Makes both allocations, or neither. */
static um_status create(um_arena *arena, umi_role role, size_t entries, size_t element_size,
                        size_t elements, void ***table, char **values) {
    size_t table_bytes = 0, bytes = 0;
    umi_trial tables;
    umi_allocation data;
    UMI_TRY(umi_check_element_size(element_size));
    UMI_TRY(umi_bytes(entries, sizeof(void *), &table_bytes));
    UMI_TRY(umi_bytes(elements, element_size, &bytes));
    /* Large arrays start on a cache line, as cudaMalloc's do. */
    const size_t alignment = umi_max(umi_alignment_for(element_size), bytes >= 4096 ? 256 : 1);
    UMI_LOCK_ON_HOST(arena);
    UMI_TRY(umi_trial_start(arena, role, table_bytes, 1, &tables));
    const um_status status = umi_allocation_create(arena, UMI_ELEMENTS, bytes, alignment, &data);
    if (status != UM_OK) {
        umi_trial_undo(arena, &tables);
        return status;
    }
    *table = (void *)tables.allocation.start;
    *tables.allocation.tag = *values = data.start;
    return UM_OK;
}

static um_status count_elements(const um_rows *shape, size_t *total) {
    *total = 0;
    if (umi_is_even(shape))
        return umi_bytes(shape->count, shape->width, total);
    for (size_t i = 0; i < shape->count; i++) {
        UMI_TRY(umi_check_length(shape, i));
        *total += umi_length_at(shape, i);
        if (*total > UMI_MAX_BYTES)
            return UMI_FAIL(UM_ERROR_ARGUMENT,
                            "the lengths overflow the limit of 128 TiB at row %zu; check them", i);
    }
    return UM_OK;
}

void **umi_array_create(um_arena *arena, const um_rows *shape, bool zeroed, um_rows *view) {
    size_t total = 0, entries = 0;
    void **table = NULL;
    char *values = NULL;
    const bool ragged = !umi_is_even(shape);
    if (umi_bytes(shape->count, ragged ? 2 : 1, &entries) != UM_OK ||
        count_elements(shape, &total) != UM_OK ||
        create(arena, ragged ? UMI_RAGGED_TABLE : UMI_MATRIX_TABLE, entries, shape->element_size,
               total, &table, &values) != UM_OK)
        return NULL;
    if (zeroed)
        umi_zero(values, total * shape->element_size);
    size_t *lengths = ragged ? (size_t *)(table + shape->count) : NULL;
    for (size_t i = 0; i < shape->count; i++) {
        size_t length = umi_length_at(shape, i);
        table[i] = values;
        values += length * shape->element_size;
        if (lengths)
            lengths[i] = length;
    }
    if (view)
        *view = um_rows_view(table, lengths, shape->count, shape->width, shape->element_size,
                             shape->type);
    return table;
}

void *um_matrix(um_arena *arena, size_t element_size, size_t rows, size_t cols) {
    um_rows shape = {.count = rows, .width = cols, .element_size = element_size};
    UMI_HOST_USE(use);
    if (umi_use_arena(&use, arena, UMI_NEED_HOST) != UM_OK)
        return NULL;
    return umi_array_create(arena, &shape, true, NULL);
}

void *um_ragged(um_arena *arena, size_t element_size, size_t rows, const size_t *lengths) {
    um_rows shape = {.lengths = rows ? lengths : &rows, /* NULL would make the rows even */
                     .count = rows,
                     .element_size = element_size};
    size_t bytes = 0;
    void **table = NULL;
    umi_reader reader = {.trusts_shared = true};
    if (umi_use_arena(&reader.use, arena, UMI_NEED_HOST) == UM_OK &&
        umi_bytes(rows, sizeof *lengths, &bytes) == UM_OK &&
        umi_use_bytes(&reader.use, lengths, bytes, "lengths") == UM_OK &&
        umi_reader_suit(&reader, arena) == UM_OK && umi_fetch_extents(&reader, &shape) == UM_OK)
        table = umi_array_create(arena, &shape, true, NULL);
    umi_reader_end(&reader, UM_OK);
    return table;
}

static um_status create_ndarray(um_arena *arena, size_t element_size, size_t rank,
                                const size_t *extents, void ***table) {
    if (rank < 2 || rank > MAX_RANK)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "a rank of %zu is not from 2 to %d; for one dimension use um_calloc", rank,
                        MAX_RANK);
    UMI_HOST_USE(use);
    UMI_TRY(umi_use_arena(&use, arena, UMI_NEED_HOST));
    UMI_TRY(umi_use_bytes(&use, extents, rank * sizeof *extents, "extents"));
    size_t entries = 0, count = 1;
    for (size_t level = 0; level < rank; level++) {
        entries += level ? count : 0;
        UMI_TRY(umi_bytes(count, extents[level], &count));
    }
    char *values = NULL;
    UMI_TRY(create(arena, UMI_NESTED_TABLE, entries, element_size, count, table, &values));
    umi_zero(values, count * element_size);
    void **pointers = *table;
    count = extents[0];
    for (size_t level = 1; level < rank; pointers += count, count *= extents[level++]) {
        const bool is_last = level + 1 == rank;
        char *next = is_last ? values : (char *)(pointers + count);
        for (size_t i = 0; i < count; i++)
            pointers[i] = next + i * extents[level] * (is_last ? element_size : sizeof *pointers);
    }
    return UM_OK;
}

void *um_ndarray(um_arena *arena, size_t element_size, size_t rank, const size_t *extents) {
    void **table = NULL;
    return create_ndarray(arena, element_size, rank, extents, &table) == UM_OK ? table : NULL;
}

um_status umi_use_strings(umi_use *use, size_t count, const char *const *strings,
                          size_t *characters) {
    size_t bytes = 0;
    UMI_TRY(umi_bytes(count, sizeof *strings, &bytes));
    UMI_TRY(umi_use_bytes(use, strings, bytes, "strings"));
    for (size_t i = 0; i < count; i++) {
        size_t room = SIZE_MAX;
        um_status status = strings[i] ? umi_use_room(use, strings[i], UMI_NEED_HOST, &room) : UM_OK;
        if (status != UM_OK)
            return UMI_FAIL(status, "strings[%zu] is %s", i, um_error());
        size_t length = strings[i] ? strnlen(strings[i], umi_min(room, UMI_MAX_BYTES)) : 0;
        if (length == room)
            return UMI_FAIL(UM_ERROR_POINTER,
                            "strings[%zu] is not ended within its allocation; end it with a zero",
                            i);
        *characters += length;
    }
    return UM_OK;
}

um_status umi_strings_create(um_arena *arena, size_t count, size_t characters, void ***table,
                             char **text) {
    UMI_TRY(create(arena, UMI_NESTED_TABLE, count + 1, 1, characters + count, table, text));
    (*table)[count] = NULL;
    return UM_OK;
}

char **um_strings(um_arena *arena, size_t count, const char *const *strings) {
    size_t characters = 0;
    void **table = NULL;
    char *text = NULL;
    UMI_HOST_USE(use);
    if (umi_use_for_import(&use, arena) == UM_OK &&
        umi_use_strings(&use, count, strings, &characters) == UM_OK &&
        umi_strings_create(arena, count, characters, &table, &text) == UM_OK)
        for (size_t i = 0; i < count; i++) {
            table[i] = strings[i] ? text : NULL;
            text = stpcpy(text, strings[i] ? strings[i] : "") + 1;
        }
    return (char **)table;
}

size_t *um_row_lengths(um_arena *arena, const void *table) {
    umi_allocation allocation;
    if (umi_allocation_look_up(arena, table, &allocation) != UM_OK)
        return NULL;
    if (allocation.role != UMI_RAGGED_TABLE || allocation.start != table)
        return UMI_FAIL_NULL(UM_ERROR_POINTER,
                             "%p is not a ragged array's row table; view even rows with UM_ROWS",
                             table);
    return (size_t *)(allocation.start + allocation.bytes / 2);
}
