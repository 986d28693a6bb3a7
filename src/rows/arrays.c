/* Matrices, ragged arrays, deeper arrays and strings: one allocation of tables, one of elements. */
#include "rows/rows.h"

#include <stdlib.h>
#include <string.h>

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

static um_status create(um_arena *arena, umi_role role, size_t entries, size_t element_size,
                        size_t elements, void ***table, char **values) {
    UMI_TRY(umi_check_element_size(element_size));
    umi_request tables = {.role = role, .alignment = 1}, data = {.role = UMI_ELEMENTS};
    UMI_TRY(umi_bytes(entries, sizeof(void *), &tables.bytes));
    UMI_TRY(umi_bytes(elements, element_size, &data.bytes));
    /* Large arrays start on a cache line, as cudaMalloc's do. */
    data.alignment = umi_max(umi_alignment_for(element_size), data.bytes >= 4096 ? 256 : 1);
    UMI_TRY(umi_pair_create(arena, &tables, &data));
    *table = tables.start;
    *values = data.start;
    return UM_OK;
}

static void point_evenly(void **table, size_t count, char *first, size_t step) {
    for (size_t i = 0; i < count; i++)
        table[i] = first + i * step;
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

um_status umi_array_create(um_arena *arena, const um_rows *shape, bool zeroed, void ***table) {
    size_t total = 0, entries = 0;
    char *values = NULL;
    bool ragged = !umi_is_even(shape);
    UMI_TRY(umi_bytes(shape->count, ragged ? 2 : 1, &entries));
    UMI_TRY(count_elements(shape, &total));
    UMI_TRY(create(arena, ragged ? UMI_RAGGED_TABLE : UMI_MATRIX_TABLE, entries,
                   shape->element_size, total, table, &values));
    if (zeroed)
        umi_zero(values, total * shape->element_size);
    size_t *lengths = (size_t *)(*table + shape->count);
    for (size_t i = 0; i < shape->count; i++) {
        size_t length = umi_length_at(shape, i);
        (*table)[i] = values;
        values += length * shape->element_size;
        if (ragged)
            lengths[i] = length;
    }
    return UM_OK;
}

void *um_matrix(um_arena *arena, size_t element_size, size_t rows, size_t cols) {
    um_rows shape = {.count = rows, .width = cols, .element_size = element_size};
    void **table = NULL;
    umi_use use = {0};
    if (umi_use_arena(&use, arena, UMI_NEED_HOST) == UM_OK)
        (void)umi_array_create(arena, &shape, true, &table);
    umi_use_end(&use, UM_OK);
    return table;
}

static um_status copy_from_device(const size_t *lengths, size_t bytes, size_t **copy) {
    umi_location location;
    UMI_TRY(umi_locate(lengths, &location));
    if (location.where != UMI_IN_DEVICE)
        return UM_OK;
    UMI_TRY(umi_gpu_refuse_capture(NULL, "a copy from device memory"));
    *copy = malloc(bytes);
    return *copy ? umi_gpu_copy(*copy, lengths, bytes, NULL) : UMI_FAIL_HOST_MEMORY();
}

/* Sets *copy if the lengths are where only a GPU can read them. */
static um_status fetch_lengths(const um_arena *arena, const size_t *lengths, size_t bytes,
                               size_t **copy) {
    umi_gpu_scope scope;
    if (bytes == 0 || (um_arena_device(arena) < 0 && !umi_gpu_in_use()))
        return UM_OK;
    UMI_TRY(umi_gpu_open(um_arena_device(arena), &scope));
    um_status status = copy_from_device(lengths, bytes, copy);
    umi_gpu_close(&scope);
    return status;
}

void *um_ragged(um_arena *arena, size_t element_size, size_t rows, const size_t *lengths) {
    static const size_t no_lengths[1];
    size_t bytes = 0, *copy = NULL;
    void **table = NULL;
    umi_use use = {0};
    if (umi_use_arena(&use, arena, UMI_NEED_HOST) == UM_OK &&
        umi_bytes(rows, sizeof *lengths, &bytes) == UM_OK &&
        umi_use_bytes(&use, lengths, bytes, "lengths") == UM_OK &&
        fetch_lengths(arena, lengths, bytes, &copy) == UM_OK) {
        um_rows shape = {.lengths = copy   ? copy
                                    : rows ? lengths
                                           : no_lengths,
                         .count = rows,
                         .element_size = element_size};
        (void)umi_array_create(arena, &shape, true, &table);
    }
    free(copy);
    umi_use_end(&use, UM_OK);
    return table;
}

static um_status create_ndarray(umi_use *use, um_arena *arena, size_t element_size, size_t rank,
                                const size_t *extents, void ***table) {
    if (rank < 2 || rank > MAX_RANK)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "a rank of %zu is not from 2 to %d; for one dimension use um_calloc", rank,
                        MAX_RANK);
    UMI_TRY(umi_use_arena(use, arena, UMI_NEED_HOST));
    UMI_TRY(umi_use_bytes(use, extents, rank * sizeof *extents, "extents"));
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
    for (size_t level = 1; level + 1 < rank; level++) {
        point_evenly(pointers, count, (char *)(pointers + count),
                     extents[level] * sizeof *pointers);
        pointers += count;
        count *= extents[level];
    }
    point_evenly(pointers, count, values, extents[rank - 1] * element_size);
    return UM_OK;
}

void *um_ndarray(um_arena *arena, size_t element_size, size_t rank, const size_t *extents) {
    void **table = NULL;
    umi_use use = {0};
    (void)create_ndarray(&use, arena, element_size, rank, extents, &table);
    umi_use_end(&use, UM_OK);
    return table;
}

/* The length of a string that the host may read until the use ends. The message of a failure
 * completes "... is ". */
static um_status use_string(umi_use *use, const char *string, size_t *length) {
    size_t room = 0;
    UMI_TRY(umi_use_room(use, string, UMI_NEED_HOST, &room));
    *length = room == SIZE_MAX ? strlen(string) : strnlen(string, room);
    if (*length == room)
        return UMI_FAIL(UM_ERROR_POINTER, "not ended within its allocation; end it with a zero");
    return UM_OK;
}

static um_status copy_strings(umi_use *use, um_arena *arena, size_t count,
                              const char *const *strings, void ***table) {
    size_t bytes = 0, characters = 0;
    UMI_TRY(umi_use_for_import(use, arena));
    UMI_TRY(umi_bytes(count, sizeof *strings, &bytes));
    UMI_TRY(umi_use_bytes(use, strings, bytes, "strings"));
    for (size_t i = 0; i < count; i++) {
        size_t length = 0;
        um_status status = strings[i] ? use_string(use, strings[i], &length) : UM_OK;
        if (status != UM_OK)
            return UMI_FAIL(status, "strings[%zu] is %s", i, um_error());
        characters += strings[i] ? length + 1 : 0;
    }
    char *text = NULL;
    UMI_TRY(create(arena, UMI_NESTED_TABLE, count + 1, 1, characters, table, &text));
    for (size_t i = 0; i < count; i++) {
        (*table)[i] = strings[i] ? text : NULL;
        text = strings[i] ? stpcpy(text, strings[i]) + 1 : text;
    }
    (*table)[count] = NULL;
    return UM_OK;
}

char **um_strings(um_arena *arena, size_t count, const char *const *strings) {
    void **table = NULL;
    umi_use use = {0};
    (void)copy_strings(&use, arena, count, strings, &table);
    umi_use_end(&use, UM_OK);
    return (char **)table;
}

size_t *um_row_lengths(um_arena *arena, const void *table) {
    if (umi_arena_lock_anywhere(arena) != UM_OK)
        return NULL;
    umi_allocation allocation;
    um_status status = umi_allocation_require(arena, table, &allocation);
    umi_arena_unlock(arena);
    if (status != UM_OK)
        return NULL;
    if (allocation.role != UMI_RAGGED_TABLE || allocation.start != table)
        return UMI_FAIL_NULL(UM_ERROR_POINTER,
                             "%p is not a ragged array's row table; view even rows with UM_ROWS",
                             table);
    return (size_t *)(allocation.start + allocation.bytes / 2);
}
