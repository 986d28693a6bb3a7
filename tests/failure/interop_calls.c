/* The exchanges with other libraries. An export that succeeds is released at once. */
#include "scene.h"

#include "../../third_party/arrow/abi.h"
#include "../../third_party/dlpack/dlpack.h"

#include <umnest/interop.h>

static const int offsets[] = {0, 3, 16};
static const char *const words[] = {"one", NULL};

static um_status through_dlpack(scene *s) {
    DLManagedTensorVersioned *tensor = um_dlpack_export(UM_ROWS(s->matrix, 4, 3), NULL, NULL);
    if (!tensor)
        return um_error_status();
    DLManagedTensor *legacy = um_dlpack_legacy(tensor);
    um_status status = made(legacy ? um_dlpack_import(s->arena, tensor, NULL, NULL, NULL) : NULL);
    if (legacy)
        legacy->deleter(legacy);
    else
        tensor->deleter(tensor);
    return status;
}

static um_status through_arrow(scene *s, bool strings) {
    struct ArrowSchema schema;
    struct ArrowDeviceArray array;
    um_status status = strings ? um_arrow_export_strings(2, words, &schema, &array)
                               : um_arrow_export(UM_OFFSET_ROWS(s->matrix[0], 2, offsets), NULL,
                                                 &schema, &array, NULL);
    if (status != UM_OK)
        return status;
    status = made(strings ? um_arrow_import_strings(s->arena, &schema, &array, NULL)
                          : um_arrow_import(s->arena, &schema, &array, NULL, NULL, NULL));
    schema.release(&schema);
    array.array.release(&array.array);
    return status;
}

/* A stream whose one chunk is an export. */
typedef struct exported {
    struct ArrowSchema schema;
    struct ArrowDeviceArray array;
} exported;

static int move_schema(struct ArrowArrayStream *stream, struct ArrowSchema *schema) {
    exported *e = stream->private_data;
    *schema = e->schema;
    e->schema.release = NULL;
    return 0;
}

static int move_chunk(struct ArrowArrayStream *stream, struct ArrowArray *chunk) {
    exported *e = stream->private_data;
    *chunk = e->array.array;
    e->array.array.release = NULL;
    return 0;
}

static void release_stream(struct ArrowArrayStream *stream) {
    exported *e = stream->private_data;
    if (e->schema.release)
        e->schema.release(&e->schema);
    if (e->array.array.release)
        e->array.array.release(&e->array.array);
}

static um_status through_stream(scene *s) {
    exported e;
    struct ArrowArrayStream stream = {move_schema, move_chunk, NULL, release_stream, &e};
    um_status status =
        um_arrow_export(UM_OFFSET_ROWS(s->matrix[0], 2, offsets), NULL, &e.schema, &e.array, NULL);
    if (status != UM_OK)
        return status;
    status = made(um_arrow_import_stream(s->arena, &stream, NULL, NULL, NULL));
    stream.release(&stream);
    return status;
}

#define CALLS(X)                                                                                   \
    X(dlpack, through_dlpack(s))                                                                   \
    X(arrow, through_arrow(s, false))                                                              \
    X(arrow_stream, through_stream(s))                                                             \
    X(arrow_strings, through_arrow(s, true))

DEFINE_CALLS(interop_calls, CALLS);
