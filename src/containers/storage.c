/* Finding a container in its arena, and growing what it holds. */
#include "storage.h"

#include <assert.h>
#include <stdlib.h>

static um_status find(um_arena *arena, const void *container, umi_role role,
                      umi_allocation *allocation) {
    if (!container)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "the container is NULL; check that its creation succeeded");
    UMI_TRY(umi_allocation_require(arena, container, allocation));
    if (allocation->role != role || allocation->start != container)
        return UMI_FAIL(UM_ERROR_POINTER,
                        "%p is not a container of this sort, but lies in %s; pass what its create "
                        "call returned, until it is freed",
                        container, umi_roles[allocation->role].name);
    UMI_TRY(umi_container_settle(arena, allocation));
    const uint64_t mark = umi_mark_for(umi_arena_generation(arena, container), container, role);
    memcpy(allocation->start + allocation->bytes - sizeof mark, &mark, sizeof mark);
    return UM_OK;
}

um_status umi_container_lock(um_arena *arena, const void *container, umi_role role,
                             umi_allocation *contents, umi_record **record) {
    umi_allocation allocation;
    UMI_TRY(umi_arena_lock(arena));
    um_status status = find(arena, container, role, &allocation);
    if (status == UM_OK && contents)
        status = umi_allocation_require(arena, *umi_part_of(&allocation), contents);
    if (status != UM_OK)
        umi_arena_unlock(arena);
    else if (record)
        *record = *allocation.tag;
    return status;
}

um_status umi_container_check(um_arena *arena, const void *container, size_t size, umi_role role) {
    if (umi_has_mark(arena, container, size, role))
        return UM_OK;
    UMI_TRY(umi_container_lock(arena, container, role, NULL, NULL));
    umi_arena_unlock(arena);
    return UM_OK;
}

um_status umi_container_start(um_arena *arena, umi_role role, size_t bytes, size_t record_bytes,
                              umi_trial *trial) {
    UMI_TRY(umi_arena_lock(arena));
    umi_record *record = calloc(1, record_bytes);
    um_status status =
        record ? umi_trial_start(arena, role, bytes, 1, trial) : UMI_FAIL_HOST_MEMORY();
    if (status == UM_OK) {
        umi_record_attach(arena, trial->allocation.tag, record);
    } else {
        free(record);
        umi_arena_unlock(arena);
    }
    return status;
}

void *umi_container_finish(um_arena *arena, const umi_trial *trial, um_status status) {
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
        umi_errors_mute();
        um_status status = try_capacity(arena, allocation, growth);
        umi_errors_unmute();
        if (status == UM_OK)
            return UM_OK;
        size_t spare = status == UM_ERROR_MEMORY ? (growth->capacity - growth->needed) / 2 : 0;
        growth->capacity = growth->needed + spare;
    }
    return try_capacity(arena, allocation, growth);
}
