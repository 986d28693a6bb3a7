/* um_malloc and its family, and the core's half of umnest::malloc, whose calls are given a pointer
 * and no arena. Each tries a thread cache first, and leaves the rest to the path under the lock. */
#include "state.h"

#include <errno.h>
#include <umnest/malloc.h>

static um_status allocate_under_lock(um_arena *arena, size_t bytes, size_t alignment,
                                     umi_allocation *allocation) {
    UMI_LOCK_ON_HOST(arena);
    return umi_allocation_create(arena, UMI_PLAIN, bytes, alignment, allocation);
}

/* Zeroing keeps moves away with a use, since the lock would hold up other threads' allocations. */
__attribute__((noinline)) static void *allocate_slowly(um_arena *arena, size_t bytes,
                                                       size_t alignment, bool zeroed) {
    UMI_HOST_USE(use);
    umi_allocation allocation;
    if ((zeroed && umi_use_arena(&use, arena, UMI_NEED_HOST) != UM_OK) ||
        allocate_under_lock(arena, bytes, alignment, &allocation) != UM_OK)
        return NULL;
    umi_zero(allocation.start, zeroed ? bytes : 0);
    return allocation.start;
}

static inline void *allocate(um_arena *arena, size_t bytes, size_t alignment, bool zeroed) {
    void *memory = arena ? umi_cache_allocate(arena->allocator, bytes, alignment, zeroed) : NULL;
    return memory ? memory : allocate_slowly(arena, bytes, alignment, zeroed);
}

static void *allocate_unaligned(um_arena *arena, size_t bytes) {
    return allocate(arena, bytes, 1, false);
}

void *um_malloc_or_(um_arena *arena, size_t bytes, um_malloc_function_ *otherwise) {
    return umi_cache_malloc_or(arena->allocator, bytes, otherwise);
}

void *um_malloc(um_arena *arena, size_t bytes) {
    return arena ? umi_cache_malloc_or(arena->allocator, bytes, allocate_unaligned)
                 : allocate_unaligned(arena, bytes);
}

void *um_calloc(um_arena *arena, size_t count, size_t size) {
    size_t bytes = 0;
    if (umi_bytes(count, size, &bytes) != UM_OK)
        return NULL;
    return allocate(arena, bytes, bytes ? umi_alignment_for(size) : 1, true);
}

void *um_aligned_alloc(um_arena *arena, size_t alignment, size_t bytes) {
    if (alignment == 0 || alignment != umi_lowest_bit(alignment) || alignment > (size_t)1 << 30)
        return UMI_FAIL_NULL(UM_ERROR_ARGUMENT,
                             "an alignment of %zu is not a power of two up to 2^30", alignment);
    return allocate(arena, bytes, alignment, false);
}

__attribute__((noinline)) static um_status free_or_refuse(um_arena *arena, void *pointer) {
    if (arena && pointer && umi_cache_free(arena->allocator, pointer))
        return UM_OK;
    UMI_LOCK_ON_HOST(arena);
    return pointer ? umi_free_pointer(arena, pointer) : UM_OK;
}

um_status um_free(um_arena *arena, void *pointer) {
    return arena ? umi_cache_free_or(arena->allocator, pointer, free_or_refuse)
                 : free_or_refuse(arena, pointer);
}

static um_status reallocate(um_arena *arena, void **pointer, size_t bytes) {
    umi_allocation old;
    UMI_LOCK_ON_HOST(arena);
    UMI_TRY(umi_allocation_require_own(arena, *pointer, &old));
    if (old.role != UMI_PLAIN)
        return UMI_FAIL(UM_ERROR_POINTER,
                        "%p is a row table or a container, which um_realloc cannot "
                        "resize; use um_lists for rows that grow",
                        *pointer);
    UMI_TRY(umi_allocation_resize(arena, &old, bytes, 1, old.bytes));
    *pointer = old.start;
    return UM_OK;
}

void *um_realloc(um_arena *arena, void *pointer, size_t bytes) {
    if (!pointer)
        return um_malloc(arena, bytes);
    return reallocate(arena, &pointer, bytes) == UM_OK ? pointer : NULL;
}

bool um_owner_(const void *pointer, um_arena **arena, size_t *bytes) {
    umi_location location;
    *arena = umi_owner_at(pointer);
    if (bytes)
        *bytes = *arena && umi_locate(pointer, &location) == UM_OK && !location.offset
                     ? location.room
                     : 0;
    return *arena || umi_address_is_stale(pointer);
}

static um_status free_when_possible(um_arena *arena, void *pointer) {
    if (umi_cache_free(arena->allocator, pointer))
        return UM_OK;
    const int saved = errno;
    if (umi_arena_lock_anywhere(arena) == UM_OK) {
        umi_free_when_possible(arena, pointer);
        umi_arena_unlock(arena);
    }
    errno = saved;
    return UM_OK;
}

__attribute__((noinline)) static void pass_on(void *pointer, void (*otherwise)(void *pointer)) {
    if (!umi_address_is_stale(pointer))
        otherwise(pointer);
}

void um_free_or_(void *pointer, void (*otherwise)(void *pointer)) {
    const um_arena *arena = umi_owner_at(pointer);
    if (arena)
        (void)umi_cache_free_or(arena->allocator, pointer, free_when_possible);
    else
        pass_on(pointer, otherwise);
}
