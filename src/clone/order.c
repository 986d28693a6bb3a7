/* What a loop allocated comes in a few rising runs, which need only be merged. Anything else is
 * dealt into buckets by its highest bits, and each bucket likewise by the bits that differ within
 * it. So the stack, the heap and a mapping, which lie far apart, cost one more pass and not four.
 */
#include "clone/order.h"

#include "base/sizes.h"

#include <string.h>

enum {
    MOST_RUNS = 256,  /* from here on, dealing beats merging */
    BUCKET_BITS = 11, /* the counts, and a cache line for each bucket, fit the nearest caches */
    FEW = 16          /* insertion is quickest up to here */
};

typedef struct keys {
    const char *records;
    size_t count, stride;
} keys;

static inline uintptr_t key_at(keys all, size_t index) {
    uintptr_t key = 0;
    memcpy(&key, all.records + index * all.stride, sizeof key);
    return key;
}

/* What is left of a rising run. */
typedef struct run {
    uintptr_t key;
    uint32_t next, end;
} run;

/* Their number, or 0 if there are too many. */
static size_t find_runs(keys all, run *runs) {
    size_t count = 0;
    for (size_t first = 0, end = 1; first < all.count; first = end++) {
        if (count == MOST_RUNS)
            return 0;
        while (end < all.count && key_at(all, end - 1) <= key_at(all, end))
            end++;
        runs[count++] = (run){key_at(all, first), (uint32_t)first, (uint32_t)end};
    }
    return count;
}

/* Restores a heap that has the lowest key on top. */
static void sink(run *heap, size_t count, size_t at) {
    run sinking = heap[at];
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && heap[child + 1].key < heap[child].key;
        if (sinking.key <= heap[child].key)
            break;
        heap[at] = heap[child];
    }
    heap[at] = sinking;
}

static void merge_runs(keys all, run *heap, size_t count, uint32_t *order) {
    for (size_t i = count; i-- > 0;)
        sink(heap, count, i);
    while (count) {
        uintptr_t rival =
            umi_min(count > 1 ? heap[1].key : UINTPTR_MAX, count > 2 ? heap[2].key : UINTPTR_MAX);
        uint32_t next = heap[0].next, end = heap[0].end;
        bool takes_all = key_at(all, end - 1) <= rival;
        while (next < end && (takes_all || key_at(all, next) <= rival))
            *order++ = next++;
        heap[0] = next < end ? (run){key_at(all, next), next, end} : heap[--count];
        sink(heap, count, 0);
    }
}

typedef struct __attribute__((packed, aligned(4))) entry {
    uintptr_t key;
    uint32_t index;
} entry;

static void sort_few(entry *entries, size_t count, uint32_t *order) {
    for (size_t i = 1; i < count; i++) {
        entry moving = entries[i];
        size_t at = i;
        for (; at > 0 && entries[at - 1].key > moving.key; at--)
            entries[at] = entries[at - 1];
        entries[at] = moving;
    }
    for (size_t i = 0; i < count; i++)
        order[i] = entries[i].index;
}

/* Sorts `entries` into `order`, and leaves both them and `spare` in disorder. Each level takes at
 * least five bits off the range of the keys, which bounds the recursion. */
static void deal(entry *entries, entry *spare, size_t count, uint32_t *order) {
    uintptr_t lowest = UINTPTR_MAX, highest = 0;
    for (size_t i = 0; i < count; i++) {
        lowest = umi_min(lowest, entries[i].key);
        highest = umi_max(highest, entries[i].key);
    }
    if (count <= FEW || lowest == highest) {
        sort_few(entries, count, order);
        return;
    }
    size_t bits = umi_min(BUCKET_BITS, 64 - (size_t)__builtin_clzll(count));
    size_t shift = umi_max(64 - (size_t)__builtin_clzll(highest - lowest), bits) - bits;
    size_t buckets = ((highest - lowest) >> shift) + 1;
    uint32_t ends[1 << BUCKET_BITS], total = 0, fullest = 0;
    memset(ends, 0, buckets * sizeof *ends);
    for (size_t i = 0; i < count; i++)
        ends[(entries[i].key - lowest) >> shift]++;
    for (size_t bucket = 0; bucket < buckets; bucket++) {
        uint32_t held = ends[bucket];
        fullest = held > fullest ? held : fullest;
        ends[bucket] = total;
        total += held;
    }
    for (size_t i = 0; i < count; i++)
        spare[ends[(entries[i].key - lowest) >> shift]++] = entries[i];
    if (fullest <= FEW) {
        sort_few(spare, count, order);
        return;
    }
    /* Every bucket takes the front of `entries` as its spare, which so stays in the cache. */
    for (size_t bucket = 0, first = 0; bucket < buckets; first = ends[bucket++])
        if (ends[bucket] > first)
            deal(spare + first, entries, ends[bucket] - first, order + first);
}

um_status umi_order(const void *records, size_t count, size_t stride, umi_indices *order) {
    const keys all = {records, count, stride};
    UMI_TRY(UMI_LIST_RESERVE(*order, count));
    order->count = count;
    run runs[MOST_RUNS];
    size_t run_count = find_runs(all, runs);
    if (run_count || !count) {
        merge_runs(all, runs, run_count, order->items);
        return UM_OK;
    }
    entry *entries = umi_table_create(2 * count * sizeof *entries);
    if (!entries)
        return UM_ERROR_MEMORY;
    for (size_t i = 0; i < count; i++)
        entries[i] = (entry){key_at(all, i), (uint32_t)i};
    deal(entries, entries + count, count, order->items);
    umi_table_free(entries, 2 * count * sizeof *entries);
    return UM_OK;
}
