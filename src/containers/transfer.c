/* Copies rows between an arena and the forms that programs already have. */
#include "arena/locate.h"
#include "base/bulk.h"
#include "base/parallel.h"
#include "containers/arrays.h"

#include <stdlib.h>

/* Checks that every row of `table` can hold the view's, before anything is written. */
static um_status check_rows(const um_rows *shape, const void *table, const char *name,
                            size_t *total) {
    void *const *rows = table;
    *total = 0;
    for (size_t i = 0; i < shape->count; i++) {
        size_t bytes = 0;
        if (umi_bytes(umi_row_length(shape, i), shape->element_size, &bytes) != UM_OK ||
            umi_bytes(*total + bytes, 1, total) != UM_OK)
            return UMI_FAIL(UM_ERROR_ARGUMENT, "row %zu: %s", i, um_error());
        if (bytes && !rows[i])
            return UMI_FAIL(UM_ERROR_POINTER,
                            "row %zu of the %s is NULL but not empty; allocate it", i, name);
    }
    return UM_OK;
}

static um_status check_source(const um_rows *source, size_t *total) {
    UMI_TRY(umi_require_readable_rows(source));
    return check_rows(source, source->table, "source", total);
}

typedef struct row_copy {
    void *const *to;
    const um_rows *source;
} row_copy;

static void copy_some_rows(void *job, size_t begin, size_t end) {
    void *const *to = ((const row_copy *)job)->to;
    const um_rows *source = ((const row_copy *)job)->source;
    void *const *from = source->table;
    for (size_t i = begin; i < end; i++)
        if (to[i] != from[i])
            umi_copy(to[i], from[i], umi_row_length(source, i) * source->element_size);
}

/* A few long rows are left to umi_copy, which shares each among threads. */
static void copy_rows(void *const *to, const um_rows *source, size_t total) {
    const size_t many_rows = 64;
    size_t threads = source->count >= many_rows ? umi_threads_for(total) : 1;
    umi_parallel(threads, source->count, umi_even_grain(source->count, threads), copy_some_rows,
                 &(row_copy){to, source});
}

void *um_import(um_arena *arena, um_rows source) {
    size_t total = 0;
    void **table = NULL;
    if (check_source(&source, &total) != UM_OK ||
        umi_array_create(arena, &source, false, &table) != UM_OK)
        return NULL;
    copy_rows(table, &source, total);
    return table;
}

um_status um_export(um_rows source, const void *destination) {
    size_t total = 0;
    UMI_TRY(check_source(&source, &total));
    UMI_TRY(umi_require_readable(destination, source.count * sizeof(void *), "the destination"));
    UMI_TRY(check_rows(&source, destination, "destination", &total));
    copy_rows(destination, &source, total);
    return UM_OK;
}

static um_status import_offsets(um_arena *arena, um_rows *shape, size_t *lengths,
                                const size_t *offsets, const char *values, void ***table) {
    for (size_t i = 0; i < shape->count; i++) {
        if (offsets[i + 1] < offsets[i])
            return UMI_FAIL(UM_ERROR_ARGUMENT,
                            "offsets[%zu] is less than offsets[%zu]; they must not fall", i + 1, i);
        lengths[i] = offsets[i + 1] - offsets[i];
    }
    size_t end = 0, skipped = offsets[0] * shape->element_size;
    UMI_TRY(umi_bytes(offsets[shape->count], shape->element_size, &end));
    UMI_TRY(umi_require_readable(values, end > skipped ? end : 0, "values"));
    shape->lengths = lengths;
    UMI_TRY(umi_array_create(arena, shape, false, table));
    if (end > skipped)
        umi_copy((*table)[0], values + skipped, end - skipped);
    return UM_OK;
}

void *um_import_offsets(um_arena *arena, size_t element_size, size_t rows, const size_t *offsets,
                        const void *values) {
    size_t bytes = 0;
    if (umi_bytes(rows, sizeof *offsets, &bytes) != UM_OK ||
        umi_require_readable(offsets, bytes + sizeof *offsets, "offsets") != UM_OK)
        return NULL;
    um_rows shape = {.count = rows, .element_size = element_size};
    void **table = NULL;
    size_t *lengths = malloc(bytes + sizeof *lengths);
    (void)(lengths ? import_offsets(arena, &shape, lengths, offsets, values, &table)
                   : UMI_FAIL_HOST_MEMORY());
    free(lengths);
    return table;
}

um_status um_export_offsets(um_rows source, size_t *offsets, void *values) {
    size_t total = 0;
    UMI_TRY(check_source(&source, &total));
    UMI_TRY(umi_require_readable(offsets, (source.count + 1) * sizeof *offsets, "offsets"));
    UMI_TRY(umi_require_readable(values, values ? total : 0, "values"));
    void *const *rows = source.table;
    offsets[0] = 0;
    for (size_t i = 0; i < source.count; i++) {
        size_t length = umi_row_length(&source, i);
        offsets[i + 1] = offsets[i] + length;
        if (values)
            umi_copy((char *)values + offsets[i] * source.element_size, rows[i],
                     length * source.element_size);
    }
    return UM_OK;
}
