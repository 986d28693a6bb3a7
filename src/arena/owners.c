/* Follows swapped container structs: see owners.h. */
#include "arena/owners.h"

#include "arena/runs.h"

#include <assert.h>
#include <string.h>

static void *first_member(const umi_allocation *container) {
    void *pointer = NULL;
    memcpy(&pointer, container->start, sizeof pointer);
    return pointer;
}

static void link_back(um_arena *arena, const umi_allocation *container) {
    umi_allocation contents;
    if (umi_allocation_find(arena, *umi_contents_of(container), &contents))
        *contents.link = container->start;
}

/* False if the struct points at no contents of this arena, or at those that their owner still
 * points at, as after a copy in one direction. */
static bool follow_swap(um_arena *arena, const umi_allocation *container) {
    assert(umi_role_traits_of(container->role)->is_container);
    const void *wanted = first_member(container);
    if (wanted == *umi_contents_of(container))
        return true;
    umi_allocation contents, owner;
    if (!umi_allocation_find(arena, wanted, &contents) || contents.start != wanted ||
        umi_link_of(contents.role) != UMI_LINKS_OWNER ||
        !umi_allocation_find(arena, *contents.link, &owner) || owner.role != container->role ||
        first_member(&owner) == wanted)
        return false;
    /* If three or more were rotated, the other is put right when its own turn comes. */
    void *given_up = *container->link;
    *container->link = *owner.link;
    *owner.link = given_up;
    link_back(arena, container);
    link_back(arena, &owner);
    assert(*umi_contents_of(container) == wanted);
    return true;
}

um_status umi_container_settle(um_arena *arena, const umi_allocation *container) {
    if (follow_swap(arena, container))
        return UM_OK;
    const um_arena *holder = umi_arena_holding(first_member(container));
    if (holder && holder != arena)
        return UMI_FAIL(UM_ERROR_POINTER,
                        "%p has its contents in another arena, \"%s\"; swap the structs back, and "
                        "between arenas swap the pointers to them",
                        (void *)container->start, holder->name);
    return UMI_FAIL(UM_ERROR_POINTER,
                    "%p points at contents that it does not own; the structs of two containers may "
                    "be swapped, but not copied or overwritten",
                    (void *)container->start);
}

um_status umi_container_retire(um_arena *arena, const umi_allocation *container) {
    UMI_TRY(umi_container_settle(arena, container));
    umi_known_remove(arena, container->start, container->role);
    return UM_OK;
}

static void follow_swaps_in(um_arena *arena, const umi_span *run) {
    umi_allocation container;
    for (size_t at = 0; at < run->used; at += run->slot_bytes)
        if (umi_allocation_find(arena, run->start + at, &container))
            (void)follow_swap(arena, &container);
}

void umi_containers_depart(um_arena *arena) {
    for (size_t i = 0; i < arena->index.count; i++)
        for (umi_span *span = arena->index.slabs[i]->owners[0]; span; span = umi_span_after(span))
            if (span->role == UMI_MAP || span->role == UMI_HEAP)
                follow_swaps_in(arena, span);
}
