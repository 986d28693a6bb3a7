/* Chooses a kind, and takes backings from it. */
#include "kind.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

static const char *const names[] = {"default", "managed", "mirrored", "pinned", "host"};

/* The default is the first that works. */
static const umi_kind *const kinds[] = {
#if UMNEST_MANAGED
    &umi_managed, &umi_managed_in_turns,
#endif
#if UMNEST_CUDA
    &umi_mirrored, &umi_pinned,
#endif
    &umi_host};

const char *um_memory_name(um_memory memory) {
    return names[(unsigned)memory > UM_MEMORY_HOST ? UM_MEMORY_DEFAULT : memory];
}

static um_status read_request(um_memory option, um_memory *kind) {
    *kind = option;
    const char *name = getenv("UMNEST_MEMORY");
    if (option != UM_MEMORY_DEFAULT || !name || !*name)
        return UM_OK;
    for (*kind = UM_MEMORY_DEFAULT; *kind <= UM_MEMORY_HOST; ++*kind)
        if (strcasecmp(name, names[*kind]) == 0)
            return UM_OK;
    return UMI_FAIL(UM_ERROR_ARGUMENT,
                    "UMNEST_MEMORY is \"%.40s\"; set it to managed, mirrored, pinned or host",
                    name);
}

static um_status find_kind(um_memory wanted, int device, const umi_kind **kind,
                           umi_gpu_abilities *gpu) {
    int count = 0;
    const char *why = NULL;
    if ((unsigned)wanted > UM_MEMORY_HOST)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "%d is not a um_memory", (int)wanted);
    if (wanted != UM_MEMORY_HOST)
        UMI_TRY(umi_gpu_count(&count, &why));
    if (count > 0) {
        if (device < 0 || device >= count)
            return UMI_FAIL(UM_ERROR_ARGUMENT, "there is no CUDA device %d; use 0 to %d", device,
                            count - 1);
        UMI_TRY(umi_gpu_get_abilities(device, gpu));
        why = "this build has UMNEST_MANAGED=OFF"; /* unless some kind gives a reason */
    }
    for (size_t i = 0; i < UMI_COUNT_OF(kinds); i++) {
        *kind = kinds[i];
        if (wanted != UM_MEMORY_DEFAULT && wanted != kinds[i]->id)
            continue;
        if (!kinds[i]->obstacle || (count > 0 && !(why = kinds[i]->obstacle(gpu))))
            return UM_OK;
    }
    return UMI_FAIL(UM_ERROR_UNAVAILABLE, "%s memory is unavailable: %s; ask for another kind",
                    names[wanted], why);
}

um_status um_memory_available(um_memory memory, int device) {
    const umi_kind *kind = NULL;
    return find_kind(memory, device, &kind, &(umi_gpu_abilities){0});
}

static um_status place(um_place device, um_memory wanted, umi_placement *placement) {
    int requested = device.kind == UM_PLACE_GPU ? device.id : -1;
    um_status status = umi_place(requested, placement);
    /* Host memory is the cure for a broken GPU, so it must not need a working one. */
    if (status == UM_ERROR_CUDA && wanted == UM_MEMORY_HOST && requested < 0) {
        *placement = (umi_placement){.device = -1, .numa_node = -1};
        return UM_OK;
    }
    if (status == UM_ERROR_CUDA)
        return UMI_FAIL(status, "%s; to work without the GPU, set UMNEST_MEMORY=host", um_error());
    return status;
}

um_status umi_memory_create(const um_arena_options *options, umi_memory **memory) {
    um_memory wanted = UM_MEMORY_DEFAULT;
    umi_placement placement;
    umi_gpu_abilities gpu = {0};
    const umi_kind *kind = NULL;
    UMI_TRY(read_request(options->memory, &wanted));
    UMI_TRY(place(options->device, wanted, &placement));
    UMI_TRY(find_kind(wanted, placement.device, &kind, &gpu));
    const bool has_gpu = kind->obstacle != NULL, is_paged = kind->charge == UMI_CHARGED_ON_USE;
    const bool moves_changes = options->direction == UM_DIRECTION_CHANGES;
#if UMNEST_CUDA
    if (moves_changes && kind == &umi_mirrored)
        kind = &umi_mirrored_changes;
#endif
    umi_memory *made = malloc(sizeof *made);
    if (!made)
        return UMI_FAIL_HOST_MEMORY();
    *made = (umi_memory){.home = {.kind = kind->id,
                                  .direction = options->direction,
                                  .device = has_gpu ? placement.device : -1,
                                  .numa_node = placement.numa_node,
                                  .one_processor = kind->host_copy != NULL,
                                  .copies = kind->charge != UMI_CHARGED_NEVER,
                                  .returns_early = !is_paged,
                                  .chose_device = has_gpu && placement.make_current,
                                  .pages_stay = moves_changes && is_paged},
                         .kind = kind,
                         .gpu = gpu,
                         .node = placement.should_bind ? placement.numa_node : -1,
                         .oversubscribes = options->oversubscribe && is_paged,
                         .finds_changes = moves_changes && (is_paged || kind->collect),
                         .bookkeeping_bytes = sizeof *made,
                         .node_refused = placement.recorded,
                         .moves_advise = is_paged && !moves_changes};
    snprintf(made->home.name, sizeof made->home.name, "%s",
             options->name ? options->name : "unnamed");
    /* A name that was read from a file often ends in a newline, which would break a log's line. */
    for (char *letter = made->home.name; *letter; letter++)
        if ((unsigned char)*letter < ' ')
            *letter = '?';
    pthread_mutex_init(&made->stream_lock, NULL);
    *memory = made;
    return UM_OK;
}

void umi_memory_destroy(umi_memory *memory) {
    if (!memory)
        return;
    assert(!memory->backings && memory->bookkeeping_bytes == sizeof *memory);
    umi_gpu_destroy_stream(memory->prefetch_follower);
    umi_exchange_buffers_free(memory);
    pthread_mutex_destroy(&memory->stream_lock);
    free(memory);
}

const umi_home *umi_memory_home(const umi_memory *memory) {
    return &memory->home;
}

void umi_memory_report(const umi_memory *memory, um_arena_stats *stats) {
    stats->bookkeeping_bytes += memory->bookkeeping_bytes;
    stats->bytes_to_device = memory->crossed[UMI_TO_DEVICE];
    stats->bytes_to_host = memory->crossed[UMI_TO_HOST];
    stats->ignored_hints = memory->ignored_hints;
    stats->why_ignored = memory->why_ignored;
    stats->numa_node = memory->home.numa_node;
}

static size_t state_bytes(const umi_backing *backing) {
    return backing->kind->state_bytes +
           backing->bytes / UMI_SLAB_UNIT * backing->kind->state_per_unit;
}

static um_status fill(umi_backing *backing, size_t least) {
    UMI_TRACE_AS("grow", backing->memory->home.name, backing->bytes);
    /* Pinning would find this out slowly, and managed memory not at all. */
    if (least > umi_installed_bytes() &&
        (backing->kind->charge != UMI_CHARGED_ON_USE || least > UMI_MAX_BYTES / 16))
        return UMI_FAIL(UM_ERROR_MEMORY,
                        "%zu bytes is more than this machine's memory; ask for less", least);
    if (state_bytes(backing) && !(backing->state = calloc(1, state_bytes(backing))))
        return UMI_FAIL_HOST_MEMORY();
    return backing->kind->acquire(backing);
}

static um_status take_or_build(umi_memory *memory, size_t least, size_t bytes,
                               umi_backing *backing) {
    *backing = (umi_backing){.bytes = bytes,
                             .memory = memory,
                             .kind = memory->kind,
                             .device = memory->home.device,
                             .node = memory->node};
    if (umi_slab_cache_take(backing))
        return UM_OK;
    UMI_TRY(umi_budget_claim(backing, least));
    um_status status = fill(backing, least);
    if (status != UM_OK)
        umi_backing_destroy(backing);
    return status;
}

um_status umi_backing_acquire(umi_memory *memory, size_t least, size_t bytes,
                              umi_backing *backing) {
    UMI_SCOPED(umi_gpu_close) umi_gpu_scope scope = {0};
    UMI_TRY(umi_gpu_open(memory->home.device, &scope));
    um_status status = take_or_build(memory, least, bytes, backing);
    if (status == UM_ERROR_MEMORY && umi_slab_cache_empty())
        status = take_or_build(memory, least, bytes, backing);
    UMI_TRY(status);
    assert((uintptr_t)backing->base % UMI_REGION == 0 && backing->bytes % UMI_SLAB_UNIT == 0);
    backing->next = memory->backings;
    memory->backings = backing;
    memory->bookkeeping_bytes += state_bytes(backing);
    umi_advice_inherit(backing);
    if (backing->misplaced)
        umi_hint_ignored(memory, UMI_NOT_ON_NODE);
    return UM_OK;
}

void umi_backing_release(umi_backing *backing, bool may_be_named) {
    umi_backing **link = &backing->memory->backings;
    while (*link != backing)
        link = &(*link)->next;
    *link = backing->next;
    backing->memory->bookkeeping_bytes -= state_bytes(backing);

    umi_gpu_scope scope;
    UMI_INSIST(umi_gpu_open(backing->device, &scope));
    if (backing->prefetched)
        UMI_INSIST(umi_gpu_wait_event(backing->prefetched));
    if (may_be_named || !umi_slab_cache_put(backing))
        umi_backing_destroy(backing);
    if (may_be_named)
        umi_quarantine(backing);
    umi_gpu_close(&scope);
}

void umi_memory_purge(umi_range range) {
    if (range.backing->kind->purge)
        range.backing->kind->purge(range);
}
