#include "at_once.h"

#include <pthread.h>

#if UMNEST_CUDA
#include <cuda_runtime_api.h>
#endif

typedef struct caller {
    caller_work *work;
    const void *shared;
    size_t number;
    um_stream stream;
    um_status status;
    pthread_t thread;
} caller;

static void *call(void *argument) {
    caller *self = argument;
    self->status = self->work(self->shared, self->number, self->stream);
    return NULL;
}

void call_at_once(caller_work *work, const void *shared) {
    caller callers[CALLERS];
    for (size_t i = 0; i < CALLERS; i++) {
        callers[i] = (caller){.work = work, .shared = shared, .number = i};
#if UMNEST_CUDA
        if (test_kind() != UM_MEMORY_HOST)
            REQUIRE(!cudaStreamCreateWithFlags(&callers[i].stream, cudaStreamNonBlocking));
#endif
    }
    for (size_t i = 0; i < CALLERS; i++)
        REQUIRE(pthread_create(&callers[i].thread, NULL, call, &callers[i]) == 0);
    for (size_t i = 0; i < CALLERS; i++)
        REQUIRE(pthread_join(callers[i].thread, NULL) == 0);
    for (size_t i = 0; i < CALLERS; i++) {
        REQUIRE(callers[i].status == UM_OK);
#if UMNEST_CUDA
        if (callers[i].stream)
            REQUIRE(!cudaStreamSynchronize(callers[i].stream) &&
                    !cudaStreamDestroy(callers[i].stream));
#endif
    }
}
