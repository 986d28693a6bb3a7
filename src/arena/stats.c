/* UMNEST_STATS: counts and times an arena's moves, and prints them at its end. */
#include "state.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

umi_size_text umi_spell_size(uint64_t bytes) {
    const int power = (63 - __builtin_clzll(bytes | 1)) / 10;
    umi_size_text size;
    if (power)
        snprintf(size.text, sizeof size.text, "%.1f %ciB",
                 (double)bytes / (double)(UINT64_C(1) << 10 * power), "KMGTPE"[power - 1]);
    else
        snprintf(size.text, sizeof size.text, "%u B", (unsigned)bytes);
    return size;
}

/* A wait that fails here fails the move's own waits too. */
static uint64_t time_after_waiting(const um_arena *arena, bool for_all, um_stream stream) {
    struct timespec now;
    (void)UMI_QUIETLY(for_all ? umi_memory_wait_for_all(arena->memory)
                              : umi_memory_wait(arena->memory, stream));
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

void umi_log_begin(um_arena *arena, bool waits_for_all, um_stream stream) {
    if (arena->log.printer)
        arena->log.began = time_after_waiting(arena, waits_for_all, stream);
}

void umi_log_end(um_arena *arena, struct umi_move_totals *totals, const umi_ranges *moved,
                 um_stream stream) {
    if (!arena->log.printer)
        return;
    totals->moves++;
    totals->bytes += umi_ranges_bytes(moved);
    totals->nanoseconds += time_after_waiting(arena, false, stream) - arena->log.began;
}

void umi_log_print(um_arena *arena) {
    um_arena_stats stats = {0};
    const struct umi_move_totals *out = &arena->log.out, *back = &arena->log.back;
    /* At exit, a thread that has the lock may be waiting for the caller. */
    if (!arena->log.printer || arena->log.printer != getpid() || !umi_arena_lock_soon(arena))
        return;
    umi_allocator_report(arena->allocator, &stats);
    umi_memory_report(arena->memory, &stats);
    umi_arena_unlock(arena);
    const bool has_gpu = arena->home->device >= 0;
    arena->log.printer = 0;
    fprintf(stderr,
            "umnest: arena \"%s\" (%s): peak %s; moves to the device %" PRIu64
            " (%s, %.2f ms), to the host %" PRIu64 " (%s, %.2f ms)%s\n",
            arena->home->name, um_memory_name(arena->home->kind),
            umi_spell_size(stats.peak_bytes).text, (uint64_t)out->moves,
            umi_spell_size(has_gpu ? stats.bytes_to_device : out->bytes).text,
            (double)out->nanoseconds / 1e6, (uint64_t)back->moves,
            umi_spell_size(has_gpu ? stats.bytes_to_host : back->bytes).text,
            (double)back->nanoseconds / 1e6, has_gpu ? "" : "; a GPU would copy those bytes");
}
