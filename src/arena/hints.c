/* The user's hints: which can be honoured, and advice. */
#include "arena/runs.h"
#include "base/trace.h"
#include "topology/placement.h"

static const um_place on_host = {UM_PLACE_HOST, 0};

void umi_hint_ignored(um_arena *arena, const char *why) {
    arena->stats.ignored_hints++;
    arena->stats.why_ignored = why;
}

static um_status obstacle(const um_arena *arena, um_place place, const char **why) {
    *why = "only managed memory takes hints";
    return arena->kind->hint_obstacle ? arena->kind->hint_obstacle(&arena->home, place, why)
                                      : UM_OK;
}

static um_status check_place(const um_arena *arena, um_place place) {
    int count = UMI_ACCESSOR_BITS - 1;
    const char *why_none = NULL;
    if ((unsigned)place.kind > UM_PLACE_NUMA)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "%d is not a um_place_kind", (int)place.kind);
    if (place.kind == UM_PLACE_GPU && arena->home.device >= 0)
        UMI_TRY(umi_gpu_count(&count, &why_none));
    if (place.kind == UM_PLACE_GPU &&
        (place.id < 0 || place.id >= count || place.id >= UMI_ACCESSOR_BITS - 1))
        return UMI_FAIL(UM_ERROR_ARGUMENT, "there is no CUDA device %d; umnest-info lists them",
                        place.id);
    if (place.kind == UM_PLACE_NUMA && !umi_numa_node_usable(place.id))
        return UMI_FAIL(
            UM_ERROR_ARGUMENT,
            "NUMA node %d is absent, not allowed or without memory; umnest-info lists the nodes",
            place.id);
    return UM_OK;
}

um_status umi_hint_admit(um_arena *arena, um_place *place, bool *honoured) {
    UMI_TRY(check_place(arena, *place));
    if (place->kind == UM_PLACE_DEFAULT)
        *place = um_at(UM_PLACE_GPU, arena->home.device);
    const char *why = NULL;
    UMI_TRY(obstacle(arena, *place, &why));
    if (why)
        umi_hint_ignored(arena, why);
    *honoured = !why;
    return UM_OK;
}

um_status umi_hint_range(um_arena *arena, const void *pointer, size_t bytes,
                         umi_allocation *allocation, umi_range *range) {
    UMI_TRY(umi_allocation_require(arena, pointer, allocation));
    if (umi_allocation_require_range(arena, pointer, bytes, allocation) != UM_OK)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "%s", um_error());
    *range = (umi_range){&allocation->span->slab->backing, (char *)pointer, bytes};
    return UM_OK;
}

static uint64_t accessor_bit(um_advice advice, um_place place) {
    return advice != UM_ADVICE_ACCESSED_BY
               ? 0
               : UINT64_C(1) << (place.kind == UM_PLACE_GPU ? place.id + 1 : 0);
}

static um_status advise_arena(um_arena *arena, um_advice advice, bool set, um_place place) {
    for (size_t i = 0; i < arena->index.count; i++) {
        umi_backing *backing = &arena->index.slabs[i]->backing;
        umi_range range = {backing, backing->base, backing->bytes};
        UMI_TRY(arena->kind->advise(&range, advice, set, place));
    }
    uint64_t accessor = accessor_bit(advice, place);
    arena->advice.accessors =
        set ? arena->advice.accessors | accessor : arena->advice.accessors & ~accessor;
    if (advice == UM_ADVICE_READ_MOSTLY)
        arena->advice.read_mostly = arena->moves_advise = set;
    if (advice == UM_ADVICE_PREFERRED_LOCATION)
        arena->advice.preferred = set ? place : um_at(UM_PLACE_DEFAULT, 0);
    return UM_OK;
}

static um_status advise(um_arena *arena, const void *pointer, size_t bytes, um_advice advice,
                        bool set, um_place place) {
    if (advice < UM_ADVICE_READ_MOSTLY || advice > UM_ADVICE_ACCESSED_BY)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "%d is not a um_advice", (int)advice);
    if (advice == UM_ADVICE_ACCESSED_BY && place.kind == UM_PLACE_NUMA)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "accessed-by cannot name a NUMA node; use UM_PLACE_HOST");
    if (!pointer && bytes)
        return UMI_FAIL(
            UM_ERROR_ARGUMENT,
            "the pointer is NULL but the size is not; pass NULL and 0 for the whole arena");
    if (advice == UM_ADVICE_READ_MOSTLY || (advice == UM_ADVICE_PREFERRED_LOCATION && !set))
        place = on_host;
    umi_allocation allocation;
    umi_range range;
    bool honoured = false;
    if (pointer)
        UMI_TRY(umi_hint_range(arena, pointer, bytes, &allocation, &range));
    UMI_TRY(umi_hint_admit(arena, &place, &honoured));
    if (!honoured || (pointer && bytes == 0))
        return UM_OK;
    if (!pointer)
        return advise_arena(arena, advice, set, place);
    umi_lane_lock(allocation.span->lane);
    allocation.span->advised = arena->has_range_advice = true;
    umi_lane_unlock(allocation.span->lane);
    allocation.span->read_mostly_chosen |= advice == UM_ADVICE_READ_MOSTLY;
    arena->range_accessors |= accessor_bit(advice, place);
    return arena->kind->advise(&range, advice, set, place);
}

static um_status advise_traced(um_arena *arena, const void *pointer, size_t bytes, um_advice advice,
                               bool set, um_place place) {
    UMI_TRY(umi_arena_lock_anywhere(arena));
    umi_trace_begin(set ? "advise" : "unadvise", arena->name,
                    pointer ? bytes : arena->stats.slab_bytes);
    umi_gpu_scope scope;
    um_status status = umi_gpu_open(arena->home.device, &scope);
    if (status == UM_OK) {
        status = advise(arena, pointer, bytes, advice, set, place);
        umi_gpu_close(&scope);
    }
    umi_trace_end();
    umi_arena_unlock(arena);
    return status;
}

um_status um_advise(um_arena *arena, const void *pointer, size_t bytes, um_advice advice,
                    um_place place) {
    return advise_traced(arena, pointer, bytes, advice, true, place);
}

um_status um_unadvise(um_arena *arena, const void *pointer, size_t bytes, um_advice advice,
                      um_place place) {
    return advise_traced(arena, pointer, bytes, advice, false, place);
}
