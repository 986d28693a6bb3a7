/* Patterns, statistics and the device's view, on a real GPU, on the double and without either. */
#ifndef UMNEST_TESTS_ARENAS_H
#define UMNEST_TESTS_ARENAS_H

#include "harness.h"

#include <stdlib.h>
#include <string.h>

#if UMNEST_CUDA
#include <cuda_runtime_api.h>
#endif
#ifdef TEST_ON_DOUBLE
#include <cuda_double.h>
#endif

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define ARENA(...) test_arena(&(um_arena_options){__VA_ARGS__})

um_arena_stats stats_of(um_arena *arena);

/* A pattern that differs from place to place, and from seed to seed. */
void fill(void *start, size_t bytes, size_t seed);
bool holds(const void *start, size_t bytes, size_t seed);
void *filled_block(um_arena *arena, size_t bytes, size_t seed);
bool all_bytes_are(const void *start, size_t bytes, int value);

/* Up to 2^bits, and as often small as large. */
size_t random_size(size_t bits);

/* What a kernel on the stream would read and write. Only reading waits. */
void device_read(um_arena *arena, void *to, const void *from, size_t bytes, um_stream stream);
bool device_holds(um_arena *arena, const void *start, size_t bytes, size_t seed, um_stream stream);
void device_set(um_arena *arena, void *start, int value, size_t bytes, um_stream stream);

/* Both moves, on the default stream. */
void send_and_return(um_arena *arena);

/* An arena's whole life, in which each side writes a block and the other reads it. Returns where
 * the block was. */
char *live_and_end(um_memory kind, size_t bytes, bool ends_away);

/* Not ordered with the default stream. NULL for an arena without a GPU. */
um_stream stream_create(const um_arena *arena);
void stream_destroy(um_stream stream);

/* The library's own: releases the slabs of destroyed arenas, and tells whether there were any. */
UM_API bool umi_slab_cache_empty(void); /* NOLINT(readability-redundant-declaration) */

/* Passes main's result on, unless the double saw a violation, or a leak beyond those slabs. */
int checked_exit(int result);

#endif
