/* Lists of address ranges to copy or prefetch. */
#include "arena/state.h"
#include "base/array.h"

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
