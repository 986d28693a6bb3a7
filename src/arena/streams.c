/* Orders work on any stream after an arena's arrival on the device, and remembers whether a return
 * can make do with waiting for one stream. */
#include "state.h"

void umi_streams_begin(um_arena *arena, um_stream stream) {
    arena->streams.first = stream;
    arena->streams.first_thread = pthread_self();
    if (arena->home->device >= 0)
        arena->streams.earlier_errors = umi_gpu_launch_errors();
    arena->streams.several = arena->streams.return_started = arena->streams.has_later_work = false;
}

um_status umi_streams_mark_arrival(um_arena *arena, um_stream stream) {
    umi_streams *streams = &arena->streams;
    streams->return_started = false;
    streams->arrived = arena->home->device < 0;
    return streams->arrived ? UM_OK : umi_gpu_record(&streams->arrival, stream);
}

/* Every thread has its own stream behind the per-thread handle. */
bool umi_streams_is_only(const um_arena *arena, um_stream stream) {
    const uintptr_t per_thread = 2;
    const umi_streams *streams = &arena->streams;
    return !streams->several && stream == streams->first &&
           ((uintptr_t)stream != per_thread ||
            pthread_equal(streams->first_thread, pthread_self()));
}

um_status umi_streams_await(um_arena *arena) {
    if (!arena->streams.arrived)
        UMI_TRY(umi_gpu_wait_event(arena->streams.arrival));
    arena->streams.arrived = true;
    return UM_OK;
}

um_status umi_streams_follow(um_arena *arena, um_stream stream) {
    if (arena->streams.arrived)
        return UM_OK;
    UMI_OPEN_GPU(arena);
    bool arrived = false, capturing = false;
    UMI_TRY(umi_gpu_has_happened(arena->streams.arrival, &arrived));
    if (arrived) {
        arena->streams.arrived = true;
        return UM_OK;
    }
    /* A graph cannot follow an event from outside its capture, so the host waits in its place.
     * A stream's handle may be reused, so even the first stream follows the event. */
    UMI_TRY(umi_gpu_capturing(stream, &capturing));
    return capturing ? umi_streams_await(arena) : umi_gpu_follow(stream, arena->streams.arrival);
}

um_status umi_streams_join(um_arena *arena, um_stream stream) {
    if (!arena->streams.several && !umi_streams_is_only(arena, stream))
        arena->streams.several = true;
    return umi_streams_follow(arena, stream);
}

static size_t times_among(const umi_launch_errors *errors, unsigned code) {
    size_t times = 0;
    for (size_t i = 0; i < errors->count; i++)
        times += errors->codes[i] == code;
    return times;
}

/* An old error in one runtime must not hide a new one in another. */
static unsigned find_new_error(const umi_streams *streams) {
    const umi_launch_errors errors = umi_gpu_launch_errors();
    for (size_t i = 0; i < errors.count; i++) {
        const unsigned code = errors.codes[i];
        if (!pthread_equal(streams->first_thread, pthread_self()) ||
            times_among(&errors, code) > times_among(&streams->earlier_errors, code))
            return code;
    }
    return 0;
}

um_status umi_streams_check_launches(const um_arena *arena) {
    const unsigned error = arena->home->device < 0 ? 0 : find_new_error(&arena->streams);
    if (!error)
        return UM_OK;
    return UMI_FAIL(UM_ERROR_CUDA,
                    "a kernel's launch, or another CUDA call, failed while arena \"%s\" was on the "
                    "device (%s, error %u), so its results are missing; call cudaGetLastError "
                    "after each launch",
                    arena->home->name, umi_gpu_error_text(error), error);
}
