/* The lent allocations of an arena are a tree, ordered by address. Their spans count them too, so
 * that a lane knows when to leave a free to the path that consults the tree. */
#include "arena/loans.h"

#include "arena/owners.h"
#include "arena/runs.h"

#include <search.h>
#include <stdlib.h>

typedef struct loan {
    const void *start;
    umi_span *span;
    size_t count;
} loan;

static int compare(const void *a, const void *b) {
    uintptr_t left = (uintptr_t)((const loan *)a)->start,
              right = (uintptr_t)((const loan *)b)->start;
    return (left > right) - (left < right);
}

static loan *find(um_arena *arena, const void *start) {
    loan **found =
        arena->loan_count ? tfind(&(loan){.start = start}, &arena->loans, compare) : NULL;
    return found ? *found : NULL;
}

static void count_in_span(umi_span *span, int allocations) {
    umi_lane_lock(span->lane);
    span->lent_allocations = (uint16_t)(span->lent_allocations + allocations);
    umi_lane_unlock(span->lane);
}

static um_status lend(um_arena *arena, const char *pointer, size_t bytes, void **allocation_start) {
    umi_allocation allocation;
    UMI_TRY(umi_allocation_require_range(arena, pointer, bytes, &allocation));
    loan *lent = find(arena, allocation.start);
    if (!lent) {
        lent = malloc(sizeof *lent);
        if (lent)
            *lent = (loan){allocation.start, allocation.span, 0};
        if (!lent || !tsearch(lent, &arena->loans, compare)) {
            free(lent);
            return UMI_FAIL_HOST_MEMORY();
        }
        count_in_span(allocation.span, 1);
    }
    lent->count++;
    arena->loan_count++;
    umi_arena_pin(arena);
    *allocation_start = allocation.start;
    return UM_OK;
}

/* The borrower's kernels run on streams of its own, and may write. */
static um_status ready_for_any_stream(um_arena *arena) {
    umi_gpu_scope scope;
    UMI_TRY(umi_gpu_open(arena->home.device, &scope));
    um_status status = arena->kind->has_gpu ? umi_journey_await(arena) : UM_OK;
    umi_gpu_close(&scope);
    arena->journey.several_streams = true;
    umi_journey_note_write(&arena->journey);
    return status;
}

um_status umi_allocation_lend(um_arena *arena, const void *pointer, size_t bytes,
                              void **allocation_start) {
    if (arena->on_device)
        UMI_TRY(ready_for_any_stream(arena));
    pthread_mutex_lock(&arena->lock);
    um_status status = lend(arena, pointer, bytes, allocation_start);
    pthread_mutex_unlock(&arena->lock);
    return status;
}

void umi_allocation_take_back(um_arena *arena, void *allocation_start) {
    pthread_mutex_lock(&arena->lock);
    loan *lent = find(arena, allocation_start);
    assert(lent && lent->count > 0);
    arena->loan_count--;
    if (--lent->count == 0) {
        count_in_span(lent->span, -1);
        tdelete(lent, &arena->loans, compare);
        free(lent);
    }
    pthread_mutex_unlock(&arena->lock);
    umi_arena_unpin(arena);
}

um_status umi_require_unlent(um_arena *arena, const void *allocation_start) {
    if (find(arena, allocation_start))
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "%p in arena \"%s\" is exported through DLPack or Arrow, so it cannot be "
                        "freed or resized; release the export first",
                        allocation_start, arena->name);
    return UM_OK;
}

um_status umi_loans_permit_free(um_arena *arena, const umi_allocation *allocation) {
    if (arena->loan_count == 0)
        return UM_OK;
    UMI_TRY(umi_require_unlent(arena, allocation->start));
    umi_link_kind link = umi_link_of(allocation->role);
    if (link != UMI_LINKS_PART && link != UMI_LINKS_RECORD)
        return UM_OK;
    /* After a swap of structs, the free takes what the struct points at. */
    umi_errors_mute();
    if (umi_role_traits_of(allocation->role)->is_container)
        (void)umi_container_settle(arena, allocation);
    umi_errors_unmute();
    UMI_TRY(umi_require_unlent(arena, *umi_contents_of(allocation)));
    umi_record *record = link == UMI_LINKS_RECORD ? *allocation->link : NULL;
    return record && record->require_unlent ? record->require_unlent(arena, record) : UM_OK;
}

um_status umi_loans_permit_move(um_arena *arena) {
    pthread_mutex_lock(&arena->lock);
    size_t count = arena->loan_count;
    pthread_mutex_unlock(&arena->lock);
    if (count)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "arena \"%s\" has arrays exported through DLPack or Arrow (%zu), which a "
                        "move or a reset would break; release them first",
                        arena->name, count);
    return UM_OK;
}
