/* Keeps arenas within their GPU's free memory. CUDA counts a managed page only once it is on the
 * GPU, so the pages that are not there yet are counted here. */
#include "arena/state.h"

enum { LEDGERS = 256 }; /* CUDA shows fewer devices */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct { size_t claimed, resident; } ledgers[LEDGERS];

/* Without concurrent access CUDA backs a managed slab at once, and so counts it itself. */
static bool is_lazy(const um_arena *arena) {
    return arena->kind->pages_on_demand && arena->home.concurrent;
}

static um_status measure_room(int device, size_t *room) {
    size_t free_bytes = 0, total_bytes = 0;
    UMI_TRY(umi_gpu_memory(&free_bytes, &total_bytes));
    size_t usable = umi_min(total_bytes, free_bytes + ledgers[device % LEDGERS].resident);
    *room = usable - umi_min(usable, ledgers[device % LEDGERS].claimed);
    return UM_OK;
}

/* Lowers *bytes towards `least` when memory is short. */
um_status umi_budget_claim(um_arena *arena, size_t least, size_t *bytes) {
    if (!arena->kind->takes_gpu_memory)
        return UM_OK;
    int device = arena->home.device;
    size_t room = SIZE_MAX;
    pthread_mutex_lock(&lock);
    um_status status = arena->oversubscribe ? UM_OK : measure_room(device, &room);
    if (status == UM_OK && least > room)
        status =
            UMI_FAIL(UM_ERROR_MEMORY,
                     "arena \"%s\" needs %zu more bytes, but GPU %d has %zu free once this "
                     "process's arenas are counted; free some, %s",
                     arena->name, least, device, room,
                     is_lazy(arena) ? "or set the oversubscribe option" : "or use pinned memory");
    if (status == UM_OK) {
        *bytes = umi_max(least, umi_min(*bytes, room / 2 & ~(UMI_SLAB_UNIT - 1)));
        ledgers[device % LEDGERS].claimed += is_lazy(arena) ? *bytes : 0;
    }
    pthread_mutex_unlock(&lock);
    return status;
}

void umi_budget_return(um_arena *arena, size_t bytes) {
    if (!is_lazy(arena))
        return;
    pthread_mutex_lock(&lock);
    size_t resident = umi_min(bytes, arena->journey.resident_bytes);
    arena->journey.resident_bytes -= resident;
    ledgers[arena->home.device % LEDGERS].resident -= resident;
    ledgers[arena->home.device % LEDGERS].claimed -= bytes;
    pthread_mutex_unlock(&lock);
}

void umi_budget_set_resident(um_arena *arena, size_t bytes) {
    if (!is_lazy(arena))
        return;
    pthread_mutex_lock(&lock);
    ledgers[arena->home.device % LEDGERS].resident += bytes - arena->journey.resident_bytes;
    arena->journey.resident_bytes = bytes;
    pthread_mutex_unlock(&lock);
}
