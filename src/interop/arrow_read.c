/* Every array that has rows is values, and one of three ways to cut them: not at all, at a fixed
 * width, or at offsets. A list keeps its values in a child. A slice shifts an array's own items by
 * its `offset`, and a child has an `offset` of its own. */
#include "arrow_read.h"

#include "rows/rows.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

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

um_status umi_arrow_describe(const struct ArrowSchema *schema, const char *type,
                             umi_arrow_column *c) {
    UMI_TRY(require_plain_schema(schema, false));
    *c = (umi_arrow_column){.is_list_view = strncmp(schema->format, "+v", 2) == 0};
    /* The letter of a list, a list view or a string is a capital where offsets have 64 bits. */
    const char *letter = schema->format + (schema->format[0] == '+') + c->is_list_view;
    size_t width = 0, numbers = 1;
    bool has_offsets = letter > schema->format && (!strcmp(letter, "l") || !strcmp(letter, "L"));
    if (has_offsets || is_fixed_list(schema, &width)) {
        UMI_TRY(enter_list(&schema));
        c->item_schema = schema;
        for (size_t inner = 0; is_fixed_list(schema, &inner) && inner;) {
            UMI_TRY(umi_bytes(numbers, inner, &numbers));
            UMI_TRY(enter_list(&schema));
        }
    }
    c->element = umi_element_from_arrow(schema->format);
    if (!c->element || (c->item_schema && c->element->large_format))
        return UMI_FAIL(UM_ERROR_UNAVAILABLE,
                        "%s Arrow's format \"%.40s\"; cast or flatten the array to numbers, "
                        "strings, binary, or lists of numbers or of fixed-size lists",
                        c->item_schema ? "the list's items have" : "the array has", schema->format);
    has_offsets |= c->element->large_format != NULL;
    c->is_one_row = !has_offsets && !c->item_schema;
    um_layout_ offsets = *letter < 'a' ? UM_LAYOUT_OFFSETS64_ : UM_LAYOUT_OFFSETS32_;
    c->rows = um_laid_out_(has_offsets ? offsets : UM_LAYOUT_FLAT_, NULL, NULL, c->is_one_row,
                           has_offsets ? SIZE_MAX : width, numbers * c->element->size,
                           numbers == 1 ? c->element->type : UM_TYPE_OTHER);
    return umi_element_expect(c->element, type);
}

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

um_status umi_validity_fetch(const struct ArrowArray *array, size_t first, size_t count,
                             umi_origin origin, umi_validity *validity) {
    if (array->null_count == 0 || !array->buffers[0] || count == 0)
        return UM_OK;
    size_t bit = (size_t)array->offset + first;
    validity->shift = bit % 8;
    return umi_fetch(item_in(array->buffers[0], bit / 8, 1), (validity->shift + count + 7) / 8,
                     origin, "the validity bitmap", &validity->bits);
}

/* The count of nulls may be unknown, or of items outside the slice, so the bits decide. */
static um_status refuse_nulls(const struct ArrowArray *array, size_t first, size_t count,
                              umi_origin origin, const char *item) {
    umi_validity validity = {0};
    um_status status = umi_validity_fetch(array, first, count, origin, &validity);
    for (size_t i = 0; status == UM_OK && validity.bits.bytes && i < count; i++)
        if (umi_is_null(&validity, i))
            status = UMI_FAIL(UM_ERROR_ARGUMENT,
                              "%s %zu is null, which rows cannot say; fill or drop the nulls "
                              "first, or for strings use um_arrow_import_strings",
                              item, i);
    umi_fetched_end(&validity.bits);
    return status;
}

static size_t offset_size_of(const um_rows *rows) {
    return rows->layout == UM_LAYOUT_OFFSETS32_ ? sizeof(int32_t) : sizeof(int64_t);
}

static um_status read_offset(const umi_arrow_column *c, size_t index, int64_t *offset) {
    size_t size = offset_size_of(&c->rows);
    umi_fetched fetched = {0};
    um_status status = umi_fetch(item_in(c->rows.lengths, index, size), size, c->origin,
                                 "the buffer of offsets", &fetched);
    if (status == UM_OK)
        *offset = size == sizeof(int32_t) ? *(const int32_t *)(const void *)fetched.bytes
                                          : *(const int64_t *)(const void *)fetched.bytes;
    umi_fetched_end(&fetched);
    return status;
}

/* Only the two ends are read. An import tests those between, and a kernel keeps within them. */
static um_status cut_at_offsets(umi_arrow_column *c) {
    int64_t first = 0, last = 0;
    if (c->rows.count) {
        UMI_TRY(read_offset(c, 0, &first));
        UMI_TRY(read_offset(c, c->rows.count, &last));
    }
    if (first < 0 || last < first || (size_t)last > UMI_MAX_BYTES)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "the offsets run from %td to %td; have the producer validate the array",
                        (ptrdiff_t)first, (ptrdiff_t)last);
    c->first = (size_t)first;
    c->elements = (size_t)(last - first);
    return UM_OK;
}

um_status umi_arrow_check_items(umi_arrow_column *c, size_t first, size_t count) {
    const struct ArrowSchema *schema = c->item_schema;
    const struct ArrowArray *array = c->items;
    for (size_t skipped = 0, width = 0;; schema = *schema->children, array = *array->children) {
        const bool is_list = is_fixed_list(schema, &width);
        UMI_TRY(check_array(array, is_list ? 1 : 2, is_list));
        assert(array);
        if (first > (size_t)array->length || count > (size_t)array->length - first)
            return UMI_FAIL(UM_ERROR_ARGUMENT,
                            "the lists need %zu values, but have %zu; have the producer validate "
                            "the array",
                            first + count, (size_t)array->length);
        UMI_TRY(refuse_nulls(array, first, count, c->origin, is_list ? "item" : "value"));
        skipped += (size_t)array->offset;
        if (!is_list) {
            c->rows.table = item_in(array->buffers[1], skipped, c->element->size);
            return UM_OK;
        }
        UMI_TRY(umi_bytes(first + (size_t)array->offset, width, &first));
        UMI_TRY(umi_bytes(count, width, &count));
        UMI_TRY(umi_bytes(skipped, width, &skipped));
    }
}

static um_status read_even_rows(const struct ArrowArray *array, umi_arrow_column *c) {
    size_t first = (size_t)array->offset;
    if (c->is_one_row) {
        c->rows.table = array->buffers[1];
        c->rows.width = c->elements = (size_t)array->length;
    } else {
        UMI_TRY(umi_bytes(first, c->rows.width, &first));
        UMI_TRY(umi_bytes(c->rows.count, c->rows.width, &c->elements));
        UMI_TRY(umi_arrow_check_items(c, first, c->elements));
    }
    c->rows.table = item_in(c->rows.table, first, c->rows.element_size);
    return UM_OK;
}

static um_status read_uneven_rows(const struct ArrowArray *array, umi_arrow_column *c) {
    const size_t size = offset_size_of(&c->rows), skipped = (size_t)array->offset;
    c->rows.lengths = item_in(array->buffers[1], skipped, size);
    c->sizes.lengths = c->is_list_view ? item_in(array->buffers[2], skipped, size) : NULL;
    c->sizes.layout = size == sizeof(int32_t) ? UM_LAYOUT_INT_LENGTHS_ : UM_LAYOUT_TABLE_;
    if (((uintptr_t)c->rows.lengths | (uintptr_t)c->sizes.lengths) % size)
        return UMI_FAIL(UM_ERROR_POINTER, "the offsets are not aligned; copy the array first");
    if (c->is_list_view) /* its rows may lie anywhere among the items */
        c->elements = c->items ? (size_t)c->items->length : 0;
    else
        UMI_TRY(cut_at_offsets(c));
    if (c->item_schema)
        return umi_arrow_check_items(c, c->first, c->is_list_view ? 0 : c->elements);
    c->rows.table = array->buffers[2];
    return UM_OK;
}

um_status umi_arrow_read(const struct ArrowSchema *schema, const struct ArrowDeviceArray *array,
                         const char *type, bool allows_nulls, um_stream stream,
                         umi_arrow_column *c) {
    UMI_TRY(umi_arrow_describe(schema, type, c));
    const struct ArrowArray *top = array ? &array->array : NULL;
    const bool has_offsets = um_has_offsets_(&c->rows), is_list = c->item_schema != NULL;
    UMI_TRY(check_array(top, 1 + has_offsets + c->is_list_view + !is_list, is_list));
    assert(array);
    UMI_TRY(umi_origin_of(array->device_type, array->device_id, stream, &c->origin));
    UMI_TRY(umi_origin_wait(c->origin, array->sync_event));
    if (!allows_nulls)
        UMI_TRY(
            refuse_nulls(top, 0, (size_t)top->length, c->origin, c->is_one_row ? "value" : "row"));
    c->rows.count = c->is_one_row ? 1 : (size_t)top->length;
    c->items = is_list ? top->children[0] : NULL;
    UMI_TRY(has_offsets ? read_uneven_rows(top, c) : read_even_rows(top, c));
    if (c->elements && !c->rows.table)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "the buffer of values is NULL; have the producer validate the array");
    return UM_OK;
}

um_status umi_arrow_keep_column(struct ArrowArray *batch, int64_t columns, int64_t index) {
    UMI_TRY(check_array(batch, 1, columns));
    UMI_TRY(refuse_nulls(batch, 0, (size_t)batch->length, (umi_origin){-1, NULL}, "row"));
    struct ArrowArray column = *batch->children[index];
    if (column.length < batch->offset + batch->length)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "the column is shorter than its batch; have the producer validate it");
    column.offset += batch->offset;
    column.length = batch->length;
    batch->children[index]->release = NULL;
    batch->release(batch);
    *batch = column;
    return UM_OK;
}
