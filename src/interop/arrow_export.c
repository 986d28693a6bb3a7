/* Describes rows, or C strings, as an Arrow array.
 *
 * A consumer may move a list's child out and release the two apart. So each array owns what its own
 * buffers need: the list has the offsets, and the child has borrowed the values. */
#include "interop.h"

#include <stdio.h>

enum { VALIDITY, OFFSETS, TEXT, MOST_BUFFERS, VALUES = OFFSETS };

typedef struct schema_parts {
    char format[sizeof "+w:2147483647"];
    struct ArrowSchema child, *children[1];
} schema_parts;

typedef struct array_parts {
    const void *buffers[MOST_BUFFERS], *pinned;
    struct ArrowArray child, *children[1];
    um_arena *device_memory;
    int64_t host_memory[];
} array_parts;

/* An export is built here, so that a failure leaves the caller's structs as they were. */
typedef struct draft {
    struct ArrowSchema schema;
    struct ArrowArray array;
} draft;

static void release_schema(struct ArrowSchema *schema) {
    schema_parts *parts = schema->private_data;
    if (parts && parts->child.release)
        parts->child.release(&parts->child);
    free(parts);
    schema->release = NULL;
}

static void release_array(struct ArrowArray *array) {
    array_parts *parts = array->private_data;
    if (parts->child.release)
        parts->child.release(&parts->child);
    umi_export_end(parts->pinned);
    um_arena_destroy(parts->device_memory);
    free(parts);
    array->release = NULL;
}

/* The format must outlive the schema. Fields are nullable, as Arrow's own are, so types compare
 * equal. */
static struct ArrowSchema plain_schema(const char *format, const char *name) {
    return (struct ArrowSchema){
        .format = format, .name = name, .flags = ARROW_FLAG_NULLABLE, .release = release_schema};
}

static um_status start_array(struct ArrowArray *array, size_t length, int buffers,
                             size_t host_bytes, array_parts **parts) {
    *parts = calloc(1, sizeof **parts + host_bytes);
    if (!*parts)
        return UMI_FAIL_HOST_MEMORY();
    *array = (struct ArrowArray){.length = (int64_t)length,
                                 .n_buffers = buffers,
                                 .buffers = (*parts)->buffers,
                                 .release = release_array,
                                 .private_data = *parts};
    return UM_OK;
}

/* Offsets have 32 bits where those will do, since cuDF takes no others on the device. */
static bool is_large(size_t elements) {
    return elements > INT32_MAX;
}

static size_t offset_bytes(size_t count, size_t elements) {
    return (count + 1) * (is_large(elements) ? sizeof(int64_t) : sizeof(int32_t));
}

static void put_offset(void *offsets, size_t elements, size_t index, size_t offset) {
    if (is_large(elements))
        ((int64_t *)offsets)[index] = (int64_t)offset;
    else
        ((int32_t *)offsets)[index] = (int32_t)offset;
}

/* An arena on the device cannot allocate, so there the offsets get a small one of their own. */
static void *allocate_on_device(const umi_survey *s, size_t bytes, array_parts *parts) {
    const um_arena_options options = {.size = sizeof options,
                                      .name = "Arrow offsets",
                                      .memory = um_arena_memory(s->arena),
                                      .direction = UM_DIRECTION_INPUT,
                                      .device = um_at(UM_PLACE_GPU, s->device),
                                      .oversubscribe = 1}; /* the rows may have filled the GPU */
    parts->device_memory = um_arena_create(&options);
    return parts->device_memory ? um_malloc(parts->device_memory, bytes) : NULL;
}

static um_status start_with_offsets(const umi_survey *s, int buffers, struct ArrowArray *array,
                                    array_parts **parts) {
    const size_t bytes = offset_bytes(s->rows.count, s->elements);
    UMI_TRY(start_array(array, s->rows.count, buffers, s->device < 0 ? bytes : 0, parts));
    void *offsets = s->device < 0 ? (*parts)->host_memory : allocate_on_device(s, bytes, *parts);
    if (!offsets)
        return um_error_status();
    for (size_t row = 0, offset = 0; row < s->rows.count; offset += umi_length_at(&s->rows, row++))
        put_offset(offsets, s->elements, row, offset);
    put_offset(offsets, s->elements, s->rows.count, s->elements);
    (*parts)->buffers[OFFSETS] = offsets;
    if (s->device >= 0)
        UMI_TRY(um_to_device((*parts)->device_memory, s->reader.stream));
    return umi_wait_for(s->device, s->reader.stream, NULL);
}

/* Consumers trust this label, and some read out of bounds where it is wrong. */
static um_status require_utf8(const char *text, size_t bytes, size_t string) {
    for (const char *end = bytes ? text + bytes : text; text != end;) {
        if ((unsigned char)*text < 0x80) /* most text is ASCII, which is spared the call */
            text++;
        else if (umi_take_utf8(&text, end) == UMI_NOT_UTF8)
            return UMI_FAIL(
                UM_ERROR_ARGUMENT,
                "string %zu is not UTF-8; convert it, or export its bytes as \"binary\"", string);
    }
    return UM_OK;
}

static um_status describe_text(const umi_survey *s, draft *d) {
    const umi_element *text = s->element;
    array_parts *parts = NULL;
    const bool is_tested = s->elements && text == umi_element_from_arrow("u") && s->device < 0;
    for (size_t row = 0, at = 0; is_tested && row < s->rows.count;
         at += umi_length_at(&s->rows, row++))
        UMI_TRY(require_utf8(s->values + at, umi_length_at(&s->rows, row), row));
    d->schema = plain_schema(is_large(s->elements) ? text->large_format : text->arrow_format, "");
    UMI_TRY(start_with_offsets(s, TEXT + 1, &d->array, &parts));
    parts->buffers[TEXT] = s->values;
    return umi_pin_values(s, &parts->pinned);
}

static um_status list_schema(const umi_survey *s, bool fixed, struct ArrowSchema *schema) {
    schema_parts *parts = malloc(sizeof *parts);
    if (!parts)
        return UMI_FAIL_HOST_MEMORY();
    *parts = (schema_parts){.child = plain_schema(s->element->arrow_format, "item"),
                            .children = {&parts->child}};
    snprintf(parts->format, sizeof parts->format, "+w:%u", (unsigned)s->rows.width & INT32_MAX);
    *schema = plain_schema(fixed ? parts->format : is_large(s->elements) ? "+L" : "+l", "");
    schema->n_children = 1;
    schema->children = parts->children;
    schema->private_data = parts;
    return UM_OK;
}

static um_status describe_list(const umi_survey *s, draft *d) {
    if (!s->element->arrow_format)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "Arrow cannot hold %s as it lies in memory; use um_dlpack_export, or name "
                        "an integer type of that size",
                        s->element->name);
    const bool fixed = umi_is_even(&s->rows) && !is_large(s->rows.width);
    array_parts *list = NULL, *child = NULL;
    UMI_TRY(list_schema(s, fixed, &d->schema));
    UMI_TRY(fixed ? start_array(&d->array, s->rows.count, VALIDITY + 1, 0, &list)
                  : start_with_offsets(s, OFFSETS + 1, &d->array, &list));
    UMI_TRY(start_array(&list->child, s->elements, VALUES + 1, 0, &child));
    list->children[0] = &list->child;
    d->array.n_children = 1;
    d->array.children = list->children;
    child->buffers[VALUES] = s->values;
    return umi_pin_values(s, &child->pinned);
}

static um_status finish(um_status status, draft *d, int device, struct ArrowSchema *schema,
                        struct ArrowDeviceArray *array) {
    if (status == UM_OK && schema && array) {
        const ArrowDeviceType type = device < 0 ? ARROW_DEVICE_CPU : ARROW_DEVICE_CUDA;
        *schema = d->schema;
        *array = (struct ArrowDeviceArray){d->array, .device_id = device, .device_type = type};
        return UM_OK;
    }
    release_schema(&d->schema);
    if (d->array.release)
        release_array(&d->array);
    return status != UM_OK
               ? status
               : UMI_FAIL(UM_ERROR_ARGUMENT,
                          "the schema or the array is NULL; pass the structs to fill in");
}

um_status um_arrow_export(um_rows rows, const char *type, struct ArrowSchema *schema,
                          struct ArrowDeviceArray *array, um_stream stream) {
    umi_survey s = {.rows = rows, .reader.stream = stream};
    draft d = {0};
    um_status status = umi_survey_rows(&s, type, false);
    if (status == UM_OK)
        status = s.element->large_format ? describe_text(&s, &d) : describe_list(&s, &d);
    return finish(umi_reader_end(&s.reader, status), &d, s.device, schema, array);
}

/* The array's own memory holds the bits that tell strings from nulls, the offsets, and the text. */
static um_status copy_strings(size_t count, const char *const *strings, draft *d) {
    UMI_HOST_USE(use);
    size_t total = 0, written = 0;
    array_parts *parts = NULL;
    UMI_TRY(umi_use_strings(&use, count, strings, &total));
    const size_t offsets_at = umi_round_up(count, 64) / 8;
    const size_t text_at = offsets_at + umi_round_up(offset_bytes(count, total), sizeof(int64_t));
    d->schema = plain_schema(is_large(total) ? "U" : "u", "");
    UMI_TRY(start_array(&d->array, count, TEXT + 1, text_at + total, &parts));
    unsigned char *own = (unsigned char *)parts->host_memory;
    for (size_t i = 0; i < count; i++) {
        const size_t length = strings[i] ? strnlen(strings[i], total - written) : 0;
        UMI_TRY(require_utf8(strings[i], length, i));
        umi_copy(own + text_at + written, strings[i], length);
        written += length;
        put_offset(own + offsets_at, total, i + 1, written);
        own[i / 8] |= (unsigned char)((strings[i] != NULL) << i % 8);
        d->array.null_count += !strings[i];
    }
    parts->buffers[VALIDITY] = d->array.null_count ? own : NULL;
    parts->buffers[OFFSETS] = own + offsets_at;
    parts->buffers[TEXT] = own + text_at;
    return UM_OK;
}

um_status um_arrow_export_strings(size_t count, const char *const *strings,
                                  struct ArrowSchema *schema, struct ArrowDeviceArray *array) {
    draft d = {0};
    return finish(copy_strings(count, strings, &d), &d, -1, schema, array);
}
