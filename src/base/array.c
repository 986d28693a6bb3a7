#include "base/base.h"

#include <stdlib.h>
#include <sys/mman.h>

/* Below this, malloc usually has pages that were touched before, which cost nothing. */
#define LEAST_MAPPED (2 * UMI_HUGE_PAGE)

/* An array that outgrows the first size goes straight to the second, which spares it the copies and
 * the small faults of each doubling between. Pages that it never reaches cost nothing. */
#define SHORT_ARRAY ((size_t)128 << 10)
#define LONG_ARRAY ((size_t)16 << 20)

static size_t mapped_bytes(size_t bytes) {
    return umi_round_up(bytes, UMI_HUGE_PAGE);
}

/* Older kernels do not start a mapping on a huge page, so one more is mapped and the ends cut. */
static void *map_aligned(size_t bytes) {
    char *mapping = mmap(NULL, bytes + UMI_HUGE_PAGE, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED)
        return NULL;
    size_t before = -(uintptr_t)mapping % UMI_HUGE_PAGE;
    if (before)
        munmap(mapping, before);
    munmap(mapping + before + bytes, UMI_HUGE_PAGE - before);
    (void)madvise(mapping + before, bytes, MADV_HUGEPAGE);
    return mapping + before;
}

static void *allocate(size_t bytes) {
    void *buffer =
        bytes < LEAST_MAPPED ? malloc(umi_max(bytes, 1)) : map_aligned(mapped_bytes(bytes));
    if (!buffer)
        (void)UMI_FAIL_HOST_MEMORY();
    return buffer;
}

static void touch_pages(void *start, size_t begin, size_t end) {
    for (size_t page = begin; page < end; page++)
        ((char *)start)[page * UMI_HUGE_PAGE] = 0;
}

void umi_touch_huge_pages(void *start, size_t bytes, size_t threads) {
    umi_parallel(threads, bytes / UMI_HUGE_PAGE, 1, touch_pages, start);
}

/* Threads that wrote to a fresh huge page together would each clear one, and all but one throw it
 * away. So where there are many, each first takes pages of its own. */
void *umi_buffer_create(size_t bytes) {
    void *buffer = allocate(bytes);
    const size_t threads = buffer && bytes >= LEAST_MAPPED ? umi_threads_for(bytes) : 1;
    if (threads > 2)
        umi_touch_huge_pages(buffer, mapped_bytes(bytes), threads);
    return buffer;
}

void umi_buffer_free(void *buffer, size_t bytes) {
    if (bytes < LEAST_MAPPED)
        free(buffer);
    else if (buffer)
        munmap(buffer, mapped_bytes(bytes));
}

static void *enlarge(void *buffer, size_t bytes, size_t new_bytes) {
    if (bytes >= LEAST_MAPPED) {
        buffer = mremap(buffer, mapped_bytes(bytes), mapped_bytes(new_bytes), MREMAP_MAYMOVE);
        return buffer == MAP_FAILED ? NULL : buffer;
    }
    void *larger = allocate(new_bytes);
    if (larger && buffer) {
        memcpy(larger, buffer, bytes);
        free(buffer);
    }
    return larger;
}

static um_status grow_to(void *items, size_t *capacity, size_t item_size, size_t larger) {
    void *buffer = NULL;
    memcpy(&buffer, items, sizeof buffer);
    buffer = enlarge(buffer, *capacity * item_size, larger * item_size);
    if (!buffer)
        return UMI_FAIL_HOST_MEMORY();
    memcpy(items, &buffer, sizeof buffer);
    *capacity = larger;
    return UM_OK;
}

um_status umi_array_grow(void *items, size_t *capacity, size_t item_size) {
    size_t larger = umi_max(16, 2 * *capacity);
    if (larger * item_size > SHORT_ARRAY)
        larger = umi_max(larger, LONG_ARRAY / item_size);
    return grow_to(items, capacity, item_size, larger);
}

um_status umi_array_expect(void *items, size_t *capacity, size_t item_size, size_t count) {
    const size_t larger = umi_max(count, 2 * *capacity);
    return count > *capacity && larger < LEAST_MAPPED / item_size
               ? grow_to(items, capacity, item_size, larger)
               : UM_OK;
}
