/* um_read and um_write: copies between the host and part of an arena, which stays where it is. */
#include "state.h"

static um_status find_range(um_arena *arena, umi_exchange *x, const umi_record **record) {
    umi_allocation allocation;
    UMI_TRY(umi_allocation_require_range(arena, x->range.start, x->range.bytes, &allocation));
    x->range.backing = allocation.backing;
    *record = umi_roles[allocation.role].tag == UMI_TAG_RECORD ? *allocation.tag : NULL;
    return UM_OK;
}

static um_status check_ends(umi_use *use, um_arena *arena, umi_exchange *x) {
    UMI_TRY(umi_bytes(x->range.bytes, 1, &x->range.bytes));
    if (!x->host || !x->range.start)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "%s: `%s` is NULL; pass an address", x->call,
                        (x->writes ? x->range.start : x->host) ? "from" : "to");
    UMI_TRY(umi_arena_lock_anywhere(arena));
    const umi_record *record = NULL;
    um_status status = find_range(arena, x, &record);
    umi_arena_unlock(arena);
    UMI_TRY(status);
    UMI_TRY(umi_use_bytes(use, x->host, x->range.bytes, x->writes ? "`from`" : "`to`"));
    UMI_TRY(umi_require_lasting(x->writes ? x->range.start : x->host, "`to`"));
    const um_arena *other = umi_owner_at(x->host);
    x->host_is_own = other != NULL;
    x->host_is_lent = other && other->home->one_processor;
    return record && record->permit ? record->permit(record, x) : UM_OK;
}

static um_status copy(um_arena *arena, const umi_exchange *x) {
    UMI_TRY(umi_memory_refuse_capture(arena->memory, x->stream, x->call));
    if (x->writes && x->range.bytes == 0)
        return UM_OK;
    if (x->on_device)
        UMI_TRY(umi_streams_follow(arena, x->stream));
    if (x->range.bytes == 0)
        return umi_memory_wait(arena->memory, x->stream);
    if (x->on_device && x->writes) {
        if (arena->home->direction == UM_DIRECTION_INPUT)
            UMI_TRY(umi_streams_await(arena));
        umi_streams_add(arena, x->stream);
        arena->streams.has_later_work = true;
        arena->streams.return_started = false; /* so the return copies again */
    }
    return umi_strict_exchange(arena, x);
}

static um_status exchange(um_arena *arena, umi_exchange *x) {
    umi_use use = {0};
    umi_gpu_scope scope = {0};
    umi_trace_begin(x->writes ? "write" : "read", umi_arena_name(arena), x->range.bytes);
    um_status status = umi_use_arena(&use, arena, UMI_NEED_A_SIDE);
    if (status == UM_OK) {
        x->on_device = !umi_arena_is_on_host(arena);
        status = x->range.bytes ? check_ends(&use, arena, x) : UM_OK;
    }
    if (status == UM_OK && (status = umi_gpu_open(arena->home->device, &scope)) == UM_OK)
        status = copy(arena, x);
    if (status == UM_OK && x->on_device && !x->writes)
        status = umi_streams_check_launches(arena);
    umi_gpu_close(&scope);
    umi_trace_end();
    return umi_use_end(&use, status);
}

um_status umi_arena_peek(um_arena *arena, void *to, const void *from, size_t bytes,
                         um_stream stream) {
    return exchange(arena, &(umi_exchange){.call = "um_read",
                                           .range = {NULL, (char *)from, bytes},
                                           .host = to,
                                           .stream = stream});
}

um_status um_read(um_arena *arena, void *to, const void *from, size_t bytes, um_stream stream) {
    UMI_TRY(umi_arena_peek(arena, to, from, bytes, stream));
    return umi_alarm_report(arena);
}

um_status um_write(um_arena *arena, void *to, const void *from, size_t bytes, um_stream stream) {
    return exchange(arena, &(umi_exchange){.call = "um_write",
                                           .range = {NULL, to, bytes},
                                           .host = (char *)from,
                                           .writes = true,
                                           .stream = stream});
}
