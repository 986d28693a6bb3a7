/* Tells AddressSanitizer, ThreadSanitizer and Valgrind's Memcheck what they cannot see. The
 * sanitizers' symbols are weak, so an ordinary build of the library serves a sanitized program. */
#include "base/base.h"

#if __has_include(<valgrind/memcheck.h>)
#include <valgrind/memcheck.h>
#else
#define VALGRIND_GET_VBITS(start, bits, bytes) ((void)(start), (void)(bits), 0)
#define VALGRIND_MAKE_MEM_DEFINED(start, bytes) 0
#define VALGRIND_MAKE_MEM_NOACCESS(start, bytes) 0
#define VALGRIND_DISABLE_ERROR_REPORTING
#define VALGRIND_ENABLE_ERROR_REPORTING
#endif

/* NOLINTBEGIN(bugprone-reserved-identifier) */
__attribute__((weak)) void __asan_poison_memory_region(const volatile void *start, size_t bytes);
__attribute__((weak)) void __asan_unpoison_memory_region(const volatile void *start, size_t bytes);
__attribute__((weak)) void __tsan_acquire(void *token);
__attribute__((weak)) void __tsan_release(void *token);
/* NOLINTEND(bugprone-reserved-identifier) */

bool umi_is_watched;

/* A library that was built with ThreadSanitizer is tested as it is, without any help. */
static bool helps_thread_sanitizer(void) {
#ifdef __SANITIZE_THREAD__
    return false;
#else
    return __tsan_acquire && __tsan_release;
#endif
}

/* It comes before a program's own constructors. Of Valgrind's tools only Memcheck answers that
 * request, so a profile is of the usual code. */
__attribute__((constructor(101))) static void look_for_watchers(void) {
    char byte = 0, bits = 0;
    umi_is_watched = __asan_poison_memory_region || helps_thread_sanitizer() ||
                     VALGRIND_GET_VBITS(&byte, &bits, 1) == 1;
}

void umi_happens_before(const void *token) {
    if (helps_thread_sanitizer())
        __tsan_release((void *)token);
}

void umi_happens_after(const void *token) {
    if (helps_thread_sanitizer())
        __tsan_acquire((void *)token);
}

/* A free happens before the next allocation of its bytes, whatever that one's size, so each stretch
 * of addresses is a token. Memcheck cannot see what a GPU writes, so new bytes count as set. */
void umi_tell_watcher(const void *start, size_t bytes, bool is_allocated) {
    const uintptr_t stretch = 64 << 10, end = (uintptr_t)start + bytes;
    if (__asan_poison_memory_region)
        (is_allocated ? __asan_unpoison_memory_region : __asan_poison_memory_region)(start, bytes);
    else if (helps_thread_sanitizer())
        for (uintptr_t at = (uintptr_t)start & ~(stretch - 1); at < end; at += stretch)
            (is_allocated ? umi_happens_after : umi_happens_before)((const void *)at);
    else if (is_allocated)
        (void)VALGRIND_MAKE_MEM_DEFINED(start, bytes);
    else
        (void)VALGRIND_MAKE_MEM_NOACCESS(start, bytes);
}

__attribute__((no_sanitize_address)) void umi_zero_unchecked(void *start, size_t bytes) {
    if (!umi_is_watched) {
        memset(start, 0, bytes);
        return;
    }
    volatile uint64_t *words = start;
    VALGRIND_DISABLE_ERROR_REPORTING;
    for (size_t i = 0; i < bytes / sizeof *words; i++)
        words[i] = 0;
    VALGRIND_ENABLE_ERROR_REPORTING;
}
