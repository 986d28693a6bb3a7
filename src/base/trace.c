#include "base/base.h"

#if UMNEST_CUDA
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <stdio.h>

static nvtxDomainHandle_t domain; /* stays NULL without a profiler */

static void create_domain(void) {
    domain = nvtxDomainCreateA("umnest");
}

void umi_trace_begin(const char *what, const char *arena_name, size_t bytes) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_domain);
    if (!domain)
        return;
    char label[128];
    snprintf(label, sizeof label, "%s: %s", what, arena_name);
    nvtxEventAttributes_t event = {.version = NVTX_VERSION,
                                   .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                   .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                   .message.ascii = label,
                                   .payloadType = NVTX_PAYLOAD_TYPE_UNSIGNED_INT64,
                                   .payload.ullValue = bytes};
    nvtxDomainRangePushEx(domain, &event);
}

void umi_trace_end(void) {
    if (domain)
        nvtxDomainRangePop(domain);
}
#else
void umi_trace_begin(const char *what, const char *arena_name, size_t bytes) {
    (void)what, (void)arena_name, (void)bytes;
}

void umi_trace_end(void) {}
#endif
