/* um_read and um_write: copies between the host and part of an arena, which stays where it is.
 * A copy's inner end is the one in the arena, and its outer end is the caller's host memory. */
#include "arena/locate.h"
#include "arena/state.h"
#include "arena/strict.h"
#include "base/bulk.h"
#include "base/trace.h"

#include <stdlib.h>
#include <string.h>

typedef struct transfer {
    const char *call;
    bool writes;
    void *to;
    const void *from;
    size_t bytes;
    um_stream stream;
    umi_range range; /* the arena's end */
} transfer;

static const void *inner_end(const transfer *t) {
    return t->writes ? t->to : t->from;
}

static const void *outer_end(const transfer *t) {
    return t->writes ? t->from : t->to;
}

static um_status find_range(um_arena *arena, transfer *t) {
    const char *start = inner_end(t);
    umi_allocation allocation;
    UMI_TRY(umi_allocation_require_range(arena, start, t->bytes, &allocation));
    if (t->writes && arena->strict && arena->direction == UM_DIRECTION_OUTPUT &&
        !arena->on_device && umi_holds_values(allocation.role))
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "um_write: arena \"%s\" is output-only, so its move would zero these "
                        "bytes; write after um_to_device",
                        arena->name);
    t->range = (umi_range){&allocation.span->slab->backing, (char *)start, t->bytes};
    return UM_OK;
}

static um_status check_ends(um_arena *arena, transfer *t) {
    if (t->bytes == 0)
        return UM_OK;
    UMI_TRY(umi_bytes(t->bytes, 1, &t->bytes));
    if (!t->to || !t->from)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "%s: `%s` is NULL; pass an address", t->call,
                        t->to ? "from" : "to");
    pthread_mutex_lock(&arena->lock);
    um_status status = find_range(arena, t);
    pthread_mutex_unlock(&arena->lock);
    return status == UM_OK
               ? umi_require_readable(outer_end(t), t->bytes, t->writes ? "`from`" : "`to`")
               : status;
}

static um_status inspect_outer_end(const transfer *t, umi_foreign *outer) {
    UMI_TRY(umi_gpu_inspect(outer_end(t), outer));
    if (outer->kind == UMI_FOREIGN_DEVICE)
        return UMI_FAIL(UM_ERROR_POINTER, "%s: %p is device memory; pass host memory", t->call,
                        outer_end(t));
    return UM_OK;
}

/* Where the host's own addresses show the data, once the stream is done with it. */
static um_status copy_by_cpu(um_arena *arena, const transfer *t, bool on_device) {
    umi_foreign outer;
    if (arena->kind->has_gpu && t->bytes && !umi_arena_holding(outer_end(t)))
        UMI_TRY(inspect_outer_end(t, &outer));
    if (arena->kind->has_gpu)
        UMI_TRY(umi_gpu_wait_stream(t->stream));
    if (t->bytes == 0)
        return UM_OK;
    uintptr_t to = (uintptr_t)t->to, from = (uintptr_t)t->from;
    if (on_device && arena->strict && !arena->kind->has_gpu)
        umi_strict_copy(t->to, t->from, &t->range);
    else if (to - from < t->bytes || from - to < t->bytes)
        memmove(t->to, t->from, t->bytes);
    else
        umi_copy(t->to, t->from, t->bytes);
    return UM_OK;
}

static um_status write_by_gpu(um_arena *arena, const transfer *t) {
    /* Nothing returns from an input arena, so its host copy is written too, once it is sent. */
    bool writes_both = arena->kind->has_two_copies && arena->direction == UM_DIRECTION_INPUT;
    if (writes_both)
        UMI_TRY(umi_journey_await(arena));
    /* CUDA has read ordinary memory when the call returns, but reads its own sorts later. */
    umi_foreign source;
    UMI_TRY(inspect_outer_end(t, &source));
    umi_journey_note_stream(&arena->journey, t->stream);
    umi_journey_note_write(&arena->journey);
    UMI_TRY(source.kind == UMI_FOREIGN_HOST
                ? umi_gpu_start_copy(t->to, t->from, t->bytes, t->stream)
                : umi_gpu_copy_in_order(t->to, t->from, t->bytes, t->stream));
    if (writes_both)
        umi_copy(arena->kind->host_copy(&t->range), t->from, t->bytes);
    return UM_OK;
}

static um_status copy_by_gpu(um_arena *arena, const transfer *t) {
    if (t->writes)
        return write_by_gpu(arena, t);
    return umi_gpu_copy_in_order(t->to, t->from, t->bytes, t->stream);
}

/* For an outer end in a mirrored arena on the host. CUDA has reserved those addresses and mapped
 * nothing there, so it must not be given them. */
static um_status copy_through_buffer(um_arena *arena, const transfer *t) {
    void *buffer = malloc(t->bytes);
    if (!buffer)
        return UMI_FAIL_HOST_MEMORY();
    transfer buffered = *t;
    if (t->writes) {
        umi_copy(buffer, t->from, t->bytes);
        buffered.from = buffer;
    } else {
        buffered.to = buffer;
    }
    um_status status = copy_by_gpu(arena, &buffered);
    if (status == UM_OK && !t->writes)
        umi_copy(t->to, buffer, t->bytes);
    free(buffer);
    return status;
}

static um_status copy(um_arena *arena, const transfer *t, bool on_device) {
    if (arena->kind->has_gpu)
        UMI_TRY(umi_gpu_refuse_capture(t->stream, t->call));
    if (t->writes && t->bytes == 0)
        return UM_OK;
    if (on_device)
        UMI_TRY(umi_journey_follow(arena, t->stream));
    if (!on_device || !arena->kind->takes_gpu_memory || t->bytes == 0)
        return copy_by_cpu(arena, t, on_device);
    const um_arena *outer = umi_arena_holding(outer_end(t));
    return outer && outer->kind->has_two_copies ? copy_through_buffer(arena, t)
                                                : copy_by_gpu(arena, t);
}

static um_status require_a_side(um_arena *arena, um_stream stream) {
    (void)stream;
    umi_stage stage = arena->journey.stage;
    if (stage == UMI_LEAVING || stage == UMI_UNSETTLED)
        return UMI_FAIL(UM_ERROR_ON_DEVICE,
                        "a move of arena \"%s\" failed part of the way; repeat the move first",
                        arena->name);
    return UM_OK;
}

um_status umi_arena_stay(um_arena *arena, umi_hold *hold, bool *on_device) {
    *hold = (umi_hold){0};
    UMI_TRY(umi_arena_present(arena));
    for (;;) {
        *on_device = umi_door_try(arena, UMI_DEVICE_DOOR, hold);
        if (*on_device || umi_door_try(arena, UMI_HOST_DOOR, hold))
            return UM_OK;
        UMI_TRY(umi_move_run(arena, require_a_side, NULL)); /* after the move that is under way */
    }
}

static um_status reach(um_arena *arena, transfer *t) {
    umi_hold inner, outer = {0};
    umi_gpu_scope scope;
    bool on_device = false;
    UMI_TRY(umi_arena_stay(arena, &inner, &on_device));
    umi_trace_begin(t->writes ? "write" : "read", arena->name, t->bytes);
    um_status status = check_ends(arena, t);
    if (status == UM_OK && t->bytes)
        status = umi_arena_hold_owner(outer_end(t), &outer);
    if (status == UM_OK && (status = umi_gpu_open(arena->home.device, &scope)) == UM_OK) {
        status = copy(arena, t, on_device);
        umi_gpu_close(&scope);
    }
    umi_trace_end();
    umi_arena_release(&outer);
    umi_arena_release(&inner);
    return status;
}

um_status um_read(um_arena *arena, void *to, const void *from, size_t bytes, um_stream stream) {
    return reach(arena, &(transfer){"um_read", false, to, from, bytes, stream, {0}});
}

um_status um_write(um_arena *arena, void *to, const void *from, size_t bytes, um_stream stream) {
    return reach(arena, &(transfer){"um_write", true, to, from, bytes, stream, {0}});
}
