/* The gate that every library kernel passes: see launch.h. */
#include "launch.h"

#include "base/gpu.h"
#include "base/trace.h"
#include "base/types.h"
#include "containers/fit.h"

#include <assert.h>
#include <stdio.h>

static void remember(umi_launch *launch, um_arena *arena) {
    for (size_t i = 0; i < launch->arena_count; i++)
        if (launch->arenas[i] == arena)
            return;
    assert(launch->arena_count < UMI_MAX_ARGUMENTS);
    launch->arenas[launch->arena_count++] = arena;
}

static um_status agree_on_device(umi_launch *launch, const char *name,
                                 const umi_location *location) {
    /* Managed and pinned memory from elsewhere suits any GPU, and the CPU too. */
    launch->has_shared |= location->where == UMI_IN_SHARED;
    if (location->where == UMI_IN_SHARED)
        return UM_OK;
    if (!launch->decider) {
        launch->decider = name;
        launch->device = location->device;
    }
    if (launch->device == location->device)
        return UM_OK;
    if (launch->device < 0 || location->device < 0)
        return UMI_FAIL(
            UM_ERROR_POINTER,
            "%s is in an arena of the host kind, which the GPU cannot reach, but %s is on a GPU; "
            "put them in the same kind",
            launch->device < 0 ? launch->decider : name,
            launch->device < 0 ? name : launch->decider);
    return UMI_FAIL(UM_ERROR_POINTER, "%s is on GPU %d but %s is on GPU %d; put them on one", name,
                    location->device, launch->decider, launch->device);
}

static um_status check_direction(const char *name, const umi_location *location,
                                 umi_access access) {
    if (location->input_only && access != UMI_READS && access != UMI_READS_THROUGH)
        return UMI_FAIL(
            UM_ERROR_ARGUMENT,
            "%s is in an input-only arena, so its results would be lost; use another arena", name);
    bool reads_rows = access == UMI_READS_THROUGH || access == UMI_UPDATES_THROUGH;
    bool reads_values = umi_holds_values(location->role)
                            ? access != UMI_WRITES
                            : umi_is_table(location->role) && reads_rows;
    if (location->awaits_zeroing && reads_values)
        return UMI_FAIL(
            UM_ERROR_ARGUMENT,
            "%s must be read, but its output-only arena would zero it; use another arena", name);
    return UM_OK;
}

static um_status judge(umi_launch *launch, const char *name, const char *part, const void *pointer,
                       size_t count, size_t size, umi_access access) {
    size_t bytes = 0;
    if (umi_bytes(count, size, &bytes) != UM_OK)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "%s: %s", name, um_error());
    if (!pointer)
        return bytes ? UMI_FAIL(UM_ERROR_ARGUMENT, "%s%s is NULL; allocate it in an arena", name,
                                part)
                     : UM_OK;
    umi_location location;
    UMI_TRY(umi_locate(pointer, &location));
    const char *fault = umi_location_fault(&location);
    if (fault)
        return bytes ? UMI_FAIL(UM_ERROR_POINTER, "%s%s is %s", name, part, fault) : UM_OK;
    if (bytes > location.room)
        return UMI_FAIL(
            UM_ERROR_POINTER,
            "%s%s needs %zu bytes but its allocation has %zu; check the count and the type", name,
            part, bytes, location.room);
    UMI_TRY(check_direction(name, &location, access));
    UMI_TRY(agree_on_device(launch, name, &location));
    if (location.arena)
        remember(launch, location.arena);
    launch->has_work |= bytes > 0;
    launch->bytes += bytes;
    return UM_OK;
}

void umi_launch_add(umi_launch *launch, const char *name, const void *pointer, size_t count,
                    size_t size, umi_access access) {
    UMI_LAUNCH_CHECK(launch, judge(launch, name, "", pointer, count, size, access));
}

static um_status judge_rows(umi_launch *launch, const char *name, const um_rows *rows,
                            umi_access access) {
    size_t bytes = 0, row_bytes = 0, element_bytes = 0;
    if (umi_table_bytes(rows, &bytes) != UM_OK ||
        umi_bytes(rows->lengths ? 0 : rows->width, rows->element_size, &row_bytes) != UM_OK ||
        umi_bytes(rows->count, row_bytes, &element_bytes) != UM_OK)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "%s: %s", name, um_error());
    UMI_TRY(judge(launch, name, "", rows->table, bytes, 1, access));
    if (rows->lengths)
        UMI_TRY(judge(launch, name, ".lengths", rows->lengths, bytes, 1, UMI_READS));
    launch->bytes += element_bytes;
    bool written = access == UMI_WRITES_THROUGH || access == UMI_UPDATES_THROUGH;
    return umi_fit_rows(&(umi_demand){name, rows, rows->table, rows->element_size, written});
}

void umi_launch_add_rows(umi_launch *launch, const char *name, const um_rows *rows,
                         umi_access access) {
    UMI_LAUNCH_CHECK(launch, judge_rows(launch, name, rows, access));
}

void umi_launch_add_rows_like(umi_launch *launch, const char *name, const void *table,
                              const um_rows *like, size_t element_size, umi_access access) {
    umi_launch_add(launch, name, table, like->count, sizeof(void *), access);
    UMI_LAUNCH_CHECK(launch, umi_fit_rows(&(umi_demand){name, like, table, element_size, true}));
}

static um_status send_arenas(umi_launch *launch) {
    for (size_t i = 0; i < launch->arena_count; i++) {
        um_arena_stats before = {.size = sizeof before};
        UMI_TRY(um_arena_get_stats(launch->arenas[i], &before));
        UMI_TRY(um_to_device(launch->arenas[i], launch->stream));
        launch->moved[i] = !before.on_device;
    }
    return UM_OK;
}

um_status umi_launch_begin(umi_launch *launch) {
    um_status status = launch->status;
    launch->previous_device = -1;
    umi_trace_begin(launch->kernel, umi_arena_name(launch->arenas[0]), launch->bytes);
    if (status == UM_OK && launch->decider) {
        launch->on_cpu = launch->device < 0;
        status = umi_gpu_enter(launch->device, &launch->previous_device);
    }
    if (status == UM_OK && launch->on_cpu && launch->has_shared)
        status = umi_gpu_wait_stream(launch->stream);
    if (status == UM_OK)
        status = send_arenas(launch);
    return status == UM_OK ? UM_OK : umi_launch_end(launch, status);
}

um_status umi_launch_end(umi_launch *launch, um_status status) {
    if (status != UM_OK) {
        char cause[1024];
        snprintf(cause, sizeof cause, "%s", um_error());
        for (size_t i = 0; i < launch->arena_count; i++)
            if (launch->moved[i])
                (void)um_to_host(launch->arenas[i], launch->stream);
        umi_set_error(status, "%s: %s", launch->kernel, cause);
    }
    umi_gpu_leave(launch->previous_device);
    umi_trace_end();
    return status;
}

um_status umi_require_numbers(const char *kernel, const um_rows *rows) {
    size_t size = umi_traits_of(rows->type).size;
    if (size == 0 || rows->element_size != size)
        return UMI_FAIL(
            UM_ERROR_ARGUMENT,
            "%s: the elements are of another type; use float, double, int32_t or int64_t", kernel);
    return UM_OK;
}
