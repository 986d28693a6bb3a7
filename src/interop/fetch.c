/* Reads from an arena on either side, from a GPU, or from ordinary memory: see fetch.h. */
#include "fetch.h"

#include <arrow/abi.h>
#include <dlpack/dlpack.h>
#include <inttypes.h>
#include <stdlib.h>

#define EXCHANGE "an exchange through DLPack or Arrow"

_Static_assert(kDLCPU == ARROW_DEVICE_CPU && kDLCUDA == ARROW_DEVICE_CUDA &&
                   kDLCUDAHost == ARROW_DEVICE_CUDA_HOST &&
                   kDLCUDAManaged == ARROW_DEVICE_CUDA_MANAGED,
               "one function reads both interfaces' devices");

um_status umi_origin_of(int device_type, int64_t device_id, um_stream stream, umi_origin *origin) {
    *origin = (umi_origin){-1, stream};
    if (device_type == kDLCPU)
        return UM_OK;
    if (device_type != kDLCUDA && device_type != kDLCUDAHost && device_type != kDLCUDAManaged)
        return UMI_FAIL(UM_ERROR_UNAVAILABLE,
                        "the source is on a device of type %d, which is neither the CPU (1) nor "
                        "CUDA's; copy it to one of those first",
                        device_type);
    int count = 0;
    const char *why_none = NULL;
    UMI_TRY(umi_gpu_count(&count, &why_none));
    if (device_type != kDLCUDA && device_id < 0) /* such memory belongs to no one GPU */
        device_id = 0;
    if (device_id < 0 || device_id >= count)
        return UMI_FAIL(UM_ERROR_UNAVAILABLE,
                        "the source is on CUDA device %" PRId64 ", but umnest has %d to use; copy "
                        "it to the CPU first",
                        device_id, count);
    origin->device = (int)device_id;
    return UM_OK;
}

um_status umi_origin_wait(umi_origin origin, const umi_event *event) {
    if (origin.device < 0)
        return UM_OK;
    umi_gpu_scope scope;
    UMI_TRY(umi_gpu_open(origin.device, &scope));
    um_status status = umi_gpu_refuse_capture(origin.stream, EXCHANGE);
    if (status == UM_OK && event)
        status = umi_gpu_wait_event(*event);
    if (status == UM_OK)
        status = umi_gpu_wait_stream(origin.stream);
    umi_gpu_close(&scope);
    return status;
}

static um_status make_room(size_t bytes, umi_fetched *fetched) {
    fetched->bytes = fetched->copy = malloc(bytes);
    return fetched->copy ? UM_OK : UMI_FAIL_HOST_MEMORY();
}

static um_status require_room(const umi_location *location, size_t bytes, const char *name) {
    if (location->where == UMI_IN_HOST)
        return UM_OK;
    if (umi_location_fault(location))
        return UMI_FAIL(UM_ERROR_POINTER, "%s is %s", name, umi_location_fault(location));
    if (bytes > location->room)
        return UMI_FAIL(UM_ERROR_POINTER,
                        "%s takes %zu bytes, but its allocation has %zu; check the sizes", name,
                        bytes, location->room);
    return UM_OK;
}

static um_status fetch_located(const void *pointer, size_t bytes, um_stream stream, bool in_place,
                               const char *name, umi_fetched *fetched) {
    umi_location location;
    UMI_TRY(umi_locate(pointer, &location));
    UMI_TRY(require_room(&location, bytes, name));
    if (in_place || location.where == UMI_IN_HOST)
        return UM_OK;
    UMI_TRY(make_room(bytes, fetched));
    if (location.arena)
        return um_read(location.arena, fetched->copy, pointer, bytes, stream);
    UMI_TRY(umi_gpu_refuse_capture(stream, EXCHANGE));
    return umi_gpu_copy(fetched->copy, pointer, bytes, stream);
}

um_status umi_fetch(const void *pointer, size_t bytes, umi_origin origin, const char *name,
                    umi_fetched *fetched) {
    fetched->bytes = pointer;
    if (bytes == 0)
        return UM_OK;
    if (!pointer)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "%s is NULL; check what made the rows", name);
    UMI_TRY(umi_refuse_early_start(pointer, bytes, name));
    um_arena *arena = umi_arena_holding(pointer);
    if (arena) {
        UMI_TRY(umi_use_arena(&fetched->use, arena, UMI_NEED_A_SIDE));
        return fetch_located(pointer, bytes, origin.stream, umi_arena_is_on_host(arena), name,
                             fetched);
    }
    if (origin.device < 0)
        return UM_OK;
    umi_gpu_scope scope;
    UMI_TRY(umi_gpu_open(origin.device, &scope));
    um_status status = fetch_located(pointer, bytes, origin.stream, false, name, fetched);
    umi_gpu_close(&scope);
    return status;
}

void umi_fetched_end(umi_fetched *fetched) {
    free(fetched->copy);
    umi_use_end(&fetched->use, UM_OK);
}
