/* Reads from an arena on either side, from a GPU, or from ordinary memory: see umi_reader. */
#include "rows/rows.h"

#include <stdlib.h>

#define READING "a call that reads from the device"

um_status umi_reader_suit(umi_reader *reader, const um_arena *arena) {
    reader->device = um_arena_device(arena);
    return reader->device < 0 && umi_gpu_in_use() ? umi_gpu_current(&reader->device) : UM_OK;
}

um_status umi_wait_for(int device, um_stream stream, const umi_event *event) {
    if (device < 0)
        return UM_OK;
    UMI_SCOPED(umi_gpu_close) umi_gpu_scope scope = {0};
    UMI_TRY(umi_gpu_open(device, &scope));
    UMI_TRY(umi_gpu_refuse_capture(stream, READING));
    if (event)
        UMI_TRY(umi_gpu_wait_event(*event));
    return umi_gpu_wait_stream(stream);
}

um_status umi_reader_copy(umi_reader *reader, const void **pointer, size_t bytes) {
    um_arena *arena = umi_arena_holding(*pointer);
    UMI_TRY(UMI_APPEND(&reader->copies, (umi_reader_copied){.start = malloc(bytes)}));
    umi_reader_copied *copy = &reader->copies.items[reader->copies.count - 1];
    if (!copy->start)
        return UMI_FAIL_HOST_MEMORY();
    UMI_TRY(arena ? umi_arena_peek(arena, copy->start, *pointer, bytes, reader->stream)
                  : umi_gpu_copy(copy->start, *pointer, bytes, reader->stream));
    *copy = (umi_reader_copied){copy->start, *pointer, bytes};
    *pointer = copy->start;
    return UM_OK;
}

static um_status fetch_located(umi_reader *reader, const void **pointer, size_t bytes,
                               const char *name) {
    const void *source = *pointer;
    umi_location location;
    UMI_TRY(umi_locate(source, &location));
    if (location.where != UMI_IN_DEVICE) /* which CUDA may well put right before a slab */
        UMI_TRY(umi_refuse_early_start(source, bytes, name));
    if (location.where == UMI_IN_HOST)
        return UM_OK;
    if (umi_location_fault(&location))
        return UMI_FAIL(UM_ERROR_POINTER, "%s is %s", name, umi_location_fault(&location));
    if (bytes > location.room)
        return UMI_FAIL(UM_ERROR_POINTER,
                        "%s takes %zu bytes, but its allocation has %zu; check the sizes", name,
                        bytes, location.room);
    if (umi_is_on_host(source) || (location.where == UMI_IN_SHARED && reader->trusts_shared))
        return UM_OK;
    if (!location.arena)
        UMI_TRY(umi_gpu_refuse_capture(reader->stream, READING));
    UMI_TRY(umi_reader_copy(reader, pointer, bytes));
    return location.arena ? umi_alarm_report(location.arena) : UM_OK;
}

um_status umi_fetch(umi_reader *reader, const void **pointer, size_t bytes, const char *name) {
    if (bytes && !*pointer)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "%s is NULL; check what made the rows", name);
    um_arena *arena = umi_arena_holding(*pointer);
    if (bytes == 0 || (!arena && reader->device < 0))
        return umi_refuse_early_start(*pointer, bytes, name);
    UMI_SCOPED(umi_gpu_close) umi_gpu_scope scope = {0};
    UMI_TRY(arena ? umi_use_arena(&reader->use, arena, UMI_NEED_A_SIDE)
                  : umi_gpu_open(reader->device, &scope));
    return fetch_located(reader, pointer, bytes, name);
}

um_status umi_fetch_extents(umi_reader *reader, um_rows *rows) {
    const void *extents = rows->lengths;
    UMI_TRY(umi_fetch(reader, &extents, umi_extents_bytes(rows),
                      um_has_offsets_(rows) ? "the array of offsets" : "the array of lengths"));
    rows->lengths = extents;
    return UM_OK;
}

um_status umi_reader_end(umi_reader *reader, um_status status) {
    for (size_t i = 0; i < reader->copies.count; i++)
        free(reader->copies.items[i].start);
    UMI_FREE_ITEMS(&reader->copies, items);
    return umi_use_end(&reader->use, status);
}
