/* Describes rows, or C strings, as an Arrow array.
 *
 * A consumer may move a list's child out and release the two apart. So each array owns what its own
 * buffers need: the list has the offsets, and the child has borrowed the values. */
#include "rows/rows.h"
#include "survey.h"

#include <arrow/abi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <umnest/interop.h>

enum { VALIDITY, OFFSETS, TEXT, MOST_BUFFERS, VALUES = OFFSETS };

typedef struct schema_parts {
    char format[sizeof "+w:2147483647"];
    struct ArrowSchema child, *children[1];
} schema_parts;

typedef struct array_parts {
    const void *buffers[MOST_BUFFERS];
    struct ArrowArray child, *children[1];
    umi_pinned_values pinned;
    void *host_memory;
    um_arena *device_memory;
} array_parts;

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
    umi_unpin_values(&parts->pinned);
    um_arena_destroy(parts->device_memory);
    free(parts->host_memory);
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
                             array_parts **parts) {
    *parts = calloc(1, sizeof **parts);
    if (!*parts)
        return UMI_FAIL_HOST_MEMORY();
    *array = (struct ArrowArray){.length = (int64_t)length,
                                 .n_buffers = buffers,
                                 .buffers = (*parts)->buffers,
                                 .release = release_array,
                                 .private_data = *parts};
    return UM_OK;
}

/* cuDF takes only 32-bit offsets on the device. */
static size_t offset_size_for(size_t elements) {
    return elements <= INT32_MAX ? sizeof(int32_t) : sizeof(int64_t);
}

static void put_offset(void *offsets, size_t size, size_t index, size_t offset) {
    if (size == sizeof(int32_t))
        ((int32_t *)offsets)[index] = (int32_t)offset;
    else
        ((int64_t *)offsets)[index] = (int64_t)offset;
}

static const char *text_format(const umi_element *text, size_t bytes) {
    return offset_size_for(bytes) == sizeof(int32_t) ? text->arrow_format : text->large_format;
}

/* An arena on the device cannot allocate, so there the offsets get a small one of their own. */
static void *allocate_offsets(const umi_survey *s, size_t bytes, array_parts *parts) {
    if (s->device < 0) {
        parts->host_memory = malloc(bytes);
        if (!parts->host_memory)
            (void)UMI_FAIL_HOST_MEMORY();
        return parts->host_memory;
    }
    const um_arena_options options = {.size = sizeof options,
                                      .name = "Arrow offsets",
                                      .memory = um_arena_memory(s->arena),
                                      .direction = UM_DIRECTION_INPUT,
                                      .device = um_at(UM_PLACE_GPU, s->device),
                                      .oversubscribe = 1}; /* the rows may have filled the GPU */
    parts->device_memory = um_arena_create(&options);
    return parts->device_memory ? um_malloc(parts->device_memory, bytes) : NULL;
}

static um_status add_offsets(const umi_survey *s, um_stream stream, array_parts *parts) {
    size_t size = offset_size_for(s->elements), offset = 0;
    void *offsets = allocate_offsets(s, (s->rows.count + 1) * size, parts);
    if (!offsets)
        return um_error_status();
    for (size_t row = 0; row < s->rows.count; offset += umi_length_at(&s->rows, row++))
        put_offset(offsets, size, row, offset);
    put_offset(offsets, size, s->rows.count, offset);
    parts->buffers[OFFSETS] = offsets;
    if (!parts->device_memory)
        return UM_OK;
    UMI_TRY(um_to_device(parts->device_memory, stream));
    return umi_origin_wait((umi_origin){s->device, stream}, NULL);
}

/* Consumers trust this label, and some read out of bounds where it is wrong. */
static um_status require_utf8(const unsigned char *text, size_t bytes, size_t string) {
    for (size_t at = 0; at < bytes;) {
        uint32_t point = text[at++];
        if (point < 0x80)
            continue;
        const unsigned more = point < 0xe0 ? 1 : point < 0xf0 ? 2 : 3;
        bool valid = point >= 0xc2 && point <= 0xf4 && more <= bytes - at;
        point &= 0x3fU >> more;
        for (unsigned i = 0; valid && i < more; i++, at++) {
            valid = text[at] >> 6 == 2;
            point = point << 6 | (text[at] & 0x3fU);
        }
        /* No longer form than is needed, no surrogate, and nothing past the last code point. */
        if (!valid || (more > 1 && point >> (5 * more + 1) == 0) || point >> 11 == 0x1b ||
            point > 0x10ffff)
            return UMI_FAIL(
                UM_ERROR_ARGUMENT,
                "string %zu is not UTF-8; convert it, or export its bytes as \"binary\"", string);
    }
    return UM_OK;
}

static um_status describe_text(const umi_survey *s, um_stream stream, struct ArrowSchema *schema,
                               struct ArrowArray *array) {
    array_parts *parts = NULL;
    const bool is_tested =
        s->elements && s->element == umi_element_from_arrow("u") && s->device < 0;
    for (size_t row = 0, at = 0; is_tested && row < s->rows.count;
         at += umi_length_at(&s->rows, row++))
        UMI_TRY(require_utf8((unsigned char *)s->values + at, umi_length_at(&s->rows, row), row));
    *schema = plain_schema(text_format(s->element, s->elements), "");
    UMI_TRY(start_array(array, s->rows.count, TEXT + 1, &parts));
    UMI_TRY(add_offsets(s, stream, parts));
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
    const char *varying = offset_size_for(s->elements) == sizeof(int32_t) ? "+l" : "+L";
    *schema = plain_schema(fixed ? parts->format : varying, "");
    schema->n_children = 1;
    schema->children = parts->children;
    schema->private_data = parts;
    return UM_OK;
}

static um_status describe_list(const umi_survey *s, um_stream stream, struct ArrowSchema *schema,
                               struct ArrowArray *array) {
    if (!s->element->arrow_format)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "Arrow cannot hold %s as it lies in memory; use um_dlpack_export, or name "
                        "an integer type of that size",
                        s->element->name);
    bool fixed = umi_is_even(&s->rows) && s->rows.width <= INT32_MAX;
    array_parts *list = NULL, *child = NULL;
    UMI_TRY(list_schema(s, fixed, schema));
    UMI_TRY(start_array(array, s->rows.count, (fixed ? VALIDITY : OFFSETS) + 1, &list));
    if (!fixed)
        UMI_TRY(add_offsets(s, stream, list));
    UMI_TRY(start_array(&list->child, s->elements, VALUES + 1, &child));
    list->children[0] = &list->child;
    array->n_children = 1;
    array->children = list->children;
    child->buffers[VALUES] = s->values;
    return umi_pin_values(s, &child->pinned);
}

/* An export is built here, so that a failure leaves the caller's structs as they were. */
typedef struct draft {
    struct ArrowSchema schema;
    struct ArrowArray array;
    int device;
} draft;

static um_status finish(um_status status, draft *d, struct ArrowSchema *schema,
                        struct ArrowDeviceArray *array) {
    if (status == UM_OK && (!schema || !array))
        status = UMI_FAIL(UM_ERROR_ARGUMENT,
                          "the schema or the array is NULL; pass the structs to fill in");
    if (status == UM_OK) {
        *schema = d->schema;
        *array = (struct ArrowDeviceArray){.array = d->array,
                                           .device_id = d->device,
                                           .device_type = d->device < 0 ? ARROW_DEVICE_CPU
                                                                        : ARROW_DEVICE_CUDA};
        return UM_OK;
    }
    if (d->schema.release)
        release_schema(&d->schema);
    if (d->array.release)
        release_array(&d->array);
    return status;
}

um_status um_arrow_export(um_rows rows, const char *type, struct ArrowSchema *schema,
                          struct ArrowDeviceArray *array, um_stream stream) {
    umi_survey survey = {0};
    um_status status = umi_survey_rows(&rows, type, false, stream, &survey);
    draft d = {.device = survey.device};
    if (status == UM_OK && survey.element->large_format)
        status = describe_text(&survey, stream, &d.schema, &d.array);
    else if (status == UM_OK)
        status = describe_list(&survey, stream, &d.schema, &d.array);
    umi_survey_end(&survey);
    return finish(status, &d, schema, array);
}

static um_status measure_strings(umi_use *use, size_t count, const char *const *strings,
                                 size_t *total) {
    size_t table_bytes = 0;
    UMI_TRY(umi_bytes(count, sizeof *strings, &table_bytes));
    UMI_TRY(umi_use_bytes(use, strings, table_bytes, "strings"));
    for (size_t i = 0; i < count; i++) {
        size_t room = SIZE_MAX;
        um_status status = strings[i] ? umi_use_room(use, strings[i], UMI_NEED_HOST, &room) : UM_OK;
        if (status != UM_OK)
            return UMI_FAIL(status, "strings[%zu] is %s", i, um_error());
        size_t length = strings[i] ? strnlen(strings[i], umi_min(room, UMI_MAX_BYTES)) : 0;
        if (length == room)
            return UMI_FAIL(UM_ERROR_POINTER,
                            "strings[%zu] runs past its allocation; end it with a zero", i);
        UMI_TRY(require_utf8((const unsigned char *)strings[i], length, i));
        *total += length;
    }
    return UM_OK;
}

/* One allocation holds the offsets, then the bits that tell strings from nulls, then the text. */
static um_status copy_strings(size_t count, const char *const *strings, size_t total, draft *d) {
    size_t size = offset_size_for(total), offset_bytes = (count + 1) * size, written = 0;
    size_t validity_bytes = umi_round_up(count, 64) / 8;
    array_parts *parts = NULL;
    d->schema = plain_schema(text_format(umi_element_from_arrow("u"), total), "");
    UMI_TRY(start_array(&d->array, count, TEXT + 1, &parts));
    offset_bytes = umi_round_up(offset_bytes, sizeof(int64_t));
    unsigned char *offsets = parts->host_memory = calloc(offset_bytes + validity_bytes + total, 1);
    if (!offsets)
        return UMI_FAIL_HOST_MEMORY();
    unsigned char *validity = offsets + offset_bytes, *text = validity + validity_bytes;
    for (size_t i = 0; i < count; i++) {
        if (strings[i]) {
            size_t length = strnlen(strings[i], total - written);
            memcpy(text + written, strings[i], length);
            written += length;
            validity[i / 8] |= (unsigned char)(1U << i % 8);
        } else {
            d->array.null_count++;
        }
        put_offset(offsets, size, i + 1, written);
    }
    parts->buffers[VALIDITY] = d->array.null_count ? validity : NULL;
    parts->buffers[OFFSETS] = offsets;
    parts->buffers[TEXT] = text;
    return UM_OK;
}

um_status um_arrow_export_strings(size_t count, const char *const *strings,
                                  struct ArrowSchema *schema, struct ArrowDeviceArray *array) {
    umi_use use = {0};
    draft d = {.device = -1};
    size_t total = 0;
    um_status status = measure_strings(&use, count, strings, &total);
    if (status == UM_OK)
        status = copy_strings(count, strings, total, &d);
    umi_use_end(&use, UM_OK);
    return finish(status, &d, schema, array);
}
