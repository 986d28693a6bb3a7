/* Copies rows between an arena and the forms that programs already have. Every row is tested
 * before the first is written. */
#include "base/bulk.h"
#include "base/parallel.h"
#include "base/pointee.h"
#include "containers/arrays.h"
#include "containers/fit.h"

#include <stdlib.h>

/* With fewer rows, threads share each row's copy instead, which balances better. */
enum { LEAST_ROWS_TO_SHARE = 64 };

static um_status visit_source(umi_visit *visit, const um_rows *source, size_t *total) {
    size_t bytes = 0;
    UMI_TRY(umi_table_bytes(source, &bytes));
    UMI_TRY(umi_visit_bytes(visit, source->table, bytes, "the row table"));
    UMI_TRY(umi_visit_bytes(visit, source->lengths, source->lengths ? bytes : 0, "lengths"));
    umi_demand demand = {"the source", source, source->table, source->element_size, false};
    return umi_fit_every_row(visit, &demand, total);
}

/* A view of single bytes may stand for anything. */
static um_status check_type(const char *name, const um_rows *rows, um_pointee_ pointee,
                            size_t extent, size_t bytes) {
    if (umi_traits_of(rows->type).size)
        UMI_TRY(umi_require_type(name, pointee, rows->type));
    return umi_require_elements(name, rows->element_size == 1 ? UM_BYTES_ : pointee, extent,
                                rows->element_size, bytes);
}

typedef struct row_copy {
    void *const *to;
    const um_rows *source;
} row_copy;

static void copy_some_rows(void *job, size_t begin, size_t end) {
    const row_copy *copy = job;
    void *const *from = copy->source->table;
    for (size_t i = begin; i < end; i++)
        if (copy->to[i] != from[i])
            umi_copy(copy->to[i], from[i],
                     umi_row_length(copy->source, i) * copy->source->element_size);
}

static void copy_rows(void *const *to, const um_rows *source, size_t total) {
    size_t threads = source->count >= LEAST_ROWS_TO_SHARE ? umi_threads_for(total) : 1;
    umi_parallel(threads, source->count, umi_even_grain(source->count, threads), copy_some_rows,
                 &(row_copy){to, source});
}

void *um_import(um_arena *arena, um_rows source) {
    umi_visit visit = {0};
    size_t total = 0;
    void **table = NULL;
    if (umi_visit_to_import(&visit, arena) == UM_OK &&
        visit_source(&visit, &source, &total) == UM_OK &&
        umi_array_create(arena, &source, false, &table) == UM_OK)
        copy_rows(table, &source, total);
    umi_visit_end(&visit);
    return table;
}

static um_status export_rows(umi_visit *visit, const um_rows *source, const void *destination,
                             um_pointee_ pointee) {
    umi_demand demand = {"the destination", source, destination, source->element_size, true};
    size_t total = 0;
    UMI_TRY(visit_source(visit, source, &total));
    UMI_TRY(umi_visit_bytes(visit, destination, source->count * sizeof(void *), demand.name));
    UMI_TRY(check_type(demand.name, source, pointee, SIZE_MAX, total));
    UMI_TRY(umi_fit_every_row(visit, &demand, &total));
    copy_rows(destination, source, total);
    return UM_OK;
}

um_status um_export_typed_(um_rows source, const void *destination, um_pointee_ pointee) {
    umi_visit visit = {0};
    um_status status = export_rows(&visit, &source, destination, pointee);
    umi_visit_end(&visit);
    return status;
}

um_status(um_export)(um_rows source, const void *destination) {
    return um_export_typed_(source, destination, UM_BYTES_);
}

static um_status lengths_from(const size_t *offsets, size_t count, size_t *lengths) {
    for (size_t i = 0; i < count; i++) {
        if (offsets[i + 1] < offsets[i])
            return UMI_FAIL(UM_ERROR_ARGUMENT,
                            "offsets[%zu] is less than offsets[%zu]; they must not fall", i + 1, i);
        lengths[i] = offsets[i + 1] - offsets[i];
    }
    return UM_OK;
}

/* The caller's flat values, and what the compiler saw of them. */
typedef struct flat_values {
    char *start;
    um_pointee_ pointee;
    size_t extent;
} flat_values;

static um_status visit_values(umi_visit *visit, const um_rows *shape, const flat_values *values,
                              size_t bytes) {
    UMI_TRY(umi_visit_bytes(visit, values->start, bytes, "values"));
    return bytes ? check_type("values", shape, values->pointee, values->extent, bytes) : UM_OK;
}

static um_status import_values(umi_visit *visit, um_arena *arena, const um_rows *shape,
                               const size_t *offsets, const flat_values *values, void ***table) {
    size_t end = 0, skipped = offsets[0] * shape->element_size;
    UMI_TRY(umi_bytes(offsets[shape->count], shape->element_size, &end));
    UMI_TRY(visit_values(visit, shape, values, end > skipped ? end : 0));
    UMI_TRY(umi_array_create(arena, shape, false, table));
    if (end > skipped)
        umi_copy((*table)[0], values->start + skipped, end - skipped);
    return UM_OK;
}

void *um_import_offsets_typed_(um_arena *arena, size_t element_size, size_t rows,
                               const size_t *offsets, const void *values, um_pointee_ pointee,
                               size_t extent) {
    umi_visit visit = {0};
    size_t bytes = 0, *lengths = NULL;
    void **table = NULL;
    if (umi_visit_to_import(&visit, arena) == UM_OK &&
        umi_bytes(rows, sizeof *offsets, &bytes) == UM_OK &&
        umi_visit_bytes(&visit, offsets, bytes + sizeof *offsets, "offsets") == UM_OK) {
        lengths = malloc(bytes + sizeof *lengths);
        um_rows shape = {.lengths = lengths, .count = rows, .element_size = element_size};
        flat_values flat = {(char *)values, pointee, extent};
        if ((lengths ? lengths_from(offsets, rows, lengths) : UMI_FAIL_HOST_MEMORY()) == UM_OK)
            (void)import_values(&visit, arena, &shape, offsets, &flat, &table);
    }
    free(lengths);
    umi_visit_end(&visit);
    return table;
}

void *(um_import_offsets)(um_arena *arena, size_t element_size, size_t rows, const size_t *offsets,
                          const void *values) {
    return um_import_offsets_typed_(arena, element_size, rows, offsets, values, UM_BYTES_,
                                    SIZE_MAX);
}

static um_status export_offsets(umi_visit *visit, const um_rows *source, size_t *offsets,
                                const flat_values *values) {
    size_t total = 0;
    UMI_TRY(visit_source(visit, source, &total));
    UMI_TRY(umi_visit_bytes(visit, offsets, (source->count + 1) * sizeof *offsets, "offsets"));
    UMI_TRY(visit_values(visit, source, values, values->start ? total : 0));
    void *const *rows = source->table;
    offsets[0] = 0;
    for (size_t i = 0; i < source->count; i++) {
        size_t length = umi_row_length(source, i);
        offsets[i + 1] = offsets[i] + length;
        if (values->start)
            umi_copy(values->start + offsets[i] * source->element_size, rows[i],
                     length * source->element_size);
    }
    return UM_OK;
}

um_status um_export_offsets_typed_(um_rows source, size_t *offsets, void *values,
                                   um_pointee_ pointee, size_t extent) {
    umi_visit visit = {0};
    um_status status =
        export_offsets(&visit, &source, offsets, &(flat_values){values, pointee, extent});
    umi_visit_end(&visit);
    return status;
}

um_status(um_export_offsets)(um_rows source, size_t *offsets, void *values) {
    return um_export_offsets_typed_(source, offsets, values, UM_BYTES_, SIZE_MAX);
}
