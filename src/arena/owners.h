/* Keeps the arena's idea of what a container owns in step with the container's struct.
 *
 * The struct is public, and programs swap two of them to trade contents. Its first member points at
 * the allocation of contents, which links back to its owner. So a swap shows, and the arena can
 * then swap its own links to match. All of these need the lock, and the arena on the host. */
#ifndef UMNEST_SRC_OWNERS_H
#define UMNEST_SRC_OWNERS_H

#include "arena/arena.h"

/* Where the arena keeps the address of a container's contents. */
static inline void **umi_contents_of(const umi_allocation *container) {
    return umi_link_of(container->role) == UMI_LINKS_RECORD
               ? &((umi_record *)*container->link)->part
               : container->link;
}

/* Makes the container the owner of what its struct points at. Fails if that is not to be had. */
um_status umi_container_settle(um_arena *arena, const umi_allocation *container);

/* Readies a container for umi_allocation_free, unless that might free what another still uses. */
um_status umi_container_retire(um_arena *arena, const umi_allocation *container);

/* Settles those whose links are consulted while their structs are on the device. */
void umi_containers_depart(um_arena *arena);

#endif
