/* Finding a container in its arena, and growing what it holds. */
#include "containers/storage.h"

#include <assert.h>
#include <stdlib.h>

um_status umi_check_element_size(size_t element_size) {
    if (element_size == 0)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "the element size is 0; pass sizeof the element");
    return umi_bytes(1, element_size, &element_size);
}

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
                        container, umi_role_traits_of(allocation->role)->name);
    UMI_TRY(umi_container_settle(arena, allocation));
    umi_known_add(arena, container, role);
    return UM_OK;
}

um_status umi_container_lock(um_arena *arena, const void *container, umi_role role,
                             umi_allocation *contents, umi_record **record) {
    umi_allocation allocation;
    UMI_TRY(umi_arena_lock(arena));
    um_status status = find(arena, container, role, &allocation);
    if (status == UM_OK && contents)
        status = umi_allocation_require(arena, *umi_contents_of(&allocation), contents);
    if (status != UM_OK)
        umi_arena_unlock(arena);
    else if (record)
        *record = *allocation.link;
    return status;
}

um_status umi_container_look_up(um_arena *arena, const void *container, umi_role role) {
    UMI_TRY(umi_container_lock(arena, container, role, NULL, NULL));
    umi_arena_unlock(arena);
    return UM_OK;
}

um_status umi_container_start(um_arena *arena, umi_role role, size_t bytes, size_t record_bytes,
                              umi_allocation *allocation) {
    UMI_TRY(umi_arena_lock(arena));
    umi_record *record = malloc(record_bytes);
    um_status status =
        record ? umi_allocation_create(arena, role, bytes, 1, allocation) : UMI_FAIL_HOST_MEMORY();
    if (status == UM_OK) {
        *allocation->link = record;
    } else {
        free(record);
        umi_arena_unlock(arena);
    }
    return status;
}

void *umi_container_finish(um_arena *arena, const umi_allocation *allocation, um_status status) {
    if (status != UM_OK)
        umi_allocation_free(arena, allocation);
    umi_arena_unlock(arena);
    return status == UM_OK ? allocation->start : NULL;
}

void *umi_container_of(um_arena *arena, const umi_record *record) {
    umi_allocation contents;
    return umi_allocation_find(arena, record->part, &contents) ? *contents.link : NULL;
}

void umi_contents_moved(um_arena *arena, const umi_allocation *contents) {
    umi_allocation owner;
    if (umi_allocation_find(arena, *contents->link, &owner))
        *umi_contents_of(&owner) = contents->start;
}

static um_status try_capacity(um_arena *arena, umi_allocation *allocation,
                              const umi_growth *growth) {
    size_t size = growth->element_size, bytes = 0;
    UMI_TRY(umi_bytes(growth->capacity, size, &bytes));
    if (allocation->start)
        return umi_allocation_reallocate(arena, allocation, bytes, umi_alignment_for(size),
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
