/* Makes and frees clones. */
#include "record.h"

#include <assert.h>
#include <stdlib.h>

static um_status find(um_arena *arena, const void *root, umi_allocation *allocation,
                      umi_clone **clone) {
    UMI_TRY(umi_allocation_require(arena, root, allocation));
    *clone = allocation->role == UMI_CLONE ? *allocation->tag : NULL;
    if (!*clone || (*clone)->cloned_root != root)
        return UMI_FAIL(UM_ERROR_POINTER,
                        "%p is not the root of a clone; pass what um_clone returned", root);
    return UM_OK;
}

um_status umi_clone_with_origins(um_arena *arena, const void *root, umi_clone **clone) {
    umi_allocation allocation;
    umi_clone *found = NULL;
    UMI_TRY(find(arena, root, &allocation, &found));
    if (!found->origins.piece_count)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "the clone at %p is one-way, so it keeps no record of its originals; make "
                        "it without options.one_way",
                        root);
    *clone = found;
    return UM_OK;
}

/* ---- Borrowing ----
 *
 * A borrower holds its lender, and pins the lender's arena if that is another. Arenas may borrow
 * from each other in a ring, but clones cannot. So an arena that is destroyed lets go of its clones
 * at once, and each stops borrowing when its own last borrower does. */

/* Every search for an original goes down the chain. */
enum { MOST_LENDERS = 64 };

static um_status start_borrowing(umi_clone *borrower, const void *root) {
    umi_location location;
    UMI_TRY(umi_locate(root, &location));
    um_arena *arena = location.arena;
    if (!arena)
        return UMI_FAIL(UM_ERROR_POINTER, "%p is in no arena; pass what um_clone returned", root);
    int device = um_arena_device(borrower->arena);
    if (device >= 0 && location.device != device && (location.device < 0 || location.device_only))
        return UMI_FAIL(UM_ERROR_POINTER,
                        "device %d cannot reach arena \"%s\"; clone the table into one that it can",
                        device, umi_arena_name(arena));
    UMI_TRY(umi_arena_lock_anywhere(arena));
    umi_clone *lender = NULL;
    um_status status = umi_clone_with_origins(arena, root, &lender);
    if (status == UM_OK && lender->lenders == MOST_LENDERS)
        status = UMI_FAIL(UM_ERROR_ARGUMENT,
                          "it already ends a chain of %d borrowers; clone without borrowing, and "
                          "start a new chain from there",
                          MOST_LENDERS);
    if (status == UM_OK) {
        lender->holders++;
        borrower->lender = lender;
        borrower->lenders = lender->lenders + 1;
        borrower->origins.lender = &borrower->lender->origins;
        /* Within one arena, a reset or a destroy ends both clones at once. */
        if (arena != borrower->arena)
            umi_arena_pin(arena);
    }
    umi_arena_unlock(arena);
    return status;
}

static void let_go(umi_record *record) {
    umi_clone *clone = (umi_clone *)record;
    um_arena *pinned = NULL; /* what keeps `clone` alive, once that is in another arena */
    if (clone->is_let_go)
        return;
    clone->is_let_go = true;
    while (--clone->holders == 0 && clone->lender) {
        umi_clone *lender = clone->lender;
        if (lender->arena != clone->arena) {
            if (pinned)
                umi_arena_unpin(pinned);
            pinned = lender->arena;
        }
        clone = lender;
    }
    if (pinned)
        umi_arena_unpin(pinned);
}

/* ---- A clone's allocation ---- */

static void free_memory(umi_record *record) {
    umi_clone *clone = (umi_clone *)record;
    let_go(record);
    UMI_FREE_ITEMS(&clone->origins.sites, items);
    if (clone->transcript) {
        UMI_FREE_ITEMS(&clone->transcript->before, items);
        UMI_FREE_ITEMS(&clone->transcript->shapes, items);
        UMI_FREE_ITEMS(&clone->transcript->unshared, items);
        free(clone->transcript);
    }
    UMI_FREE_ITEMS(&clone->cells, items);
    UMI_FREE_ITEMS(&clone->sorted_cells, items);
    UMI_FREE_ITEMS(&clone->context_cells, items);
    UMI_FREE_ITEMS(&clone->tenures, items);
    UMI_FREE_ITEMS(&clone->objects, items);
    UMI_FREE_ITEMS(&clone->lengths, items);
}

static um_status reserve(umi_clone *clone, size_t bytes, size_t alignment, umi_trial *trial) {
    UMI_TRY(umi_arena_lock(clone->arena));
    um_status status = umi_trial_start(clone->arena, UMI_CLONE, bytes, alignment, trial);
    umi_arena_unlock(clone->arena);
    clone->origins.base = status == UM_OK ? trial->allocation.start : NULL;
    clone->origins.bytes = bytes;
    return status;
}

/* `status` says how filling the reserved bytes went, and is returned. On success the arena owns the
 * record, and otherwise it takes the bytes back. */
static um_status conclude(umi_clone *clone, const umi_trial *trial, um_status status) {
    umi_record *record = &clone->origins.record;
    *record = (umi_record){.let_go = let_go, .free_memory = free_memory, .bytes = sizeof *clone};
    if (clone->transcript) {
        record->permit = umi_clone_permit;
        record->bytes += sizeof *clone->transcript + clone->cells.count +
                         clone->sorted_cells.count + clone->context_cells.count +
                         clone->transcript->unshared.count * sizeof(umi_unshared) +
                         clone->tenures.count * sizeof(umi_tenure);
    }
    (void)umi_arena_lock_anywhere(clone->arena);
    if (status == UM_OK)
        umi_record_attach(clone->arena, trial->allocation.tag, record);
    else
        umi_trial_undo(clone->arena, trial);
    umi_arena_unlock(clone->arena);
    return status;
}

um_status umi_clone_from_bytes(um_arena *arena, size_t bytes, size_t alignment, size_t root_offset,
                               um_status (*write)(void *job, char *base), void *job) {
    assert(root_offset <= bytes);
    umi_clone *clone = calloc(1, sizeof *clone);
    if (!clone)
        return UMI_FAIL_HOST_MEMORY();
    clone->arena = arena;
    clone->holders = 1;
    umi_trial trial;
    um_status status = reserve(clone, bytes, alignment, &trial);
    if (status == UM_OK) {
        clone->cloned_root = clone->origins.base + root_offset;
        status = conclude(clone, &trial, write(job, clone->origins.base));
    }
    if (status != UM_OK)
        free(clone);
    return status; /* NOLINT(clang-analyzer-unix.Malloc): the arena owns the record */
}

/* ---- Cloning ---- */

/* A lender knows its originals by address, and an arena may have given that to something else. */
static um_status refuse_outdated_loans(const umi_graph *graph, const umi_clone *lender) {
    for (size_t i = 1; lender->tenures.count && i < graph->targets.count; i++) {
        const umi_target *target = &graph->targets.items[i];
        if (target->role != UMI_TARGET_BORROWED ||
            target->borrowed - (uintptr_t)lender->origins.base >= lender->origins.bytes)
            continue;
        const umi_tenure *tenure = umi_tenure_at(lender, target->start);
        if (tenure && umi_tenure_has_ended(tenure, target->start))
            return umi_fail_at(graph, target->field, UM_ERROR_POINTER,
                               "lies where the borrowed clone had an original, whose arena was "
                               "since reset, trimmed or destroyed; clone the table again");
    }
    return UM_OK;
}

/* `clone` is NULL if only the size is wanted. */
static um_status plan(umi_use *use, const umi_root *root, umi_clone *clone, umi_layout *layout) {
    UMI_TRY(umi_walk(use, root, &layout->graph));
    UMI_TRY(umi_audit(&layout->graph, UMI_AUDIT_FOR_KERNELS));
    for (const umi_clone *lender = clone ? clone->lender : NULL; lender; lender = lender->lender)
        UMI_TRY(refuse_outdated_loans(&layout->graph, lender));
    if (clone && !layout->one_way)
        UMI_TRY(umi_start_transcript(&layout->graph, clone));
    UMI_TRY(umi_join(layout));
    return umi_lay_out(layout);
}

um_status um_clone_bytes(const void *root, size_t count, size_t size, um_shape *shape,
                         const void *context, size_t *bytes) {
    if (!bytes)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "bytes is NULL; pass where the answer should go");
    umi_use use = {0};
    umi_layout layout = {0};
    um_status status = plan(&use, &(umi_root){root, count, size, shape, context}, NULL, &layout);
    if (status == UM_OK)
        *bytes = layout.bytes;
    umi_layout_free(&layout);
    return umi_use_end(&use, status);
}

static um_status blame_largest_target(const umi_layout *layout, um_status status) {
    const umi_graph *graph = &layout->graph;
    const umi_target *largest = graph->targets.items;
    for (const umi_target *target = largest; target < graph->targets.items + graph->targets.count;
         target++)
        if (target->bytes > largest->bytes && target->role != UMI_TARGET_BORROWED)
            largest = target;
    return umi_fail_at(graph, largest->field, status,
                       "takes %zu of the clone's %zu bytes, which cannot be had: %s",
                       largest->bytes, layout->bytes, um_error());
}

static um_status build(umi_clone *clone, umi_layout *layout) {
    const umi_target *root = &layout->graph.targets.items[0];
    umi_trial trial;
    um_status status = reserve(clone, layout->bytes, layout->alignment, &trial);
    if (status != UM_OK)
        return blame_largest_target(layout, status);
    clone->cloned_root = clone->origins.base + umi_offset_in(layout, root, root->start);
    umi_fill(layout, clone->origins.base, (uintptr_t)clone->origins.base);
    return conclude(clone, &trial, layout->one_way ? UM_OK : umi_write_origins(layout, clone));
}

static um_status make(umi_use *use, umi_clone *clone, const umi_root *root,
                      const um_clone_options *options) {
    um_status status = options->borrow ? start_borrowing(clone, options->borrow) : UM_OK;
    if (status != UM_OK)
        return UMI_FAIL(status, "options.borrow cannot be used: %s", um_error());
    const bool one_way = options->one_way != 0;
    umi_layout layout = {.graph = {.lists_objects = umi_arena_is_strict(clone->arena),
                                   .lists_children = one_way,
                                   .parallel = clone->parallel,
                                   .lender = clone->origins.lender},
                         .one_way = one_way};
    umi_trace_begin("walk", umi_arena_name(clone->arena), root->count * root->size);
    status = plan(use, root, clone, &layout);
    umi_trace_end();
    umi_trace_begin("clone", umi_arena_name(clone->arena), layout.bytes);
    if (status == UM_OK)
        status = build(clone, &layout);
    umi_layout_free(&layout);
    umi_trace_end();
    if (status != UM_OK)
        free_memory(&clone->origins.record);
    return status;
}

void *um_clone_with(um_arena *arena, const void *root, size_t count, size_t size, um_shape *shape,
                    const void *context, const um_clone_options *options) {
    um_clone_options complete = {0};
    if (umi_read_options(options, "um_clone_options", &complete, sizeof complete) != UM_OK)
        return NULL;
    umi_use use = {0};
    umi_clone *clone = NULL;
    um_status status = umi_use_arena(&use, arena, UMI_NEED_HOST);
    if (status == UM_OK && !(clone = calloc(1, sizeof *clone)))
        status = UMI_FAIL_HOST_MEMORY();
    if (status == UM_OK) {
        clone->arena = arena;
        clone->holders = 1;
        clone->parallel = complete.parallel != 0;
        clone->root = (umi_root){root, count, size, shape, context};
        umi_team_begin();
        status = make(&use, clone, &clone->root, &complete);
        umi_team_end();
    }
    void *result = status == UM_OK ? clone->cloned_root : NULL;
    if (status != UM_OK)
        free(clone);
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the arena owns the record */
    umi_use_end(&use, UM_OK);
    return result;
}

void *um_clone(um_arena *arena, const void *root, size_t count, size_t size, um_shape *shape,
               const void *context) {
    return um_clone_with(arena, root, count, size, shape, context, NULL);
}

static um_status free_clone(um_arena *arena, const void *root) {
    umi_allocation allocation;
    umi_clone *clone = NULL;
    UMI_TRY(find(arena, root, &allocation, &clone));
    UMI_TRY(umi_require_unexported(arena, allocation.start));
    size_t borrowers = clone->holders - 1;
    if (borrowers)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "the clone at %p is still borrowed by %zu more; free those first", root,
                        borrowers);
    umi_allocation_free(arena, &allocation);
    return UM_OK;
}

um_status um_clone_free(um_arena *arena, void *clone) {
    UMI_LOCK_ON_HOST(arena);
    return clone ? free_clone(arena, clone) : UM_OK;
}
