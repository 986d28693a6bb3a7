/* Takes bytes from side to side, with whichever steps a kind has. */
#include "kind.h"

#include <stdlib.h>
#include <string.h>

um_status umi_ranges_add(umi_ranges *ranges, umi_range range, size_t gap) {
    if (range.bytes == 0)
        return UM_OK;
    umi_range *last = ranges->count ? &ranges->items[ranges->count - 1] : NULL;
    if (ranges->count && last->backing == range.backing && range.start >= last->start &&
        (size_t)(range.start - last->start) <= last->bytes + gap) {
        last->bytes = umi_max(last->bytes, (size_t)(range.start - last->start) + range.bytes);
        return UM_OK;
    }
    UMI_TRY(UMI_MAKE_ROOM(ranges, items));
    ranges->items[ranges->count++] = range;
    return UM_OK;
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
    return memory->kind->copy != NULL;
}

bool umi_memory_finds_changes(const umi_memory *memory) {
    return memory->kind->collect != NULL;
}

static um_status start_copies(umi_memory *memory, const umi_ranges *ranges, umi_towards to,
                              um_stream stream) {
    const umi_kind *kind = memory->kind;
    if (!kind->copy || !ranges->count)
        return UM_OK;
    UMI_TRY(kind->copy(ranges->items, ranges->count, to, stream));
    if (!kind->collect || (to == UMI_TO_DEVICE && kind->select))
        memory->crossed[to] += umi_ranges_bytes(ranges);
    return UM_OK;
}

static um_status hand_over(umi_memory *memory, umi_towards to, um_stream stream) {
    return memory->kind->hand_over ? memory->kind->hand_over(memory, to, stream) : UM_OK;
}

static void distrust_device(umi_memory *memory) {
    for (umi_backing *each = memory->backings; each && memory->kind->mark; each = each->next)
        memory->kind->mark((umi_range){each, each->base, each->bytes});
}

um_status umi_memory_select(umi_memory *memory, umi_ranges *sent, um_stream stream, size_t *bytes) {
    if (memory->kind->select)
        UMI_TRY(memory->kind->select(memory, sent, stream));
    *bytes = umi_memory_copies(memory) ? umi_ranges_bytes(sent) : 0;
    /* Only the driver knows which pages the host has fetched, so those are not counted. */
    if (memory->home.pages_stay)
        memory->crossed[UMI_TO_DEVICE] += *bytes = umi_budget_note_sent(memory, sent);
    return UM_OK;
}

um_status umi_memory_send(umi_memory *memory, const umi_ranges *sent, const umi_ranges *zeroed,
                          um_stream stream) {
    UMI_TRY(start_copies(memory, sent, UMI_TO_DEVICE, stream));
    UMI_TRY(hand_over(memory, UMI_TO_DEVICE, stream));
    for (size_t i = 0; i < zeroed->count; i++)
        UMI_TRY(memory->kind->zero(&zeroed->items[i], stream));
    if (!memory->home.pages_stay)
        (void)umi_budget_note_sent(memory, sent);
    (void)umi_budget_note_sent(memory, zeroed);
    return UM_OK;
}

um_status umi_memory_fetch(umi_memory *memory, const umi_ranges *ranges, um_stream stream) {
    return start_copies(memory, ranges, UMI_TO_HOST, stream);
}

size_t umi_memory_collect_changes(umi_memory *memory) {
    const size_t bytes = memory->kind->collect(memory);
    memory->crossed[UMI_TO_HOST] += bytes;
    return bytes;
}

bool umi_memory_fetches_early(const umi_memory *memory) {
    return !memory->kind->fetch_waits;
}

void umi_memory_abandon(umi_memory *memory, const umi_ranges *ranges, um_stream stream) {
    distrust_device(memory);
    if (!memory->kind->abandon)
        return;
    for (size_t i = 0; i < ranges->count; i++)
        memory->kind->abandon(ranges->items[i], stream);
    umi_drain_stream(stream);
}

um_status umi_memory_resume(umi_memory *memory, const umi_ranges *fetched, um_stream stream) {
    /* Where each side has a copy the device's is as it was, but pages that migrate have left. */
    if (!memory->kind->host_copy)
        UMI_TRY(start_copies(memory, fetched, UMI_TO_DEVICE, stream));
    return hand_over(memory, UMI_TO_DEVICE, stream);
}

um_status umi_memory_land(umi_memory *memory, um_stream stream) {
    UMI_TRY(umi_memory_wait(memory, stream));
    umi_stages_vacate(memory);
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
    if (range.backing->memory->kind->protect)
        range.backing->memory->kind->protect(range, forbids);
}

void umi_memory_protect(const umi_memory *memory, bool forbids) {
    for (umi_backing *each = memory->backings; each; each = each->next)
        umi_range_protect((umi_range){each, each->base, each->bytes}, forbids);
}

static um_status inspect_host_end(const umi_exchange *x, umi_foreign *end) {
    UMI_TRY(umi_gpu_inspect(x->host, end));
    if (end->kind == UMI_FOREIGN_DEVICE)
        return UMI_FAIL(UM_ERROR_POINTER, "%s: %p is device memory; pass host memory", x->call,
                        (void *)x->host);
    return UM_OK;
}

/* Where the host's own addresses show the data, once the stream is done with it. */
static um_status exchange_by_cpu(const umi_memory *memory, const umi_exchange *x) {
    const size_t bytes = x->range.bytes;
    char *to = x->writes ? x->range.start : x->host, *from = x->writes ? x->host : x->range.start;
    umi_foreign end;
    if (memory->home.device >= 0 && !x->host_is_own)
        UMI_TRY(inspect_host_end(x, &end));
    UMI_TRY(umi_memory_wait(memory, x->stream));
    if ((uintptr_t)to - (uintptr_t)from < bytes || (uintptr_t)from - (uintptr_t)to < bytes)
        memmove(to, from, bytes);
    else
        umi_copy(to, from, bytes);
    return UM_OK;
}

/* A copy that has ended on return. */
static um_status copy_and_wait(const umi_exchange *x) {
    const size_t bytes = x->range.bytes;
    char *host = x->host_is_lent ? malloc(bytes) : x->host;
    if (!host)
        return UMI_FAIL_HOST_MEMORY();
    if (host != x->host && x->writes)
        umi_copy(host, x->host, bytes);
    um_status status = x->writes ? umi_gpu_copy(x->range.start, host, bytes, x->stream)
                                 : umi_gpu_copy(host, x->range.start, bytes, x->stream);
    if (host != x->host && !x->writes && status == UM_OK)
        umi_copy(x->host, host, bytes);
    if (host != x->host)
        free(host);
    return status;
}

static um_status write_by_gpu(umi_memory *memory, const umi_exchange *x) {
    const umi_range *range = &x->range;
    umi_foreign source = {.kind = UMI_FOREIGN_HOST};
    bool staged = false;
    if (!x->host_is_own)
        UMI_TRY(inspect_host_end(x, &source));
    /* The stream's earlier work may be writing CUDA's own sorts of memory. */
    if (source.kind == UMI_FOREIGN_HOST)
        UMI_TRY(umi_staged_write(memory, range->start, x->host, range->bytes, x->stream, &staged));
    if (!staged)
        UMI_TRY(copy_and_wait(x));
    /* Nothing returns from an input arena, so its host copy is written too. */
    if (memory->kind->host_copy && memory->home.direction == UM_DIRECTION_INPUT)
        umi_copy(memory->kind->host_copy(range), x->host, range->bytes);
    return UM_OK;
}

static um_status read_by_gpu(umi_memory *memory, const umi_exchange *x) {
    umi_foreign target = {.kind = UMI_FOREIGN_HOST};
    bool staged = false;
    if (!x->host_is_own)
        UMI_TRY(umi_gpu_inspect(x->host, &target));
    if (target.kind == UMI_FOREIGN_HOST)
        UMI_TRY(
            umi_staged_read(memory, x->host, x->range.start, x->range.bytes, x->stream, &staged));
    return staged ? UM_OK : copy_and_wait(x);
}

um_status umi_memory_exchange(umi_memory *memory, const umi_exchange *exchange) {
    if (!exchange->on_device || memory->kind->charge == UMI_CHARGED_NEVER)
        return exchange_by_cpu(memory, exchange);
    UMI_TRY(exchange->writes ? write_by_gpu(memory, exchange) : read_by_gpu(memory, exchange));
    memory->crossed[exchange->writes ? UMI_TO_DEVICE : UMI_TO_HOST] += exchange->range.bytes;
    return UM_OK;
}
