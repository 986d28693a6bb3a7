/* Attaching managed memory to the host, one stream or all. */
#include "internal.h"

static void run_attach(const cd_work *work) {
    cd_region *region = cd_region_at(work->target);
    region->attachment = work->attachment;
    region->attached_stream = work->stream.id;
    cd_show_host_view();
}

cudaError_t cudaStreamAttachMemAsync(cudaStream_t stream, void *devPtr, size_t length,
                                     unsigned int flags) {
    CD_ENTER(CD_FALLIBLE | CD_CONTEXT);
    cd_work work = {.run = run_attach, .target = devPtr, .attachment = flags};
    cudaError_t error = cd_find_stream(stream, &work.stream);
    if (error)
        return error;
    const cd_region *region = cd_region_at(devPtr);
    if (!region || region->kind != CD_MANAGED)
        return CD_INVALID("%p is not managed memory", devPtr);
    if (region->start != devPtr || (length != 0 && length != region->bytes))
        return CD_INVALID("only a whole allocation can be attached");
    if (flags != cudaMemAttachGlobal && flags != cudaMemAttachHost && flags != cudaMemAttachSingle)
        return CD_INVALID("the flags are unknown");
    if (flags == cudaMemAttachSingle && work.stream.legacy)
        return CD_INVALID("cudaMemAttachSingle needs a stream other than the legacy one");
    cd_enqueue(work);
    return cudaSuccess;
}

static void run_detach(const cd_work *work) {
    for (cd_region *region = cd_regions(); region; region = region->next)
        if (region->attachment == cudaMemAttachSingle && region->attached_stream == work->stream.id)
            region->attachment = region->first_attachment;
    cd_show_host_view();
}

/* Like the destruction of the stream, this takes effect after the stream's work. */
void cd_detach_stream(cd_stream stream) {
    cd_work detach = {.run = run_detach, .stream = stream};
    for (const cd_work *work = cd_pending(); work; work = work->next)
        if (work->stream.id == stream.id) {
            cd_enqueue(detach);
            return;
        }
    run_detach(&detach);
}
