/* Every array that has rows is values, and one of three ways to cut them: not at all, at a fixed
 * width, or at offsets. A list keeps its values in a child. A slice shifts an array's own items by
 * its `offset`, and a child has an `offset` of its own. */
#include "arrow_read.h"

#include "rows/rows.h"

#include <stdlib.h>
#include <string.h>

typedef struct format {
    const umi_element *element;
    um_layout_ layout;
    bool is_list;
    size_t width; /* of a fixed-size list */
} format;

static um_status require_plain_schema(const struct ArrowSchema *schema) {
    if (!schema || !schema->release || !schema->format)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "the schema is NULL or released; have its producer export it again");
    if (schema->dictionary)
        return UMI_FAIL(UM_ERROR_UNAVAILABLE, "the array has a dictionary; decode it first");
    if (strcmp(schema->format, "+s") == 0)
        return UMI_FAIL(UM_ERROR_UNAVAILABLE,
                        "the array is a struct or a record batch; pass one of its columns");
    return UM_OK;
}

static bool read_list_format(const char *text, format *f) {
    if (strcmp(text, "+l") == 0 || strcmp(text, "+L") == 0) {
        f->layout = text[1] == 'l' ? UM_LAYOUT_OFFSETS32_ : UM_LAYOUT_OFFSETS64_;
        return true;
    }
    char *end = NULL;
    if (strncmp(text, "+w:", 3) != 0)
        return false;
    f->width = strtoull(text + 3, &end, 10);
    return end != text + 3 && !*end && f->width <= INT32_MAX;
}

static um_status read_format(const struct ArrowSchema *schema, format *f) {
    *f = (format){.layout = UM_LAYOUT_FLAT_};
    UMI_TRY(require_plain_schema(schema));
    f->is_list = read_list_format(schema->format, f);
    if (f->is_list) {
        schema = schema->n_children == 1 && schema->children ? schema->children[0] : NULL;
        UMI_TRY(require_plain_schema(schema));
    }
    f->element = umi_element_from_arrow(schema->format);
    if (!f->element || (f->is_list && f->element->large_format))
        return UMI_FAIL(UM_ERROR_UNAVAILABLE,
                        "%s Arrow's format \"%.40s\"; cast or flatten the array to numbers, one "
                        "level of lists of numbers, strings or binary",
                        f->is_list ? "the list's items have" : "the array has", schema->format);
    if (f->element->large_format)
        f->layout = strcmp(schema->format, f->element->large_format) == 0 ? UM_LAYOUT_OFFSETS64_
                                                                          : UM_LAYOUT_OFFSETS32_;
    return UM_OK;
}

static um_status check_array(const struct ArrowArray *array, int buffers, int children) {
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
static um_status cut_at_offsets(const struct ArrowArray *array, umi_arrow_column *c) {
    int64_t first = 0, last = 0;
    c->rows.lengths = item_in(array->buffers[1], (size_t)array->offset, offset_size_of(&c->rows));
    if ((uintptr_t)c->rows.lengths % offset_size_of(&c->rows))
        return UMI_FAIL(UM_ERROR_POINTER, "the offsets are not aligned; copy the array first");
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

static um_status read_list(const struct ArrowArray *array, const format *f, umi_arrow_column *c) {
    const struct ArrowArray *child = array->children[0];
    UMI_TRY(check_array(child, 2, 0));
    if (f->layout == UM_LAYOUT_FLAT_) {
        c->rows.width = f->width;
        UMI_TRY(umi_bytes((size_t)array->offset, f->width, &c->first));
        UMI_TRY(umi_bytes(c->rows.count, f->width, &c->elements));
    } else {
        UMI_TRY(cut_at_offsets(array, c));
    }
    if (c->first + c->elements > (size_t)child->length)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "the lists need %zu values, but have %zu; have the producer validate the "
                        "array",
                        c->first + c->elements, (size_t)child->length);
    UMI_TRY(refuse_nulls(child, c->first, c->elements, c->origin, "value"));
    size_t skipped = (size_t)child->offset;
    if (f->layout == UM_LAYOUT_FLAT_) { /* a flat view starts at its first value */
        skipped += c->first;
        c->first = 0;
    }
    c->rows.table = item_in(child->buffers[1], skipped, c->element->size);
    return UM_OK;
}

static um_status read_rows(const struct ArrowArray *array, const format *f, umi_arrow_column *c) {
    c->rows = um_laid_out_(f->layout, NULL, NULL, (size_t)array->length, SIZE_MAX, f->element->size,
                           f->element->type);
    if (f->is_list)
        return read_list(array, f, c);
    if (f->layout != UM_LAYOUT_FLAT_) {
        c->rows.table = array->buffers[2];
        return cut_at_offsets(array, c);
    }
    c->rows.table = item_in(array->buffers[1], (size_t)array->offset, f->element->size);
    c->rows.count = 1;
    c->rows.width = c->elements = (size_t)array->length;
    return UM_OK;
}

um_status umi_arrow_read(const struct ArrowSchema *schema, const struct ArrowDeviceArray *array,
                         const char *type, bool allows_nulls, um_stream stream,
                         umi_arrow_column *column) {
    format f;
    UMI_TRY(read_format(schema, &f));
    UMI_TRY(umi_element_expect(f.element, type));
    const struct ArrowArray *items = array ? &array->array : NULL;
    bool has_offsets = f.layout != UM_LAYOUT_FLAT_;
    UMI_TRY(check_array(items, 1 + has_offsets + !f.is_list, f.is_list));
    *column = (umi_arrow_column){.element = f.element};
    UMI_TRY(umi_origin_of(array->device_type, array->device_id, stream, &column->origin));
    UMI_TRY(umi_origin_wait(column->origin, array->sync_event));
    if (!allows_nulls)
        UMI_TRY(refuse_nulls(items, 0, (size_t)items->length, column->origin,
                             f.is_list || has_offsets ? "row" : "value"));
    UMI_TRY(read_rows(items, &f, column));
    if (column->elements && !column->rows.table)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "the buffer of values is NULL; have the producer validate the array");
    return UM_OK;
}
