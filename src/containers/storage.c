/* Finding a container in its arena, and growing what it holds. */
#include "storage.h"

#include <assert.h>

um_status umi_container_find(um_arena *arena, const void *container, umi_role role,
                             umi_allocation *contents) {
    umi_allocation own;
    if (!container)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "the container is NULL; check that its creation succeeded");
    UMI_TRY(umi_allocation_require(arena, container, &own));
    if (own.role != role || own.start != container)
        return UMI_FAIL(UM_ERROR_POINTER,
                        "%p is not a container of this sort, but lies in %s; pass what its create "
                        "call returned, until it is freed",
                        container, umi_roles[own.role].name);
    return umi_container_claim(arena, &own, contents);
}

um_status umi_container_check(um_arena *arena, const void *container, size_t size, umi_role role) {
    umi_allocation contents;
    if (umi_has_mark(arena, container, size, role))
        return UM_OK;
    UMI_LOCK_ON_HOST(arena);
    return umi_container_find(arena, container, role, &contents);
}

void *umi_container_start(um_arena *arena, umi_role role, size_t size, umi_trial *trial) {
    if (umi_arena_lock(arena) != UM_OK)
        return NULL;
    if (umi_trial_start(arena, role, size + sizeof(uint64_t), 1, trial) != UM_OK) {
        umi_arena_unlock(arena);
        return NULL;
    }
    char *start = trial->allocation.start;
    *(uint64_t *)(start + size) = umi_mark_for(umi_arena_generation(arena, start), start, role);
    return start;
}

void *umi_container_finish(um_arena *arena, const umi_trial *trial, um_status status) {
    if (status == UM_OK)
        status = umi_container_claim(arena, &trial->allocation, &(umi_allocation){0});
    if (status != UM_OK)
        umi_trial_undo(arena, trial);
    umi_arena_unlock(arena);
    return status == UM_OK ? trial->allocation.start : NULL;
}

um_status umi_report_misuse(size_t *refused, const char *mistake) {
    if (!(*refused & UM_MISUSED_))
        return UM_OK;
    *refused &= ~UM_MISUSED_;
    return UMI_FAIL(UM_ERROR_ARGUMENT,
                    "a kernel's call on this container did nothing, since it gave %s; correct the "
                    "kernel, as more room would not help",
                    mistake);
}

static um_status try_capacity(um_arena *arena, umi_allocation *allocation,
                              const umi_growth *growth) {
    size_t size = growth->element_size, bytes = 0;
    UMI_TRY(umi_bytes(growth->capacity, size, &bytes));
    if (allocation->start)
        return umi_allocation_resize(arena, allocation, bytes, umi_alignment_for(size),
                                     growth->kept * size);
    return umi_allocation_create(arena, allocation->role, bytes, umi_alignment_for(size),
                                 allocation);
}

/* Halving the spare room finds at least half of what is to be had. So a container that nears the
 * end of memory still grows only a few more times. */
um_status umi_storage_grow(um_arena *arena, umi_allocation *allocation, umi_growth *growth) {
    assert(growth->capacity >= growth->needed);
    while (growth->capacity > growth->needed) {
        const um_status status = UMI_QUIETLY(try_capacity(arena, allocation, growth));
        if (status == UM_OK)
            return UM_OK;
        size_t spare = status == UM_ERROR_MEMORY ? (growth->capacity - growth->needed) / 2 : 0;
        growth->capacity = growth->needed + spare;
    }
    return try_capacity(arena, allocation, growth);
}
