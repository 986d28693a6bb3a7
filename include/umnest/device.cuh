/** @file
 * The containers, from inside kernels. Each container's header says what may run at once.
 *
 * A call that finds no room writes nothing, reports failure, and leaves in the container how
 * much was needed. The host reads that, reserves, and runs the kernel again. A mistake in a call's
 * arguments is left there too, and fails that reserve. */
#ifndef UMNEST_DEVICE_CUH
#define UMNEST_DEVICE_CUH

#include <umnest/heap.h>
#include <umnest/lists.h>
#include <umnest/map.h>
#include <umnest/vector.h>

/* Names that end in an underscore are not public. */
__device__ inline size_t um_fetch_add_(size_t *counter, size_t amount) {
    return atomicAdd((unsigned long long *)counter, (unsigned long long)amount);
}

/* Returns false, for the caller to pass on. */
__device__ inline bool um_misuse_(size_t *refused) {
    atomicOr((unsigned long long *)refused, (unsigned long long)UM_MISUSED_);
    return false;
}

/* Only a claim past the capacity is taken back, so no index is ever given out twice. */
__device__ inline bool um_claim_(size_t *length, size_t capacity, size_t *refused, size_t *index) {
    *index = um_fetch_add_(length, 1);
    if (*index < capacity)
        return true;
    um_fetch_add_(length, SIZE_MAX);
    um_fetch_add_(refused, 1);
    return false;
}

/** Appends to a vector, in no set order.
 *
 * It returns false if there is no room, or if T is not of the element size. */
template <typename T>
__device__ inline bool um_device_vector_push(um_vector *vector, const T &element) {
    size_t index;
    if (sizeof(T) != vector->element_size)
        return um_misuse_(&vector->refused);
    if (!um_claim_(&vector->length, vector->capacity, &vector->refused, &index))
        return false;
    ((T *)vector->data)[index] = element;
    return true;
}

/** Appends to a row, in no set order.
 *
 * It returns false if there is no room or no such row, or if T is not of the element size. */
template <typename T>
__device__ inline bool um_device_lists_push(um_lists *lists, size_t row, const T &element) {
    size_t index;
    if (sizeof(T) != lists->element_size || row >= lists->count)
        return um_misuse_(&lists->refused);
    if (!um_claim_(&lists->lengths[row], lists->capacities[row], &lists->row_refused[row],
                   &index)) {
        um_fetch_add_(&lists->refused, 1);
        return false;
    }
    ((T **)lists->rows)[row][index] = element;
    return true;
}

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 700
/** Allocates uncleared memory from a heap. It needs `-arch=sm_70` or later.
 *
 * It returns NULL if there is no room, or if the alignment is not a power of two. Sizes are
 * rounded up to 16, and a request may be up to 1 TiB. */
__device__ inline void *um_device_heap_alloc(um_heap *heap, size_t bytes, size_t alignment = 16) {
    const size_t largest = (size_t)1 << 40;
    if (alignment == 0 || (alignment & (alignment - 1)) || alignment > largest) {
        um_misuse_(&heap->needed);
        return NULL;
    }
    size_t size = ((bytes > largest ? largest
                    : bytes         ? bytes
                                    : 1) +
                   15) /
                      16 * 16 +
                  (alignment > 16 ? alignment - 16 : 0);
    unsigned peers = __activemask(), lane;
    asm("mov.u32 %0, %%laneid;" : "=r"(lane));
    /* A warp's threads share one addition. Most often they all ask one heap for one size. */
    const int first = __ffs(peers) - 1;
    const bool same_sizes =
        __all_sync(peers, (__shfl_sync(peers, (uintptr_t)heap, first) == (uintptr_t)heap) &
                              (__shfl_sync(peers, size, first) == size));
    if (!same_sizes)
        peers = __match_any_sync(peers, (unsigned long long)heap);
    size_t before = same_sizes ? size * __popc(peers & ((1u << lane) - 1)) : 0;
    size_t total = same_sizes ? size * __popc(peers) : 0;
    for (unsigned rest = same_sizes ? 0 : peers; rest; rest &= rest - 1) {
        unsigned other = __ffs(rest) - 1;
        size_t its_size = __shfl_sync(peers, size, other);
        before += other < lane ? its_size : 0;
        total += its_size;
    }
    unsigned leader = __ffs(peers) - 1;
    size_t offset = lane == leader ? um_fetch_add_(&heap->needed, total) : 0;
    if (offset > SIZE_MAX / 4) /* the count must never wrap round to free space */
        um_fetch_add_(&heap->needed, 0 - total);
    offset = __shfl_sync(peers, offset, leader) + before;
    if (bytes > largest || offset + size > heap->capacity)
        return NULL;
    char *start = heap->base + offset;
    return start + ((0 - (uintptr_t)start) & (alignment - 1));
}
#endif

/* The key's value word, or NULL. With `claims`, a missing key takes a slot and is counted there. */
template <typename Word>
__device__ inline Word *um_map_locate_(const um_map *map, uint64_t key, unsigned *claims) {
    const Word mark = key ? (Word)key : 1;
    size_t slot = key ? um_map_home_(key, map->slot_count) : map->slot_count;
    size_t probes = map->probe_limit < map->slot_count ? map->probe_limit : map->slot_count;
    for (; probes > 0; probes--, slot = (slot + 1) & (map->slot_count - 1)) {
        Word *words = (Word *)map->slots + 2 * slot;
        Word found = *(volatile Word *)words;
        if (found == 0 && !claims)
            return NULL;
        if (found == 0 && (found = atomicCAS(words, 0, mark)) == 0)
            ++*claims;
        if (found == 0 || found == mark)
            return words + 1;
    }
    return NULL;
}

template <typename Word>
__device__ inline bool um_map_update_(um_map *map, uint64_t key, uint64_t value, bool add) {
    unsigned claims = 0;
    Word *word = um_map_locate_<Word>(map, key, &claims);
    if (claims)
        um_fetch_add_(&map->length, 1);
    if (!word)
        um_fetch_add_(&map->refused, 1);
    else if (add)
        atomicAdd(word, (Word)value);
    else
        atomicExch(word, (Word)value);
    return word != NULL;
}

__device__ inline bool um_map_update_(um_map *map, uint64_t key, uint64_t value, bool add) {
    if ((map->key_size == 4 && key > UINT32_MAX) ||
        (!add && map->value_size == 4 && value > UINT32_MAX))
        return um_misuse_(&map->refused);
    return map->key_size == 4 && map->value_size == 4
               ? um_map_update_<unsigned>(map, key, value, add)
               : um_map_update_<unsigned long long>(map, key, value, add);
}

/** Sets a key's value.
 *
 * It returns false if there is no room, or if the key or the value is too wide. */
__device__ inline bool um_device_map_insert(um_map *map, uint64_t key, uint64_t value) {
    return um_map_update_(map, key, value, false);
}

/** Adds to a key's value. A new key starts at 0, and the sum wraps at the value's width.
 *
 * It returns false if there is no room, or if the key is too wide. */
__device__ inline bool um_device_map_add(um_map *map, uint64_t key, uint64_t amount) {
    return um_map_update_(map, key, amount, true);
}

template <typename Word>
__device__ inline bool um_map_read_(const um_map *map, uint64_t key, uint64_t *value) {
    const volatile Word *word = um_map_locate_<Word>(map, key, NULL);
    if (word && value)
        *value = *word & (map->value_size == 4 ? UINT32_MAX : UINT64_MAX);
    return word != NULL;
}

/** Tells whether the key is there, and gives its value unless `value` is NULL. */
__device__ inline bool um_device_map_find(const um_map *map, uint64_t key, uint64_t *value) {
    if (map->key_size == 4 && key > UINT32_MAX)
        return false;
    return map->key_size == 4 && map->value_size == 4
               ? um_map_read_<unsigned>(map, key, value)
               : um_map_read_<unsigned long long>(map, key, value);
}

#endif
