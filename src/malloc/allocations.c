/* malloc and the calls that give or take raw memory. A new allocation comes from the thread's arena
 * if it has one, and an old allocation stays with its owner. */
#include "wrap.h"

#include <unistd.h>

UMI_REAL(malloc);
UMI_REAL(calloc);
UMI_REAL(realloc);
UMI_REAL(free);
UMI_REAL(aligned_alloc);
UMI_REAL(posix_memalign);
UMI_REAL(memalign);
UMI_REAL(malloc_usable_size);

UMI_WRAP(calloc);
UMI_WRAP(reallocarray);
UMI_WRAP(aligned_alloc);
UMI_WRAP(posix_memalign);
UMI_WRAP(memalign);
UMI_WRAP(valloc);
UMI_WRAP(pvalloc);
UMI_WRAP(malloc_usable_size);

/* C23's sized forms only add arguments, which every Linux calling convention lets free ignore. */
UMI_WRAP_ALIAS(free_sized, free);
UMI_WRAP_ALIAS(free_aligned_sized, free);

static _Thread_local um_redirection_ redirection;

um_redirection_ *um_redirection_of_thread_(void) {
    return &redirection;
}

/* Any thread may destroy the arena, so the core is asked again whenever some arena has ended. */
static bool needs_check(void) {
    return __atomic_load_n(redirection.endings, __ATOMIC_RELAXED) != redirection.endings_seen;
}

static um_arena *target(void) {
    if (redirection.arena && needs_check())
        um_redirection_check_(&redirection);
    return redirection.arena;
}

um_arena *um_redirect_malloc(um_arena *arena) {
    um_arena *previous = target();
    redirection = (um_redirection_){.arena = arena};
    if (arena)
        um_redirection_check_(&redirection);
    return previous;
}

bool umi_is_redirected(void) {
    return target() != NULL;
}

/* A CUDA runtime that is linked statically is wrapped too, and a growing arena calls it. So the
 * redirection is off between these two. */
static um_arena *pause_redirection(void) {
    um_arena *arena = target();
    redirection.arena = NULL;
    return arena;
}

static void *resume(um_arena *arena, void *allocation) {
    redirection.arena = arena;
    if (!allocation)
        errno = ENOMEM;
    return allocation;
}

__attribute__((noinline)) static void *malloc_while_paused(um_arena *unchecked, size_t bytes) {
    um_arena *arena = unchecked ? pause_redirection() : NULL;
    return arena ? resume(arena, um_malloc(arena, bytes)) : real_malloc(bytes);
}

void *umi_wrap_malloc(size_t bytes) {
    um_arena *arena = redirection.arena;
    return arena && !needs_check() ? um_malloc_or_(arena, bytes, malloc_while_paused)
                                   : malloc_while_paused(arena, bytes);
}

/* Programs pass the two in either order, and um_calloc aligns by the second, so it gets 1. */
void *umi_wrap_calloc(size_t count, size_t size) {
    um_arena *arena = pause_redirection();
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, size, &bytes))
        bytes = SIZE_MAX;
    return arena ? resume(arena, um_calloc(arena, bytes, 1)) : real_calloc(count, size);
}

void umi_wrap_free(void *allocation) {
    if (allocation)
        um_free_or_(allocation, real_free);
}

void *umi_wrap_realloc(void *allocation, size_t bytes) {
    um_arena *owner = NULL;
    if (!allocation)
        return umi_wrap_malloc(bytes);
    if (!um_owner_(allocation, &owner, NULL))
        return real_realloc(allocation, bytes);
    if (bytes == 0) { /* as glibc does */
        umi_wrap_free(allocation);
        return NULL;
    }
    um_arena *arena = pause_redirection();
    return resume(arena, um_realloc(owner, allocation, bytes));
}

void *umi_wrap_reallocarray(void *allocation, size_t count, size_t size) {
    size_t bytes = 0;
    if (!__builtin_mul_overflow(count, size, &bytes))
        return umi_wrap_realloc(allocation, bytes);
    errno = ENOMEM;
    return NULL;
}

static bool is_power_of_two(size_t number) {
    return number && !(number & (number - 1));
}

void *umi_wrap_aligned_alloc(size_t alignment, size_t bytes) {
    if (!target())
        return real_aligned_alloc(alignment, bytes);
    if (!is_power_of_two(alignment)) {
        errno = EINVAL;
        return NULL;
    }
    um_arena *arena = pause_redirection();
    return resume(arena, um_aligned_alloc(arena, alignment, bytes));
}

int umi_wrap_posix_memalign(void **result, size_t alignment, size_t bytes) {
    if (!target())
        return real_posix_memalign(result, alignment, bytes);
    if (!is_power_of_two(alignment) || alignment < sizeof(void *))
        return EINVAL;
    void *allocation = umi_wrap_aligned_alloc(alignment, bytes);
    if (allocation)
        *result = allocation;
    return allocation ? 0 : ENOMEM;
}

/* glibc rounds any alignment up to a power of two. */
void *umi_wrap_memalign(size_t alignment, size_t bytes) {
    size_t power = 1;
    while (power && power < alignment)
        power *= 2;
    return target() ? umi_wrap_aligned_alloc(power, bytes) : real_memalign(alignment, bytes);
}

void *umi_wrap_valloc(size_t bytes) {
    return umi_wrap_memalign((size_t)sysconf(_SC_PAGESIZE), bytes);
}

void *umi_wrap_pvalloc(size_t bytes) {
    size_t rest = (size_t)sysconf(_SC_PAGESIZE) - 1;
    return umi_wrap_valloc(bytes > PTRDIFF_MAX ? bytes : (bytes + rest) & ~rest);
}

size_t umi_wrap_malloc_usable_size(void *allocation) {
    um_arena *owner = NULL;
    size_t bytes = 0;
    return um_owner_(allocation, &owner, &bytes) ? bytes : real_malloc_usable_size(allocation);
}
