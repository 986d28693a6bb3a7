/* Real kernels on clones, and many threads at once on each container. */
#include "structures.h"

#include <string.h>
#include <umnest/device.cuh>

enum { BLOCKS = 96, BLOCK = 160, THREADS = BLOCKS * BLOCK, GUARD = 64, GUARD_BYTE = 0xC3 };

#define RUN(arena, kernel, ...)                                                                    \
    do {                                                                                           \
        REQUIRE_OK(um_to_device(arena, NULL));                                                     \
        kernel<<<BLOCKS, BLOCK>>>(__VA_ARGS__);                                                    \
        REQUIRE(cudaGetLastError() == cudaSuccess);                                                \
        REQUIRE_OK(um_to_host(arena, NULL));                                                       \
    } while (0)

static __device__ unsigned thread_number() {
    return blockIdx.x * blockDim.x + threadIdx.x;
}

template <typename T>
static T *one_per_thread(um_arena *arena) {
    T *array = (T *)um_calloc(arena, THREADS, sizeof(T));
    REQUIRE(array);
    return array;
}

/* Guards lie inside a container's storage, behind a capacity that the test has lowered. */
static void set_guard(void *start) {
    memset(start, GUARD_BYTE, GUARD);
}

static bool all_bytes_are(const void *start, size_t bytes, unsigned char value) {
    for (size_t i = 0; i < bytes; i++)
        if (((const unsigned char *)start)[i] != value)
            return false;
    return true;
}

static bool guard_is_intact(const void *start) {
    return all_bytes_are(start, GUARD, GUARD_BYTE);
}

static __global__ void reverse_rows(ragged *r) {
    int i = (int)thread_number(), j = r->count - 1 - i;
    if (i >= j)
        return;
    float *row = r->rows[i];
    int length = r->lengths[i];
    r->rows[i] = r->rows[j];
    r->lengths[i] = r->lengths[j];
    r->rows[j] = row;
    r->lengths[j] = length;
    for (int k = 0; k < length; k++)
        row[k] += 0.5f;
}

static void kernel_swaps_rows(void) {
    enum { ROWS = 1000 };
    um_arena *arena = test_arena(NULL);
    ragged *r = make_ragged(ROWS);
    float *before[ROWS];
    memcpy(before, r->rows, sizeof before);
    ragged *clone = (ragged *)checked_clone(arena, r, 1, sizeof *r, ragged_shape, NULL);
    RUN(arena, reverse_rows, clone);
    REQUIRE_OK(um_clone_pull(arena, clone));
    for (int i = 0; i < ROWS; i++) {
        REQUIRE(r->rows[ROWS - 1 - i] == before[i] && r->lengths[ROWS - 1 - i] == i % 5);
        for (int k = 0; k < i % 5; k++)
            REQUIRE(before[i][k] == (float)(100 * i + k) + (i < ROWS / 2 ? 0.5f : 0.0f));
    }
}

static __global__ void reverse_ring(node *first) {
    if (thread_number() != 0)
        return;
    node *at = first;
    do {
        node *next = at->next;
        at->next = at->previous;
        at->previous = next;
        at = next;
    } while (at != first);
}

static void kernel_relinks_nodes(void) {
    um_arena *arena = test_arena(NULL);
    node *ring = make_ring(100);
    node *clone = (node *)checked_clone(arena, ring, 1, sizeof *ring, node_shape, NULL);
    RUN(arena, reverse_ring, clone);
    REQUIRE_OK(um_clone_pull(arena, clone));
    for (int i = 0; i < 100; i++)
        REQUIRE(ring[i].previous == &ring[(i + 1) % 100] && ring[i].previous->next == &ring[i]);
}

static __global__ void raise_count(span *s) {
    if (thread_number() == 0) {
        s->values[1] = 5;
        s->count = 1000;
    }
}

static void kernel_raises_a_count(void) {
    um_arena *arena = test_arena(NULL);
    double values[] = {1, 2, 3, 4};
    span s = {2, values};
    span *clone = (span *)checked_clone(arena, &s, 1, sizeof s, span_shape, NULL);
    RUN(arena, raise_count, clone);
    REQUIRE(um_clone_pull(arena, clone) != UM_OK && strstr(um_error(), "has outgrown"));
    REQUIRE(s.count == 2 && values[1] == 2 && values[2] == 3 && values[3] == 4);
}

/* Down by children and up by parents. A key that is absent has depth 0. */
static __host__ __device__ int depth_of(const tree *at, int key) {
    while (at && at->key != key)
        at = at->child[key > at->key];
    int depth = 0;
    for (; at; at = at->parent)
        depth++;
    return depth;
}

static __global__ void search(const tree *root, int *depths) {
    depths[thread_number()] = depth_of(root, (int)thread_number());
}

static void kernel_searches_a_cloned_tree(void) {
    um_arena *arena = test_arena(NULL);
    const tree *t = make_tree(0, 10000, NULL);
    const tree *clone = (tree *)checked_clone(arena, t, 1, sizeof *t, tree_shape, NULL);
    int *depths = one_per_thread<int>(arena);
    RUN(arena, search, clone, depths);
    for (int key = 0; key < THREADS; key++)
        REQUIRE(depths[key] == depth_of(t, key) && (depths[key] > 0) == (key < 10000));
}

/* Each value was accepted, and appears once: its mark is used up here. */
static void cross_off(const unsigned *values, size_t count, bool *accepted) {
    for (size_t i = 0; i < count; i++) {
        REQUIRE(values[i] < THREADS && accepted[values[i]]);
        accepted[values[i]] = false;
    }
}

static __global__ void push_to_vector(um_vector *vector, bool *accepted) {
    unsigned i = thread_number();
    accepted[i] = um_device_vector_push(vector, i);
}

static void vector_runs_out_and_retries(void) {
    um_arena *arena = test_arena(NULL);
    bool *accepted = one_per_thread<bool>(arena);
    const size_t rooms[] = {0, 1001, THREADS - 1};
    for (size_t room : rooms) {
        um_vector *vector = um_vector_create(arena, sizeof(unsigned), room + GUARD / 4);
        REQUIRE(vector);
        vector->capacity = room;
        set_guard((unsigned *)vector->data + room);
        RUN(arena, push_to_vector, vector, accepted);
        REQUIRE(vector->length == room && vector->refused == THREADS - room);
        REQUIRE(guard_is_intact((unsigned *)vector->data + room));
        cross_off((unsigned *)vector->data, room, accepted);
        REQUIRE(all_bytes_are(accepted, THREADS, 0));

        REQUIRE_OK(um_vector_reserve(arena, vector, vector->length + vector->refused));
        REQUIRE_OK(um_vector_resize(arena, vector, 0));
        RUN(arena, push_to_vector, vector, accepted);
        REQUIRE(vector->length == THREADS && vector->refused == 0);
        cross_off((unsigned *)vector->data, THREADS, accepted);
    }
}

enum { LIST_ROWS = 6, PER_ROW = THREADS / LIST_ROWS, ROW_ROOM = 100, OLD_ELEMENT = 1 << 30 };

static __global__ void push_to_lists(um_lists *lists, bool *accepted) {
    unsigned i = thread_number();
    accepted[i] = um_device_lists_push(lists, i % LIST_ROWS, i);
}

/* Row 0 starts with an element, row 1 has ample room and the last has none. */
static um_lists *make_guarded_lists(um_arena *arena) {
    const unsigned old = OLD_ELEMENT;
    um_lists *lists = um_lists_create(arena, sizeof old, LIST_ROWS - 1, ROW_ROOM + GUARD / 4);
    REQUIRE_OK(um_lists_push(arena, lists, 0, &old));
    REQUIRE_OK(um_lists_reserve(arena, lists, 1, PER_ROW + GUARD / 4));
    REQUIRE_OK(um_lists_add_row(arena, lists, NULL, 0));
    for (size_t row = 0; row < LIST_ROWS - 1; row++) {
        lists->capacities[row] -= GUARD / 4;
        set_guard(((unsigned **)lists->rows)[row] + lists->capacities[row]);
    }
    return lists;
}

static void cross_off_rows(const um_lists *lists, bool *accepted) {
    unsigned **rows = (unsigned **)lists->rows;
    REQUIRE(rows[0][0] == OLD_ELEMENT);
    for (size_t row = 0; row < LIST_ROWS; row++)
        for (size_t j = row == 0; j < lists->lengths[row]; j++) {
            REQUIRE(rows[row][j] % LIST_ROWS == row);
            cross_off(&rows[row][j], 1, accepted);
        }
    REQUIRE(all_bytes_are(accepted, THREADS, 0));
}

static void lists_run_out_and_retry(void) {
    um_arena *arena = test_arena(NULL);
    bool *accepted = one_per_thread<bool>(arena);
    um_lists *lists = make_guarded_lists(arena);
    RUN(arena, push_to_lists, lists, accepted);
    cross_off_rows(lists, accepted);
    REQUIRE(lists->refused == THREADS - PER_ROW - (LIST_ROWS - 2) * ROW_ROOM + 1);
    for (size_t row = 0; row < LIST_ROWS; row++) {
        size_t length = lists->lengths[row], needed = length + lists->row_refused[row];
        REQUIRE(length == lists->capacities[row] && needed == (size_t)PER_ROW + (row == 0));
        REQUIRE(!length || guard_is_intact(((unsigned **)lists->rows)[row] + length));
        REQUIRE_OK(um_lists_reserve(arena, lists, row, needed));
        REQUIRE_OK(um_lists_resize(arena, lists, row, row == 0));
    }
    REQUIRE(lists->refused == 0);
    RUN(arena, push_to_lists, lists, accepted);
    REQUIRE(lists->refused == 0 && all_bytes_are(accepted, THREADS, 1));
    cross_off_rows(lists, accepted);
}

typedef struct request {
    um_heap *heap; /* NULL makes the thread sit out */
    size_t bytes, alignment;
    char *result;
} request;

static __global__ void allocate(request *requests) {
    unsigned i = thread_number();
    request *mine = &requests[i];
    if (!mine->heap)
        return;
    char *memory = NULL;
    if (i % 3 == 0) { /* two call sites, so that warps diverge */
        memory = (char *)um_device_heap_alloc(mine->heap, mine->bytes, mine->alignment);
    } else {
        __nanosleep(i % 4 * 16);
        memory = (char *)um_device_heap_alloc(mine->heap, mine->bytes, mine->alignment);
    }
    if (memory)
        memset(memory, (int)(i % 251), mine->bytes);
    mine->result = memory;
}

/* Requires that what the heap gave is aligned, inside it and disjoint. Counts its refusals. */
static size_t refusals_of(const um_heap *heap, const request *requests) {
    char *taken = (char *)ordinary(heap->capacity, 1);
    size_t refusals = 0, needed = 0;
    for (size_t i = 0; i < THREADS; i++) {
        const request *r = &requests[i];
        if (r->heap != heap)
            continue;
        size_t bytes = r->bytes ? r->bytes : 1,
               offset = (uintptr_t)r->result - (uintptr_t)heap->base;
        needed += (bytes + 15) / 16 * 16 + (r->alignment > 16 ? r->alignment - 16 : 0);
        refusals += !r->result;
        if (!r->result)
            continue;
        REQUIRE((uintptr_t)r->result % r->alignment == 0);
        REQUIRE(offset < heap->capacity && offset + bytes <= heap->capacity);
        REQUIRE(all_bytes_are(taken + offset, bytes, 0));
        REQUIRE(all_bytes_are(r->result, r->bytes, (unsigned char)(i % 251)));
        memset(taken + offset, 1, bytes);
    }
    REQUIRE(heap->needed == needed);
    return refusals;
}

static void two_heaps_run_out_and_retry(void) {
    enum { ROOM = 100000 };
    um_arena *arena = test_arena(NULL);
    um_heap *heaps[2];
    for (um_heap *&heap : heaps) {
        heap = um_heap_create(arena, ROOM + GUARD);
        REQUIRE(heap);
        heap->capacity = ROOM;
        set_guard(heap->base + ROOM);
    }
    request *requests = one_per_thread<request>(arena);
    for (size_t i = 0; i < THREADS; i++) {
        size_t warp = i / 32; /* warps differ in whether they mix heaps, sizes and idle threads */
        bool idle = (warp & 4) && test_below(3) == 0;
        requests[i].heap = idle ? NULL : heaps[warp & 1 ? test_below(2) : warp / 8 % 2];
        requests[i].bytes = warp & 2 ? test_below(100) : 24;
        requests[i].alignment = (size_t)1 << (warp & 2 ? test_below(9) : 3);
    }
    RUN(arena, allocate, requests);
    for (um_heap *heap : heaps) {
        REQUIRE(refusals_of(heap, requests) > 0 && guard_is_intact(heap->base + ROOM));
        REQUIRE_OK(um_heap_reset(arena, heap, heap->needed));
    }
    RUN(arena, allocate, requests);
    for (um_heap *heap : heaps)
        REQUIRE(refusals_of(heap, requests) == 0 && heap->needed == heap->capacity);
}

static void heap_refuses_absurd_requests(void) {
    um_arena *arena = test_arena(NULL);
    um_heap *heap = um_heap_create(arena, 4096);
    REQUIRE(heap);
    request *requests = one_per_thread<request>(arena);
    for (size_t i = 0; i < THREADS; i++)
        requests[i] = request{heap, i % 2 ? SIZE_MAX : 8, i % 2 ? 16 : i % 4 * 12, heap->base};
    RUN(arena, allocate, requests);
    for (size_t i = 0; i < THREADS; i++)
        REQUIRE(!requests[i].result);
    REQUIRE(heap->needed > heap->capacity);
}

static __global__ void build_list(um_heap *heap, node *head) {
    node *fresh = (node *)um_device_heap_alloc(heap, sizeof(node));
    if (!fresh)
        return;
    fresh->value = thread_number();
    fresh->previous = head;
    fresh->next = (node *)atomicExch((unsigned long long *)&head->next, (unsigned long long)fresh);
}

static void host_follows_heap_nodes(void) {
    um_arena *arena = test_arena(NULL);
    um_heap *heap = um_heap_create(arena, 1000);
    node *head = (node *)um_calloc(arena, 1, sizeof *head);
    REQUIRE(heap && head);
    int runs = 0;
    do {
        REQUIRE_OK(um_heap_reset(arena, heap, heap->needed));
        head->next = NULL;
        RUN(arena, build_list, heap, head);
        REQUIRE_OK(um_check(head, 1, sizeof *head, node_shape, NULL));
    } while (++runs < 3 && heap->needed > heap->capacity);
    bool *seen = one_per_thread<bool>(arena);
    for (const node *at = head->next; at; at = at->next) {
        REQUIRE(at->value >= 0 && at->value < THREADS && !seen[at->value]);
        seen[at->value] = true;
    }
    REQUIRE(runs == 2 && all_bytes_are(seen, THREADS, 1));
    REQUIRE_OK(um_heap_reset(arena, heap, 0));
    REQUIRE_FAILS(um_check(head, 1, sizeof *head, node_shape, NULL), UM_ERROR_POINTER, "[0].next");
}

enum { KEYS = 512, PER_KEY = THREADS / KEYS };

static __host__ __device__ uint64_t mask_of(size_t size) {
    return size == 4 ? UINT32_MAX : UINT64_MAX;
}

/* 0, all ones, 1, then keys that differ in their high bits. */
static __host__ __device__ uint64_t key_at(const um_map *map, uint64_t k) {
    return k == 1 ? mask_of(map->key_size) : k == 2 ? 1 : k << (8 * map->key_size - 10);
}

/* Large, so that sums wrap at either width. */
static __host__ __device__ uint64_t amount_at(uint64_t k) {
    return UINT64_C(0xf0000000f0000000) + k;
}

/* In the first half of the grid neighbours share a key; in the second they differ. */
static __host__ __device__ unsigned key_of_thread(unsigned i) {
    return (i < THREADS / 2 ? i / (PER_KEY / 2) : i) % KEYS;
}

static __global__ void update_map(um_map *map, bool add, bool *accepted) {
    unsigned i = thread_number(), k = key_of_thread(i);
    uint64_t key = key_at(map, k);
    bool done = add ? um_device_map_add(map, key, amount_at(k))
                    : um_device_map_insert(map, key, amount_at(k) & mask_of(map->value_size));
    accepted[i] = done && um_device_map_find(map, key, NULL);
}

static __global__ void compare_map(um_map *map, uint64_t times, bool *agrees) {
    unsigned i = thread_number(), k = i % (2 * KEYS);
    uint64_t value = 0;
    bool found = um_device_map_find(map, key_at(map, k), &value);
    agrees[i] =
        k < KEYS ? found && value == (times * amount_at(k) & mask_of(map->value_size)) : !found;
    if (map->key_size == 4 && um_device_map_find(map, UINT64_C(1) << 32, NULL))
        agrees[i] = false;
}

/* Each key holds the sum of the updates that reported success. */
static void require_accepted(const um_map *map, bool add, const bool *accepted) {
    size_t times[KEYS] = {0}, refused = 0, length = 0;
    for (unsigned i = 0; i < THREADS; i++) {
        times[key_of_thread(i)] += accepted[i];
        refused += !accepted[i];
    }
    for (size_t k = 0; k < KEYS; k++) {
        uint64_t value = 0, sum = (add ? times[k] : 1) * amount_at(k) & mask_of(map->value_size);
        REQUIRE(um_map_find(map, key_at(map, k), &value) == (times[k] > 0));
        REQUIRE(!times[k] || value == sum);
        length += times[k] > 0;
    }
    REQUIRE(map->length == length && map->refused == refused);
}

static void run_out_and_retry(um_arena *arena, um_map *map, bool *flags) {
    REQUIRE(map && map->slot_count == 128);
    map->slot_count = 64;
    char *end = (char *)map->slots + (64 + 1) * (map->key_size + map->value_size == 8 ? 8 : 16);
    set_guard(end);
    RUN(arena, update_map, map, true, flags);
    REQUIRE(map->length == 64 + 1 && map->refused > 0 && guard_is_intact(end));
    require_accepted(map, true, flags);

    REQUIRE_OK(um_map_reserve(arena, map, map->length + map->refused));
    REQUIRE(map->length == 64 + 1);
    REQUIRE_OK(um_map_clear(arena, map));
    for (int add = 1; add >= 0; add--) {
        RUN(arena, update_map, map, add, flags);
        REQUIRE(map->length == KEYS && map->refused == 0);
        require_accepted(map, add, flags);
        RUN(arena, compare_map, map, add ? (uint64_t)PER_KEY : 1, flags);
        REQUIRE(all_bytes_are(flags, THREADS, 1));
    }
}

static void maps_of_every_width_run_out_and_retry(void) {
    um_arena *arena = test_arena(NULL);
    bool *flags = one_per_thread<bool>(arena);
    for (size_t widths = 0; widths < 4; widths++)
        run_out_and_retry(arena, um_map_create(arena, widths & 1 ? 8 : 4, widths & 2 ? 8 : 4, 64),
                          flags);
}

enum { MISTAKES = 6 };

static __global__ void make_mistake(int which, um_vector *vector, um_lists *lists, um_map *map,
                                    um_heap *heap, bool *accepted) {
    const uint64_t wide = UINT64_C(1) << 32;
    const unsigned i = thread_number();
    accepted[i] = which == 0   ? um_device_vector_push(vector, 1.0)
                  : which == 1 ? um_device_lists_push(lists, 0, 1.0)
                  : which == 2 ? um_device_lists_push(lists, 1, i)
                  : which == 3 ? um_device_map_add(map, wide, 1)
                  : which == 4 ? um_device_map_insert(map, 1, wide)
                               : um_device_heap_alloc(heap, 8, 24) != NULL;
}

static void mistakes_write_nothing_and_reach_the_host(void) {
    um_arena *arena = test_arena(NULL);
    bool *accepted = one_per_thread<bool>(arena);
    um_vector *vector = um_vector_create(arena, sizeof(unsigned), THREADS);
    um_lists *lists = um_lists_create(arena, sizeof(unsigned), 1, THREADS);
    um_map *map = um_map_create(arena, 4, 4, 8);
    um_heap *heap = um_heap_create(arena, 4096);
    REQUIRE(vector && lists && map && heap);
    for (int which = 0; which < MISTAKES; which++) {
        RUN(arena, make_mistake, which, vector, lists, map, heap, accepted);
        REQUIRE(all_bytes_are(accepted, THREADS, 0));
        const um_status status = which == 0   ? um_vector_reserve(arena, vector, 1)
                                 : which <= 2 ? um_lists_reserve(arena, lists, 0, 1)
                                 : which <= 4 ? um_map_reserve(arena, map, 1)
                                              : um_heap_reset(arena, heap, 1);
        REQUIRE_FAILS(status, UM_ERROR_ARGUMENT, "correct the kernel");
        REQUIRE(!vector->length && !lists->lengths[0] && !map->length);
        REQUIRE(!vector->refused && !lists->refused && !map->refused && !heap->needed);
    }
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {
        TEST(kernel_swaps_rows),
        TEST(kernel_relinks_nodes),
        TEST(kernel_raises_a_count),
        TEST(kernel_searches_a_cloned_tree),
        TEST(vector_runs_out_and_retries),
        TEST(lists_run_out_and_retry),
        TEST(two_heaps_run_out_and_retry),
        TEST(heap_refuses_absurd_requests),
        TEST(host_follows_heap_nodes),
        TEST(maps_of_every_width_run_out_and_retry),
        TEST(mistakes_write_nothing_and_reach_the_host),
    };
    return test_gpu_kinds(argc, argv, tests, COUNT_OF(tests));
}
