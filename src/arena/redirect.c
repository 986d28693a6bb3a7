/* The core's half of umnest::malloc: calls that are given a pointer and no arena. */
#include "arena/runs.h"
#include "base/array.h"

#include <errno.h>
#include <umnest/malloc.h>

bool um_owner_(const void *pointer, um_arena **arena, size_t *bytes) {
    *arena = umi_arena_holding(pointer);
    if (bytes)
        *bytes = 0;
    if (!*arena)
        return umi_directory_is_stale(pointer);
    if (bytes) {
        umi_allocation allocation;
        pthread_mutex_lock(&(*arena)->lock);
        if (umi_allocation_find(*arena, pointer, &allocation) && allocation.start == pointer)
            *bytes = allocation.bytes;
        pthread_mutex_unlock(&(*arena)->lock);
    }
    return true;
}

/* free cannot fail, so on the device it waits for the arena's return. Without host memory to note
 * that, the allocation lasts as long as its arena. */
__attribute__((noinline)) static void free_now_or_later(um_arena *arena, void *pointer) {
    const int saved = errno;
    pthread_mutex_lock(&arena->lock);
    if (!arena->on_device)
        (void)umi_free_under_lock(arena, pointer);
    else if (UMI_MAKE_ROOM(&arena->late_frees, items) == UM_OK)
        arena->late_frees.items[arena->late_frees.count++] = pointer;
    pthread_mutex_unlock(&arena->lock);
    errno = saved;
}

bool um_free_owned_(void *pointer) {
    um_arena *arena = umi_arena_holding(pointer);
    if (!arena)
        return umi_directory_is_stale(pointer);
    if (!umi_lane_free(arena, pointer))
        free_now_or_later(arena, pointer);
    return true;
}

void umi_late_frees_run(um_arena *arena) {
    umi_errors_mute();
    while (arena->late_frees.count)
        (void)umi_free_under_lock(arena, arena->late_frees.items[--arena->late_frees.count]);
    umi_errors_unmute();
}
