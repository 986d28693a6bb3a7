/* Holds keep an arena on the host while a library call reads or writes its memory.
 *
 * A move to the device, and a reset, first close the arena to new holds, and then wait for those
 * that exist. So a move never overtakes a call, and a stream of calls never starves a move. */
#ifndef UMNEST_SRC_HOLDS_H
#define UMNEST_SRC_HOLDS_H

#include "base/error.h"

#include <umnest/arena.h>

/* Lives on the holder's stack, and is released by the same thread. */
typedef struct umi_hold {
    um_arena *arena; /* NULL if nothing is held */
    struct umi_door *door;
    struct umi_hold *outer;
    bool counted; /* false within another hold on the same arena */
} umi_hold;

/* Fails if the arena is NULL or on the device, and then holds nothing. Holds nest, on one arena or
 * several. Take the first hold on an arena before its lock, not under it. */
UMI_SHARED um_status umi_arena_hold(um_arena *arena, umi_hold *hold);

/* The same for the arena that `pointer` lies in. Other memory needs no hold, and gets UM_OK. */
UMI_SHARED um_status umi_arena_hold_owner(const void *pointer, umi_hold *hold);

/* A hold on whichever side the arena is. um_read and um_write may be called inside it. */
um_status umi_arena_stay(um_arena *arena, umi_hold *hold, bool *on_device);

/* In any order. A hold that is zeroed, failed or released already is ignored. */
UMI_SHARED void umi_arena_release(umi_hold *hold);

/* Like a hold, but on either side: until the second call the host may read, and only read, the
 * arena's present data at its own addresses. On the device that waits for the GPU, and costs a
 * round trip. The second call ignores what umi_arena_release does. */
um_status umi_arena_show(um_arena *arena, umi_hold *view);
um_status umi_arena_hide(umi_hold *view);

#endif
