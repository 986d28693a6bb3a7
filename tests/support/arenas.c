#include "arenas.h"

#include <stdio.h>

um_arena_stats stats_of(um_arena *arena) {
    um_arena_stats stats = {.size = sizeof stats};
    REQUIRE_OK(um_arena_get_stats(arena, &stats));
    return stats;
}

/* A prime, so that a shift by pages or slots shows. */
enum { PERIOD = 251 };

static unsigned char pattern(size_t at, size_t seed) {
    return (unsigned char)((at + seed) % PERIOD + 1);
}

void fill(void *start, size_t bytes, size_t seed) {
    unsigned char *to = start;
    for (size_t at = 0; at < bytes && at < PERIOD; at++)
        to[at] = pattern(at, seed);
    for (size_t done = PERIOD; done < bytes; done *= 2)
        memcpy(to + done, to, done < bytes - done ? done : bytes - done);
}

bool holds(const void *start, size_t bytes, size_t seed) {
    const unsigned char *from = start;
    for (size_t at = 0; at < bytes && at < PERIOD; at++)
        if (from[at] != pattern(at, seed))
            return false;
    return bytes <= PERIOD || memcmp(from, from + PERIOD, bytes - PERIOD) == 0;
}

void *filled_block(um_arena *arena, size_t bytes, size_t seed) {
    void *block = um_malloc(arena, bytes);
    REQUIRE(block);
    fill(block, bytes, seed);
    return block;
}

bool all_bytes_are(const void *start, size_t bytes, int value) {
    const unsigned char *from = start;
    return bytes == 0 || (*from == value && memcmp(from, from + 1, bytes - 1) == 0);
}

size_t random_size(size_t bits) {
    return test_below((size_t)2 << test_below(bits));
}

bool device_holds(um_arena *arena, const void *start, size_t bytes, size_t seed, um_stream stream) {
    void *seen = calloc(1, bytes);
    REQUIRE(seen);
    device_read(arena, seen, start, bytes, stream);
    bool same = holds(seen, bytes, seed);
    free(seen);
    return same;
}

void send_and_return(um_arena *arena) {
    REQUIRE(um_to_device(arena, NULL) == UM_OK && um_to_host(arena, NULL) == UM_OK);
}

char *live_and_end(um_memory kind, size_t bytes, bool ends_away) {
    const size_t seed = test_random();
    um_arena *arena = um_arena_create(&(um_arena_options){.memory = kind});
    char *block = filled_block(arena, bytes, seed);
    REQUIRE(um_to_device(arena, NULL) == UM_OK && device_holds(arena, block, bytes, seed, NULL));
    device_set(arena, block, 7, bytes, NULL);
    REQUIRE(ends_away || (um_to_host(arena, NULL) == UM_OK && all_bytes_are(block, bytes, 7)));
    um_arena_destroy(arena);
    return block;
}

#if UMNEST_CUDA
void device_read(um_arena *arena, void *to, const void *from, size_t bytes, um_stream stream) {
    if (um_arena_device(arena) < 0) {
        memcpy(to, from, bytes);
        return;
    }
    REQUIRE(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream) == cudaSuccess);
    REQUIRE(cudaStreamSynchronize(stream) == cudaSuccess);
}

void device_set(um_arena *arena, void *start, int value, size_t bytes, um_stream stream) {
    if (um_arena_device(arena) < 0)
        memset(start, value, bytes);
    else
        REQUIRE(cudaMemsetAsync(start, value, bytes, stream) == cudaSuccess);
}

um_stream stream_create(const um_arena *arena) {
    cudaStream_t stream = NULL;
    if (um_arena_device(arena) >= 0)
        REQUIRE(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) == cudaSuccess);
    return stream;
}

void stream_destroy(um_stream stream) {
    REQUIRE(!stream || cudaStreamDestroy(stream) == cudaSuccess);
}
#else
void device_read(um_arena *arena, void *to, const void *from, size_t bytes, um_stream stream) {
    (void)arena, (void)stream;
    memcpy(to, from, bytes);
}

void device_set(um_arena *arena, void *start, int value, size_t bytes, um_stream stream) {
    (void)arena, (void)stream;
    memset(start, value, bytes);
}

um_stream stream_create(const um_arena *arena) {
    (void)arena;
    return NULL;
}

void stream_destroy(um_stream stream) {
    (void)stream;
}
#endif

int checked_exit(int result) {
#ifdef TEST_ON_DOUBLE
    (void)umi_slab_cache_empty();
    size_t violations = cuda_double_violations(), leaks = cuda_double_outstanding().total;
    if (violations || leaks) {
        printf("%zu CUDA objects leaked; %zu violations: %s\n", leaks, violations,
               cuda_double_last_violation());
        return EXIT_FAILURE;
    }
#endif
    return result;
}
