/* Streams and events. */
#include "internal.h"

#include <stdlib.h>

typedef struct object object;
struct object {
    object *next;
    bool is_event;
    cd_stream stream;  /* an event uses only the id and the device */
    uint64_t recorded; /* the work that an event stands for */
};

static object *objects;

static size_t *tally(bool is_event) {
    return is_event ? &cd_machine.objects.events : &cd_machine.objects.streams;
}

static void *create(bool is_event, bool blocking) {
    object *made = cd_zalloc(1, sizeof *made);
    *made =
        (object){objects, is_event, {cd_new_id(), cd_this_thread()->device, false, blocking}, 0};
    objects = made;
    ++*tally(is_event);
    return (void *)(uintptr_t)made->stream.id;
}

static object **find(const void *handle, bool is_event) {
    for (object **link = &objects; *link; link = &(*link)->next)
        if ((*link)->stream.id == (uintptr_t)handle && (*link)->is_event == is_event)
            return link;
    cd_note_violation("%p is no live %s", handle, is_event ? "event" : "stream");
    return NULL;
}

static cudaError_t destroy(object **link) {
    if (!link)
        return CD_FAIL(cudaErrorInvalidResourceHandle);
    object *doomed = *link;
    *link = doomed->next;
    --*tally(doomed->is_event);
    free(doomed);
    return cudaSuccess;
}

void cd_streams_reset(void) {
    while (objects)
        destroy(&objects);
}

cudaError_t cd_look_up_stream(cudaStream_t handle, cd_stream *stream) {
    cd_thread *thread = cd_this_thread();
    int device = thread->device;
    *stream = (cd_stream){(uint64_t)device + 1, device, true, true};
    if (!handle || handle == cudaStreamLegacy)
        return cudaSuccess;
    if (handle == cudaStreamPerThread) {
        if (!thread->own_streams[device])
            thread->own_streams[device] = cd_new_id();
        *stream = (cd_stream){thread->own_streams[device], device, false, true};
        return cudaSuccess;
    }
    object **link = find(handle, false);
    if (!link)
        return CD_FAIL(cudaErrorInvalidResourceHandle);
    *stream = (*link)->stream;
    return cudaSuccess;
}

cudaError_t cd_find_stream(cudaStream_t handle, cd_stream *stream) {
    cudaError_t error = cd_look_up_stream(handle, stream);
    return error ? error : cd_capture_admit_stream(cd_call_name(), stream);
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *pStream, unsigned int flags) {
    CD_ENTER(CD_FALLIBLE | CD_CONTEXT);
    if (!pStream || flags > cudaStreamNonBlocking)
        return CD_INVALID("the output is NULL, or the flags are unknown");
    *pStream = create(false, flags == cudaStreamDefault);
    return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    CD_ENTER(CD_STICKY);
    object **link = find(stream, false);
    if (link)
        cd_detach_stream((*link)->stream);
    return destroy(link);
}

cudaError_t cudaStreamGetId(cudaStream_t hStream, unsigned long long *streamId) {
    CD_ENTER(CD_FALLIBLE | CD_CONTEXT);
    cd_stream found;
    cudaError_t error = cd_find_stream(hStream, &found);
    *streamId = found.id;
    return error;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    CD_ENTER(CD_CONTEXT);
    cd_stream found;
    cudaError_t error = cd_find_stream(stream, &found);
    if (!error)
        cd_finish_stream(found);
    return error;
}

cudaError_t cudaDeviceSynchronize(void) {
    CD_ENTER(CD_CONTEXT);
    cd_finish_device(cd_this_thread()->device);
    return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned int flags) {
    CD_ENTER(CD_FALLIBLE | CD_CONTEXT);
    if (!event || flags > (cudaEventBlockingSync | cudaEventDisableTiming))
        return CD_INVALID("the output is NULL, or the flags are unknown");
    *event = create(true, false);
    return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    CD_ENTER(CD_STICKY);
    return destroy(find(event, true));
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    CD_ENTER(CD_FALLIBLE | CD_CONTEXT);
    cd_stream found;
    object **link = find(event, true);
    if (!link || cd_find_stream(stream, &found))
        return CD_FAIL(cudaErrorInvalidResourceHandle);
    if ((*link)->stream.device != found.device)
        return CD_REJECT(cudaErrorInvalidResourceHandle,
                         "the event and the stream belong to different devices");
    (*link)->recorded = cd_enqueue((cd_work){.stream = found});
    return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned int flags) {
    CD_ENTER(CD_FALLIBLE | CD_CONTEXT);
    cd_stream found;
    object **link = find(event, true);
    if (!link || cd_find_stream(stream, &found))
        return CD_FAIL(cudaErrorInvalidResourceHandle);
    if (flags)
        return CD_INVALID("flags must be 0");
    cd_enqueue((cd_work){.stream = found, .awaited = (*link)->recorded});
    return cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
    CD_ENTER(CD_STICKY);
    object **link = find(event, true);
    if (!link)
        return CD_FAIL(cudaErrorInvalidResourceHandle);
    cd_finish((*link)->recorded);
    return cudaSuccess;
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
    CD_ENTER(CD_STICKY);
    object **link = find(event, true);
    if (!link)
        return CD_FAIL(cudaErrorInvalidResourceHandle);
    for (const cd_work *work = cd_pending(); work; work = work->next)
        if (work->id == (*link)->recorded)
            return cudaErrorNotReady;
    return cudaSuccess;
}

bool cuda_double_stream_pending(cudaStream_t stream) {
    CD_LOCK();
    cd_stream found;
    CD_REQUIRE(!cd_look_up_stream(stream, &found),
               "cuda_double_stream_pending needs a live stream");
    for (const cd_work *work = cd_pending(); work; work = work->next)
        if (work->stream.id == found.id && work->run)
            return true;
    return false;
}
