/* Takes bytes from side to side, with whichever steps a kind has. */
#include "kind.h"

um_status umi_ranges_add(umi_ranges *ranges, umi_range range, size_t gap) {
    if (range.bytes == 0)
        return UM_OK;
    umi_range *last = ranges->count ? &ranges->items[ranges->count - 1] : NULL;
    if (ranges->count && last->backing == range.backing && range.start >= last->start &&
        (size_t)(range.start - last->start) <= last->bytes + gap) {
        last->bytes = umi_max(last->bytes, (size_t)(range.start - last->start) + range.bytes);
        return UM_OK;
    }
    return UMI_APPEND(ranges, range);
}

size_t umi_ranges_bytes(const umi_ranges *ranges) {
    size_t bytes = 0;
    for (size_t i = 0; i < ranges->count; i++)
        bytes += ranges->items[i].bytes;
    return bytes;
}

um_status umi_memory_refuse_capture(const umi_memory *memory, um_stream stream, const char *what) {
    return memory->home.device < 0 ? UM_OK : umi_gpu_refuse_capture(stream, what);
}

um_status umi_memory_wait(const umi_memory *memory, um_stream stream) {
    return memory->home.device < 0 ? UM_OK : umi_gpu_wait_stream(stream);
}

um_status umi_memory_wait_for_all(const umi_memory *memory) {
    UMI_TRY(umi_memory_refuse_capture(memory, NULL, "a call that waits for the whole GPU"));
    return memory->home.device < 0 ? UM_OK : umi_gpu_wait_device();
}

bool umi_memory_copies(const umi_memory *memory) {
    return memory->home.copies;
}

bool umi_memory_finds_changes(const umi_memory *memory) {
    return memory->home.finds_changes;
}

/* Adds what a copy of these ranges is about to carry to the statistics, and returns that. Where
 * pages stay, only the driver knows which the host has fetched, so just first trips count. */
static size_t count_crossing(umi_memory *memory, const umi_ranges *ranges, umi_towards to) {
    if (!memory->home.copies || (to == UMI_TO_HOST && memory->home.finds_changes))
        return 0;
    const size_t fresh = to == UMI_TO_DEVICE ? umi_budget_note_sent(ranges) : 0;
    const size_t bytes = memory->home.pages_stay ? fresh : umi_ranges_bytes(ranges);
    memory->crossed[to] += bytes;
    return bytes;
}

static um_status start_copies(umi_memory *memory, const umi_ranges *ranges, umi_towards to,
                              um_stream stream) {
    const umi_kind *kind = memory->kind;
    return kind->copy && ranges->count ? kind->copy(ranges->items, ranges->count, to, stream)
                                       : UM_OK;
}

static um_status hand_over(umi_memory *memory, umi_towards to, um_stream stream) {
    return memory->kind->hand_over ? memory->kind->hand_over(memory, to, stream) : UM_OK;
}

static void distrust_device(umi_memory *memory) {
    if (memory->kind->mark)
        UMI_EACH_BACKING (memory, each)
            memory->kind->mark(umi_whole(each));
}

um_status umi_memory_select(umi_memory *memory, umi_ranges *sent, um_stream stream, size_t *bytes) {
    if (memory->kind->select)
        UMI_TRY(memory->kind->select(memory, sent, stream));
    *bytes = count_crossing(memory, sent, UMI_TO_DEVICE);
    return UM_OK;
}

um_status umi_memory_send(umi_memory *memory, const umi_ranges *sent, const umi_ranges *zeroed,
                          um_stream stream) {
    UMI_TRY(start_copies(memory, sent, UMI_TO_DEVICE, stream));
    UMI_TRY(hand_over(memory, UMI_TO_DEVICE, stream));
    for (size_t i = 0; i < zeroed->count; i++)
        UMI_TRY(memory->kind->zero(&zeroed->items[i], stream));
    (void)umi_budget_note_sent(zeroed);
    return UM_OK;
}

um_status umi_memory_fetch(umi_memory *memory, const umi_ranges *ranges, um_stream stream) {
    (void)count_crossing(memory, ranges, UMI_TO_HOST);
    return memory->home.pages_stay ? UM_OK : start_copies(memory, ranges, UMI_TO_HOST, stream);
}

size_t umi_memory_collect_changes(umi_memory *memory) {
    const size_t bytes = memory->kind->collect ? memory->kind->collect(memory) : 0;
    memory->crossed[UMI_TO_HOST] += bytes;
    return bytes;
}

bool umi_memory_fetches_early(const umi_memory *memory) {
    return memory->kind->charge != UMI_CHARGED_ON_USE; /* a prefetch to the host blocks */
}

void umi_memory_abandon(umi_memory *memory, const umi_ranges *ranges, um_stream stream) {
    distrust_device(memory);
    if (!memory->kind->abandon)
        return;
    for (size_t i = 0; i < ranges->count; i++)
        memory->kind->abandon(ranges->items[i], stream);
    UMI_INSIST(umi_gpu_wait_stream(stream));
}

um_status umi_memory_resume(umi_memory *memory, const umi_ranges *fetched, um_stream stream) {
    /* Where each side has a copy the device's is as it was, but pages that migrate have left. */
    if (!memory->kind->host_copy) {
        (void)count_crossing(memory, fetched, UMI_TO_DEVICE);
        UMI_TRY(start_copies(memory, fetched, UMI_TO_DEVICE, stream));
    }
    return hand_over(memory, UMI_TO_DEVICE, stream);
}

um_status umi_memory_land(umi_memory *memory, um_stream stream) {
    UMI_TRY(umi_memory_wait(memory, stream));
    memory->stages_taken = 0; /* every write has ended */
    UMI_TRY(hand_over(memory, UMI_TO_HOST, stream));
    return umi_memory_wait(memory, stream);
}

/* The host's data stays usable even after a crash, which fails every call here but leaves nothing
 * running. Only addresses that still show the device's copy are out of its reach. */
bool umi_memory_turn_back(umi_memory *memory, um_stream stream) {
    (void)umi_memory_wait(memory, stream);
    distrust_device(memory);
    um_status status = hand_over(memory, UMI_TO_HOST, stream);
    (void)umi_memory_wait(memory, stream);
    return status == UM_OK || !memory->kind->host_copy;
}

void umi_range_protect(umi_range range, bool forbids) {
    if (range.backing->kind->protect)
        range.backing->kind->protect(range, forbids);
}

void umi_memory_protect(const umi_memory *memory, bool forbids) {
    UMI_EACH_BACKING (memory, each)
        umi_range_protect(umi_whole(each), forbids);
}
