/* The general allocators that an arena is timed against. */
#ifndef UMNEST_BENCH_PEERS_ALLOCATORS_H
#define UMNEST_BENCH_PEERS_ALLOCATORS_H

#include <stddef.h>

typedef struct bench_allocator {
    const char *name;
    void *(*allocate)(size_t bytes);
    void *(*resize)(void *block, size_t bytes);
    void (*release)(void *block);
} bench_allocator;

/* The C library's, then mimalloc if the build found it. The list ends with an empty entry. */
const bench_allocator *bench_allocators(void);

#endif
