/* The public calls that make and free clones. */
#include "clone/clone.h"

#include "arena/loans.h"
#include "arena/strict.h"
#include "base/options.h"
#include "base/trace.h"
#include "clone/walk.h"

#include <stdlib.h>

static um_status plan(const umi_root *root, umi_graph *graph) {
    UMI_TRY(umi_walk(root, graph));
    return umi_lay_out(graph);
}

um_status um_clone_bytes(const void *root, size_t count, size_t size, um_shape *shape,
                         const void *context, size_t *bytes) {
    if (!bytes)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "bytes is NULL; pass where the answer should go");
    umi_hold hold;
    UMI_TRY(umi_arena_hold_owner(count ? root : NULL, &hold));
    umi_graph graph = {0};
    um_status status = plan(&(umi_root){root, count, size, shape, context}, &graph);
    if (status == UM_OK)
        *bytes = graph.bytes;
    umi_graph_free(&graph);
    umi_arena_release(&hold);
    return status;
}

/* The arena calls this when the clone alone is freed, and not when all its allocations go at
 * once. */
static void end_loan(um_arena *arena, umi_record *record) {
    (void)arena;
    umi_loan_end((umi_clone *)record);
}

static void free_memory(umi_record *record) {
    umi_clone *clone = (umi_clone *)record;
    umi_ledger_free(&clone->ledger);
    if (clone->lender_arena != clone->arena) /* else the lender may be gone already */
        umi_loan_end(clone);
}

static um_status blame_largest_target(const umi_graph *graph, um_status status) {
    const umi_target *largest = graph->targets.items;
    for (const umi_target *target = largest; target < graph->targets.items + graph->targets.count;
         target++)
        if (target->bytes > largest->bytes && target->role != UMI_TARGET_BORROWED)
            largest = target;
    return umi_fail_at(graph, largest->field, status,
                       "takes %zu of the clone's %zu bytes, which cannot be had: %s",
                       largest->bytes, graph->bytes, um_error());
}

typedef struct fill_call {
    const umi_graph *graph;
    char *allocation;
    size_t threads;
} fill_call;

static void fill(void *argument) {
    const fill_call *call = argument;
    umi_fill(call->graph, call->allocation, (uintptr_t)call->allocation, call->threads);
}

um_status umi_clone_reserve(umi_clone *clone, size_t alignment, umi_trial *trial) {
    UMI_TRY(umi_arena_lock(clone->arena));
    um_status status = umi_trial_start(clone->arena, UMI_CLONE, clone->bytes, alignment, trial);
    umi_arena_unlock(clone->arena);
    clone->base = status == UM_OK ? trial->allocation.start : NULL;
    return status;
}

um_status umi_clone_conclude(umi_clone *clone, const umi_trial *trial, um_status status) {
    clone->record = (umi_record){.free_allocations = end_loan,
                                 .free_memory = free_memory,
                                 .bytes = sizeof *clone + clone->ledger.bytes};
    (void)umi_arena_lock_anywhere(clone->arena);
    if (status == UM_OK)
        umi_record_attach(clone->arena, trial->allocation.link, &clone->record);
    else
        umi_trial_undo(clone->arena, trial);
    umi_arena_unlock(clone->arena);
    return status;
}

static um_status build(umi_clone *clone, umi_graph *graph) {
    const umi_target *root = &graph->targets.items[0];
    clone->root = (umi_piece){root->start, root->bytes, umi_offset_in(graph, root, root->start)};
    clone->root_size = graph->root_site.element_size;
    clone->bytes = graph->bytes;
    umi_trial trial;
    um_status status = umi_clone_reserve(clone, graph->alignment, &trial);
    if (status != UM_OK)
        return blame_largest_target(graph, status);
    fill_call call = {graph, clone->base, umi_fill_threads(graph)};
    if (graph->one_way)
        fill(&call);
    else
        status = umi_ledger_write(&clone->ledger, graph, fill, &call);
    return umi_clone_conclude(clone, &trial, status);
}

static um_status make(umi_clone *clone, const umi_root *root, const um_clone_options *options) {
    if (options->borrow)
        UMI_TRY(umi_loan_start(clone, options->borrow));
    umi_graph graph = {
        .one_way = options->one_way != 0, .audited = umi_strict(), .lender = clone->lender};
    umi_trace_begin("walk", umi_arena_name(clone->arena), root->count * root->size);
    um_status status = plan(root, &graph);
    umi_trace_end();
    umi_trace_begin("clone", umi_arena_name(clone->arena), graph.bytes);
    if (status == UM_OK)
        status = build(clone, &graph);
    umi_graph_free(&graph);
    umi_trace_end();
    if (status != UM_OK)
        umi_loan_end(clone);
    return status;
}

static um_status read_options(const um_clone_options *given, um_clone_options *options) {
    const size_t first_size = offsetof(um_clone_options, borrow) + sizeof(void *);
    return umi_read_options(given, "um_clone_options", first_size, options, sizeof *options);
}

void *um_clone_with(um_arena *arena, const void *root, size_t count, size_t size, um_shape *shape,
                    const void *context, const um_clone_options *options) {
    um_clone_options complete = {0};
    umi_hold hold, root_hold;
    if (read_options(options, &complete) != UM_OK || umi_arena_hold(arena, &hold) != UM_OK)
        return NULL;
    umi_clone *clone = NULL;
    um_status status = umi_arena_hold_owner(count ? root : NULL, &root_hold);
    if (status == UM_OK && !(clone = calloc(1, sizeof *clone)))
        status = UMI_FAIL_HOST_MEMORY();
    if (status == UM_OK) {
        clone->arena = arena;
        status = make(clone, &(umi_root){root, count, size, shape, context}, &complete);
    }
    void *result = status == UM_OK ? clone->base + clone->root.offset : NULL;
    if (status != UM_OK)
        free(clone);
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the arena owns the record */
    umi_arena_release(&root_hold);
    umi_arena_release(&hold);
    return result;
}

void *um_clone(um_arena *arena, const void *root, size_t count, size_t size, um_shape *shape,
               const void *context) {
    return um_clone_with(arena, root, count, size, shape, context, NULL);
}

static um_status find(um_arena *arena, const void *root, umi_allocation *allocation,
                      umi_clone **clone) {
    UMI_TRY(umi_allocation_require(arena, root, allocation));
    *clone = allocation->role == UMI_CLONE ? *allocation->link : NULL;
    if (!*clone || (*clone)->base + (*clone)->root.offset != root)
        return UMI_FAIL(UM_ERROR_POINTER,
                        "%p is not the root of a clone; pass what um_clone returned", root);
    return UM_OK;
}

um_status umi_clone_with_ledger(um_arena *arena, const void *root, umi_clone **clone) {
    umi_allocation allocation;
    umi_clone *found = NULL;
    UMI_TRY(find(arena, root, &allocation, &found));
    if (umi_is_one_way(found))
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "the clone at %p is one-way, so it keeps no record of its originals; make "
                        "it without options.one_way",
                        root);
    *clone = found;
    return UM_OK;
}

static um_status free_clone(um_arena *arena, const void *root) {
    umi_allocation allocation;
    umi_clone *clone = NULL;
    UMI_TRY(find(arena, root, &allocation, &clone));
    UMI_TRY(umi_require_unlent(arena, allocation.start));
    size_t borrowers = clone->borrowers;
    if (borrowers)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "the clone at %p is still borrowed by %zu more; free those first", root,
                        borrowers);
    umi_allocation_free(arena, &allocation);
    return UM_OK;
}

um_status um_clone_free(um_arena *arena, void *clone) {
    UMI_TRY(umi_arena_lock(arena));
    um_status status = clone ? free_clone(arena, clone) : UM_OK;
    umi_arena_unlock(arena);
    return status;
}
