/* Copies rows between an arena and the forms that programs already have, and prefetches them. Every
 * row is tested before the first is written. */
#include "rows/rows.h"

/* With fewer rows, threads share each row's copy instead, which balances better. */
enum { LEAST_ROWS_TO_SHARE = 64 };

static um_status use_range(umi_use *use, const void *start, size_t bytes, const char *name) {
    UMI_TRY(umi_refuse_early_start(start, bytes, name));
    return umi_use_bytes(use, start, bytes, name);
}

static um_status use_view(umi_use *use, const um_rows *rows) {
    umi_view_sizes sizes;
    UMI_TRY(umi_view_measure(rows, &sizes));
    UMI_TRY(
        use_range(use, rows->table, sizes.data, um_has_table_(rows) ? "the row table" : "values"));
    return use_range(use, rows->lengths, sizes.extents,
                     um_has_offsets_(rows) ? "offsets" : "lengths");
}

/* *total gets the bytes in the rows. */
static um_status use_source(umi_use *use, const um_rows *source, size_t *total) {
    const umi_wanted_rows wanted = {"the source", source, source->table, source->element_size,
                                    false};
    const char *values = NULL;
    UMI_TRY(use_view(use, source));
    UMI_TRY(umi_check_lengths(source));
    if (um_has_table_(source))
        return umi_use_rows(use, &wanted, total);
    if (!um_has_offsets_(source))
        return umi_bytes(source->count * source->width, source->element_size, total);
    UMI_TRY(umi_find_values(source, &values, total));
    return use_range(use, values, *total, "values");
}

static bool rows_adjoin(const um_rows *source) {
    return !um_has_table_(source) && (!source->stride || source->stride == source->width);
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
    for (size_t i = begin; i < end; i++) {
        size_t bytes = umi_length_at(copy->source, i) * copy->source->element_size;
        if (bytes && copy->to[i] != umi_row_address(copy->source, i))
            umi_copy(copy->to[i], umi_row_address(copy->source, i), bytes);
    }
}

static void copy_rows(void *const *to, const um_rows *source, size_t total) {
    size_t threads = source->count >= LEAST_ROWS_TO_SHARE ? umi_threads_for(total) : 1;
    umi_parallel(threads, source->count, umi_even_grain(source->count, threads), copy_some_rows,
                 &(row_copy){to, source});
}

/* Of the pointer in a view with offsets, `pointee` and `extent` say what the compiler saw. */
static um_status check_import(umi_use *use, um_arena *arena, const um_rows *source,
                              um_pointee_ pointee, size_t extent, size_t *total) {
    UMI_TRY(umi_use_for_import(use, arena));
    UMI_TRY(use_source(use, source, total));
    if (*total == 0 || !um_has_offsets_(source))
        return UM_OK;
    return check_type("values", source, pointee, extent,
                      umi_offset_at(source, source->count) * source->element_size);
}

static void *import(um_arena *arena, const um_rows *source, um_pointee_ pointee, size_t extent) {
    UMI_HOST_USE(use);
    size_t total = 0;
    void **table = NULL;
    if (check_import(&use, arena, source, pointee, extent, &total) == UM_OK)
        table = umi_array_create(arena, source, false, NULL);
    if (table && total && rows_adjoin(source))
        umi_copy(table[0], umi_row_address(source, 0), total);
    else if (table && total)
        copy_rows(table, source, total);
    return table;
}

void *um_import(um_arena *arena, um_rows source) {
    return import(arena, &source, UM_BYTES_, SIZE_MAX);
}

um_status um_export_typed_(um_rows source, const void *destination, um_pointee_ pointee) {
    UMI_HOST_USE(use);
    umi_wanted_rows wanted = {"the destination", &source, destination, source.element_size, true};
    size_t total = 0;
    UMI_TRY(use_source(&use, &source, &total));
    UMI_TRY(use_range(&use, destination, source.count * sizeof(void *), wanted.name));
    UMI_TRY(check_type(wanted.name, &source, pointee, SIZE_MAX, total));
    UMI_TRY(umi_use_rows(&use, &wanted, &total));
    for (size_t i = 0; i < source.count; i++)
        if (umi_length_at(&source, i))
            UMI_TRY(umi_require_lasting(((void *const *)destination)[i], wanted.name));
    copy_rows(destination, &source, total);
    return UM_OK;
}

um_status(um_export)(um_rows source, const void *destination) {
    return um_export_typed_(source, destination, UM_BYTES_);
}

void *um_import_offsets_typed_(um_arena *arena, size_t element_size, size_t rows,
                               const size_t *offsets, const void *values, um_pointee_ pointee,
                               size_t extent) {
    um_rows source = um_laid_out_(UM_LAYOUT_OFFSETS64_, values, offsets, rows, SIZE_MAX,
                                  element_size, UM_TYPE_OTHER);
    return umi_check_element_size(element_size) == UM_OK ? import(arena, &source, pointee, extent)
                                                         : NULL;
}

void *(um_import_offsets)(um_arena *arena, size_t element_size, size_t rows, const size_t *offsets,
                          const void *values) {
    return um_import_offsets_typed_(arena, element_size, rows, offsets, values, UM_BYTES_,
                                    SIZE_MAX);
}

um_status um_export_offsets_typed_(um_rows source, size_t *offsets, void *values,
                                   um_pointee_ pointee, size_t extent) {
    UMI_HOST_USE(use);
    size_t total = 0;
    UMI_TRY(use_source(&use, &source, &total));
    UMI_TRY(use_range(&use, offsets, (source.count + 1) * sizeof *offsets, "offsets"));
    UMI_TRY(umi_require_lasting(offsets, "offsets"));
    if (values && total) {
        UMI_TRY(umi_require_lasting(values, "values"));
        UMI_TRY(use_range(&use, values, total, "values"));
        UMI_TRY(check_type("values", &source, pointee, extent, total));
    }
    size_t written = 0;
    for (size_t i = 0; i < source.count; i++) {
        size_t length = umi_length_at(&source, i);
        if (values && length)
            umi_copy((char *)values + written * source.element_size, umi_row_address(&source, i),
                     length * source.element_size);
        offsets[i] = written;
        written += length;
    }
    offsets[source.count] = written;
    return UM_OK;
}

um_status(um_export_offsets)(um_rows source, size_t *offsets, void *values) {
    return um_export_offsets_typed_(source, offsets, values, UM_BYTES_, SIZE_MAX);
}

static um_status list_rows(umi_use *use, um_arena *arena, const um_rows *rows, size_t first,
                           size_t count, umi_ranges *ranges) {
    UMI_TRY(use_view(use, rows));
    UMI_TRY(umi_use_arena(use, arena, UMI_NEED_HOST));
    if (first > rows->count || count > rows->count - first)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "%zu rows from row %zu are more than the %zu there are",
                        count, first, rows->count);
    if (count && um_has_table_(rows))
        UMI_TRY(
            umi_prefetch_add(arena, ranges, (void **)rows->table + first, count * sizeof(void *)));
    if (count && !umi_is_even(rows) && umi_arena_holding(rows->lengths) == arena) {
        size_t size = umi_extents_bytes(rows) / (rows->count + um_has_offsets_(rows));
        UMI_TRY(umi_prefetch_add(arena, ranges, (const char *)rows->lengths + first * size,
                                 (count + um_has_offsets_(rows)) * size));
    }
    for (size_t i = first, bytes = 0; i < first + count; i++) {
        UMI_TRY(umi_check_length(rows, i));
        UMI_TRY(umi_bytes(umi_length_at(rows, i), rows->element_size, &bytes));
        const char *start = um_row_at_(rows, i).start;
        um_status status = umi_prefetch_add(arena, ranges, start, bytes);
        if (status != UM_OK && umi_refuse_early_start(start, bytes, "it") != UM_OK)
            status = UM_ERROR_POINTER;
        if (status != UM_OK)
            return UMI_FAIL(status, "row %zu: %s", i, um_error());
    }
    return UM_OK;
}

um_status um_prefetch_rows(um_arena *arena, um_rows rows, size_t first, size_t count,
                           um_place place, um_stream stream) {
    umi_use use = {0};
    umi_ranges ranges = {0};
    um_status status = list_rows(&use, arena, &rows, first, count, &ranges);
    return umi_use_end(&use, umi_prefetch_finish(arena, status, &ranges, place, stream));
}
