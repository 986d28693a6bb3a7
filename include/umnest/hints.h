/** @file
 * Advice and prefetching for managed memory.
 *
 * Hints widen to whole pages, and never change results. One that the kind or the device cannot
 * honour returns UM_OK, and is counted in um_arena_stats. One that fails may have reached some
 * of its pages.
 *
 * Only managed memory with concurrent access takes hints, and naming a NUMA node needs CUDA 12.2. A
 * mirrored arena that moves only changes takes a prefetch to its GPU, and sends that range at its
 * next move. */
#ifndef UMNEST_HINTS_H
#define UMNEST_HINTS_H

#include <umnest/arena.h>
#include <umnest/rows.h>

/** What um_advise() tells CUDA about a range. */
typedef enum um_advice {
    UM_ADVICE_READ_MOSTLY = 1,        /**< Each reader may keep a copy. The place is ignored. */
    UM_ADVICE_PREFERRED_LOCATION = 2, /**< The pages should stay at the place. */
    UM_ADVICE_ACCESSED_BY = 3         /**< A GPU or the host, never a NUMA node, keeps it mapped. */
} um_advice;

/** Gives advice on part of one allocation, which lasts until that is freed.
 *
 * With a NULL pointer and 0 bytes, it advises the whole arena and its later slabs. */
UM_API um_status um_advise(um_arena *arena, const void *pointer, size_t bytes, um_advice advice,
                           um_place place);

/** Takes back the advice that um_advise() gave with the same arguments. */
UM_API um_status um_unadvise(um_arena *arena, const void *pointer, size_t bytes, um_advice advice,
                             um_place place);

/** Starts sending part of one allocation to a place. It does not count as a move of the arena. */
UM_API um_status um_prefetch(um_arena *arena, const void *pointer, size_t bytes, um_place place,
                             um_stream stream);

/** um_prefetch() for `count` rows from `first`, with their table entries.
 *
 * It reads the table, so the arena must be on the host. */
UM_API um_status um_prefetch_rows(um_arena *arena, um_rows rows, size_t first, size_t count,
                                  um_place place, um_stream stream);

/** um_prefetch() for a whole clone. */
UM_API um_status um_prefetch_clone(um_arena *arena, const void *clone, um_place place,
                                   um_stream stream);

#endif
