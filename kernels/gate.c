/* The gate that every library kernel passes: see gate.h. */
#include "gate.h"

#include "rows/rows.h"

static um_status agree_on_device(umi_gate *gate, const char *name, const umi_location *location) {
    /* Managed and pinned memory from elsewhere suits any GPU, and the CPU too. */
    gate->has_shared |= location->where == UMI_IN_SHARED;
    if (location->where == UMI_IN_SHARED)
        return UM_OK;
    if (!gate->device_argument) {
        gate->device_argument = name;
        gate->device = location->device;
    }
    if (gate->device == location->device)
        return UM_OK;
    if (gate->device < 0 || location->device < 0)
        return UMI_FAIL(
            UM_ERROR_POINTER,
            "%s is in an arena of the host kind, which the GPU cannot reach, but %s is on a GPU; "
            "put them in the same kind",
            gate->device < 0 ? gate->device_argument : name,
            gate->device < 0 ? name : gate->device_argument);
    return UMI_FAIL(UM_ERROR_POINTER, "%s is on GPU %d but %s is on GPU %d; put them on one", name,
                    location->device, gate->device_argument, gate->device);
}

static um_status check_direction(const char *name, const umi_location *location,
                                 umi_access access) {
    const um_direction direction =
        location->arena ? umi_arena_direction(location->arena) : UM_DIRECTION_BOTH;
    if (direction == UM_DIRECTION_INPUT && access != UMI_READS && access != UMI_READS_THROUGH)
        return UMI_FAIL(
            UM_ERROR_ARGUMENT,
            "%s is in an input-only arena, so its results would be lost; use another arena", name);
    bool reads_rows = access == UMI_READS_THROUGH || access == UMI_UPDATES_THROUGH;
    bool reads_values = umi_roles[location->role].holds_values
                            ? access != UMI_WRITES
                            : umi_roles[location->role].is_table && reads_rows;
    if (direction == UM_DIRECTION_OUTPUT && umi_arena_is_on_host(location->arena) && reads_values)
        return UMI_FAIL(
            UM_ERROR_ARGUMENT,
            "%s must be read, but its output-only arena would zero it; use another arena", name);
    return UM_OK;
}

/* Passed as `bytes` where the size is not known, but the memory must be usable. */
#define SOME_BYTES SIZE_MAX

/* *room gets the bytes from the pointer to its allocation's end, or SIZE_MAX if that is unknown. */
static um_status check_pointer(umi_gate *gate, const char *name, const char *part,
                               const void *pointer, size_t bytes, umi_access access, size_t *room) {
    size_t least = bytes == SOME_BYTES ? 0 : bytes;
    *room = 0;
    if (!pointer)
        return least ? UMI_FAIL(UM_ERROR_ARGUMENT, "%s%s is NULL; allocate it in an arena", name,
                                part)
                     : UM_OK;
    umi_location location;
    UMI_TRY(umi_locate(pointer, &location));
    const char *fault = umi_location_fault(&location);
    if (fault)
        return bytes ? UMI_FAIL(UM_ERROR_POINTER, "%s%s is %s", name, part, fault) : UM_OK;
    if (least > location.room)
        return UMI_FAIL(
            UM_ERROR_POINTER,
            "%s%s needs %zu bytes but its allocation has %zu; check the count and the type", name,
            part, bytes, location.room);
    UMI_TRY(umi_use_owner(&gate->use, pointer, UMI_NEED_NOTHING));
    UMI_TRY(check_direction(name, &location, access));
    UMI_TRY(agree_on_device(gate, name, &location));
    gate->first_arena = gate->first_arena ? gate->first_arena : location.arena;
    gate->has_work |= bytes > 0;
    gate->bytes += least;
    *room = location.room;
    return UM_OK;
}

static um_status name_failure(const char *name, um_status status) {
    return status == UM_OK ? UM_OK : UMI_FAIL(status, "%s: %s", name, um_error());
}

void umi_gate_add(umi_gate *gate, const char *name, const void *pointer, size_t count, size_t size,
                  umi_access access) {
    size_t bytes = 0, room = 0;
    UMI_GATE_CHECK(gate, name_failure(name, umi_bytes(count, size, &bytes)));
    UMI_GATE_CHECK(gate, check_pointer(gate, name, "", pointer, bytes, access, &room));
}

/* Without a table, the argument's own bytes are the elements. */
static umi_access access_to_data(const um_rows *rows, umi_access access) {
    if (um_has_table_(rows) || access == UMI_UPDATES_THROUGH)
        return access;
    return access == UMI_WRITES_THROUGH ? UMI_WRITES : UMI_READS;
}

/* Checks a view's table or values. */
static um_status check_data(umi_gate *gate, const char *name, um_rows *rows, umi_access access,
                            umi_view_sizes *sizes) {
    size_t room = 0;
    UMI_TRY(name_failure(name, umi_view_measure(rows, sizes)));
    size_t bytes = um_has_offsets_(rows) && rows->count ? SOME_BYTES : sizes->data;
    UMI_TRY(check_pointer(gate, name, "", rows->table, bytes, access_to_data(rows, access), &room));
    if (um_has_offsets_(rows) && room != SIZE_MAX)
        rows->width = umi_min(rows->width, room / rows->element_size);
    return UM_OK;
}

static um_status check_rows(umi_gate *gate, const char *name, um_rows *rows, umi_access access) {
    umi_view_sizes sizes;
    size_t room = 0, row_bytes = 0, element_bytes = 0;
    const bool written = access == UMI_WRITES_THROUGH || access == UMI_UPDATES_THROUGH;
    if (written && rows->read_only)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "%s is read-only; copy it with um_dlpack_import or um_arrow_import", name);
    UMI_TRY(check_data(gate, name, rows, access, &sizes));
    UMI_TRY(check_pointer(gate, name, um_has_offsets_(rows) ? ".offsets" : ".lengths",
                          rows->lengths, sizes.extents, UMI_READS, &room));
    UMI_TRY(umi_check_extents(name, rows));
    if (!um_has_table_(rows))
        return UM_OK;
    UMI_TRY(name_failure(
        name, umi_bytes(umi_is_even(rows) ? rows->width : 0, rows->element_size, &row_bytes)));
    UMI_TRY(name_failure(name, umi_bytes(rows->count, row_bytes, &element_bytes)));
    gate->bytes += element_bytes;
    return umi_check_rows(&(umi_wanted_rows){name, rows, rows->table, rows->element_size, written},
                          gate->stream);
}

void umi_gate_add_rows(umi_gate *gate, const char *name, um_rows *rows, umi_access access) {
    UMI_GATE_CHECK(gate, check_rows(gate, name, rows, access));
}

static um_status check_flat_like(umi_gate *gate, const char *name, um_rows *rows, um_rows *like,
                                 umi_access access) {
    umi_view_sizes sizes;
    if (um_has_table_(like))
        return UMI_FAIL(
            UM_ERROR_ARGUMENT,
            "%s is a flat array, but the input has a row table; pass a table of rows too", name);
    if (!rows->table && um_has_offsets_(like) && like->width && like->count)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "%s is NULL; allocate it in an arena", name);
    UMI_TRY(check_data(gate, name, rows, access, &sizes));
    like->width = rows->width;
    return umi_check_extents(name, rows);
}

um_rows umi_gate_add_rows_like(umi_gate *gate, const char *name, const void *data, bool flat,
                               um_rows *like, um_type type, umi_access access) {
    size_t size = umi_traits_of(type).size;
    if (!flat) {
        umi_gate_add(gate, name, data, like->count, sizeof(void *), access);
        UMI_GATE_CHECK(
            gate, umi_check_rows(&(umi_wanted_rows){name, like, data, size, true}, gate->stream));
        return um_rows_view(data, NULL, like->count, 0, size, type);
    }
    um_rows rows =
        um_laid_out_(like->layout, data, like->lengths, like->count, like->width, size, type);
    rows.stride = like->stride;
    UMI_GATE_CHECK(gate, check_flat_like(gate, name, &rows, like, access));
    return rows;
}

void umi_gate_add_matrix(umi_gate *gate, const char *name, um_rows *matrix, size_t count,
                         size_t width, const um_rows *like, umi_access access) {
    if (gate->status != UM_OK)
        return;
    if (!umi_is_even(matrix))
        gate->status = UMI_FAIL(UM_ERROR_ARGUMENT,
                                "%s is ragged; view a matrix with UM_ROWS or UM_FLAT_ROWS", name);
    else if (matrix->type != like->type || matrix->element_size != like->element_size ||
             !like->element_size)
        gate->status =
            UMI_FAIL(UM_ERROR_ARGUMENT, "%s has another element type; use one type for all", name);
    else if (matrix->count != count || matrix->width != width)
        gate->status = UMI_FAIL(UM_ERROR_ARGUMENT, "%s is %zu x %zu but must be %zu x %zu", name,
                                matrix->count, matrix->width, count, width);
    else if (matrix->stride && matrix->stride < width)
        gate->status = UMI_FAIL(
            UM_ERROR_ARGUMENT,
            "%s has a stride of %zu, less than its width; use 0 if rows are not evenly spaced",
            name, matrix->stride);
    umi_gate_add_rows(gate, name, matrix, access);
}

/* A graph would not repeat what the CPU does. CUDA is left alone in a program that needs none. */
static um_status prepare_cpu(const umi_gate *gate) {
    bool capturing = false;
    if ((gate->stream || gate->has_shared) &&
        umi_gpu_capturing(gate->stream, &capturing) == UM_OK && capturing)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "%s is in an arena of the host kind, and a graph cannot capture the CPU's "
                        "work; use another kind, or call after the capture",
                        gate->device_argument);
    return gate->has_shared ? umi_gpu_wait_stream(gate->stream) : UM_OK;
}

/* A launch there while a stream that it waits for is captured would spoil the capture. */
static bool is_legacy(um_stream stream) {
    const uintptr_t named_legacy_stream = 1;
    return (uintptr_t)stream <= named_legacy_stream;
}

um_status umi_gate_begin(umi_gate *gate) {
    um_status status = gate->status;
    umi_trace_begin(gate->kernel, umi_arena_name(gate->first_arena), gate->bytes);
    /* If no argument fixes the device, the current one does the work. */
    if (status == UM_OK && !gate->device_argument && gate->has_shared)
        status = umi_gpu_current(&gate->device);
    if (status == UM_OK && (gate->device_argument || gate->has_shared)) {
        gate->on_cpu = gate->device < 0;
        status = umi_gpu_open(gate->device, &gate->scope);
    }
    if (status == UM_OK && gate->on_cpu)
        status = prepare_cpu(gate);
    else if (status == UM_OK && gate->has_work && is_legacy(gate->stream))
        status = umi_gpu_refuse_capture(gate->stream, "a kernel on the NULL stream");
    if (status == UM_OK)
        status = umi_use_send(&gate->use, gate->stream);
    gate->admitted = status == UM_OK && gate->on_cpu;
    if (gate->admitted)
        umi_strict_admit();
    return status == UM_OK ? UM_OK : umi_gate_end(gate, status);
}

um_status umi_gate_end(umi_gate *gate, um_status status) {
    if (gate->admitted)
        umi_strict_dismiss();
    if (status != UM_OK) {
        umi_use_undo(&gate->use, gate->stream);
        umi_set_error(status, "%s: %s", gate->kernel, um_error());
    }
    umi_use_end(&gate->use, UM_OK);
    umi_gpu_close(&gate->scope);
    umi_trace_end();
    return status;
}

um_status umi_require_apart(const char *kernel, const void *out, const void *in) {
    if (out && out == in)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "%s cannot work in place; give it an output of its own",
                        kernel);
    return UM_OK;
}

um_status umi_require_numbers(const char *kernel, const um_rows *rows) {
    size_t size = umi_traits_of(rows->type).size;
    if (size == 0 || rows->element_size != size)
        return UMI_FAIL(
            UM_ERROR_ARGUMENT,
            "%s: the elements are of another type; use float, double, int32_t or int64_t", kernel);
    return UM_OK;
}
