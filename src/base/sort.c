/* What a loop allocated comes in a few rising sequences, which get a k-way merge. Anything else
 * gets a radix sort: it is split into buckets by its highest bits, and each bucket likewise by the
 * bits that differ within it. Threads share the first pass by records, and the rest by buckets. */
#include "base/base.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_SEQUENCES = 256, /* from here on, the radix sort beats merging */
    FIRST_BITS = 9,   /* the first pass writes to a page for each bucket, and the TLB holds these */
    BUCKET_BITS = 12, /* later passes stay in the cache, and so do this many counts */
    FEW = 16,         /* insertion is quickest up to here */
    SAMPLES = 256,
    RECORD_COST = 128, /* as many bytes as can be copied while one record is sorted */
    ENTRY_COST = 32,   /* or while it is only read */
    STRIDE = 2048,     /* records that a thread reads at a time */
    FIRST_BUCKETS = 1 << FIRST_BITS
};

static inline uintptr_t word_at(umi_sort_input all, size_t index, size_t word) {
    return *((const uintptr_t *)(const void *)((const char *)all.items + index * all.stride) +
             word);
}

static inline uintptr_t address_at(umi_sort_input all, size_t index) {
    return word_at(all, index, 0);
}

static inline umi_sort_entry entry_at(umi_sort_input all, size_t index) {
    size_t bytes = all.sized ? word_at(all, index, 1) : 0;
    return (umi_sort_entry){address_at(all, index), (uint32_t)index,
                            (uint32_t)umi_min(bytes, UINT32_MAX)};
}

/* What is left of a rising sequence. */
typedef struct sequence {
    uintptr_t address;
    uint32_t next, end;
} sequence;

typedef struct merging {
    umi_sort_input all;
    sequence heap[MOST_SEQUENCES];
    atomic_size_t count;     /* of the sequences; it stops soon after there are too many */
    umi_sort_entry *entries; /* for the records that the first sequence has next */
} merging;

static void find_starts(void *argument, size_t begin, size_t end) {
    merging *job = argument;
    const umi_sort_input all = job->all;
    for (size_t at = begin; at < end; at++)
        if (at == 0 || address_at(all, at - 1) > address_at(all, at)) {
            const size_t number = job->count++;
            if (number >= MOST_SEQUENCES)
                return;
            job->heap[number] = (sequence){address_at(all, at), (uint32_t)at, 0};
        }
}

static int compare_starts(const void *a, const void *b) {
    return ((const sequence *)a)->next < ((const sequence *)b)->next ? -1 : 1;
}

/* Restores a heap that has the lowest address on top. */
static void sink(sequence *heap, size_t count, size_t at) {
    sequence sinking = heap[at];
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && heap[child + 1].address < heap[child].address;
        if (sinking.address <= heap[child].address)
            break;
        heap[at] = heap[child];
    }
    heap[at] = sinking;
}

static inline void take_records(void *argument, size_t begin, size_t end) {
    const merging *job = argument;
    const umi_sort_input all = job->all;
    const size_t first = job->heap[0].next;
    umi_sort_entry *entries = job->entries;
    for (size_t i = begin; i < end; i++)
        entries[i] = entry_at(all, first + i);
}

static void merge_sequences(merging *job) {
    const umi_sort_input all = job->all;
    sequence *heap = job->heap;
    size_t count = job->count;
    qsort(heap, count, sizeof *heap, compare_starts);
    for (size_t i = 0; i < count; i++)
        heap[i].end = i + 1 < count ? heap[i + 1].next : (uint32_t)all.count;
    for (size_t i = count; i-- > 0;)
        sink(heap, count, i);
    while (count) {
        uintptr_t rival = umi_min(count > 1 ? heap[1].address : UINTPTR_MAX,
                                  count > 2 ? heap[2].address : UINTPTR_MAX);
        uint32_t next = heap[0].next, end = heap[0].end;
        size_t bulk = 0; /* the records below the rival, in whole strides */
        while (next + bulk + STRIDE <= end && address_at(all, next + bulk + STRIDE - 1) <= rival)
            bulk += STRIDE;
        if (bulk)
            umi_parallel(umi_threads_for(bulk * ENTRY_COST), bulk, STRIDE, take_records, job);
        job->entries += bulk;
        for (next += (uint32_t)bulk; next < end && address_at(all, next) <= rival; next++)
            *job->entries++ = entry_at(all, next);
        heap[0] = next < end ? (sequence){address_at(all, next), next, end} : heap[--count];
        sink(heap, count, 0);
    }
}

static size_t bit_width(size_t value) {
    return value ? 64 - (size_t)__builtin_clzll(value) : 0;
}

/* Sorts by insertion. `to` may be `from`. */
static void sort_few(const umi_sort_entry *from, umi_sort_entry *to, size_t count) {
    for (size_t i = 0; i < count; i++) {
        umi_sort_entry moving = from[i];
        size_t at = i;
        for (; at > 0 && to[at - 1].address > moving.address; at--)
            to[at] = to[at - 1];
        to[at] = moving;
    }
}

/* Each level takes at least five bits off the range of the addresses, which bounds the recursion.
 */
static void sort(umi_sort_entry *entries, umi_sort_entry *spare, size_t count) {
    uintptr_t lowest = UINTPTR_MAX, highest = 0;
    for (size_t i = 0; i < count; i++) {
        lowest = umi_min(lowest, entries[i].address);
        highest = umi_max(highest, entries[i].address);
    }
    if (count <= FEW || lowest == highest) {
        sort_few(entries, entries, count);
        return;
    }
    size_t bits = umi_min(BUCKET_BITS, bit_width(count));
    size_t shift = umi_max(bit_width(highest - lowest), bits) - bits;
    size_t buckets = ((highest - lowest) >> shift) + 1;
    uint32_t ends[1 << BUCKET_BITS], total = 0, fullest = 0;
    memset(ends, 0, buckets * sizeof *ends);
    for (size_t i = 0; i < count; i++)
        ends[(entries[i].address - lowest) >> shift]++;
    for (size_t bucket = 0; bucket < buckets; bucket++) {
        uint32_t held = ends[bucket];
        fullest = held > fullest ? held : fullest;
        ends[bucket] = total;
        total += held;
    }
    for (size_t i = 0; i < count; i++)
        spare[ends[(entries[i].address - lowest) >> shift]++] = entries[i];
    for (size_t bucket = 0, first = 0; fullest > FEW && bucket < buckets; first = ends[bucket++])
        if (ends[bucket] - first > FEW)
            sort(spare + first, entries + first, ends[bucket] - first);
    sort_few(spare, entries, count);
}

/* The first pass. Each thread has a share of the records, and a place in every bucket. */
typedef struct first_pass {
    umi_sort_input all;
    umi_sort_entry *entries, *spare;
    size_t shares;
    uintptr_t lowest, gap_start;
    size_t gap, shift;
    uint32_t (*places)[FIRST_BUCKETS]; /* by share: first a count, and then where the next goes */
    size_t starts[FIRST_BUCKETS + 1];
} first_pass;

/* The range comes from a sample, so that a root on the stack, far from the heap, does not put all
 * the rest into one bucket. What lies outside it goes to the first or the last. Its widest gap is
 * left out, since malloc puts large blocks far from small ones. */
static void choose_buckets(first_pass *job) {
    umi_sort_entry samples[SAMPLES], spare[SAMPLES];
    for (size_t i = 0; i < SAMPLES; i++)
        samples[i] = entry_at(job->all, (2 * i + 1) * job->all.count / SAMPLES / 2);
    sort(samples, spare, SAMPLES);
    for (size_t i = 1; i < SAMPLES; i++)
        if (samples[i].address - samples[i - 1].address > job->gap) {
            job->gap_start = samples[i - 1].address;
            job->gap = samples[i].address - job->gap_start;
        }
    job->lowest = samples[0].address;
    const size_t range = samples[SAMPLES - 1].address - job->lowest - job->gap;
    job->shift = umi_max(bit_width(range), FIRST_BITS) - FIRST_BITS;
}

static inline void pass_over_shares(const first_pass *job, size_t begin, size_t end, bool moves) {
    const umi_sort_input all = job->all;
    const uintptr_t lowest = job->lowest, gap_start = job->gap_start;
    const size_t gap = job->gap, shift = job->shift;
    umi_sort_entry *entries = job->entries;
    for (size_t share = begin; share < end; share++) {
        uint32_t *places = job->places[share];
        size_t last = (share + 1) * all.count / job->shares;
        for (size_t i = share * all.count / job->shares; i < last; i++) {
            const uintptr_t address = umi_max(address_at(all, i), lowest);
            const size_t above =
                address - lowest - umi_min(umi_max(address, gap_start) - gap_start, gap);
            uint32_t place = places[umi_min(above >> shift, FIRST_BUCKETS - 1)]++;
            if (moves)
                entries[place] = entry_at(all, i);
        }
    }
}

static void count_shares(void *job, size_t begin, size_t end) {
    pass_over_shares(job, begin, end, false);
}

static void move_shares(void *job, size_t begin, size_t end) {
    pass_over_shares(job, begin, end, true);
}

/* The buckets of one turn take the same spare, which so stays in the cache. */
static void sort_buckets(void *argument, size_t begin, size_t end) {
    const first_pass *job = argument;
    for (size_t bucket = begin; bucket < end; bucket++)
        sort(job->entries + job->starts[bucket], job->spare + job->starts[begin],
             job->starts[bucket + 1] - job->starts[bucket]);
}

static void radix_sort(first_pass *job) {
    const size_t threads = job->shares;
    choose_buckets(job);
    memset(job->places, 0, threads * sizeof *job->places);
    umi_parallel(threads, threads, 1, count_shares, job);
    uint32_t total = 0;
    for (size_t bucket = 0; bucket < FIRST_BUCKETS; job->starts[++bucket] = total)
        for (size_t share = 0; share < threads; share++) {
            uint32_t held = job->places[share][bucket];
            job->places[share][bucket] = total;
            total += held;
        }
    umi_parallel(threads, threads, 1, move_shares, job);
    umi_parallel(threads, FIRST_BUCKETS, FIRST_BUCKETS / threads / 2, sort_buckets, job);
}

um_status umi_sort_by_address(umi_sort_input records, umi_sort_entries *entries) {
    UMI_TRY(UMI_RESERVE(entries, records.count));
    entries->count = records.count;
    merging merge;
    merge.all = records;
    merge.entries = entries->items;
    atomic_init(&merge.count, 0);
    umi_parallel(umi_threads_for(records.count * ENTRY_COST), records.count, STRIDE, find_starts,
                 &merge);
    if (merge.count <= MOST_SEQUENCES) {
        merge_sequences(&merge);
        return UM_OK;
    }
    first_pass job = {.all = records,
                      .entries = entries->items,
                      .shares = umi_threads_for(records.count * RECORD_COST)};
    size_t bytes = records.count * sizeof(umi_sort_entry) + job.shares * sizeof *job.places;
    job.spare = umi_buffer_create(bytes);
    if (!job.spare)
        return UM_ERROR_MEMORY;
    job.places = (void *)(job.spare + records.count);
    radix_sort(&job);
    umi_buffer_free(job.spare, bytes);
    return UM_OK;
}

size_t umi_sorted_below(const umi_sort_entries *sorted, uintptr_t address) {
    size_t low = 0;
    for (size_t count = sorted->count + 1; count > 1; count -= count / 2)
        low += sorted->items[low + count / 2 - 1].address < address ? count / 2 : 0;
    return low;
}
