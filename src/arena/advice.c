/* The advice that the library gives by itself.
 *
 * What kernels only read is made read-mostly, so that the GPU gets a copy and the host keeps its
 * own. The host's writes to such pages fault one at a time, so the advice is given by the move to
 * the device, when the host is done. An input arena loses it again on its return. Row tables are
 * written once, and keep it. */
#include "arena/state.h"

static const um_place on_host = {UM_PLACE_HOST, 0};

um_status umi_advice_start(um_arena *arena) {
    const char *why = NULL;
    if (!arena->kind->hint_obstacle)
        return UM_OK;
    UMI_TRY(arena->kind->hint_obstacle(&arena->home, on_host, &why));
    arena->takes_hints = arena->moves_advise = !why;
    return UM_OK;
}

static void note(um_arena *arena, um_status status) {
    if (status != UM_OK)
        umi_hint_ignored(arena, "CUDA refused the library's own advice");
}

static void advise(um_arena *arena, const umi_range *range, um_advice advice, bool set,
                   um_place place) {
    umi_errors_mute();
    note(arena, arena->kind->advise(range, advice, set, place));
    umi_errors_unmute();
}

static void apply(um_arena *arena, const umi_range *range, const umi_advice_set *advice, bool set) {
    if (advice->read_mostly)
        advise(arena, range, UM_ADVICE_READ_MOSTLY, set, on_host);
    if (advice->preferred.kind != UM_PLACE_DEFAULT)
        advise(arena, range, UM_ADVICE_PREFERRED_LOCATION, set, advice->preferred);
    for (int bit = 0; bit < UMI_ACCESSOR_BITS; bit++)
        if (advice->accessors >> bit & 1)
            advise(arena, range, UM_ADVICE_ACCESSED_BY, set,
                   bit ? um_at(UM_PLACE_GPU, bit - 1) : on_host);
}

void umi_advice_apply(um_arena *arena, umi_slab *slab) {
    umi_range whole = {&slab->backing, slab->backing.base, slab->backing.bytes};
    apply(arena, &whole, &arena->advice, true);
}

void umi_advice_renew(um_arena *arena, const umi_range *range) {
    umi_gpu_scope scope;
    umi_errors_mute();
    um_status status = umi_gpu_open(arena->home.device, &scope);
    umi_errors_unmute();
    note(arena, status);
    if (status != UM_OK)
        return;
    umi_advice_set left = {.read_mostly = !arena->advice.read_mostly,
                           .accessors = arena->range_accessors};
    if (arena->has_range_advice)
        left.preferred = on_host;
    apply(arena, range, &left, false);
    apply(arena, range, &arena->advice, true);
    umi_gpu_close(&scope);
}

typedef bool span_test(const um_arena *arena, umi_span *span);
typedef void range_action(um_arena *arena, const umi_range *range);

/* Acts on each stretch of adjoining spans that pass the test. */
static void for_stretches(um_arena *arena, span_test *passes, range_action *act) {
    pthread_mutex_lock(&arena->lock);
    for (size_t i = 0; arena->moves_advise && !arena->advice.read_mostly && i < arena->index.count;
         i++) {
        umi_slab *slab = arena->index.slabs[i];
        umi_range stretch = {.backing = &slab->backing};
        for (umi_span *span = slab->owners[0]; span; span = umi_span_after(span)) {
            bool joins = passes(arena, span);
            if (joins) {
                stretch.start = stretch.bytes ? stretch.start : span->start;
                stretch.bytes += span->bytes;
            }
            if (stretch.bytes && (!joins || !umi_span_after(span))) {
                act(arena, &stretch);
                stretch.bytes = 0;
            }
        }
    }
    pthread_mutex_unlock(&arena->lock);
}

static bool wants_duplicates(const um_arena *arena, umi_span *span) {
    if (span->read_mostly_chosen || arena->direction == UM_DIRECTION_INPUT)
        return !span->read_mostly_chosen;
    if (umi_is_table(span->role))
        span->advised = span->read_mostly_chosen = true;
    return span->read_mostly_chosen;
}

static void duplicate(um_arena *arena, const umi_range *range) {
    advise(arena, range, UM_ADVICE_READ_MOSTLY, true, on_host);
}

void umi_advice_depart(um_arena *arena) {
    for_stretches(arena, wants_duplicates, duplicate);
}

static bool has_only_our_advice(const um_arena *arena, umi_span *span) {
    (void)arena;
    return !span->advised;
}

/* Of a page's copies, the one at its preferred location survives; without one, any may. */
static void keep_the_hosts_copy(um_arena *arena, const umi_range *range) {
    bool has_preference = arena->advice.preferred.kind != UM_PLACE_DEFAULT;
    advise(arena, range, UM_ADVICE_PREFERRED_LOCATION, true, on_host);
    advise(arena, range, UM_ADVICE_READ_MOSTLY, false, on_host);
    advise(arena, range, UM_ADVICE_PREFERRED_LOCATION, has_preference,
           has_preference ? arena->advice.preferred : on_host);
}

void umi_advice_return(um_arena *arena) {
    if (arena->direction == UM_DIRECTION_INPUT)
        for_stretches(arena, has_only_our_advice, keep_the_hosts_copy);
}
