/* One host call's use of memory that its caller named, which may lie in any number of arenas.
 *
 * Each such arena is held from the first look at it until the call ends, so no move overtakes the
 * call. Memory outside arenas cannot be measured, and is taken on trust. */
#ifndef UMNEST_SRC_VISIT_H
#define UMNEST_SRC_VISIT_H

#include "arena/locate.h"

/* Starts zeroed. umi_visit_end must follow, after a failure too. */
typedef struct umi_visit {
    bool only_measures; /* for the gate of kernels: it holds nothing, and takes either side */
    umi_hold first;
    struct umi_further_hold *further;
    /* The latest answers, since most rows lie near the row before. */
    uintptr_t live_start, live_end;
    uintptr_t outside_region;
} umi_visit;

/* Holds an arena. Fails if it is NULL or on the device. */
um_status umi_visit_arena(umi_visit *visit, um_arena *arena);

/* The same for an arena that values are about to be copied into. Strict mode refuses an
 * output-only one. */
um_status umi_visit_to_import(umi_visit *visit, um_arena *arena);

/* The bytes from `pointer` to its allocation's end, or SIZE_MAX outside arenas. Fails for memory
 * that is freed or on the device, with a message that completes "... is ". */
um_status umi_visit_room(umi_visit *visit, const void *pointer, size_t *room);

/* Fails, naming the argument, unless the host may use these bytes until the visit ends. */
um_status umi_visit_bytes(umi_visit *visit, const void *pointer, size_t bytes, const char *name);

void umi_visit_end(umi_visit *visit);

#endif
