/* Reads another library's Arrow array as rows: in place, or by a copy into an arena.
 *
 * Every array that has rows is *items*, cut at offsets or not at all. The items are numbers, or
 * fixed-size lists of them to any depth, each level with an array of its own. A slice shifts an
 * array's own entries by its `offset`, and a child has an `offset` of its own. */
#include "interop.h"

#include <assert.h>

enum { VALIDITY, OFFSETS, TEXT, VALUES = OFFSETS, SIZES = TEXT }; /* an array's buffers */

/* The rows of one schema, and of the array with that schema that was read last. */
typedef struct arrow_rows {
    const umi_element *element; /* of each number, where an element of the rows has several */
    um_rows rows;               /* flat, or with offsets, in the producer's own buffers */
    bool is_one_row, is_list_view;
    const struct ArrowSchema *item_schema; /* NULL for strings */
    const struct ArrowArray *items;
    size_t first, elements; /* the values in the rows, counted from rows.table */
    umi_reader reader;
} arrow_rows;

/* ---- Schemas ---- */

/* Metadata is a count of pairs, then each key and value after its length, all in 32 bits. A tensor
 * says there, in JSON, if its dimensions are stored in another order than they are counted. */
static bool is_transposed(const char *metadata) {
    static const char key[] = "\"permutation\"";
    int32_t pairs = 0, length = 0;
    if (metadata)
        memcpy(&pairs, metadata, sizeof pairs);
    for (int64_t i = 0; i < 2 * (int64_t)pairs && length >= 0; i++) {
        metadata += sizeof length + (size_t)length;
        memcpy(&length, metadata, sizeof length);
        const char *text = metadata + sizeof length, *end = text + length;
        const char *at = length > 0 ? memmem(text, (size_t)length, key, strlen(key)) : NULL;
        at = at ? memchr(at, '[', (size_t)(end - at)) : NULL;
        for (size_t place = 0, axis = 0; at && ++at < end && at[-1] != ']';)
            if (*at >= '0' && *at <= '9')
                axis = 10 * axis + (size_t)(*at - '0');
            else if ((*at == ',' || *at == ']') && axis != place++)
                return true;
            else if (*at == ',')
                axis = 0;
    }
    return false;
}

static um_status require_plain_schema(const struct ArrowSchema *schema, bool is_item) {
    if (!schema || !schema->release || !schema->format)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "the schema is NULL or released; have its producer export it again");
    if (schema->dictionary)
        return UMI_FAIL(UM_ERROR_UNAVAILABLE, "the array has a dictionary; decode it first");
    if (strcmp(schema->format, "+s") == 0)
        return UMI_FAIL(UM_ERROR_UNAVAILABLE, "%s",
                        is_item
                            ? "the list's items are structs; make a list of one field, or of "
                              "fixed-size lists"
                            : "the array is a struct or a record batch; pass one of its columns");
    if (is_transposed(schema->metadata))
        return UMI_FAIL(UM_ERROR_UNAVAILABLE,
                        "the tensors are stored transposed, with a permutation; make them from "
                        "numpy.ascontiguousarray, or pass their storage for the order in memory");
    return UM_OK;
}

static bool is_fixed_list(const struct ArrowSchema *schema, size_t *width) {
    char *end = NULL;
    assert(schema);
    if (strncmp(schema->format, "+w:", 3) != 0)
        return false;
    *width = strtoull(schema->format + 3, &end, 10);
    return end != schema->format + 3 && !*end && *width <= INT32_MAX;
}

static um_status enter_list(const struct ArrowSchema **schema) {
    *schema = (*schema)->n_children == 1 && (*schema)->children ? (*schema)->children[0] : NULL;
    return require_plain_schema(*schema, true);
}

static um_status read_schema(arrow_rows *c, const struct ArrowSchema *schema, const char *type) {
    UMI_TRY(require_plain_schema(schema, false));
    const struct ArrowSchema *top = schema;
    c->is_list_view = strncmp(top->format, "+v", 2) == 0;
    /* The letter of a list, a list view or a string is a capital where offsets have 64 bits. */
    const char *letter = top->format + (top->format[0] == '+') + c->is_list_view;
    const bool is_list = letter > top->format && (!strcmp(letter, "l") || !strcmp(letter, "L"));
    size_t width = 0, numbers = 1;
    if (is_list || is_fixed_list(schema, &width))
        UMI_TRY(enter_list(&schema));
    for (size_t inner = 0; is_fixed_list(schema, &inner) && inner;) {
        UMI_TRY(umi_bytes(numbers, inner, &numbers));
        UMI_TRY(enter_list(&schema));
    }
    c->element = umi_element_from_arrow(schema->format);
    if (!c->element || (schema != top && c->element->large_format))
        return UMI_FAIL(UM_ERROR_UNAVAILABLE,
                        "%s Arrow's format \"%.40s\"; cast or flatten the array to numbers, "
                        "strings, binary, or lists of numbers or of fixed-size lists",
                        schema != top ? "the list's items have" : "the array has", schema->format);
    const bool is_text = c->element->large_format, has_offsets = is_list || is_text;
    const um_layout_ offsets = *letter < 'a' ? UM_LAYOUT_OFFSETS64_ : UM_LAYOUT_OFFSETS32_;
    c->is_one_row = schema == top && !is_text;
    c->item_schema = is_text ? NULL : is_list ? top->children[0] : top;
    c->rows = um_laid_out_(has_offsets ? offsets : UM_LAYOUT_FLAT_, NULL, NULL, c->is_one_row,
                           has_offsets ? SIZE_MAX : width, numbers * c->element->size,
                           numbers == 1 ? c->element->type : UM_TYPE_OTHER);
    return umi_element_expect(c->element, type);
}

/* ---- Arrays ---- */

static um_status check_array(const struct ArrowArray *array, int buffers, int64_t children) {
    if (!array || !array->release)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "the array is NULL or released; have its producer export it again");
    if (array->n_buffers != buffers || array->n_children != children || !array->buffers ||
        (children && !array->children))
        return UMI_FAIL(UM_ERROR_ARGUMENT, "the array lacks the buffers or children of its format; "
                                           "pass the schema that was exported with it");
    size_t unused = 0;
    UMI_TRY(umi_bytes((size_t)array->length, 1, &unused));
    return umi_bytes((size_t)array->offset, 1, &unused);
}

/* A buffer that nothing needs may be NULL, and then stays so. */
static const void *item_in(const void *buffer, size_t index, size_t size) {
    return buffer ? (const char *)buffer + index * size : NULL;
}

/* The bits that tell entries from nulls, for `count` of them from `first` on. *bits stays NULL if
 * there can be no null. */
static um_status fetch_validity(arrow_rows *c, const struct ArrowArray *array, size_t first,
                                size_t count, const void **bits) {
    const size_t bit = (size_t)array->offset + first;
    if (array->null_count == 0 || !array->buffers[VALIDITY] || count == 0)
        return UM_OK;
    *bits = item_in(array->buffers[VALIDITY], bit / 8, 1);
    return umi_fetch(&c->reader, bits, (bit % 8 + count + 7) / 8, "the validity bitmap");
}

static bool is_null(const struct ArrowArray *array, size_t first, const uint8_t *bits, size_t i) {
    const size_t bit = ((size_t)array->offset + first) % 8 + i;
    return bits && !(bits[bit / 8] >> bit % 8 & 1);
}

/* The count of nulls may be unknown, or of entries outside the slice, so the bits decide. */
static um_status refuse_nulls(arrow_rows *c, const struct ArrowArray *array, size_t first,
                              size_t count, const char *entry) {
    const void *bits = NULL;
    UMI_TRY(fetch_validity(c, array, first, count, &bits));
    for (size_t i = 0; bits && i < count; i++)
        if (is_null(array, first, bits, i))
            return UMI_FAIL(UM_ERROR_ARGUMENT,
                            "%s %zu is null, which rows cannot say; fill or drop the nulls "
                            "first, or for strings use um_arrow_import_strings",
                            entry, i);
    return UM_OK;
}

/* Tests that there are these items, with no null, and points the column's table at item 0. */
static um_status find_items(arrow_rows *c, size_t first, size_t count) {
    const struct ArrowSchema *schema = c->item_schema;
    const struct ArrowArray *array = c->items;
    for (size_t skipped = 0, width = 0;; schema = *schema->children, array = *array->children) {
        const bool is_list = is_fixed_list(schema, &width);
        const bool is_row = array == c->items && !um_has_offsets_(&c->rows);
        UMI_TRY(check_array(array, is_list ? 1 : 2, is_list));
        assert(array);
        if (first > (size_t)array->length || count > (size_t)array->length - first)
            return UMI_FAIL(UM_ERROR_ARGUMENT,
                            "the lists need %zu values, but have %zu; have the producer validate "
                            "the array",
                            first + count, (size_t)array->length);
        UMI_TRY(refuse_nulls(c, array, first, count, !is_list ? "value" : is_row ? "row" : "item"));
        skipped += (size_t)array->offset;
        if (!is_list) {
            c->rows.table = item_in(array->buffers[VALUES], skipped, c->element->size);
            return UM_OK;
        }
        UMI_TRY(umi_bytes(first + (size_t)array->offset, width, &first));
        UMI_TRY(umi_bytes(count, width, &count));
        UMI_TRY(umi_bytes(skipped, width, &skipped));
    }
}

static size_t offset_size_of(const arrow_rows *c) {
    return c->rows.layout == UM_LAYOUT_OFFSETS32_ ? sizeof(int32_t) : sizeof(int64_t);
}

/* Fetches `count` of the offsets, or of a list view's sizes, from `first` on. */
static um_status fetch_numbers(arrow_rows *c, const struct ArrowArray *array, int buffer,
                               size_t first, size_t count, const void **numbers) {
    const size_t size = offset_size_of(c);
    *numbers = item_in(array->buffers[buffer], (size_t)array->offset + first, size);
    if ((uintptr_t)*numbers % size)
        return UMI_FAIL(UM_ERROR_POINTER, "the offsets are not aligned; copy the array first");
    return umi_fetch(&c->reader, numbers, count * size,
                     buffer == OFFSETS ? "the buffer of offsets" : "the buffer of sizes");
}

static size_t number_at(const arrow_rows *c, const void *numbers, size_t index) {
    return offset_size_of(c) == sizeof(int32_t) ? (size_t)((const int32_t *)numbers)[index]
                                                : (size_t)((const int64_t *)numbers)[index];
}

/* Only the two ends are read. An import tests those between, and a kernel keeps within them. */
static um_status cut_at_offsets(arrow_rows *c, const struct ArrowArray *array) {
    const void *ends[2];
    UMI_TRY(fetch_numbers(c, array, OFFSETS, 0, 1, &ends[0]));
    UMI_TRY(fetch_numbers(c, array, OFFSETS, c->rows.count, 1, &ends[1]));
    const size_t first = number_at(c, ends[0], 0), last = number_at(c, ends[1], 0);
    if (last < first || last > UMI_MAX_BYTES)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "the offsets run from %td to %td; have the producer validate the array",
                        (ptrdiff_t)first, (ptrdiff_t)last);
    c->first = first;
    c->elements = last - first;
    return UM_OK;
}

static um_status read_even_rows(arrow_rows *c, const struct ArrowArray *array) {
    c->items = array;
    c->rows.count = c->is_one_row ? 1 : (size_t)array->length;
    c->rows.width = c->is_one_row ? (size_t)array->length : c->rows.width;
    UMI_TRY(find_items(c, 0, (size_t)array->length));
    return umi_bytes(c->rows.count, c->rows.width, &c->elements);
}

static um_status read_uneven_rows(arrow_rows *c, const struct ArrowArray *array) {
    c->items = c->item_schema ? array->children[0] : NULL;
    c->rows.count = (size_t)array->length;
    c->rows.lengths = item_in(array->buffers[OFFSETS], (size_t)array->offset, offset_size_of(c));
    c->first = c->elements = 0;
    if (c->rows.count && !c->is_list_view)
        UMI_TRY(cut_at_offsets(c, array));
    if (c->item_schema)
        UMI_TRY(find_items(c, c->first, c->elements));
    else
        c->rows.table = array->buffers[TEXT];
    if (c->is_list_view && c->items) /* its rows may lie anywhere among the items */
        c->elements = (size_t)c->items->length;
    return UM_OK;
}

/* Nulls are refused, but for null strings where `allows_nulls`. The caller tests the items of each
 * row of a list view. */
static um_status read_array(arrow_rows *c, const struct ArrowDeviceArray *array,
                            bool allows_nulls) {
    const struct ArrowArray *top = array ? &array->array : NULL;
    const bool has_offsets = um_has_offsets_(&c->rows), is_list = c->item_schema && !c->is_one_row;
    UMI_TRY(check_array(top, 1 + has_offsets + c->is_list_view + !is_list, is_list));
    assert(array);
    UMI_TRY(umi_device_of(array->device_type, array->device_id, &c->reader.device));
    UMI_TRY(umi_wait_for(c->reader.device, c->reader.stream, array->sync_event));
    if (has_offsets && !allows_nulls)
        UMI_TRY(refuse_nulls(c, top, 0, (size_t)top->length, "row"));
    UMI_TRY(has_offsets ? read_uneven_rows(c, top) : read_even_rows(c, top));
    if (c->elements && !c->rows.table)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "the buffer of values is NULL; have the producer validate the array");
    return UM_OK;
}

/* ---- Views and copies ---- */

um_status um_arrow_view(const struct ArrowSchema *schema, const struct ArrowDeviceArray *array,
                        const char *type, um_rows *rows, um_stream stream) {
    arrow_rows c = {.reader.stream = stream};
    umi_view_sizes sizes;
    if (!rows)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "there is nowhere to put the view; pass a um_rows");
    UMI_TRY(read_schema(&c, schema, type));
    if (c.is_list_view)
        return UMI_FAIL(UM_ERROR_UNAVAILABLE,
                        "a list view has no table of rows to lend; use um_arrow_import");
    UMI_TRY(umi_reader_end(&c.reader, read_array(&c, array, false)));
    UMI_TRY(umi_view_measure(&c.rows, &sizes));
    *rows = c.rows;
    rows->read_only = true; /* Arrow's rule for every array */
    return UM_OK;
}

typedef struct stretch {
    const void *start;
    size_t bytes;
} stretch;

/* Lets the host read the offsets, which it tests, and the values from the first on. */
static um_status fetch_rows(arrow_rows *c, stretch *values) {
    if (!c->is_list_view) {
        UMI_TRY(umi_fetch_extents(&c->reader, &c->rows));
        UMI_TRY(umi_check_lengths(&c->rows));
    }
    values->start = item_in(c->rows.table, c->first, c->rows.element_size);
    UMI_TRY(umi_bytes(c->elements, c->rows.element_size, &values->bytes));
    return umi_fetch(&c->reader, &values->start, values->bytes, "the buffer of values");
}

/* An array is one chunk, and a stream has any number. Each adds its rows to the shape, and says
 * where their values are. The copy is made once all are known. */
typedef struct importer {
    arrow_rows chunk; /* the latest */
    um_rows shape;
    UMI_ARRAY_OF(size_t) lengths;
    UMI_ARRAY_OF(stretch) values;
} importer;

static um_status add_list_view(importer *m, const struct ArrowArray *array, const char *items) {
    arrow_rows *c = &m->chunk;
    const size_t size = c->rows.element_size;
    const void *starts = NULL, *sizes = NULL;
    UMI_TRY(fetch_numbers(c, array, SIZES, 0, c->rows.count, &sizes));
    UMI_TRY(fetch_numbers(c, array, OFFSETS, 0, c->rows.count, &starts));
    for (size_t i = 0; i < c->rows.count; i++) {
        const size_t first = number_at(c, starts, i), length = number_at(c, sizes, i);
        UMI_TRY(find_items(c, first, length));
        UMI_TRY(UMI_APPEND(&m->lengths, length));
        UMI_TRY(UMI_APPEND(&m->values, (stretch){item_in(items, first, size), length * size}));
    }
    return UM_OK;
}

static um_status add_chunk(importer *m, const struct ArrowDeviceArray *chunk) {
    arrow_rows *c = &m->chunk;
    stretch values;
    UMI_TRY(read_array(c, chunk, false));
    UMI_TRY(fetch_rows(c, &values));
    m->shape.count += c->is_one_row ? 0 : c->rows.count;
    m->shape.width += c->is_one_row ? c->rows.width : 0;
    if (c->is_list_view)
        return add_list_view(m, &chunk->array, values.start);
    for (size_t i = 0; um_has_offsets_(&c->rows) && i < c->rows.count; i++)
        UMI_TRY(UMI_APPEND(&m->lengths, umi_length_at(&c->rows, i)));
    return UMI_APPEND(&m->values, values);
}

static um_status begin_import(importer *m, um_arena *arena, const struct ArrowSchema *schema,
                              const char *type) {
    UMI_TRY(read_schema(&m->chunk, schema, type));
    m->shape = m->chunk.rows;
    return umi_use_for_import(&m->chunk.reader.use, arena);
}

/* `status` is that of the steps so far. */
static void *end_import(importer *m, um_status status, um_arena *arena, um_rows *rows) {
    if (um_has_offsets_(&m->shape)) {
        m->shape.layout = UM_LAYOUT_TABLE_;
        m->shape.lengths = m->shape.count ? m->lengths.items : &m->shape.count; /* never NULL */
    }
    void **table = status == UM_OK ? umi_array_create(arena, &m->shape, false, rows) : NULL;
    char *to = table && m->shape.count ? *table : NULL;
    for (size_t i = 0; to && i < m->values.count; to += m->values.items[i++].bytes)
        umi_copy(to, m->values.items[i].start, m->values.items[i].bytes);
    umi_reader_end(&m->chunk.reader, UM_OK);
    UMI_FREE_ITEMS(&m->lengths, items);
    UMI_FREE_ITEMS(&m->values, items);
    return table;
}

void *um_arrow_import(um_arena *arena, const struct ArrowSchema *schema,
                      const struct ArrowDeviceArray *array, const char *type, um_rows *rows,
                      um_stream stream) {
    importer m = {.chunk.reader.stream = stream};
    um_status status = begin_import(&m, arena, schema, type);
    return end_import(&m, status == UM_OK ? add_chunk(&m, array) : status, arena, rows);
}

static um_status import_strings(arrow_rows *c, um_arena *arena,
                                const struct ArrowDeviceArray *array, void ***table) {
    stretch values;
    const void *bits = NULL;
    UMI_TRY(read_array(c, array, true));
    UMI_TRY(umi_use_for_import(&c->reader.use, arena));
    UMI_TRY(fetch_rows(c, &values));
    UMI_TRY(fetch_validity(c, &array->array, 0, c->rows.count, &bits));
    c->rows.table = (const void *)((uintptr_t)values.start - c->first); /* as the host reads it */
    for (size_t i = 0; i < c->rows.count; i++) {
        const um_row_ row = um_row_at_(&c->rows, i);
        if (row.length && !is_null(&array->array, 0, bits, i) && memchr(row.start, 0, row.length))
            return UMI_FAIL(UM_ERROR_ARGUMENT,
                            "string %zu has a zero byte, which would end it; use um_arrow_import "
                            "for rows of bytes",
                            i);
    }
    char *text = NULL;
    UMI_TRY(umi_strings_create(arena, c->rows.count, values.bytes, table, &text));
    for (size_t i = 0; i < c->rows.count; i++) {
        const um_row_ row = um_row_at_(&c->rows, i);
        (*table)[i] = is_null(&array->array, 0, bits, i) ? NULL : text;
        umi_copy(text, row.start, row.length);
        text[row.length] = '\0';
        text += row.length + 1;
    }
    return UM_OK;
}

char **um_arrow_import_strings(um_arena *arena, const struct ArrowSchema *schema,
                               const struct ArrowDeviceArray *array, um_stream stream) {
    arrow_rows c = {.reader.stream = stream};
    void **table = NULL;
    if (read_schema(&c, schema, "utf8") == UM_OK)
        (void)umi_reader_end(&c.reader, import_strings(&c, arena, array, &table));
    return (char **)table;
}

/* ---- Streams ---- */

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

/* Replaces a record batch with one of its columns, and releases the others. */
static um_status keep_column(arrow_rows *c, struct ArrowArray *batch, int64_t columns,
                             int64_t index) {
    UMI_TRY(check_array(batch, 1, columns));
    UMI_TRY(refuse_nulls(c, batch, 0, (size_t)batch->length, "row"));
    struct ArrowArray kept = *batch->children[index];
    if (kept.length < batch->offset + batch->length)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "the column is shorter than its batch; have the producer validate it");
    kept.offset += batch->offset;
    kept.length = batch->length;
    batch->children[index]->release = NULL;
    batch->release(batch);
    *batch = kept;
    return UM_OK;
}

/* The caller releases the schema and the chunks, after a failure too. */
static um_status read_stream(importer *m, struct ArrowArrayStream *source, const char *name,
                             const char *type, um_arena *arena, struct ArrowSchema *schema,
                             chunk_array *chunks) {
    int64_t index = 0;
    if (!source || !source->release)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "the stream is NULL or released; have its producer export it again");
    UMI_TRY(check_stream(source, source->get_schema(source, schema)));
    if (name)
        UMI_TRY(find_column(schema, name, &index));
    UMI_TRY(begin_import(m, arena, name ? schema->children[index] : schema, type));
    for (;;) {
        UMI_TRY(UMI_MAKE_ROOM(chunks, items));
        struct ArrowDeviceArray *chunk = &chunks->items[chunks->count];
        *chunk = (struct ArrowDeviceArray){.device_type = ARROW_DEVICE_CPU};
        UMI_TRY(check_stream(source, source->get_next(source, &chunk->array)));
        if (!chunk->array.release)
            return UM_OK;
        chunks->count++;
        if (name)
            UMI_TRY(keep_column(&m->chunk, &chunk->array, schema->n_children, index));
        const um_status status = add_chunk(m, chunk);
        if (status != UM_OK)
            return UMI_FAIL(status, "in chunk %zu, %s", chunks->count - 1, um_error());
    }
}

void *um_arrow_import_stream(um_arena *arena, struct ArrowArrayStream *source, const char *column,
                             const char *type, um_rows *rows) {
    importer m = {.chunk.reader.device = -1};
    struct ArrowSchema schema = {0};
    chunk_array chunks = {0};
    um_status status = read_stream(&m, source, column, type, arena, &schema, &chunks);
    void *table = end_import(&m, status, arena, rows);
    for (size_t i = 0; i < chunks.count; i++)
        chunks.items[i].array.release(&chunks.items[i].array);
    UMI_FREE_ITEMS(&chunks, items);
    if (schema.release)
        schema.release(&schema);
    return table;
}
