/* Gives back what an arena and the kernels keep for later. */
#include "arena/trim.h"

#include "arena/state.h"
#include "arena/strict.h"
#include "base/locks.h"
#include "base/trace.h"

static umi_scratch_release *_Atomic release_scratch;

void umi_set_scratch_release(umi_scratch_release *release) {
    release_scratch = release;
    if (!release) {
        umi_global_lock(UMI_SCRATCH_LOCK);
        umi_global_unlock(UMI_SCRATCH_LOCK);
    }
}

static um_status trim_scratch(int device) {
    umi_global_lock(UMI_SCRATCH_LOCK);
    umi_scratch_release *release = release_scratch;
    um_status status = release ? release(device) : UM_OK;
    umi_global_unlock(UMI_SCRATCH_LOCK);
    return status;
}

static um_status trim_slabs(um_arena *arena) {
    bool guarded = arena->strict && arena->on_device;
    if (guarded)
        umi_strict_guard(arena, false);
    pthread_mutex_lock(&arena->lock);
    umi_pages_reclaim(arena);
    um_status status = umi_slabs_trim(arena);
    pthread_mutex_unlock(&arena->lock);
    if (guarded)
        umi_strict_guard(arena, true);
    return status;
}

static um_status trim(um_arena *arena, um_stream stream) {
    (void)stream;
    umi_trace_begin("trim", arena->name, 0);
    um_status status = umi_transit_drain(arena);
    if (status == UM_OK && arena->kind->has_gpu)
        status = trim_scratch(arena->home.device);
    if (status == UM_OK)
        status = trim_slabs(arena);
    umi_trace_end();
    return status;
}

um_status um_arena_trim(um_arena *arena) {
    return umi_move_run(arena, trim, NULL);
}
