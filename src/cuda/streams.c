/* Streams, events, and the copies that are queued on them. */
#include "calls.h"

um_status umi_gpu_capturing(um_stream stream, bool *capturing) {
    enum cudaStreamCaptureStatus state = cudaStreamCaptureStatusNone;
    cudaError_t error = cudaStreamIsCapturing(stream, &state);
    /* That error is the legacy stream's answer while a stream that it waits for is captured. */
    *capturing = error == cudaErrorStreamCaptureImplicit || state != cudaStreamCaptureStatusNone;
    if (error != cudaErrorStreamCaptureImplicit)
        return umi_cuda_status(error, "cudaStreamIsCapturing");
    (void)cudaGetLastError();
    return UM_OK;
}

um_status umi_gpu_refuse_capture(um_stream stream, const char *what) {
    bool capturing = false;
    UMI_TRY(umi_gpu_capturing(stream, &capturing));
    if (capturing)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "%s cannot be captured in a CUDA graph; do it before the capture begins or "
                        "after it ends",
                        what);
    return UM_OK;
}

um_status umi_gpu_stream_id(um_stream stream, unsigned long long *id) {
    return UMI_CUDA(cudaStreamGetId, stream, id);
}

um_status umi_gpu_make_stream(um_stream *stream) {
    return *stream ? UM_OK : UMI_CUDA(cudaStreamCreateWithFlags, stream, cudaStreamNonBlocking);
}

void umi_gpu_destroy_stream(um_stream stream) {
    if (stream)
        UMI_CUDA_RELEASE(cudaStreamDestroy(stream));
}

um_status umi_gpu_wait_stream(um_stream stream) {
    return UMI_CUDA(cudaStreamSynchronize, stream);
}

um_status umi_gpu_wait_device(void) {
    return umi_cuda_status(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
}

um_status umi_gpu_record(umi_event *event, um_stream stream) {
    if (!*event)
        UMI_TRY(UMI_CUDA(cudaEventCreateWithFlags, event, cudaEventDisableTiming));
    return UMI_CUDA(cudaEventRecord, *event, stream);
}

um_status umi_gpu_follow(um_stream stream, umi_event event) {
    return UMI_CUDA(cudaStreamWaitEvent, stream, event, 0);
}

um_status umi_gpu_has_happened(umi_event event, bool *happened) {
    cudaError_t error = cudaEventQuery(event);
    *happened = error == cudaSuccess;
    if (error != cudaErrorNotReady)
        return umi_cuda_status(error, "cudaEventQuery");
    if (cudaPeekAtLastError() == cudaErrorNotReady)
        (void)cudaGetLastError();
    return UM_OK;
}

um_status umi_gpu_wait_event(umi_event event) {
    return UMI_CUDA(cudaEventSynchronize, event);
}

void umi_gpu_destroy_event(umi_event event) {
    if (event)
        UMI_CUDA_RELEASE(cudaEventDestroy(event));
}

um_status umi_gpu_start_copy(void *to, const void *from, size_t bytes, um_stream stream) {
    return UMI_CUDA(cudaMemcpyAsync, to, from, bytes, cudaMemcpyDefault, stream);
}

um_status umi_gpu_copy(void *to, const void *from, size_t bytes, um_stream stream) {
    UMI_TRY(umi_gpu_start_copy(to, from, bytes, stream));
    um_status status = umi_gpu_wait_stream(stream);
    if (status != UM_OK) /* the caller may free either end after a failure */
        UMI_CUDA_RELEASE(cudaStreamSynchronize(stream));
    return status;
}

um_status umi_gpu_start_zeroing(void *start, size_t bytes, um_stream stream) {
    return UMI_CUDA(cudaMemsetAsync, start, 0, bytes, stream);
}
