/* Chooses a kind, and takes backings from it. */
#include "kind.h"

#include "topology/topology.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

static const char *const names[] = {"default", "managed", "mirrored", "pinned", "host"};

/* The default is the first that works. A stand-in works where the kind before it does. */
static const umi_kind *const kinds[] = {
#if UMNEST_MANAGED
    &umi_managed,  &umi_managed_changes,  &umi_managed_in_turns,
#endif
#if UMNEST_CUDA
    &umi_mirrored, &umi_mirrored_changes, &umi_pinned,
#endif
    &umi_host};

const char *um_memory_name(um_memory memory) {
    return names[(unsigned)memory > UM_MEMORY_HOST ? UM_MEMORY_DEFAULT : memory];
}

static um_status check_kind(um_memory kind) {
    if ((unsigned)kind > UM_MEMORY_HOST)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "%d is not a um_memory", (int)kind);
    return UM_OK;
}

static um_status read_request(um_memory option, um_memory *kind) {
    *kind = option;
    const char *name = getenv("UMNEST_MEMORY");
    if (option != UM_MEMORY_DEFAULT || !name || !*name)
        return check_kind(option);
    for (*kind = UM_MEMORY_DEFAULT; *kind <= UM_MEMORY_HOST; ++*kind)
        if (strcasecmp(name, names[*kind]) == 0)
            return UM_OK;
    return UMI_FAIL(UM_ERROR_ARGUMENT,
                    "UMNEST_MEMORY is \"%.40s\"; set it to managed, mirrored, pinned or host",
                    name);
}

static um_status examine(int device, const char **why_no_gpu, umi_gpu_abilities *gpu) {
    int count = 0;
    UMI_TRY(umi_gpu_count(&count, why_no_gpu));
    if (count == 0)
        return UM_OK;
    if (device < 0 || device >= count)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "there is no CUDA device %d; use 0 to %d", device,
                        count - 1);
    *why_no_gpu = NULL;
    return umi_gpu_get_abilities(device, gpu);
}

static um_status find_kind(um_memory wanted, int device, const umi_kind **kind,
                           umi_gpu_abilities *gpu) {
    const char *why_no_gpu = NULL;
    if (wanted != UM_MEMORY_HOST)
        UMI_TRY(examine(device, &why_no_gpu, gpu));
    const char *why = why_no_gpu ? why_no_gpu : "this build has UMNEST_MANAGED=OFF";
    for (size_t i = 0; i < UMI_COUNT_OF(kinds); i++) {
        *kind = kinds[i];
        if (kinds[i]->stands_in_for || (wanted != UM_MEMORY_DEFAULT && wanted != kinds[i]->id))
            continue;
        if (!kinds[i]->obstacle || (!why_no_gpu && !(why = kinds[i]->obstacle(gpu))))
            return UM_OK;
    }
    return UMI_FAIL(UM_ERROR_UNAVAILABLE, "%s memory is unavailable: %s; ask for another kind",
                    names[wanted], why);
}

um_status um_memory_available(um_memory memory, int device) {
    const umi_kind *kind = NULL;
    umi_gpu_abilities gpu = {0};
    UMI_TRY(check_kind(memory));
    return find_kind(memory, device, &kind, &gpu);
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
    const bool has_gpu = kind->obstacle != NULL;
    for (size_t i = 0; i < UMI_COUNT_OF(kinds) && options->direction == UM_DIRECTION_CHANGES; i++)
        kind = kinds[i]->stands_in_for == kind ? kinds[i] : kind;
    umi_memory *made = malloc(sizeof *made);
    if (!made)
        return UMI_FAIL_HOST_MEMORY();
    const bool should_bind = placement.nodes_differ && placement.numa_node >= 0;
    *made =
        (umi_memory){.home = {.kind = kind->id,
                              .direction = options->direction,
                              .device = has_gpu ? placement.device : -1,
                              .numa_node = placement.numa_node,
                              .one_processor = kind->host_copy != NULL,
                              .pages_stay = kind->stands_in_for && !kind->host_copy},
                     .kind = kind,
                     .binds = should_bind && !placement.recorded,
                     .cannot_bind = should_bind && placement.recorded,
                     .integrated = gpu.integrated,
                     .oversubscribes = options->oversubscribe && kind->charge == UMI_CHARGED_ON_USE,
                     .chose_device = has_gpu && placement.make_current,
                     .bookkeeping_bytes = sizeof *made,
                     .moves_advise = kind->advise && !kind->stands_in_for};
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

um_status umi_memory_choose_device(const umi_memory *memory) {
    return memory->chose_device ? umi_gpu_choose(memory->home.device) : UM_OK;
}

void umi_memory_retire(umi_memory *memory, bool is_away) {
    memory->retired = true;
    memory->retired_away = is_away;
}

void umi_memory_destroy(umi_memory *memory) {
    if (!memory)
        return;
    assert(!memory->backings && memory->bookkeeping_bytes == sizeof *memory);
    umi_gpu_destroy_stream(memory->prefetch_follower);
    umi_stages_free(memory);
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

/* Memory that is paged on demand has one block for its two tables. */
static size_t table_bytes(const umi_backing *backing) {
    return backing->memory->kind->charge != UMI_CHARGED_ON_USE
               ? 0
               : backing->bytes / UMI_PAGE * sizeof *backing->page_advice +
                     backing->bytes / UMI_REGION * sizeof *backing->sent_regions;
}

static um_status fill_backing(umi_backing *backing, size_t least) {
    const umi_kind *kind = backing->memory->kind;
    /* Pinning would find this out slowly, and managed memory not at all. */
    if (least > umi_installed_bytes() &&
        (kind->charge != UMI_CHARGED_ON_USE || least > UMI_MAX_BYTES / 16))
        return UMI_FAIL(UM_ERROR_MEMORY,
                        "%zu bytes is more than this machine's memory; ask for less", least);
    if (table_bytes(backing)) {
        if (!(backing->page_advice = calloc(1, table_bytes(backing))))
            return UMI_FAIL_HOST_MEMORY();
        backing->sent_regions = (bool *)(backing->page_advice + backing->bytes / UMI_PAGE);
    }
    return kind->acquire(backing);
}

/* A failure leaves the backing as it was. */
static um_status build(umi_backing *backing, size_t least) {
    const umi_backing blank = *backing;
    UMI_TRY(umi_budget_claim(backing->memory, least, &backing->bytes));
    umi_trace_begin("grow", backing->memory->home.name, backing->bytes);
    um_status status = fill_backing(backing, least);
    umi_trace_end();
    if (status != UM_OK) {
        umi_backing_forget(backing);
        *backing = blank;
    }
    return status;
}

static um_status acquire(umi_backing *backing, size_t least) {
    umi_memory *memory = backing->memory;
    um_status status = umi_slab_cache_take(backing) ? UM_OK : build(backing, least);
    if (status == UM_ERROR_MEMORY && umi_slab_cache_empty())
        status = build(backing, least);
    UMI_TRY(status);
    assert((uintptr_t)backing->base % UMI_REGION == 0 && backing->bytes % UMI_SLAB_UNIT == 0);
    backing->next = memory->backings;
    memory->backings = backing;
    memory->bookkeeping_bytes += table_bytes(backing);
    umi_advice_inherit(backing);
    if (backing->misplaced || memory->cannot_bind)
        umi_hint_ignored(memory, UMI_NOT_ON_NODE);
    return UM_OK;
}

um_status umi_backing_acquire(umi_memory *memory, size_t least, size_t *bytes,
                              umi_backing *backing) {
    umi_gpu_scope scope;
    UMI_TRY(umi_gpu_open(memory->home.device, &scope));
    *backing = (umi_backing){.bytes = *bytes, .memory = memory};
    um_status status = acquire(backing, least);
    *bytes = backing->bytes;
    umi_gpu_close(&scope);
    return status;
}

void umi_backing_release(umi_backing *backing, bool may_be_named) {
    umi_memory *memory = backing->memory;
    umi_gpu_scope scope;
    umi_open_for_release(memory, &scope);
    umi_errors_mute();
    if (backing->prefetched && umi_gpu_wait_event(backing->prefetched) != UM_OK)
        (void)umi_gpu_wait_event(backing->prefetched);
    umi_errors_unmute();
    if (may_be_named || !umi_slab_cache_put(backing)) {
        umi_gpu_destroy_event(backing->prefetched);
        memory->kind->release(backing);
        if (may_be_named)
            umi_quarantine(backing);
        umi_backing_forget(backing);
    }
    umi_gpu_close(&scope);

    umi_backing **link = &memory->backings;
    while (*link != backing)
        link = &(*link)->next;
    *link = backing->next;
    memory->bookkeeping_bytes -= table_bytes(backing);
}

void umi_memory_purge(umi_range range) {
    if (range.backing->memory->kind->purge && range.bytes)
        range.backing->memory->kind->purge(range);
}
