/* Gives the rows that arrow_read.c found to the caller: in place, or as a copy in an arena. */
#include "arrow_read.h"
#include "rows/rows.h"

#include <stdlib.h>
#include <string.h>
#include <umnest/interop.h>

um_status um_arrow_view(const struct ArrowSchema *schema, const struct ArrowDeviceArray *array,
                        const char *type, um_rows *rows, um_stream stream) {
    umi_arrow_column column;
    umi_view_sizes sizes;
    if (!rows)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "there is nowhere to put the view; pass a um_rows");
    UMI_TRY(umi_arrow_read(schema, array, type, false, stream, &column));
    UMI_TRY(umi_view_measure(&column.rows, &sizes));
    *rows = column.rows;
    rows->read_only = true; /* Arrow's rule for every array */
    return UM_OK;
}

/* A column that the host can read, and the arena that it is going to. Starts zeroed. */
typedef struct transfer {
    umi_arrow_column column; /* with the offsets as fetched */
    umi_fetched offsets, values;
    umi_use use;
} transfer;

static um_status begin_transfer(um_arena *arena, transfer *t) {
    um_rows *rows = &t->column.rows;
    size_t size = rows->element_size;
    UMI_TRY(umi_use_for_import(&t->use, arena));
    umi_view_sizes sizes;
    um_rows extents = *rows;
    extents.table = NULL; /* values that are copied need not be aligned */
    UMI_TRY(umi_view_measure(&extents, &sizes));
    UMI_TRY(umi_fetch(rows->lengths, sizes.extents, t->column.origin, "the buffer of offsets",
                      &t->offsets));
    rows->lengths = (const size_t *)(const void *)t->offsets.bytes;
    return umi_fetch((const void *)((uintptr_t)rows->table + t->column.first * size),
                     t->column.elements * size, t->column.origin, "the buffer of values",
                     &t->values);
}

static void end_transfer(transfer *t) {
    umi_fetched_end(&t->values);
    umi_fetched_end(&t->offsets);
    umi_use_end(&t->use, UM_OK);
}

void *um_arrow_import(um_arena *arena, const struct ArrowSchema *schema,
                      const struct ArrowDeviceArray *array, const char *type, um_rows *rows,
                      um_stream stream) {
    transfer t = {0};
    const um_rows *source = &t.column.rows;
    void **table = NULL;
    if (umi_arrow_read(schema, array, type, false, stream, &t.column) == UM_OK &&
        begin_transfer(arena, &t) == UM_OK &&
        umi_array_create(arena, source, false, &table) == UM_OK && t.column.elements)
        umi_copy(table[0], t.values.bytes, t.column.elements * source->element_size);
    end_transfer(&t);
    if (table && rows)
        *rows = um_rows_view(table, um_has_offsets_(source) ? um_row_lengths(arena, table) : NULL,
                             source->count, source->width, source->element_size,
                             t.column.element->type);
    return table;
}

/* `strings` has room for the pointers, and after them for the text with its closing zeros. */
static um_status close_strings(const transfer *t, const umi_validity *validity, char **strings) {
    const um_rows *rows = &t->column.rows;
    char *text = (char *)(strings + rows->count);
    for (size_t i = 0; i < rows->count; i++)
        UMI_TRY(umi_check_length(rows, i));
    for (size_t i = 0; i < rows->count; i++) {
        size_t length = umi_length_at(rows, i);
        strings[i] = umi_is_null(validity, i) ? NULL : text;
        if (!strings[i])
            continue;
        if (length)
            memcpy(text, t->values.bytes + (umi_offset_at(rows, i) - t->column.first), length);
        text[length] = '\0';
        if (strlen(text) != length)
            return UMI_FAIL(UM_ERROR_ARGUMENT,
                            "string %zu has a zero byte, which would end it; use um_arrow_import "
                            "for rows of bytes",
                            i);
        text += length + 1;
    }
    return UM_OK;
}

static char **copy_strings(um_arena *arena, const transfer *t, const umi_validity *validity) {
    size_t count = t->column.rows.count;
    char **strings = malloc((count + 1) * (sizeof *strings + 1) + t->column.elements),
         **copy = NULL;
    if (!strings)
        (void)UMI_FAIL_HOST_MEMORY();
    else if (close_strings(t, validity, strings) == UM_OK)
        copy = um_strings(arena, count, (const char *const *)strings);
    free(strings);
    return copy;
}

char **um_arrow_import_strings(um_arena *arena, const struct ArrowSchema *schema,
                               const struct ArrowDeviceArray *array, um_stream stream) {
    transfer t = {0};
    umi_validity validity = {0};
    char **strings = NULL;
    if (umi_arrow_read(schema, array, "utf8", true, stream, &t.column) == UM_OK &&
        begin_transfer(arena, &t) == UM_OK &&
        umi_validity_fetch(&array->array, 0, t.column.rows.count, t.column.origin, &validity) ==
            UM_OK)
        strings = copy_strings(arena, &t, &validity);
    umi_fetched_end(&validity.bits);
    end_transfer(&t);
    return strings;
}
