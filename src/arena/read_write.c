/* um_read and um_write: copies between the host and part of an arena, which stays where it is. */
#include "state.h"

static um_status check_ends(umi_use *use, um_arena *arena, umi_exchange *x) {
    umi_allocation allocation;
    UMI_TRY(umi_bytes(x->range.bytes, 1, &x->range.bytes));
    if (!x->host || !x->range.start)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "%s: `%s` is NULL; pass an address", x->call,
                        (x->writes ? x->range.start : x->host) ? "from" : "to");
    {
        UMI_LOCK(arena);
        UMI_TRY(umi_allocation_require_range(arena, x->range.start, x->range.bytes, &allocation));
    }
    x->range.backing = allocation.backing;
    UMI_TRY(umi_use_bytes(use, x->host, x->range.bytes, x->writes ? "`from`" : "`to`"));
    UMI_TRY(umi_require_lasting(x->writes ? x->range.start : x->host, "`to`"));
    const um_arena *other = umi_owner_at(x->host);
    x->host_is_own = other != NULL;
    x->host_is_lent = other && other->home->one_processor;
    const umi_record *record = allocation.role == UMI_CLONE ? *allocation.tag : NULL;
    return record && record->permit ? record->permit(record, x) : UM_OK;
}

static um_status copy(um_arena *arena, const umi_exchange *x) {
    UMI_TRY(umi_memory_refuse_capture(arena->memory, x->stream, x->call));
    if (x->writes && x->range.bytes == 0)
        return UM_OK;
    if (x->on_device)
        UMI_TRY((x->writes ? umi_streams_join : umi_streams_follow)(arena, x->stream));
    if (x->range.bytes == 0)
        return umi_memory_wait(arena->memory, x->stream);
    if (x->on_device && x->writes) {
        if (arena->home->direction == UM_DIRECTION_INPUT)
            UMI_TRY(umi_streams_await(arena));
        arena->streams.has_later_work = true;
        arena->streams.return_started = false; /* so the return copies again */
    }
    return umi_strict_exchange(arena, x);
}

static um_status check_and_copy(umi_use *use, um_arena *arena, umi_exchange *x) {
    UMI_TRACE(x->writes ? "write" : "read", arena, x->range.bytes);
    UMI_TRY(umi_use_arena(use, arena, UMI_NEED_A_SIDE));
    x->on_device = !umi_arena_is_on_host(arena);
    if (x->range.bytes)
        UMI_TRY(check_ends(use, arena, x));
    UMI_OPEN_GPU(arena);
    UMI_TRY(copy(arena, x));
    return x->on_device && !x->writes ? umi_streams_check_launches(arena) : UM_OK;
}

um_status umi_arena_peek(um_arena *arena, void *to, const void *from, size_t bytes,
                         um_stream stream) {
    umi_use use = {0};
    umi_exchange x = {
        .call = "um_read", .range = {NULL, (char *)from, bytes}, .host = to, .stream = stream};
    return umi_use_end(&use, check_and_copy(&use, arena, &x));
}

um_status um_read(um_arena *arena, void *to, const void *from, size_t bytes, um_stream stream) {
    UMI_TRY(umi_arena_peek(arena, to, from, bytes, stream));
    return umi_alarm_report(arena);
}

um_status um_write(um_arena *arena, void *to, const void *from, size_t bytes, um_stream stream) {
    umi_use use = {0};
    umi_exchange x = {.call = "um_write",
                      .range = {NULL, to, bytes},
                      .host = (char *)from,
                      .writes = true,
                      .stream = stream};
    return umi_use_end(&use, check_and_copy(&use, arena, &x));
}
