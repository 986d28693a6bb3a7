/* What an arena adds to its allocator: the lock, which allocation owns which, and the words for a
 * pointer that is refused. */
#include "state.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

um_arena *umi_arena_holding(const void *pointer) {
    return umi_owner_at(pointer);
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
    return umi_alloc_find(arena->holdings.allocator, pointer, allocation);
}

bool umi_allocation_at(um_arena *arena, const void *start, umi_role role,
                       umi_allocation *allocation) {
    return umi_allocation_find(arena, start, allocation) && allocation->start == start &&
           allocation->role == role;
}

static um_status refuse_pointer(const um_arena *arena, const void *pointer) {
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
    return umi_allocation_find(arena, pointer, allocation) ? UM_OK : refuse_pointer(arena, pointer);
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

bool umi_arena_has_exports(const um_arena *arena) {
    return arena->holdings.exports > 0;
}

um_status umi_require_unexported(um_arena *arena, const void *pointer) {
    umi_allocation allocation;
    if (umi_arena_has_exports(arena) && umi_allocation_find(arena, pointer, &allocation) &&
        umi_alloc_is_busy(&allocation))
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "%p in arena \"%s\" is exported through DLPack or Arrow, so it cannot be "
                        "freed or resized; release the export first",
                        (void *)allocation.start, arena->home->name);
    return UM_OK;
}

/* Making and resizing */

um_status umi_allocation_create(um_arena *arena, umi_role role, size_t bytes, size_t alignment,
                                umi_allocation *allocation) {
    assert(umi_arena_is_on_host(arena));
    return umi_alloc_take(arena->holdings.allocator, role, bytes, alignment, allocation);
}

um_status umi_allocation_resize(um_arena *arena, umi_allocation *allocation, size_t bytes,
                                size_t alignment, size_t kept) {
    assert(umi_arena_is_on_host(arena));
    umi_allocation owner;
    UMI_TRY(umi_require_unexported(arena, allocation->start));
    UMI_TRY(umi_alloc_resize(arena->holdings.allocator, allocation, bytes, alignment, kept));
    if (umi_roles[allocation->role].tag == UMI_TAG_OWNER &&
        umi_allocation_find(arena, *allocation->tag, &owner))
        *umi_part_of(&owner) = allocation->start;
    return UM_OK;
}

um_status umi_trial_start(um_arena *arena, umi_role role, size_t bytes, size_t alignment,
                          umi_trial *trial) {
    trial->before = umi_allocator_checkpoint(arena->holdings.allocator);
    return umi_allocation_create(arena, role, bytes, alignment, &trial->allocation);
}

void umi_trial_undo(um_arena *arena, const umi_trial *trial) {
    umi_allocation_free(arena, &trial->allocation);
    umi_allocator_rewind(arena->holdings.allocator, &trial->before);
}

static um_status create_pair(um_arena *arena, umi_request *owner, umi_request *part) {
    umi_trial first;
    umi_allocation second;
    UMI_TRY(umi_trial_start(arena, owner->role, owner->bytes, owner->alignment, &first));
    um_status status =
        umi_allocation_create(arena, part->role, part->bytes, part->alignment, &second);
    if (status != UM_OK) {
        umi_trial_undo(arena, &first);
        return status;
    }
    owner->start = first.allocation.start;
    *first.allocation.tag = part->start = second.start;
    if (second.tag)
        *second.tag = owner->start;
    return UM_OK;
}

um_status umi_pair_create(um_arena *arena, umi_request *owner, umi_request *part) {
    UMI_TRY(umi_arena_lock(arena));
    um_status status = create_pair(arena, owner, part);
    umi_arena_unlock(arena);
    return status;
}

void umi_record_attach(um_arena *arena, void **tag, umi_record *record) {
    *tag = record;
    arena->holdings.record_bytes += record->bytes;
}

/* Containers whose structs were swapped */

static void *first_member(const umi_allocation *container) {
    void *pointer = NULL;
    memcpy(&pointer, container->start, sizeof pointer);
    return pointer;
}

static void lead_back(um_arena *arena, const umi_allocation *container) {
    umi_allocation part;
    if (umi_allocation_find(arena, *umi_part_of(container), &part))
        *part.tag = container->start;
}

/* False if the struct points at no contents of this arena, or at those that their owner still
 * points at, as after a copy in one direction. */
static bool follow_swap(um_arena *arena, const umi_allocation *container) {
    assert(umi_roles[container->role].is_container);
    const void *wanted = first_member(container);
    if (wanted == *umi_part_of(container))
        return true;
    umi_allocation part, owner;
    if (!umi_allocation_find(arena, wanted, &part) || part.start != wanted ||
        umi_roles[part.role].tag != UMI_TAG_OWNER ||
        !umi_allocation_at(arena, *part.tag, container->role, &owner) ||
        first_member(&owner) == wanted)
        return false;
    /* If three or more were rotated, the other is put right when its own turn comes. */
    void *given_up = *container->tag;
    *container->tag = *owner.tag;
    *owner.tag = given_up;
    lead_back(arena, container);
    lead_back(arena, &owner);
    assert(*umi_part_of(container) == wanted);
    return true;
}

/* A departure settles what is consulted on the device, unless that would fetch its page. Then the
 * first call that needs the container does. */
static void settle_on_device(um_arena *arena, const umi_allocation *container) {
    umi_record *record = *container->tag;
    if (!arena->home->pages_stay || record->settled_after == arena->departures)
        return;
    (void)follow_swap(arena, container);
    record = *container->tag; /* a swap has brought another */
    record->settled_after = arena->departures;
}

um_status umi_container_settle(um_arena *arena, const umi_allocation *container) {
    if (!umi_arena_is_on_host(arena)) {
        settle_on_device(arena, container);
        return UM_OK;
    }
    if (follow_swap(arena, container))
        return UM_OK;
    const um_arena *holder = umi_arena_holding(first_member(container));
    if (holder && holder != arena)
        return UMI_FAIL(UM_ERROR_POINTER,
                        "%p has its contents in another arena, \"%s\"; swap the structs back, and "
                        "between arenas swap the pointers to them",
                        (void *)container->start, holder->home->name);
    return UMI_FAIL(UM_ERROR_POINTER,
                    "%p points at contents that it does not own; the structs of two containers may "
                    "be swapped, but not copied or overwritten",
                    (void *)container->start);
}

static bool is_consulted_on_device(umi_role role) {
    return role == UMI_MAP || role == UMI_HEAP;
}

static um_status settle_if_possible(void *arena, const umi_allocation *container) {
    (void)follow_swap(arena, container);
    return UM_OK;
}

void umi_containers_settle(um_arena *arena) {
    (void)umi_alloc_each(arena->holdings.allocator, is_consulted_on_device, settle_if_possible,
                         arena);
}

/* Freeing */

static bool has_record(umi_role role) {
    return umi_roles[role].tag == UMI_TAG_RECORD;
}

static umi_record *record_of(const umi_allocation *allocation) {
    return has_record(allocation->role) ? *allocation->tag : NULL;
}

static bool find_part(um_arena *arena, const umi_allocation *owner, umi_allocation *part) {
    return (record_of(owner) || umi_roles[owner->role].tag == UMI_TAG_PART) &&
           umi_allocation_find(arena, *umi_part_of(owner), part);
}

static um_status free_record(void *arena, const umi_allocation *allocation) {
    umi_record *record = record_of(allocation);
    if (!record)
        return UM_OK;
    ((um_arena *)arena)->holdings.record_bytes -= record->bytes;
    if (record->free_memory)
        record->free_memory(record);
    free(record);
    return UM_OK;
}

bool umi_allocation_free(um_arena *arena, const umi_allocation *allocation) {
    const umi_record *record = record_of(allocation);
    umi_allocation part;
    if (record && record->free_allocations)
        record->free_allocations(arena, allocation);
    if (find_part(arena, allocation, &part))
        umi_alloc_release(arena->holdings.allocator, &part);
    (void)free_record(arena, allocation);
    /* Calls that take no lock, such as a push or um_map_find, then see that it is gone. */
    if (umi_roles[allocation->role].is_container)
        memset(allocation->start, 0, allocation->bytes);
    return umi_alloc_release(arena->holdings.allocator, allocation);
}

void umi_allocation_free_at(um_arena *arena, const void *start, umi_role role) {
    umi_allocation allocation;
    if (umi_allocation_at(arena, start, role, &allocation))
        umi_allocation_free(arena, &allocation);
}

um_status umi_free_pointer(um_arena *arena, void *pointer) {
    umi_allocation allocation, part;
    UMI_TRY(umi_allocation_require_own(arena, pointer, &allocation));
    if (umi_roles[allocation.role].is_container)
        UMI_TRY(umi_container_settle(arena, &allocation));
    if (umi_arena_has_exports(arena)) {
        const umi_record *record = record_of(&allocation);
        UMI_TRY(umi_require_unexported(arena, pointer));
        if (find_part(arena, &allocation, &part))
            UMI_TRY(umi_require_unexported(arena, part.start));
        if (record && record->require_unexported)
            UMI_TRY(record->require_unexported(arena, &allocation));
    }
    return umi_allocation_free(arena, &allocation) ? UM_OK : refuse_pointer(arena, pointer);
}

/* Without host memory to note a free on the device, the allocation lasts as long as its arena. */
void umi_free_when_possible(um_arena *arena, void *pointer) {
    umi_allocation allocation;
    if (umi_allocation_at(arena, pointer, UMI_PLAIN, &allocation) && umi_alloc_is_busy(&allocation))
        umi_alloc_put_off_release(&allocation);
    else if (!umi_arena_is_on_host(arena))
        (void)UMI_APPEND(&arena->holdings.late_frees, pointer);
    else if (umi_free_pointer(arena, pointer) != UM_OK && arena->strict) {
        fprintf(stderr, "umnest: a wrong free: %s.\n", um_error());
        abort();
    }
}

void umi_late_frees_run(um_arena *arena) {
    umi_holdings *holdings = &arena->holdings;
    assert(umi_arena_is_on_host(arena));
    while (holdings->late_frees.count)
        umi_free_when_possible(arena, holdings->late_frees.items[--holdings->late_frees.count]);
}

static um_status let_go(void *unused, const umi_allocation *allocation) {
    umi_record *record = record_of(allocation);
    if (record && record->let_go)
        record->let_go(record);
    (void)unused;
    return UM_OK;
}

void umi_records_let_go(um_arena *arena) {
    (void)umi_alloc_each(arena->holdings.allocator, has_record, let_go, NULL);
}

void umi_allocations_clear(um_arena *arena) {
    static _Atomic uint64_t generations;
    umi_holdings *holdings = &arena->holdings;
    assert(holdings->exports == 0);
    umi_records_let_go(arena);
    (void)umi_alloc_each(holdings->allocator, has_record, free_record, arena);
    umi_allocator_clear(holdings->allocator, arena->serves_malloc);
    assert(holdings->record_bytes == 0);
    holdings->late_frees.count = 0;
    holdings->generation = ++generations;
    umi_publish_generation(arena);
}

/* Verifying */

static bool has_kin(umi_role role) {
    return umi_roles[role].tag == UMI_TAG_OWNER || umi_roles[role].tag == UMI_TAG_PART;
}

static um_status verify_tag(void *arena, const umi_allocation *allocation) {
    umi_allocation other;
    UMI_RULE(umi_allocation_find(arena, *allocation->tag, &other) &&
             other.start == *allocation->tag);
    if (umi_roles[allocation->role].tag == UMI_TAG_OWNER)
        UMI_RULE(other.tag && *umi_part_of(&other) == allocation->start);
    return UM_OK;
}

um_status umi_arena_verify(um_arena *arena) {
    UMI_TRY(umi_arena_lock_anywhere(arena));
    um_status status = umi_allocator_verify(arena->holdings.allocator);
    if (status == UM_OK)
        status = umi_alloc_each(arena->holdings.allocator, has_kin, verify_tag, arena);
    umi_arena_unlock(arena);
    return status;
}
