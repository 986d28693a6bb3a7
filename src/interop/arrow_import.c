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
    if (column.is_list_view)
        return UMI_FAIL(UM_ERROR_UNAVAILABLE,
                        "a list view has no table of rows to lend; use um_arrow_import");
    UMI_TRY(umi_view_measure(&column.rows, &sizes));
    *rows = column.rows;
    rows->read_only = true; /* Arrow's rule for every array */
    return UM_OK;
}

/* A column whose offsets and sizes the host can read. Starts zeroed. */
typedef struct transfer {
    umi_arrow_column column;
    umi_fetched offsets, sizes, values;
} transfer;

static um_status fetch_extents(transfer *t) {
    umi_arrow_column *c = &t->column;
    size_t bytes = umi_extents_bytes(&c->rows);
    if (c->is_list_view) { /* which has no closing offset */
        bytes -= bytes / (c->rows.count + 1);
        UMI_TRY(umi_fetch(c->sizes.lengths, bytes, c->origin, "the buffer of sizes", &t->sizes));
        c->sizes.lengths = (const size_t *)(const void *)t->sizes.bytes;
    }
    UMI_TRY(umi_fetch(c->rows.lengths, bytes, c->origin, "the buffer of offsets", &t->offsets));
    c->rows.lengths = (const size_t *)(const void *)t->offsets.bytes;
    return UM_OK;
}

static um_status fetch_values(transfer *t) {
    const umi_arrow_column *c = &t->column;
    size_t bytes = 0;
    UMI_TRY(umi_bytes(c->elements, c->rows.element_size, &bytes));
    return umi_fetch((const void *)((uintptr_t)c->rows.table + c->first * c->rows.element_size),
                     bytes, c->origin, "the buffer of values", &t->values);
}

static void end_transfer(transfer *t) {
    umi_fetched_end(&t->values);
    umi_fetched_end(&t->offsets);
    umi_fetched_end(&t->sizes);
}

/* One array is a single chunk. All chunks are measured, then the copy is made, then each fills its
 * part of that. */
typedef struct importer {
    const struct ArrowSchema *schema;
    um_stream stream;
    const struct ArrowDeviceArray *chunks;
    size_t count;
    um_rows shape;
    UMI_ARRAY_OF(size_t) lengths;
    char *unfilled;
    umi_use use;
} importer;

static um_status measure_chunk(importer *m, transfer *t) {
    umi_arrow_column *c = &t->column;
    if (c->is_one_row)
        m->shape.width += c->rows.width;
    else
        m->shape.count += c->rows.count;
    for (size_t i = 0; um_has_offsets_(&c->rows) && i < c->rows.count; i++) {
        size_t length = umi_length_at(c->is_list_view ? &c->sizes : &c->rows, i);
        UMI_TRY(c->is_list_view ? umi_arrow_check_items(c, umi_offset_at(&c->rows, i), length)
                                : umi_check_length(&c->rows, i));
        UMI_TRY(UMI_APPEND(&m->lengths, length));
    }
    return UM_OK;
}

static um_status copy_chunk(importer *m, transfer *t) {
    const umi_arrow_column *c = &t->column;
    const size_t size = c->rows.element_size, pieces = c->is_list_view ? c->rows.count : 1;
    UMI_TRY(fetch_values(t));
    for (size_t i = 0; c->elements && i < pieces; i++) {
        size_t start = c->is_list_view ? umi_offset_at(&c->rows, i) : 0;
        size_t bytes = size * (c->is_list_view ? umi_length_at(&c->sizes, i) : c->elements);
        umi_copy(m->unfilled, t->values.bytes + start * size, bytes);
        m->unfilled += bytes;
    }
    return UM_OK;
}

static um_status each_chunk(importer *m, um_status (*step)(importer *, transfer *)) {
    for (size_t i = 0; i < m->count; i++) {
        transfer t = {0};
        um_status status = umi_arrow_read(m->schema, m->chunks ? &m->chunks[i] : NULL, NULL, false,
                                          m->stream, &t.column);
        if (status == UM_OK && (status = fetch_extents(&t)) == UM_OK)
            status = step(m, &t);
        end_transfer(&t);
        if (status != UM_OK)
            return m->count > 1 ? UMI_FAIL(status, "in chunk %zu, %s", i, um_error()) : status;
    }
    return UM_OK;
}

static um_status begin_import(importer *m, um_arena *arena, const char *type) {
    umi_arrow_column empty;
    UMI_TRY(umi_arrow_describe(m->schema, type, &empty));
    m->shape = empty.rows;
    return umi_use_for_import(&m->use, arena);
}

static um_status fill_import(importer *m, um_arena *arena, void ***table) {
    UMI_TRY(each_chunk(m, measure_chunk));
    if (um_has_offsets_(&m->shape)) {
        m->shape.layout = UM_LAYOUT_TABLE_;
        m->shape.lengths = m->shape.count ? m->lengths.items : &m->shape.count; /* never NULL */
    }
    UMI_TRY(umi_array_create(arena, &m->shape, false, table));
    m->unfilled = m->shape.count ? **table : NULL;
    return each_chunk(m, copy_chunk);
}

/* `status` is that of the steps so far. */
static void *end_import(importer *m, um_status status, um_arena *arena, um_rows *rows) {
    void **table = NULL;
    if (status == UM_OK && fill_import(m, arena, &table) != UM_OK && table) {
        (void)um_free(arena, table);
        table = NULL;
    }
    umi_use_end(&m->use, UM_OK);
    UMI_FREE_ITEMS(&m->lengths, items);
    if (table && rows)
        *rows = um_rows_view(table, m->shape.lengths ? um_row_lengths(arena, table) : NULL,
                             m->shape.count, m->shape.width, m->shape.element_size, m->shape.type);
    return table;
}

void *um_arrow_import(um_arena *arena, const struct ArrowSchema *schema,
                      const struct ArrowDeviceArray *array, const char *type, um_rows *rows,
                      um_stream stream) {
    importer m = {.schema = schema, .stream = stream, .chunks = array, .count = 1};
    return end_import(&m, begin_import(&m, arena, type), arena, rows);
}

typedef UMI_ARRAY_OF(struct ArrowDeviceArray) chunk_array;

static um_status check_stream(struct ArrowArrayStream *source, int code) {
    if (code == 0)
        return UM_OK;
    const char *reason = source->get_last_error(source);
    return UMI_FAIL(UM_ERROR_FILE, "the stream's producer failed: %.200s; correct its source",
                    reason ? reason : strerror(code));
}

static um_status find_column(const struct ArrowSchema *batch, const char *name, int64_t *index) {
    size_t found = 0;
    for (int64_t i = 0; strcmp(batch->format, "+s") == 0 && i < batch->n_children; i++)
        if (batch->children[i]->name && strcmp(batch->children[i]->name, name) == 0 && !found++)
            *index = i;
    if (found == 1)
        return UM_OK;
    return UMI_FAIL(UM_ERROR_ARGUMENT,
                    "the stream has %zu columns named \"%.80s\"; name one column of its record "
                    "batches, or pass NULL for a stream of plain arrays",
                    found, name);
}

static um_status read_stream(importer *m, struct ArrowArrayStream *source, const char *column,
                             const char *type, um_arena *arena, struct ArrowSchema *schema,
                             chunk_array *chunks) {
    int64_t index = 0;
    if (!source || !source->release)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "the stream is NULL or released; have its producer export it again");
    UMI_TRY(check_stream(source, source->get_schema(source, schema)));
    if (column)
        UMI_TRY(find_column(schema, column, &index));
    m->schema = column ? schema->children[index] : schema;
    UMI_TRY(begin_import(m, arena, type));
    for (;;) {
        UMI_TRY(UMI_APPEND(chunks, (struct ArrowDeviceArray){.device_type = ARROW_DEVICE_CPU}));
        struct ArrowArray *chunk = &chunks->items[m->count].array;
        m->chunks = chunks->items;
        UMI_TRY(check_stream(source, source->get_next(source, chunk)));
        if (!chunk->release)
            return UM_OK;
        m->count++;
        if (column)
            UMI_TRY(umi_arrow_keep_column(chunk, schema->n_children, index));
    }
}

void *um_arrow_import_stream(um_arena *arena, struct ArrowArrayStream *source, const char *column,
                             const char *type, um_rows *rows) {
    importer m = {0};
    struct ArrowSchema schema = {0};
    chunk_array chunks = {0};
    um_status status = read_stream(&m, source, column, type, arena, &schema, &chunks);
    void *table = end_import(&m, status, arena, rows);
    for (size_t i = 0; i < chunks.count; i++)
        if (i < m.count) /* the last is the stream's end, or was never filled */
            chunks.items[i].array.release(&chunks.items[i].array);
    UMI_FREE_ITEMS(&chunks, items);
    if (schema.release)
        schema.release(&schema);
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
    umi_use use = {0};
    umi_validity validity = {0};
    char **strings = NULL;
    if (umi_arrow_read(schema, array, "utf8", true, stream, &t.column) == UM_OK &&
        umi_use_for_import(&use, arena) == UM_OK && fetch_extents(&t) == UM_OK &&
        fetch_values(&t) == UM_OK &&
        umi_validity_fetch(&array->array, 0, t.column.rows.count, t.column.origin, &validity) ==
            UM_OK)
        strings = copy_strings(arena, &t, &validity);
    umi_fetched_end(&validity.bits);
    end_transfer(&t);
    umi_use_end(&use, UM_OK);
    return strings;
}
