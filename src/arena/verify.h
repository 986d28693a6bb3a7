/* For tests, which include this header by its path and need no other of the library's own. */
#ifndef UMNEST_SRC_VERIFY_H
#define UMNEST_SRC_VERIFY_H

#include <umnest/arena.h>

/* Walks all of an arena's bookkeeping, on either side, and names the first rule that it breaks. */
UM_API um_status umi_arena_verify(um_arena *arena);

#endif
