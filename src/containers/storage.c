/* Finding a container in its arena, and growing what it holds. */
#include "containers/storage.h"

#include <assert.h>
#include <stdlib.h>

um_status umi_check_element_size(size_t element_size) {
    if (element_size == 0)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "the element size is 0; pass sizeof the element");
    return umi_bytes(1, element_size, &element_size);
}

static um_status find(um_arena *arena, const void *container, umi_role role, umi_block *block) {
    if (!container)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "the container is NULL; check that its creation succeeded");
    UMI_TRY(umi_block_require(arena, container, block));
    if (block->role != role || block->start != container)
        return UMI_FAIL(UM_ERROR_POINTER,
                        "%p is not a container of this sort, but lies in %s; pass what its create "
                        "call returned, until it is freed",
                        container, umi_role_traits_of(block->role)->name);
    UMI_TRY(umi_container_settle(arena, block));
    umi_known_add(arena, container, role);
    return UM_OK;
}

um_status umi_container_lock(um_arena *arena, const void *container, umi_role role,
                             umi_block *contents, umi_record **record) {
    umi_block block;
    UMI_TRY(umi_arena_lock(arena));
    um_status status = find(arena, container, role, &block);
    if (status == UM_OK && contents)
        status = umi_block_require(arena, *umi_contents_of(&block), contents);
    if (status != UM_OK)
        umi_arena_unlock(arena);
    else if (record)
        *record = *block.link;
    return status;
}

um_status umi_container_look_up(um_arena *arena, const void *container, umi_role role) {
    UMI_TRY(umi_container_lock(arena, container, role, NULL, NULL));
    umi_arena_unlock(arena);
    return UM_OK;
}

um_status umi_container_start(um_arena *arena, umi_role role, size_t bytes, size_t record_bytes,
                              umi_block *block) {
    UMI_TRY(umi_arena_lock(arena));
    umi_record *record = malloc(record_bytes);
    um_status status =
        record ? umi_block_create(arena, role, bytes, 1, block) : UMI_FAIL_HOST_MEMORY();
    if (status == UM_OK) {
        *block->link = record;
    } else {
        free(record);
        umi_arena_unlock(arena);
    }
    return status;
}

void *umi_container_finish(um_arena *arena, const umi_block *block, um_status status) {
    if (status != UM_OK)
        umi_block_free(arena, block);
    umi_arena_unlock(arena);
    return status == UM_OK ? block->start : NULL;
}

void *umi_container_of(um_arena *arena, const umi_record *record) {
    umi_block contents;
    return umi_block_find(arena, record->part, &contents) ? *contents.link : NULL;
}

void umi_contents_moved(um_arena *arena, const umi_block *contents) {
    umi_block owner;
    if (umi_block_find(arena, *contents->link, &owner))
        *umi_contents_of(&owner) = contents->start;
}

static um_status try_capacity(um_arena *arena, umi_block *block, const umi_growth *growth) {
    size_t size = growth->element_size, bytes = 0;
    UMI_TRY(umi_bytes(growth->capacity, size, &bytes));
    if (block->start)
        return umi_block_reallocate(arena, block, bytes, umi_alignment_for(size),
                                    growth->kept * size);
    return umi_block_create(arena, block->role, bytes, umi_alignment_for(size), block);
}

/* Halving the spare room finds at least half of what is to be had. So a container that nears the
 * end of memory still grows only a few more times. */
um_status umi_storage_grow(um_arena *arena, umi_block *block, umi_growth *growth) {
    assert(growth->capacity >= growth->needed);
    while (growth->capacity > growth->needed) {
        umi_errors_mute();
        um_status status = try_capacity(arena, block, growth);
        umi_errors_unmute();
        if (status == UM_OK)
            return UM_OK;
        size_t spare = status == UM_ERROR_MEMORY ? (growth->capacity - growth->needed) / 2 : 0;
        growth->capacity = growth->needed + spare;
    }
    return try_capacity(arena, block, growth);
}
