/* Tells AddressSanitizer about sub-allocations. The symbols are weak, so a plain build of the
 * library serves a sanitized program too. */
#ifndef UMNEST_SRC_POISON_H
#define UMNEST_SRC_POISON_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#pragma weak __asan_poison_memory_region
#pragma weak __asan_unpoison_memory_region
/* NOLINTBEGIN(bugprone-reserved-identifier) */
void __asan_poison_memory_region(const volatile void *start, size_t bytes);
void __asan_unpoison_memory_region(const volatile void *start, size_t bytes);
/* NOLINTEND(bugprone-reserved-identifier) */

/* Bytes left unused after each allocation, so that an overrun does not land in its neighbour. */
static inline size_t umi_red_zone(void) {
    return __asan_poison_memory_region ? 16 : 0;
}

static inline void umi_poison(const void *start, size_t bytes) {
    if (__asan_poison_memory_region)
        __asan_poison_memory_region(start, bytes);
}

static inline void umi_unpoison(const void *start, size_t bytes) {
    if (__asan_unpoison_memory_region)
        __asan_unpoison_memory_region(start, bytes);
}

/* Zeroes whole words that may include poisoned gaps, which memset would report. */
__attribute__((no_sanitize_address)) static inline void umi_zero_unchecked(void *start,
                                                                           size_t bytes) {
    if (!umi_red_zone()) {
        memset(start, 0, bytes);
        return;
    }
    volatile uint64_t *words = start;
    for (size_t i = 0; i < bytes / sizeof *words; i++)
        words[i] = 0;
}

#endif
