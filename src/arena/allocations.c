/* What an arena adds to its allocator: the lock, and the words for a pointer that is refused. */
#include "state.h"

um_arena *umi_arena_holding(const void *pointer) {
    return umi_owner_at(pointer);
}

const char *umi_arena_name(const um_arena *arena) {
    return arena ? arena->home->name : "no arena";
}

um_direction umi_arena_direction(const um_arena *arena) {
    return arena->home->direction;
}

um_status umi_arena_lock_anywhere(um_arena *arena) {
    UMI_TRY(umi_require_arena(arena));
    pthread_mutex_lock(&arena->holdings.lock);
    return UM_OK;
}

um_status umi_arena_lock(um_arena *arena) {
    UMI_TRY(umi_arena_lock_anywhere(arena));
    um_status status = umi_require_host(arena);
    if (status != UM_OK)
        umi_arena_unlock(arena);
    return status;
}

void umi_arena_unlock(um_arena *arena) {
    pthread_mutex_unlock(&arena->holdings.lock);
}

/* Finding */

bool umi_allocation_find(um_arena *arena, const void *pointer, umi_allocation *allocation) {
    return umi_alloc_find(arena->allocator, pointer, allocation);
}

bool umi_allocation_at(um_arena *arena, const void *start, umi_role role,
                       umi_allocation *allocation) {
    return umi_allocation_find(arena, start, allocation) && allocation->start == start &&
           allocation->role == role;
}

um_status umi_refuse_pointer(const um_arena *arena, const void *pointer) {
    const um_arena *owner = umi_arena_holding(pointer);
    if (owner == arena)
        return UMI_FAIL(UM_ERROR_POINTER,
                        "%p is not allocated in arena \"%s\": it was freed already; "
                        "use an allocation only until it is freed",
                        pointer, arena->home->name);
    if (owner)
        return UMI_FAIL(UM_ERROR_POINTER, "%p belongs to another arena, \"%s\"; pass that arena",
                        pointer, owner->home->name);
    return UMI_FAIL(UM_ERROR_POINTER,
                    "%p did not come from arena \"%s\" or any other; pass a pointer "
                    "that the arena returned",
                    pointer, arena->home->name);
}

um_status umi_allocation_require(um_arena *arena, const void *pointer, umi_allocation *allocation) {
    return umi_allocation_find(arena, pointer, allocation) ? UM_OK
                                                           : umi_refuse_pointer(arena, pointer);
}

um_status umi_allocation_look_up(um_arena *arena, const void *pointer, umi_allocation *allocation) {
    UMI_TRY(umi_require_arena(arena));
    UMI_LOCK(arena);
    return umi_allocation_require(arena, pointer, allocation);
}

/* The bytes, which may be none, must lie within those requested. */
um_status umi_allocation_require_range(um_arena *arena, const void *pointer, size_t bytes,
                                       umi_allocation *allocation) {
    UMI_TRY(umi_allocation_require(arena, pointer, allocation));
    size_t offset = (size_t)((const char *)pointer - allocation->start);
    if (offset > allocation->bytes || bytes > allocation->bytes - offset)
        return UMI_FAIL(UM_ERROR_POINTER,
                        "%zu bytes from offset %zu leave an allocation of %zu; name a range inside "
                        "one allocation",
                        bytes, offset, allocation->bytes);
    return UM_OK;
}

/* It must be the start of an allocation that the user may free. */
um_status umi_allocation_require_own(um_arena *arena, const void *pointer,
                                     umi_allocation *allocation) {
    UMI_TRY(umi_allocation_require(arena, pointer, allocation));
    if (umi_roles[allocation->role].how_to_free)
        return UMI_FAIL(UM_ERROR_POINTER, "%p is in %s", pointer,
                        umi_roles[allocation->role].how_to_free);
    if (allocation->start != pointer)
        return UMI_FAIL(UM_ERROR_POINTER,
                        "%p is %td bytes inside an allocation; pass the pointer to its start",
                        pointer, (const char *)pointer - allocation->start);
    return UM_OK;
}

um_status umi_require_unexported(um_arena *arena, const void *pointer) {
    umi_allocation allocation;
    if (arena->holdings.exports && umi_allocation_find(arena, pointer, &allocation) &&
        umi_alloc_is_busy(&allocation))
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "%p in arena \"%s\" is exported through DLPack or Arrow, so it cannot be "
                        "freed or resized; release the export first",
                        (void *)allocation.start, arena->home->name);
    return UM_OK;
}

/* Making, resizing and freeing */

um_status umi_allocation_create(um_arena *arena, umi_role role, size_t bytes, size_t alignment,
                                umi_allocation *allocation) {
    assert(umi_arena_is_on_host(arena));
    return umi_alloc_take(arena->allocator, role, bytes, alignment, allocation);
}

um_status umi_allocation_resize(um_arena *arena, umi_allocation *allocation, size_t bytes,
                                size_t alignment, size_t kept) {
    assert(umi_arena_is_on_host(arena));
    UMI_TRY(umi_require_unexported(arena, allocation->start));
    return umi_alloc_resize(arena->allocator, allocation, bytes, alignment, kept);
}

void umi_allocation_free_at(um_arena *arena, const void *start, umi_role role) {
    umi_allocation allocation;
    if (umi_allocation_at(arena, start, role, &allocation))
        umi_alloc_release(arena->allocator, &allocation);
}
