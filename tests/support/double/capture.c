/* Stream capture, one at a time and in CUDA's global mode. A call that would spoil it is a
 * violation. */
#include "internal.h"

#include <string.h>

enum { MOST_CAPTURED = 64 };

static struct capture {
    bool active, spoiled;
    cd_stream stream;
    cd_work work[MOST_CAPTURED];
    size_t count;
} capture;

void cd_capture_reset(void) {
    capture = (struct capture){0};
}

static bool starts_with_any(const char *name, const char *const *prefixes) {
    while (*prefixes && strncmp(name, *prefixes, strlen(*prefixes)) != 0)
        prefixes++;
    return *prefixes != NULL;
}

static cudaError_t spoil(cudaError_t error, const char *why) {
    capture.spoiled = true;
    return CD_REJECT(error, "%s", why);
}

cudaError_t cd_capture_admit_call(const char *name) {
    static const char *const unsafe[] = {
        "cudaMalloc",    "cudaHost",       "cudaFree",     "cudaEventQuery",
        "cudaEventSync", "cudaStreamSync", "cublasCreate", NULL};
    if (capture.active && strcmp(name, "cudaDeviceSynchronize") == 0)
        return spoil(cudaErrorStreamCaptureUnsupported, "a stream is being captured");
    if (capture.active && starts_with_any(name, unsafe) && !strstr(name, "Async") &&
        cd_this_thread()->capture_mode != cudaStreamCaptureModeRelaxed)
        return spoil(cudaErrorStreamCaptureUnsupported, "a capture needs the relaxed mode for it");
    return cudaSuccess;
}

static bool is_captured(const cd_stream *stream) {
    return capture.active && stream->id == capture.stream.id;
}

static bool waits_for_the_captured(const cd_stream *stream) {
    return capture.active && stream->legacy && capture.stream.blocking &&
           stream->device == capture.stream.device;
}

cudaError_t cd_capture_admit_stream(const char *name, const cd_stream *stream) {
    static const char *const uncapturable[] = {"cudaStreamSync",
                                               "cudaMemPrefetch",
                                               "cudaMemDiscard",
                                               "cudaStreamAttach",
                                               "cudaStreamWaitEvent",
                                               "cudaEventRecord",
                                               NULL};
    if (waits_for_the_captured(stream))
        return spoil(cudaErrorStreamCaptureImplicit, "the legacy stream would join a capture");
    if (is_captured(stream) && starts_with_any(name, uncapturable))
        return spoil(cudaErrorStreamCaptureUnsupported, "it cannot be captured");
    return cudaSuccess;
}

bool cd_capture_takes(const cd_work *work) {
    if (!is_captured(&work->stream))
        return false;
    CD_REQUIRE(capture.count < MOST_CAPTURED, "too much captured work: raise MOST_CAPTURED");
    capture.work[capture.count++] = *work;
    return true;
}

void cuda_double_begin_capture(cudaStream_t stream) {
    CD_LOCK();
    CD_REQUIRE(!capture.active && !cd_look_up_stream(stream, &capture.stream) &&
                   !capture.stream.legacy,
               "capture one stream at a time, and not the legacy one");
    capture.active = true;
}

bool cuda_double_end_capture(void) {
    CD_LOCK();
    bool intact = capture.active && !capture.spoiled;
    capture.active = false;
    for (size_t i = 0; i < capture.count; i++)
        cd_enqueue(capture.work[i]);
    cd_capture_reset();
    cd_show_host_view();
    return intact;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream,
                                  enum cudaStreamCaptureStatus *pCaptureStatus) {
    CD_ENTER(CD_CONTEXT);
    cd_stream found;
    cudaError_t error = cd_look_up_stream(stream, &found);
    if (error)
        return error;
    if (waits_for_the_captured(&found))
        return CD_FAIL(cudaErrorStreamCaptureImplicit);
    *pCaptureStatus = !is_captured(&found) ? cudaStreamCaptureStatusNone
                      : capture.spoiled    ? cudaStreamCaptureStatusInvalidated
                                           : cudaStreamCaptureStatusActive;
    return cudaSuccess;
}

cudaError_t cudaThreadExchangeStreamCaptureMode(enum cudaStreamCaptureMode *mode) {
    CD_ENTER(CD_OFFLINE);
    enum cudaStreamCaptureMode previous = cd_this_thread()->capture_mode;
    cd_this_thread()->capture_mode = *mode;
    *mode = previous;
    return cudaSuccess;
}
