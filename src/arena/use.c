/* The one guard of the library's calls: see umi_use in arena.h. */
#include "state.h"

#include <stdlib.h>

static um_status find_or_add(umi_use *use, um_arena *arena) {
    for (size_t i = 0; i < umi_min(use->count, UMI_COUNT_OF(use->first)); i++)
        if (use->first[i].arena == arena) {
            use->latest = &use->first[i];
            return UM_OK;
        }
    umi_hash_entry *entry = NULL;
    if (use->count >= UMI_COUNT_OF(use->first) &&
        !(entry = umi_hash_find_or_add(&use->others, (umi_hash_key){(uintptr_t)arena, 1})))
        return UM_ERROR_MEMORY;
    if (entry && entry->value) {
        use->latest = (umi_hold *)entry->value;
        return UM_OK;
    }
    umi_hold *hold = entry ? malloc(sizeof *hold) : &use->first[use->count];
    if (!hold)
        return UMI_FAIL_HOST_MEMORY();
    if (entry)
        entry->value = (uintptr_t)hold;
    *hold = (umi_hold){.arena = arena, .next = use->holds};
    use->holds = use->latest = hold;
    use->count++;
    return UM_OK;
}

/* Takes `count` holds off a list, and returns them by rising address of their arenas. */
static umi_hold *merge_sort(umi_hold **list, size_t count) {
    umi_hold *sorted = *list, **end = &sorted;
    if (count == 1) {
        *list = sorted->next;
        sorted->next = NULL;
        return sorted;
    }
    umi_hold *a = merge_sort(list, count / 2), *b = merge_sort(list, count - count / 2);
    for (; a && b; end = &(*end)->next) {
        umi_hold **least = (uintptr_t)a->arena < (uintptr_t)b->arena ? &a : &b;
        *end = *least;
        *least = (*least)->next;
    }
    *end = a ? a : b;
    return sorted;
}

um_status umi_use_arena(umi_use *use, um_arena *arena, umi_need need) {
    UMI_TRY(umi_require_arena(arena));
    if (need == UMI_NEED_HOST) /* there is no point in waiting for a return that is under way */
        UMI_TRY(umi_require_host(arena));
    UMI_TRY(find_or_add(use, arena));
    if (!use->latest->lock)
        umi_side_share(use->latest);
    switch (need) {
    case UMI_NEED_HOST:
        return umi_require_host(arena);
    case UMI_NEED_READABLE:
        return umi_move_show(use->latest);
    case UMI_NEED_A_SIDE:
        return umi_move_find_side(use->latest);
    default:
        return UM_OK;
    }
}

um_status umi_use_owner(umi_use *use, const void *pointer, umi_need need) {
    um_arena *arena = umi_owner_at(pointer);
    return arena ? umi_use_arena(use, arena, need) : UM_OK;
}

static um_status measure(umi_use *use, const void *pointer, size_t *room) {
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
    return status == UM_OK ? measure(use, pointer, room)
                           : UMI_FAIL(status, "out of reach: %s", um_error());
}

um_status umi_use_bytes(umi_use *use, const void *pointer, size_t bytes, const char *name) {
    size_t room = SIZE_MAX;
    if (bytes && !pointer)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "%s is NULL; pass the array", name);
    if (bytes == 0)
        return UM_OK;
    UMI_TRY(umi_use_owner(use, pointer, UMI_NEED_HOST));
    um_status status = umi_owner_at(pointer) ? measure(use, pointer, &room) : refuse_stale(pointer);
    if (status != UM_OK)
        return UMI_FAIL(status, "%s is %s", name, um_error());
    if (bytes > room)
        return UMI_FAIL(UM_ERROR_POINTER,
                        "%s needs %zu bytes but its allocation has %zu; check the count", name,
                        bytes, room);
    return UM_OK;
}

static um_status let_go_from(umi_hold *hold, um_status status) {
    for (; hold; hold = hold->next) {
        um_status let_go = umi_move_let_go(hold);
        status = let_go == UM_OK ? status : let_go;
    }
    return status;
}

/* A move may wait for an arena's users only while it holds no arena of a higher address. */
um_status umi_use_send(umi_use *use, um_stream stream) {
    umi_hold *unsorted = use->holds;
    use->holds = use->count ? merge_sort(&unsorted, use->count) : NULL;
    for (umi_hold *hold = use->holds; hold; hold = hold->next) {
        if (!hold->lock)
            umi_side_share(hold);
        if (!umi_is_ready_for_kernels(hold->arena))
            UMI_TRY(let_go_from(hold->next, UM_OK));
        UMI_TRY(umi_move_send(hold, false, stream));
        if (!hold->arena->streams.has_later_work)
            hold->arena->streams.has_later_work = true;
    }
    return UM_OK;
}

um_status umi_use_end(umi_use *use, um_status status) {
    status = let_go_from(use->holds, status);
    for (umi_hold *hold = use->holds, *next; hold; hold = next) {
        next = hold->next;
        if ((uintptr_t)hold - (uintptr_t)use->first >= sizeof use->first)
            free(hold); /* NOLINT(clang-analyzer-unix.Malloc): it is none of the first */
    }
    umi_hash_free(&use->others);
    use->others = (umi_hash_table){0};
    use->holds = use->latest = NULL;
    use->count = use->live_start = use->live_end = 0;
    return status;
}

/* No arena is moved during a capture, so undoing the moves spoils none. */
void umi_use_undo(umi_use *use, um_stream stream) {
    umi_errors_mute();
    (void)let_go_from(use->holds, UM_OK);
    for (const umi_hold *hold = use->holds; hold; hold = hold->next)
        if (hold->sent)
            (void)um_to_host(hold->arena, stream);
    (void)umi_use_end(use, UM_OK);
    umi_errors_unmute();
}
