/* Hints for managed memory: the user's, and the advice that the library gives by itself.
 *
 * What kernels only read is made read-mostly, so that the GPU gets a copy and the host keeps its
 * own. The host's writes to such pages fault one at a time, so the advice is given by the move to
 * the device, when the host is done. An input arena loses it again on its return. Row tables are
 * written once, and keep it. The library's own advice never fails: CUDA's refusal counts as an
 * ignored hint.
 *
 * Advice belongs to addresses, so it must be taken off before they are reused. A page that may have
 * other advice than the whole arena has a mark. For the user's advice, the mark says where in the
 * page the advised bytes start, so that freeing a neighbour leaves the advice alone. */
#include "kind.h"

enum {
    ACCESSOR_BITS = 64,
    HOST_ACCESSOR = 1,
    MARK_OFFSET = UMI_PAGE - 1,
    MARK_ADVISED = UMI_PAGE,
    MARK_BY_USER = 2 * UMI_PAGE,
    MARK_READ_MOSTLY_CHOSEN = 4 * UMI_PAGE /* by the user or an earlier move: moves leave it */
};

static const um_place on_host = {UM_PLACE_HOST, 0};

static _Atomic uint16_t *mark_at(const umi_backing *backing, const char *address) {
    return &backing->page_advice[(size_t)(address - backing->base) / UMI_PAGE];
}

static unsigned read_mark(const umi_backing *backing, const char *address) {
    return atomic_load_explicit(mark_at(backing, address), memory_order_relaxed);
}

static char *page_of(const char *address) {
    return (char *)((uintptr_t)address & ~(UMI_PAGE - 1));
}

/* Flags of 0 clear the marks, and others are added to them. */
static void mark(umi_range range, unsigned flags) {
    for (char *at = range.start; at < range.start + range.bytes; at = page_of(at) + UMI_PAGE) {
        unsigned earlier = read_mark(range.backing, at) & ~(unsigned)MARK_OFFSET;
        unsigned value = flags ? earlier | flags | (unsigned)(at - page_of(at)) : 0;
        atomic_store_explicit(mark_at(range.backing, at), (uint16_t)value, memory_order_relaxed);
    }
}

/* Acts on each stretch of the range's pages whose marks have the flag, or lack it. */
static void for_stretches(umi_range range, unsigned flag, bool has, void (*act)(umi_range)) {
    const char *end = range.start + range.bytes;
    for (char *first = page_of(range.start), *next = first; first < end; first = next += UMI_PAGE) {
        while (next < end && (bool)(read_mark(range.backing, next) & flag) == has)
            next += UMI_PAGE;
        if (next > first)
            act((umi_range){range.backing, first, (size_t)(next - first)});
    }
}

/* The library's own advice */

static bool is_accepted(umi_memory *memory, um_status status) {
    if (status != UM_OK) {
        umi_hint_ignored(memory, "CUDA refused the library's own advice");
        memory->advice_is_unknown = true;
    }
    return status == UM_OK;
}

static void advise_quietly(umi_range range, um_advice advice, bool set, um_place place) {
    umi_memory *memory = range.backing->memory;
    (void)is_accepted(
        memory, UMI_QUIETLY(memory->kind->advise(range.start, range.bytes, advice, set, place)));
}

static void apply(umi_range range, const umi_advice_set *advice, bool set) {
    if (advice->read_mostly)
        advise_quietly(range, UM_ADVICE_READ_MOSTLY, set, on_host);
    if (advice->preferred.kind != UM_PLACE_DEFAULT)
        advise_quietly(range, UM_ADVICE_PREFERRED_LOCATION, set, advice->preferred);
    for (int bit = 0; bit < ACCESSOR_BITS; bit++)
        if (advice->accessors >> bit & 1)
            advise_quietly(range, UM_ADVICE_ACCESSED_BY, set,
                           bit ? um_at(UM_PLACE_GPU, bit - 1) : on_host);
}

void umi_advice_inherit(umi_backing *backing) {
    apply(umi_whole(backing), &backing->memory->advice, true);
}

/* Ends read-mostly advice. Of a page's copies, the one at its preferred location survives; without
 * one, any may. The host's mapping would stay read-only, and each page would fault alone at its
 * next write, unless the host is an accessor at that moment. */
static void keep_the_hosts_copy(umi_range pages) {
    const umi_advice_set *whole = &pages.backing->memory->advice;
    const bool has_preference = whole->preferred.kind != UM_PLACE_DEFAULT;
    advise_quietly(pages, UM_ADVICE_PREFERRED_LOCATION, true, on_host);
    advise_quietly(pages, UM_ADVICE_ACCESSED_BY, true, on_host);
    advise_quietly(pages, UM_ADVICE_READ_MOSTLY, false, on_host);
    if (!(whole->accessors & HOST_ACCESSOR))
        advise_quietly(pages, UM_ADVICE_ACCESSED_BY, false, on_host);
    advise_quietly(pages, UM_ADVICE_PREFERRED_LOCATION, has_preference,
                   has_preference ? whole->preferred : on_host);
}

/* Gives pages the advice of the whole arena. */
static void renew(umi_range pages) {
    const umi_memory *memory = pages.backing->memory;
    apply(pages, &(umi_advice_set){.accessors = memory->range_accessors}, false);
    keep_the_hosts_copy(pages);
    apply(pages, &memory->advice, true);
    mark(pages, 0);
}

static bool was_advised_for(umi_range range, const char *address) {
    const unsigned value = read_mark(range.backing, address);
    const char *advised = page_of(address) + (value & MARK_OFFSET);
    return !(value & MARK_BY_USER) ||
           (advised >= range.start && advised < range.start + range.bytes);
}

bool umi_advice_remove(umi_backing *backing) {
    if (backing->page_advice && !backing->memory->advice_is_unknown)
        for_stretches(umi_whole(backing), MARK_ADVISED, true, renew);
    return !backing->memory->advice_is_unknown;
}

void umi_memory_recycle(umi_range range) {
    umi_backing *backing = range.backing;
    if (backing->memory->retired || !umi_needs_recycling(range))
        return;
    char *last = range.start + range.bytes - 1;
    char *first = page_of(range.start) + (was_advised_for(range, range.start) ? 0 : UMI_PAGE);
    char *end = page_of(last) + (was_advised_for(range, last) ? UMI_PAGE : 0);
    umi_gpu_scope scope;
    if (first >= end ||
        !is_accepted(backing->memory, UMI_QUIETLY(umi_gpu_open(backing->device, &scope))))
        return;
    for_stretches((umi_range){backing, first, (size_t)(end - first)}, MARK_ADVISED, true, renew);
    umi_gpu_close(&scope);
}

static bool advises_by_itself(const umi_memory *memory, bool as_input) {
    return memory->moves_advise && !memory->advice.read_mostly &&
           (memory->home.direction == UM_DIRECTION_INPUT) == as_input;
}

bool umi_memory_advises_tables(const umi_memory *memory) {
    return advises_by_itself(memory, false);
}

static void duplicate(umi_range pages) {
    advise_quietly(pages, UM_ADVICE_READ_MOSTLY, true, on_host);
}

static void duplicate_for_good(umi_range pages) {
    duplicate(pages);
    mark(pages, MARK_ADVISED | MARK_READ_MOSTLY_CHOSEN);
}

void umi_advise_departure(umi_memory *memory, const umi_ranges *tables) {
    for (size_t i = 0; i < tables->count; i++)
        for_stretches(tables->items[i], MARK_READ_MOSTLY_CHOSEN, false, duplicate_for_good);
    if (advises_by_itself(memory, true))
        UMI_EACH_BACKING (memory, each)
            for_stretches(umi_whole(each), MARK_READ_MOSTLY_CHOSEN, false, duplicate);
}

void umi_memory_advise_return(umi_memory *memory) {
    if (advises_by_itself(memory, true))
        UMI_EACH_BACKING (memory, each)
            for_stretches(umi_whole(each), MARK_ADVISED, false, keep_the_hosts_copy);
}

/* The user's hints */

static um_status check_place(const umi_memory *memory, um_place place) {
    int count = ACCESSOR_BITS - 1;
    const char *why_none = NULL;
    if ((unsigned)place.kind > UM_PLACE_NUMA)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "%d is not a um_place_kind", (int)place.kind);
    if (place.kind == UM_PLACE_GPU && memory->home.device >= 0)
        UMI_TRY(umi_gpu_count(&count, &why_none));
    if (place.kind == UM_PLACE_GPU &&
        (place.id < 0 || place.id >= count || place.id >= ACCESSOR_BITS - 1))
        return UMI_FAIL(UM_ERROR_ARGUMENT, "there is no CUDA device %d; umnest-info lists them",
                        place.id);
    if (place.kind == UM_PLACE_NUMA && !umi_numa_node_usable(place.id))
        return UMI_FAIL(
            UM_ERROR_ARGUMENT,
            "NUMA node %d is absent, not allowed or without memory; umnest-info lists the nodes",
            place.id);
    return UM_OK;
}

/* Fills in the default place, and counts the hint if it cannot be honoured. */
static um_status admit(umi_memory *memory, um_place *place, bool *honoured) {
    umi_gpu_abilities other = memory->gpu;
    const char *why = NULL;
    UMI_TRY(check_place(memory, *place));
    if (place->kind == UM_PLACE_DEFAULT)
        *place = um_at(UM_PLACE_GPU, memory->home.device);
    if (memory->kind->advise && place->kind == UM_PLACE_GPU && place->id != memory->home.device)
        UMI_TRY(umi_gpu_get_abilities(place->id, &other));
    if (memory->home.kind != UM_MEMORY_MANAGED)
        why = "only managed memory takes hints";
    else if (!other.concurrent)
        why = UMI_NOT_CONCURRENT;
    else if (place->kind == UM_PLACE_NUMA && !memory->gpu.knows_nodes)
        why = "hints for a NUMA node need CUDA 12.2";
    if (why)
        umi_hint_ignored(memory, why);
    *honoured = !why;
    return UM_OK;
}

static uint64_t accessor_bit(um_advice advice, um_place place) {
    return advice != UM_ADVICE_ACCESSED_BY
               ? 0
               : UINT64_C(1) << (place.kind == UM_PLACE_GPU ? place.id + 1 : 0);
}

/* The host is an accessor while read-mostly advice ends: see keep_the_hosts_copy. */
static um_status advise_range(umi_range range, um_advice advice, bool set, um_place place) {
    const umi_memory *memory = range.backing->memory;
    const bool restores = advice == UM_ADVICE_READ_MOSTLY && !set &&
                          !((memory->advice.accessors | memory->range_accessors) & HOST_ACCESSOR);
    if (restores)
        advise_quietly(range, UM_ADVICE_ACCESSED_BY, true, on_host);
    um_status status = memory->kind->advise(range.start, range.bytes, advice, set, place);
    if (restores)
        advise_quietly(range, UM_ADVICE_ACCESSED_BY, false, on_host);
    return status;
}

static um_status advise_all(umi_memory *memory, um_advice advice, bool set, um_place place) {
    UMI_EACH_BACKING (memory, each)
        UMI_TRY(advise_range(umi_whole(each), advice, set, place));
    uint64_t accessor = accessor_bit(advice, place), others = memory->advice.accessors & ~accessor;
    memory->advice.accessors = set ? others | accessor : others;
    if (advice == UM_ADVICE_READ_MOSTLY)
        memory->advice.read_mostly = memory->moves_advise = set;
    if (advice == UM_ADVICE_PREFERRED_LOCATION)
        memory->advice.preferred = set ? place : um_at(UM_PLACE_DEFAULT, 0);
    return UM_OK;
}

um_status umi_memory_advise(umi_memory *memory, const umi_range *range, um_advice advice, bool set,
                            um_place place) {
    if (advice < UM_ADVICE_READ_MOSTLY || advice > UM_ADVICE_ACCESSED_BY)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "%d is not a um_advice", (int)advice);
    if (advice == UM_ADVICE_ACCESSED_BY && place.kind == UM_PLACE_NUMA)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "accessed-by cannot name a NUMA node; use UM_PLACE_HOST");
    if (advice == UM_ADVICE_READ_MOSTLY || (advice == UM_ADVICE_PREFERRED_LOCATION && !set))
        place = on_host;
    bool honoured = false;
    UMI_TRY(admit(memory, &place, &honoured));
    if (!honoured || (range && range->bytes == 0))
        return UM_OK;
    memory->advice_is_unknown = true;
    if (!range)
        return advise_all(memory, advice, set, place);
    mark(*range, MARK_ADVISED | MARK_BY_USER |
                     (advice == UM_ADVICE_READ_MOSTLY ? MARK_READ_MOSTLY_CHOSEN : 0));
    memory->range_accessors |= accessor_bit(advice, place);
    return advise_range(*range, advice, set, place);
}

/* An event remembers only its last recording, and prefetches may be on many streams. So one private
 * stream waits for each of those, and the backing's event is recorded there. */
static um_status follow_prefetches(umi_memory *memory, const umi_ranges *ranges, um_stream stream) {
    for (size_t i = 0; i < ranges->count; i++) {
        umi_backing *backing = ranges->items[i].backing;
        if (i > 0 && backing == ranges->items[i - 1].backing)
            continue;
        UMI_TRY(umi_gpu_make_stream(&memory->prefetch_follower));
        UMI_TRY(umi_gpu_record(&backing->prefetched, stream));
        UMI_TRY(umi_gpu_follow(memory->prefetch_follower, backing->prefetched));
        UMI_TRY(umi_gpu_record(&backing->prefetched, memory->prefetch_follower));
    }
    return UM_OK;
}

um_status umi_memory_prefetch(umi_memory *memory, const umi_ranges *ranges, um_place place,
                              um_stream stream) {
    const bool is_own_gpu = place.kind == UM_PLACE_DEFAULT ||
                            (place.kind == UM_PLACE_GPU && place.id == memory->home.device);
    bool honoured = false;
    if (memory->kind->mark && is_own_gpu) { /* for the next move to send */
        pthread_mutex_lock(&memory->stream_lock);
        for (size_t i = 0; i < ranges->count; i++)
            memory->kind->mark(ranges->items[i]);
        pthread_mutex_unlock(&memory->stream_lock);
        return UM_OK;
    }
    UMI_TRY(admit(memory, &place, &honoured));
    if (!honoured)
        return UM_OK;
    UMI_TRY(umi_gpu_refuse_capture(stream, "a prefetch"));
    if (is_own_gpu)
        (void)umi_budget_note_sent(ranges);
    const um_status status = memory->kind->prefetch(ranges->items, ranges->count, place, stream);
    pthread_mutex_lock(&memory->stream_lock);
    const bool is_followed = UMI_QUIETLY(follow_prefetches(memory, ranges, stream)) == UM_OK;
    pthread_mutex_unlock(&memory->stream_lock);
    if (!is_followed) /* nothing says when they end, so they end here */
        UMI_INSIST(umi_gpu_wait_device());
    return status;
}
