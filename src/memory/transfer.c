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

/* What a copy of these ranges is known to carry, which the budget then counts as sent. Where pages
 * stay, only the driver knows which the host has fetched, so just first trips count. */
static size_t bytes_to_cross(const umi_memory *memory, const umi_ranges *ranges, umi_towards to) {
    if (!memory->home.copies || (to == UMI_TO_HOST && memory->finds_changes))
        return 0;
    const size_t fresh = to == UMI_TO_DEVICE ? umi_budget_note_sent(ranges) : 0;
    return memory->home.pages_stay ? fresh : umi_ranges_bytes(ranges);
}

static um_status start_copies(umi_memory *memory, const umi_ranges *ranges, size_t bytes,
                              umi_towards to, um_stream stream) {
    if (memory->kind->copy && ranges->count && !(to == UMI_TO_HOST && memory->home.pages_stay))
        UMI_TRY(memory->kind->copy(ranges->items, ranges->count, to, stream));
    memory->crossed[to] += bytes;
    return UM_OK;
}

static um_status hand_over(umi_memory *memory, umi_towards to, um_stream stream) {
    return memory->kind->hand_over ? memory->kind->hand_over(memory, to, stream) : UM_OK;
}

static void distrust_device(umi_memory *memory) {
    if (memory->kind->mark)
        UMI_EACH_BACKING (memory, each)
            memory->kind->mark(umi_whole(each));
}

/* A profile's range is given its bytes when it begins, so a search has a range before the move's.
 */
um_status umi_memory_send(umi_memory *memory, umi_ranges *sent, const umi_ranges *zeroed,
                          const umi_ranges *tables, um_stream stream) {
    if (memory->finds_changes) {
        UMI_TRACE_AS("find_changes", memory->home.name, 0);
        UMI_TRY(memory->kind->select ? memory->kind->select(memory, sent, stream) : UM_OK);
    }
    const size_t bytes = bytes_to_cross(memory, sent, UMI_TO_DEVICE);
    UMI_TRACE_AS("to_device", memory->home.name, bytes);
    umi_advise_departure(memory, tables);
    UMI_TRY(start_copies(memory, sent, bytes, UMI_TO_DEVICE, stream));
    UMI_TRY(hand_over(memory, UMI_TO_DEVICE, stream));
    for (size_t i = 0; i < zeroed->count; i++)
        UMI_TRY(memory->kind->zero(&zeroed->items[i], stream));
    (void)umi_budget_note_sent(zeroed);
    return UM_OK;
}

um_status umi_memory_start_return(umi_memory *memory, const umi_ranges *ranges, um_stream stream) {
    const size_t bytes = bytes_to_cross(memory, ranges, UMI_TO_HOST);
    UMI_TRACE_AS("start_to_host", memory->home.name, bytes);
    return start_copies(memory, ranges, bytes, UMI_TO_HOST, stream);
}

/* Remapping is no fence, so the kernels must have ended before the backings land. */
um_status umi_memory_return(umi_memory *memory, const char *what, const umi_ranges *ranges,
                            bool waits_for_all, um_stream stream) {
    const size_t bytes = bytes_to_cross(memory, ranges, UMI_TO_HOST);
    UMI_TRACE_AS(memory->finds_changes ? "find_changes" : what, memory->home.name, bytes);
    UMI_TRY(waits_for_all ? umi_memory_wait_for_all(memory) : umi_memory_wait(memory, stream));
    UMI_TRY(start_copies(memory, ranges, bytes, UMI_TO_HOST, stream));
    if (memory->finds_changes) {
        UMI_TRY(umi_memory_wait(memory, stream));
        const size_t found = memory->kind->collect ? memory->kind->collect(memory) : 0;
        memory->crossed[UMI_TO_HOST] += found;
        umi_trace_end();
        umi_trace_begin(what, memory->home.name, found);
    }
    return umi_memory_land(memory, stream);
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
    if (!memory->kind->host_copy)
        UMI_TRY(start_copies(memory, fetched, bytes_to_cross(memory, fetched, UMI_TO_DEVICE),
                             UMI_TO_DEVICE, stream));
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
