/* The allocation calls, and what they say about pointers that they refuse. */
#include "arena/owners.h"
#include "arena/runs.h"
#include "base/bulk.h"

static void *allocate_under_lock(um_arena *arena, size_t bytes, size_t alignment) {
    if (umi_arena_lock(arena) != UM_OK)
        return NULL;
    umi_allocation allocation;
    um_status status = umi_allocation_create(arena, UMI_PLAIN, bytes, alignment, &allocation);
    umi_arena_unlock(arena);
    return status == UM_OK ? allocation.start : NULL;
}

static void *allocate(um_arena *arena, size_t bytes, size_t alignment) {
    void *memory = arena ? umi_lane_allocate(arena, bytes, alignment, false) : NULL;
    return memory ? memory : allocate_under_lock(arena, bytes, alignment);
}

void *um_malloc(um_arena *arena, size_t bytes) {
    return allocate(arena, bytes, 1);
}

void *um_calloc(um_arena *arena, size_t count, size_t size) {
    size_t bytes = 0;
    if (umi_bytes(count, size, &bytes) != UM_OK)
        return NULL;
    size_t alignment = bytes ? umi_alignment_for(size) : 1;
    void *memory = arena ? umi_lane_allocate(arena, bytes, alignment, true) : NULL;
    umi_hold hold;
    if (memory || umi_arena_hold(arena, &hold) != UM_OK)
        return memory;
    memory = allocate_under_lock(arena, bytes, alignment);
    if (memory)
        umi_zero(memory, bytes);
    umi_arena_release(&hold);
    return memory;
}

void *um_aligned_alloc(um_arena *arena, size_t alignment, size_t bytes) {
    if (alignment == 0 || alignment != umi_lowest_bit(alignment) || alignment > (size_t)1 << 30)
        return UMI_FAIL_NULL(UM_ERROR_ARGUMENT,
                             "an alignment of %zu is not a power of two up to 2^30", alignment);
    return allocate(arena, bytes, alignment);
}

um_status umi_pair_create(um_arena *arena, umi_request *owner, umi_request *part) {
    UMI_TRY(umi_arena_lock(arena));
    umi_allocation first, second;
    umi_lanes_report(arena);
    size_t peak_bytes = arena->stats.peak_bytes;
    um_status status =
        umi_allocation_create(arena, owner->role, owner->bytes, owner->alignment, &first);
    if (status == UM_OK) {
        status = umi_allocation_create(arena, part->role, part->bytes, part->alignment, &second);
        if (status == UM_OK) {
            owner->start = first.start;
            *first.link = part->start = second.start;
            if (second.link)
                *second.link = first.start;
        } else {
            umi_allocation_free(arena, &first);
            arena->stats.peak_bytes = peak_bytes;
        }
    }
    umi_arena_unlock(arena);
    return status;
}

um_status umi_allocation_require(um_arena *arena, const void *pointer, umi_allocation *allocation) {
    if (umi_allocation_find(arena, pointer, allocation))
        return UM_OK;
    const um_arena *owner = umi_arena_holding(pointer);
    if (owner == arena)
        return UMI_FAIL(UM_ERROR_POINTER,
                        "%p is not allocated in arena \"%s\": it was freed already; "
                        "use an allocation only until it is freed",
                        pointer, arena->name);
    if (owner)
        return UMI_FAIL(UM_ERROR_POINTER, "%p belongs to another arena, \"%s\"; pass that arena",
                        pointer, owner->name);
    return UMI_FAIL(UM_ERROR_POINTER,
                    "%p did not come from arena \"%s\" or any other; pass a pointer "
                    "that the arena returned",
                    pointer, arena->name);
}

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

static um_status find_own_allocation(um_arena *arena, const void *pointer,
                                     umi_allocation *allocation) {
    UMI_TRY(umi_allocation_require(arena, pointer, allocation));
    const char *how_to_free = umi_role_traits_of(allocation->role)->how_to_free;
    if (how_to_free)
        return UMI_FAIL(UM_ERROR_POINTER, "%p is in %s", pointer, how_to_free);
    if (allocation->start != pointer)
        return UMI_FAIL(UM_ERROR_POINTER,
                        "%p is %td bytes inside an allocation; pass the pointer to its start",
                        pointer, (const char *)pointer - allocation->start);
    return UM_OK;
}

um_status umi_free_under_lock(um_arena *arena, void *pointer) {
    umi_allocation allocation;
    UMI_TRY(find_own_allocation(arena, pointer, &allocation));
    UMI_TRY(umi_loans_permit_free(arena, &allocation));
    if (umi_role_traits_of(allocation.role)->is_container)
        UMI_TRY(umi_container_retire(arena, &allocation));
    umi_allocation_free(arena, &allocation);
    return UM_OK;
}

um_status um_free(um_arena *arena, void *pointer) {
    if (arena && pointer && umi_lane_free(arena, pointer))
        return UM_OK;
    UMI_TRY(umi_arena_lock(arena));
    um_status status = pointer ? umi_free_under_lock(arena, pointer) : UM_OK;
    umi_arena_unlock(arena);
    return status;
}

static um_status reallocate(um_arena *arena, void **pointer, size_t bytes) {
    umi_allocation old;
    UMI_TRY(find_own_allocation(arena, *pointer, &old));
    if (old.role != UMI_PLAIN)
        return UMI_FAIL(UM_ERROR_POINTER,
                        "%p is a row table or a container, which um_realloc cannot "
                        "resize; use um_lists for rows that grow",
                        *pointer);
    UMI_TRY(umi_allocation_reallocate(arena, &old, bytes, 1, old.bytes));
    *pointer = old.start;
    return UM_OK;
}

void *um_realloc(um_arena *arena, void *pointer, size_t bytes) {
    if (!pointer)
        return um_malloc(arena, bytes);
    if (umi_arena_lock(arena) != UM_OK)
        return NULL;
    um_status status = reallocate(arena, &pointer, bytes);
    umi_arena_unlock(arena);
    return status == UM_OK ? pointer : NULL;
}
