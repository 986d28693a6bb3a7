/* What the growable containers share. Each has a struct in the arena that owns its contents.
 *
 * A call first makes sure that the struct is live and in this arena, and only then reads it. Work
 * on many elements is done under the arena's lock, so no move overtakes it. A push, or a call for
 * one key, does without, since the lock would cost more than the call. It goes by the container's
 * mark: a word after the struct, in the same allocation, which depends on the address, the role and
 * the arena's generation. A free clears the mark, and a reset outdates it. */
#ifndef UMNEST_CONTAINERS_STORAGE_H
#define UMNEST_CONTAINERS_STORAGE_H

#include "containers/containers.h"

static inline uint64_t umi_mark_for(uint64_t generation, const void *container, umi_role role) {
    const uint64_t golden_ratio = UINT64_C(0x9e3779b97f4a7c15); /* spreads them over all the bits */
    return (generation * UMI_ROLES + role) * golden_ratio ^ (uintptr_t)container;
}

/* True only if the arena is on the host, and this is a live container of that role in it, whose
 * struct has `size` bytes. Either pointer may be NULL. The word may be freed memory. */
__attribute__((no_sanitize_address)) static inline bool
umi_has_mark(const um_arena *arena, const void *container, size_t size, umi_role role) {
    const uint64_t *mark = (const uint64_t *)((uintptr_t)container + size);
    const uint64_t generation = umi_arena_generation(arena, mark);
    return generation && (uintptr_t)mark % sizeof *mark == 0 &&
           *mark == umi_mark_for(generation, container, role);
}

/* Fails unless this is a live container of that role in this arena. *contents gets the allocation
 * that its struct points at. Needs the lock, on the host. */
um_status umi_container_find(um_arena *arena, const void *container, umi_role role,
                             umi_allocation *contents);
/* The same test, which takes the lock only if the mark is missing. */
um_status umi_container_check(um_arena *arena, const void *container, size_t size, umi_role role);

/* Allocates a struct and leaves the arena locked, or returns NULL. The caller sets the struct and
 * makes its contents. The second call unlocks, and returns the struct or, after a failure, frees
 * it. */
void *umi_container_start(um_arena *arena, umi_role role, size_t size, umi_trial *trial);
void *umi_container_finish(um_arena *arena, const umi_trial *trial, um_status status);

/* Fails, once, if a kernel has left its mark of a mistake in this count. */
um_status umi_report_misuse(size_t *refused, const char *mistake);

/* Room for `needed` elements, and for up to `capacity` if that can be had. */
typedef struct umi_growth {
    size_t element_size;
    size_t kept; /* elements that must survive */
    size_t needed;
    size_t capacity; /* afterwards, what was had */
} umi_growth;

/* At least double, so that growth is amortized. Small storage starts at a cache line and grows
 * fourfold, since moving it costs cache misses and what it wastes is little. */
static inline size_t umi_grown_capacity(size_t capacity, size_t needed, size_t element_size) {
    size_t factor = capacity * element_size < 256 ? 4 : 2;
    return umi_max(needed, umi_max(factor * capacity, 64 / element_size));
}

/* Enlarges an allocation, in place if it can. One with no start is made, in its role. Needs the
 * lock. */
um_status umi_storage_grow(um_arena *arena, umi_allocation *allocation, umi_growth *growth);

/* What umi_check_element tests, without a message. */
static inline bool umi_element_suits(const void *element, um_pointee_ pointee, size_t extent,
                                     size_t element_size) {
    return element && extent >= element_size && umi_pointee_divides(pointee, element_size);
}

static inline um_status umi_check_element(const void *element, um_pointee_ pointee, size_t extent,
                                          size_t element_size) {
    if (!element)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "the element is NULL; pass its address");
    return umi_require_elements("element", pointee, extent, element_size, element_size);
}

/* Where an element that was within storage now lies, after the storage has moved. */
static inline const void *umi_follow_move(const void *element, const void *old, size_t bytes,
                                          const void *moved) {
    size_t offset = (uintptr_t)element - (uintptr_t)old;
    return offset < bytes ? (const char *)moved + offset : element;
}

#endif
