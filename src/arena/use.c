/* The one guard of the library's calls: see umi_use in arena.h. */
#include "state.h"

#include <stdlib.h>

static size_t rank_of(const umi_use *use, const um_arena *arena) {
    size_t low = 0, high = use->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if ((uintptr_t)use->holds[middle].arena < (uintptr_t)arena)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The holds are full whenever their count is a power of two, from that of `first` on. */
static um_status make_room(umi_use *use) {
    if (use->count == 0) {
        use->holds = use->first;
        use->earlier = umi_latest_use;
        umi_latest_use = use;
    } else if (use->count >= UMI_COUNT_OF(use->first) && use->count == umi_lowest_bit(use->count)) {
        umi_hold *grown = malloc(2 * use->count * sizeof *grown);
        if (!grown)
            return UMI_FAIL_HOST_MEMORY();
        memcpy(grown, use->holds, use->count * sizeof *grown);
        if (use->holds != use->first)
            free(use->holds);
        use->holds = grown;
    }
    return UM_OK;
}

um_status umi_use_arena(umi_use *use, um_arena *arena, umi_need need) {
    UMI_TRY(umi_require_arena(arena));
    if (need == UMI_NEED_HOST) /* there is no point in waiting for a return that is under way */
        UMI_TRY(umi_require_host(arena));
    const size_t rank = rank_of(use, arena);
    if (rank == use->count || use->holds[rank].arena != arena) {
        UMI_TRY(make_room(use));
        memmove(use->holds + rank + 1, use->holds + rank, (use->count++ - rank) * sizeof(umi_hold));
        use->holds[rank] = (umi_hold){.arena = arena};
    }
    umi_side_share(&use->holds[rank]);
    switch (need) {
    case UMI_NEED_HOST:
        return umi_require_host(arena);
    case UMI_NEED_READABLE:
        return umi_move_show(&use->holds[rank]);
    case UMI_NEED_A_SIDE:
        return umi_move_find_side(&use->holds[rank]);
    default:
        return UM_OK;
    }
}

um_status umi_use_owner(umi_use *use, const void *pointer, umi_need need) {
    um_arena *arena = umi_owner_at(pointer);
    return arena ? umi_use_arena(use, arena, need) : UM_OK;
}

/* For an address in no arena. CUDA may have put device memory there since, which is no less
 * unreadable, but is for the caller to name. */
static um_status refuse_stale(const void *pointer) {
    umi_location location;
    if (!umi_address_is_stale(pointer))
        return UM_OK;
    UMI_TRY(umi_locate(pointer, &location));
    return location.where == UMI_IN_DEVICE
               ? UM_OK
               : UMI_FAIL(UM_ERROR_POINTER, "freed memory, of an arena that was reset, trimmed or "
                                            "destroyed; keep an arena for as long as it is used");
}

um_status umi_use_room(umi_use *use, const void *pointer, umi_need need, size_t *room) {
    um_arena *arena = umi_owner_at(pointer);
    *room = SIZE_MAX;
    if (!arena)
        return refuse_stale(pointer);
    um_status status = umi_use_arena(use, arena, need);
    if (status != UM_OK)
        return UMI_FAIL(status, "out of reach: %s", um_error());
    const uintptr_t address = (uintptr_t)pointer;
    if (address < use->live_start || address >= use->live_end) {
        umi_location location;
        UMI_TRY(umi_locate(pointer, &location));
        if (location.where != UMI_IN_ARENA)
            return UMI_FAIL(UM_ERROR_POINTER, "%s", umi_location_fault(&location));
        use->live_start = address;
        use->live_end = address + location.room;
    }
    *room = use->live_end - address;
    return UM_OK;
}

um_status umi_use_bytes(umi_use *use, const void *pointer, size_t bytes, const char *name) {
    size_t room = SIZE_MAX;
    if (bytes && !pointer)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "%s is NULL; pass the array", name);
    um_status status = bytes ? umi_use_room(use, pointer, UMI_NEED_HOST, &room) : UM_OK;
    if (status != UM_OK)
        return UMI_FAIL(status, "%s is %s", name, um_error());
    if (bytes > room)
        return UMI_FAIL(UM_ERROR_POINTER,
                        "%s needs %zu bytes but its allocation has %zu; check the count", name,
                        bytes, room);
    return UM_OK;
}

static um_status let_go_from(umi_use *use, size_t first, um_status status) {
    for (size_t i = first; i < use->count; i++) {
        um_status let_go = umi_move_let_go(&use->holds[i]);
        status = let_go == UM_OK ? status : let_go;
    }
    return status;
}

/* A move may wait for an arena's users only while it holds no arena of a higher address. */
um_status umi_use_send(umi_use *use, um_stream stream) {
    for (size_t i = 0; i < use->count; i++) {
        umi_hold *hold = &use->holds[i];
        umi_side_share(hold);
        if (!umi_is_ready_for_kernels(hold->arena))
            UMI_TRY(let_go_from(use, i + 1, UM_OK));
        UMI_TRY(umi_move_send(hold, false, stream));
        if (!hold->arena->streams.has_later_work)
            hold->arena->streams.has_later_work = true;
    }
    return UM_OK;
}

um_status umi_use_end(umi_use *use, um_status status) {
    if (use->count == 0)
        return status;
    status = let_go_from(use, 0, status);
    umi_use **link = &umi_latest_use;
    while (*link != use)
        link = &(*link)->earlier;
    *link = use->earlier;
    if (use->holds != use->first)
        free(use->holds);
    use->count = use->live_start = use->live_end = 0;
    return status;
}

/* No arena is moved during a capture, so undoing the moves spoils none. */
void umi_use_undo(umi_use *use, um_stream stream) {
    (void)UMI_QUIETLY(let_go_from(use, 0, UM_OK));
    for (size_t i = 0; i < use->count; i++)
        if (use->holds[i].sent)
            (void)UMI_QUIETLY(um_to_host(use->holds[i].arena, stream));
    (void)umi_use_end(use, UM_OK);
}
