/* What every folder needs, and none of it CUDA's. The kernels include it from C++ too. */
#ifndef UMNEST_BASE_BASE_H
#define UMNEST_BASE_BASE_H

#include <pthread.h>
#include <string.h>
#include <umnest/rows.h>

#define UMI_COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* Passes a variable's address to the function when its block ends, by whichever return. */
#define UMI_SCOPED(function) __attribute__((cleanup(function), unused))

/* Asks for a cache line that is about to be written. A store asks only when those before it have
 * ended, which is slow if another core has read the line. On x86, compilers make the builtin a
 * prefetch for reading, unless they are told the CPU. */
static inline void umi_prefetch_to_write(uintptr_t address) {
#ifdef __x86_64__
    __asm__ volatile("prefetchw (%0)" : : "r"(address));
#else
    __builtin_prefetch((const void *)address, 1);
#endif
}

/* Errors */

/* Exported for umnest::kernels alone, which is always built with the core. Not public. */
#define UMI_SHARED UM_API

/* The arguments may include um_error(), to add context to an earlier failure. */
UMI_SHARED void umi_set_error(um_status status, const char *format, ...)
    __attribute__((cold, format(printf, 2, 3)));

/* Between these, which nest, this thread's failures leave no message. For attempts that a call can
 * do without. */
UMI_SHARED void umi_errors_mute(void);
UMI_SHARED void umi_errors_unmute(void);

/* The status of one such attempt. */
#define UMI_QUIETLY(call) (umi_errors_mute(), umi_errors_unmute_after(call))

static inline um_status umi_errors_unmute_after(um_status status) {
    umi_errors_unmute();
    return status;
}

#define UMI_FAIL(status, ...) (umi_set_error(status, __VA_ARGS__), (um_status)(status))
#define UMI_FAIL_NULL(status, ...) (umi_set_error(status, __VA_ARGS__), NULL)
#define UMI_FAIL_HOST_MEMORY()                                                                     \
    UMI_FAIL(UM_ERROR_MEMORY, "the host is out of memory; free some and try again")

#define UMI_TRY(call)                                                                              \
    do {                                                                                           \
        um_status tried = (call);                                                                  \
        if (tried != UM_OK)                                                                        \
            return tried;                                                                          \
    } while (0)

/* Sizes */

/* 128 TiB, more than an address space holds, and small enough that a few such sizes add safely. */
#define UMI_MAX_BYTES ((size_t)1 << 47)

static inline size_t umi_min(size_t a, size_t b) {
    return a < b ? a : b;
}

static inline size_t umi_max(size_t a, size_t b) {
    return a > b ? a : b;
}

static inline size_t umi_round_up(size_t value, size_t power_of_two) {
    return (value + power_of_two - 1) & ~(power_of_two - 1);
}

static inline size_t umi_lowest_bit(size_t value) {
    return value & (~value + 1);
}

/* A type's alignment divides its size, so this suits every type of that size. */
static inline size_t umi_alignment_for(size_t element_size) {
    return umi_lowest_bit(element_size | 65536);
}

static inline um_status umi_bytes(size_t count, size_t size, size_t *bytes) {
    if (count > PTRDIFF_MAX || size > PTRDIFF_MAX)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "a size or count is negative (%td); check its arithmetic",
                        (ptrdiff_t)(count > PTRDIFF_MAX ? count : size));
    if (__builtin_mul_overflow(count, size, bytes) || *bytes > UMI_MAX_BYTES)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "%zu x %zu bytes overflows the limit of 128 TiB; check the sizes", count,
                        size);
    return UM_OK;
}

/* Copies the caller's options, which may be NULL, into a zeroed struct of `size` bytes. */
um_status umi_read_options(const void *given, const char *type, void *options, size_t size);

/* The character that text starts with, or UMI_NOT_UTF8. It moves *text on by at least a byte. */
#define UMI_NOT_UTF8 UINT32_MAX
uint32_t umi_take_utf8(const char **text, const char *end);

/* Element types. A new one is one more row here. */

/* X(um_type, C type, C type of a sum, um_type of a sum, bits of a real's fraction, least, most).
 * Kernels expand this list to make one version for each type. */
#define UMI_NUMBER_TYPES(X)                                                                        \
    X(UM_TYPE_FLOAT, float, float, UM_TYPE_FLOAT, 23, -__builtin_inff(), __builtin_inff())         \
    X(UM_TYPE_DOUBLE, double, double, UM_TYPE_DOUBLE, 52, -__builtin_inf(), __builtin_inf())       \
    X(UM_TYPE_INT32, int32_t, int64_t, UM_TYPE_INT64, 0, INT32_MIN, INT32_MAX)                     \
    X(UM_TYPE_INT64, int64_t, int64_t, UM_TYPE_INT64, 0, INT64_MIN, INT64_MAX)                     \
    X(UM_TYPE_UINT32, uint32_t, uint64_t, UM_TYPE_UINT64, 0, 0, UINT32_MAX)                        \
    X(UM_TYPE_UINT64, uint64_t, uint64_t, UM_TYPE_UINT64, 0, 0, UINT64_MAX)

typedef struct umi_type_traits {
    const char *name; /* as C spells it */
    size_t size;      /* 0 unless it is a number */
    um_type sum_type;
    unsigned fraction_bits; /* 0 unless it is a real number */
    bool is_unsigned;
} umi_type_traits;

static inline umi_type_traits umi_traits_of(um_type type) {
#define UMI_TRAITS_ROW(id, T, Sum, sum_id, fraction_bits, least, most)                             \
    if (type == id) {                                                                              \
        const umi_type_traits row = {#T, sizeof(T), sum_id, fraction_bits, (least) == 0};          \
        return row;                                                                                \
    }
    UMI_NUMBER_TYPES(UMI_TRAITS_ROW)
#undef UMI_TRAITS_ROW
    const umi_type_traits other = {"another type", 0, UM_TYPE_OTHER, 0, false};
    return other;
}

/* Arrays
 *
 * Growing arrays and plain buffers in ordinary host memory. Large ones ask for huge pages, because
 * faulting them in 4 KiB at a time would cost more than the rest of a clone. So they may not come
 * from malloc, and only the calls here can free them. */

/* Not cleared. NULL, with the error set, if there is no memory. */
void *umi_buffer_create(size_t bytes);
/* `bytes` is what it was created with. NULL is ignored. */
UMI_SHARED void umi_buffer_free(void *buffer, size_t bytes);
/* Has threads fault in the whole huge pages of an unused range, a page each. */
void umi_touch_huge_pages(void *start, size_t bytes, size_t threads);

/* An array starts zeroed. The macros take its address, and evaluate that more than once. */
#define UMI_ARRAY_OF(T)                                                                            \
    struct {                                                                                       \
        T *items;                                                                                  \
        size_t count, capacity;                                                                    \
    }

typedef UMI_ARRAY_OF(uint32_t) umi_indices;

/* Makes room for one more item. A failure leaves the array as it was. */
#define UMI_MAKE_ROOM(owner, items)                                                                \
    ((owner)->count < (owner)->capacity                                                            \
         ? UM_OK                                                                                   \
         : umi_array_grow(&(owner)->items, &(owner)->capacity, sizeof *(owner)->items))

#define UMI_FREE_ITEMS(owner, items)                                                               \
    umi_buffer_free((owner)->items, (owner)->capacity * sizeof *(owner)->items)

/* Adds an item at the end, or fails. The item is evaluated once the array has grown. */
#define UMI_APPEND(array, ...)                                                                     \
    (UMI_MAKE_ROOM(array, items) == UM_OK                                                          \
         ? ((array)->items[(array)->count] = (__VA_ARGS__), (array)->count++, UM_OK)               \
         : UM_ERROR_MEMORY)

/* Gives an empty array room for exactly this many. */
#define UMI_RESERVE(array, room)                                                                   \
    ((array)->capacity = (room),                                                                   \
     ((array)->items = umi_buffer_create((array)->capacity * sizeof *(array)->items))              \
         ? UM_OK                                                                                   \
         : UM_ERROR_MEMORY)

/* Prepares for about this many more, if they are few enough for malloc. An array that grew to that
 * size by itself would get a mapping, whose pages must all be cleared. */
#define UMI_EXPECT(array, more)                                                                    \
    umi_array_expect(&(array)->items, &(array)->capacity, sizeof *(array)->items,                  \
                     (array)->count + (more))

/* For the macros. `items` is where the array's pointer is stored. */
UMI_SHARED um_status umi_array_grow(void *items, size_t *capacity, size_t item_size);
um_status umi_array_expect(void *items, size_t *capacity, size_t item_size, size_t count);

/* A hash table from two words to one, with open addressing */

typedef struct umi_hash_key {
    uint64_t address;
    uint64_t tag; /* never 0, which marks an empty slot */
} umi_hash_key;

typedef struct umi_hash_entry {
    umi_hash_key key;
    uint64_t value;
} umi_hash_entry;

/* Starts zeroed. */
typedef struct umi_hash_table {
    umi_hash_entry *entries;
    size_t count, capacity;
    unsigned shift; /* turns a hash into a slot */
} umi_hash_table;

static inline bool umi_same_key(umi_hash_key a, umi_hash_key b) {
    return a.address == b.address && a.tag == b.tag;
}

/* Where the search for a key starts, in a table that is not empty. */
static inline umi_hash_entry *umi_hash_home(const umi_hash_table *table, umi_hash_key key) {
    const uint64_t golden = UINT64_C(0x9e3779b97f4a7c15);
    /* The rotation puts the bits in which neighbouring regions differ lowest, where multiplying
     * spreads them most evenly. */
    uint64_t rotated = key.address >> 10 | key.address << 54;
    return table->entries + ((rotated + key.tag * golden) * golden >> table->shift);
}

/* The key's entry, added with a value of 0 if need be, and good until the next call. NULL, with
 * the error set, if there is no memory. */
umi_hash_entry *umi_hash_find_or_add(umi_hash_table *table, umi_hash_key key);
/* The key's value, or 0. It changes nothing. */
uint64_t umi_hash_find(const umi_hash_table *table, umi_hash_key key);

void umi_hash_free(umi_hash_table *table);

/* Sorting records by address, in near linear time */

/* Stands for a record, with enough of it that most readers need not look the record up. */
typedef struct umi_sort_entry {
    uintptr_t address;
    uint32_t index;
    uint32_t bytes; /* 0 if the record has no size, and UINT32_MAX for that or more */
} umi_sort_entry;

typedef UMI_ARRAY_OF(umi_sort_entry) umi_sort_entries;

/* Each is `stride` bytes and starts with a uintptr_t, its address. */
typedef struct umi_sort_input {
    const void *items;
    size_t count, stride;
    bool sized; /* a size_t, the record's size, follows the address */
} umi_sort_input;

/* Fills an empty array with an entry for each record, by rising address. The caller frees the
 * array, even after a failure. */
UMI_SHARED um_status umi_sort_by_address(umi_sort_input records, umi_sort_entries *entries);

/* How many of the sorted entries lie below an address. */
size_t umi_sorted_below(const umi_sort_entries *sorted, uintptr_t address);

/* Threads
 *
 * A library must leave its host process as it found it. A pool of threads would hang a forked
 * child and crash after dlclose, so loops are shared among threads that end with the call. They
 * inherit the caller's CPU affinity, and if none can be started the caller does all the work. */

/* Starting and joining a thread costs about as much as copying a quarter of this. */
#define UMI_BYTES_PER_THREAD ((size_t)2 << 20)

/* Does the items from `begin` up to `end`. A failure goes into `job`, since um_error belongs to
 * each thread. */
typedef void umi_task(void *job, size_t begin, size_t end);

/* How many threads repay work that takes as long as copying `bytes`. It is at least 1, and at most
 * the CPUs that the caller may run on, or OMP_NUM_THREADS if that is less. Inside a shared loop it
 * is 1. */
UMI_SHARED size_t umi_threads_for(size_t bytes);

/* Runs `task` over the items from 0 up to `count`, on the caller and up to `threads` - 1 others.
 * Each takes `grain` items at a time, so uneven work balances. One thread takes all at once. */
UMI_SHARED void umi_parallel(size_t threads, size_t count, size_t grain, umi_task *task, void *job);

/* Between these, which nest, the caller's loops share one team of threads, and any of the team may
 * take part in each. umi_team_grow starts them ahead, while the caller has work of its own. */
void umi_team_begin(void);
void umi_team_grow(size_t threads);
void umi_team_end(void);

/* For a thread that is no member of a team. The caller joins it before its own call ends. */
bool umi_thread_start(pthread_t *thread, void *(*run)(void *argument), void *argument);

/* A grain for items that cost about the same. */
static inline size_t umi_even_grain(size_t count, size_t threads) {
    const size_t turns_per_thread = 16; /* so that a thread that starts late costs little */
    return count / (threads * turns_per_thread) + 1;
}

/* A thread's share of a copy; work of less than UMI_PARALLEL_BYTES stays on the caller's. */
#define UMI_PIECE_BYTES ((size_t)256 << 10)
#define UMI_PARALLEL_BYTES ((size_t)4 << 20)

/* Threads that share a fresh huge page would each clear one, and all but one throw it away. */
#define UMI_HUGE_PAGE ((size_t)2 << 20)

/* memcpy and memset, on several threads when the size repays them. A size of zero may come with
 * NULL pointers. */
UMI_SHARED void umi_copy(void *to, const void *from, size_t bytes);
void umi_zero(void *start, size_t bytes);

/* The process-wide locks. A forked child finds them free, whoever held them in its parent, so what
 * each guards must make sense at any moment. */
typedef enum umi_global_lock_name {
    UMI_BUDGET_LOCK,
    UMI_DRIVER_LOCK,
    UMI_MACHINE_LOCK,
    UMI_QUARANTINE_LOCK,
    UMI_RUNTIMES_LOCK,
    UMI_SCRATCH_LOCK,
    UMI_SLAB_CACHE_LOCK,
    UMI_STRICT_LOCK,
    UMI_GLOBAL_LOCKS
} umi_global_lock_name;

void umi_global_lock(umi_global_lock_name name);
void umi_global_unlock(umi_global_lock_name name);

/* Has the lock until the block ends. */
#define UMI_GLOBAL_LOCK(name)                                                                      \
    umi_global_lock(name);                                                                         \
    UMI_SCOPED(umi_global_unlock_scoped) const umi_global_lock_name globally_locked = (name)

static inline void umi_global_unlock_scoped(const umi_global_lock_name *name) {
    umi_global_unlock(*name);
}

/* Ranges in the NVTX domain "umnest". Without a profiler each call returns at once. */

/* Shows as "what: arena_name", with the bytes as its payload. */
UMI_SHARED void umi_trace_begin(const char *what, const char *arena_name, size_t bytes);
UMI_SHARED void umi_trace_end(void);

/* A range that lasts until the block ends. */
#define UMI_TRACE_AS(what, arena_name, bytes)                                                      \
    umi_trace_begin(what, arena_name, bytes);                                                      \
    UMI_SCOPED(umi_end_trace) const bool traced = true

static inline void umi_end_trace(const bool *traced) {
    (void)traced;
    umi_trace_end();
}

/* What AddressSanitizer, ThreadSanitizer and Valgrind are told, in a program that runs under one */

#ifndef __cplusplus
UMI_SHARED extern bool umi_is_watched;
void umi_tell_watcher(const void *start, size_t bytes, bool is_allocated);

/* Bytes left unused after each allocation, so that an overrun does not land in its neighbour. */
static inline size_t umi_red_zone(void) {
    return umi_is_watched ? 16 : 0;
}

static inline void umi_poison(const void *start, size_t bytes) {
    if (umi_is_watched)
        umi_tell_watcher(start, bytes, false);
}

static inline void umi_unpoison(const void *start, size_t bytes) {
    if (umi_is_watched)
        umi_tell_watcher(start, bytes, true);
}

/* Zeroes whole words that may include poisoned gaps, which memset would report. */
void umi_zero_unchecked(void *start, size_t bytes);

/* What a thread did before the first happens before what another does after the second, with the
 * same token. For an order that comes from atomics, which ThreadSanitizer cannot see in here. */
void umi_happens_before(const void *token);
void umi_happens_after(const void *token);
#endif

#endif
