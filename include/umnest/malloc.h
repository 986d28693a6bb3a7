/** @file
 * Sends the allocations of unchanged code to an arena.
 *
 * Link `umnest::malloc`, or use pkg-config's `umnest-malloc`. That routes `malloc` and its
 * family through umnest in the objects and static libraries of the same link. Shared libraries,
 * the C library among them, keep their own. `free` and `realloc` go by the pointer's owner, on
 * any thread, whether or not it is redirected.
 *
 * New memory comes from `malloc`, `calloc`, `aligned_alloc`, `posix_memalign`, `memalign`,
 * `valloc`, `pvalloc`, `strdup`, `strndup`, `wcsdup`, `asprintf`, `vasprintf` and `realpath`. The
 * sized forms of `free`, `reallocarray`, `malloc_usable_size`, `getline` and `getdelim` also go by
 * the owner.
 *
 * A `free` waits to take effect until the arena is on the host and the allocation is not exported.
 * A wrong one is ignored, and sets um_error(). So that a `free` after a reset or a destroy is
 * harmless, the slab's addresses are not reused until 4,096 later slabs or 128 GiB have joined
 * them. No thread may be inside `malloc` while its arena is destroyed. A forked child keeps a host
 * arena, and otherwise gets the C library's memory. */
#ifndef UMNEST_MALLOC_H
#define UMNEST_MALLOC_H

#include <umnest/arena.h>

/** Makes this thread's new allocations come from `arena` or, given NULL, from the C library.
 *
 * It returns the arena that was set before. An allocation that the arena refuses, as it does
 * while it is on the device, returns NULL with `errno` at ENOMEM, and um_error() says why.
 * Destroying the arena ends its redirection on every thread. */
UM_API um_arena *um_redirect_malloc(um_arena *arena);

/** @cond */
/* The rest joins the core and umnest::malloc, which lives in your program. */
typedef struct um_redirection_ {
    um_arena *arena;
    const uint64_t *endings; /* the number of arenas that have ended; NULL until the first check */
    uint64_t endings_seen;
} um_redirection_;

UM_API um_redirection_ *um_redirection_of_thread_(void);
/* Fills it in, or zeroes it if its arena has ended. */
UM_API void um_redirection_check_(um_redirection_ *redirection);

/* False for memory of no arena. It gives a NULL arena if that has been destroyed, and 0 bytes if no
 * allocation starts there. */
UM_API bool um_owner_(const void *pointer, um_arena **arena, size_t *bytes);

/* The first passes on what it cannot do without a call, and the second memory of no arena. */
typedef void *um_malloc_function_(um_arena *arena, size_t bytes);
UM_API void *um_malloc_or_(um_arena *arena, size_t bytes, um_malloc_function_ *otherwise);
UM_API void um_free_or_(void *pointer, void (*otherwise)(void *pointer));
/** @endcond */

#endif
