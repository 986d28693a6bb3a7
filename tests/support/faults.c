/* The linker's --wrap routes the library's allocations here. */
#include "faults.h"

#include <pthread.h>
#include <sys/mman.h>

void *real_malloc(size_t bytes) __asm__("__real_malloc");
void *failing_malloc(size_t bytes) __asm__("__wrap_malloc");
void *real_calloc(size_t count, size_t size) __asm__("__real_calloc");
void *failing_calloc(size_t count, size_t size) __asm__("__wrap_calloc");
void *real_realloc(void *old, size_t bytes) __asm__("__real_realloc");
void *failing_realloc(void *old, size_t bytes) __asm__("__wrap_realloc");
void real_free(void *block) __asm__("__real_free");
void counting_free(void *block) __asm__("__wrap_free");
typedef void *mapper(void *address, size_t bytes, int protection, int flags, int file, off_t at);
mapper real_mmap __asm__("__real_mmap");
mapper failing_mmap __asm__("__wrap_mmap");

/* A list, not a count, since free also gets blocks that libc and the double allocated. */
static void *live[4096];
static size_t live_count, countdown;

static pthread_mutex_t lock =
    PTHREAD_MUTEX_INITIALIZER; /* the library's own threads allocate too */

static bool fails_now(void) {
    pthread_mutex_lock(&lock);
    const bool fails = countdown && --countdown == 0;
    pthread_mutex_unlock(&lock);
    return fails;
}

static void *remember(void *block) {
    pthread_mutex_lock(&lock);
    if (live_count == COUNT_OF(live))
        abort();
    if (block)
        live[live_count++] = block;
    pthread_mutex_unlock(&lock);
    return block;
}

static void forget(const void *block) {
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < live_count; i++)
        if (live[i] == block)
            live[i] = live[--live_count];
    pthread_mutex_unlock(&lock);
}

void *failing_malloc(size_t bytes) {
    return fails_now() ? NULL : remember(real_malloc(bytes));
}

void *failing_calloc(size_t count, size_t size) {
    return fails_now() ? NULL : remember(real_calloc(count, size));
}

void *failing_realloc(void *old, size_t bytes) {
    if (fails_now())
        return NULL;
    forget(old);
    return remember(real_realloc(old, bytes));
}

void counting_free(void *block) {
    forget(block);
    real_free(block);
}

/* The double's own mappings have other flags. */
void *failing_mmap(void *address, size_t bytes, int protection, int flags, int file, off_t at) {
    return flags == (MAP_PRIVATE | MAP_ANONYMOUS) && fails_now()
               ? MAP_FAILED
               : real_mmap(address, bytes, protection, flags, file, at);
}

void fault_arm(fault source, size_t nth) {
    if (source == HOST_FAULT)
        countdown = nth;
    else
        cuda_double_fail_any(nth);
}

bool fault_disarm(fault source) {
    bool fired = source == HOST_FAULT ? countdown == 0 : cuda_double_failure_fired();
    fault_arm(source, 0);
    return fired;
}

size_t host_blocks(void) {
    (void)umi_slab_cache_empty();
    return live_count;
}
