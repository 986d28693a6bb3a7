/* What the growable containers share. Each has a struct in the arena that owns its contents.
 *
 * A call first makes sure that the struct is live and in this arena, and only then reads it. Work
 * on many elements is done under the arena's lock or a hold, so no move overtakes it. A push, or
 * an update of one key, takes neither, which would cost more than the call. */
#ifndef UMNEST_SRC_STORAGE_H
#define UMNEST_SRC_STORAGE_H

#include "arena/known.h"
#include "arena/owners.h"
#include "base/pointee.h"

#include <string.h>

um_status umi_check_element_size(size_t element_size);

/* Locks the arena, and on success leaves it locked. Where they are not NULL, *contents gets the
 * allocation that the container's struct points at, and *record the container's record. */
um_status umi_container_lock(um_arena *arena, const void *container, umi_role role,
                             umi_allocation *contents, umi_record **record);

um_status umi_container_look_up(um_arena *arena, const void *container, umi_role role);

/* Fails unless this is a live container of that role in this arena, which is on the host. */
static inline um_status umi_container_usable(um_arena *arena, const void *container,
                                             umi_role role) {
    return umi_known_usable(arena, container, role) ? UM_OK
                                                    : umi_container_look_up(arena, container, role);
}

/* Makes the struct and the record of a container that has one, and leaves the arena locked.
 * The second call unlocks it, and returns the struct or, after a failure, frees it. */
um_status umi_container_start(um_arena *arena, umi_role role, size_t bytes, size_t record_bytes,
                              umi_allocation *allocation);
void *umi_container_finish(um_arena *arena, const umi_allocation *allocation, um_status status);

/* For a record's free_allocations: the struct that owns the record's contents, or NULL if none were
 * made. Needs the lock. */
void *umi_container_of(um_arena *arena, const umi_record *record);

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
    size_t factor = capacity * element_size <= 256 ? 4 : 2;
    return umi_max(needed, umi_max(factor * capacity, 64 / element_size));
}

/* Enlarges an allocation, in place if it can. One with no start is made, in its role. Needs the
 * lock. */
um_status umi_storage_grow(um_arena *arena, umi_allocation *allocation, umi_growth *growth);

/* Tells the owner's link where a vector's or a heap's contents are. Needs the lock. */
void umi_contents_moved(um_arena *arena, const umi_allocation *contents);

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

/* The common sizes become single moves. */
static inline void umi_put_element(void *array, size_t index, const void *element, size_t size) {
    char *slot = (char *)array + index * size;
    if (size == 4)
        memcpy(slot, element, 4);
    else if (size == 8)
        memcpy(slot, element, 8);
    else
        memcpy(slot, element, size);
}

#endif
