/* The gate that every library kernel passes: see gate.h. */
#include "engine/cpu.h"

#include <assert.h>

void umi_gate_start(umi_gate *gate, const char *kernel, um_stream stream, bool in_place) {
    memset(gate, 0, offsetof(umi_gate, operands));
    gate->kernel = kernel;
    gate->stream = gate->reader.stream = stream;
    gate->in_place = in_place;
}

void umi_gate_require_numbers(umi_gate *gate, const um_rows *rows) {
    UMI_GATE_REQUIRE(
        gate, rows->element_size && rows->element_size == umi_traits_of(rows->type).size,
        "the elements are of another type; use float, double, or integers of 32 or 64 bits");
}

static um_status agree_on_device(umi_gate *gate, const char *name, const umi_location *location) {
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
    const umi_role role = location->role;
    const bool reads_values =
        umi_is_among(role, UMI_VALUE_ROLES)
            ? access != UMI_WRITES
            : umi_is_among(role, UMI_TABLE_ROLES) && access & UMI_THROUGH && access & UMI_READS;
    if (access & UMI_WRITES && umi_arena_direction(location->arena) == UM_DIRECTION_INPUT)
        return UMI_FAIL(
            UM_ERROR_ARGUMENT,
            "%s is in an input-only arena, so its results would be lost; use another arena", name);
    if (reads_values && umi_arena_awaits_zeroing(location->arena))
        return UMI_FAIL(
            UM_ERROR_ARGUMENT,
            "%s must be read, but its output-only arena would zero it; use another arena", name);
    return UM_OK;
}

um_status umi_gate_admit(umi_gate *gate, const char *name, const umi_location *location,
                         umi_access access) {
    /* Managed and pinned memory from elsewhere suits any GPU, and the CPU too. */
    gate->has_shared |= location->where == UMI_IN_SHARED;
    if (!location->arena)
        return location->where == UMI_IN_SHARED ? UM_OK : agree_on_device(gate, name, location);
    UMI_TRY(umi_use_arena(&gate->reader.use, location->arena, UMI_NEED_NOTHING));
    UMI_TRY(check_direction(name, location, access));
    UMI_TRY(agree_on_device(gate, name, location));
    gate->first_arena = gate->first_arena ? gate->first_arena : location->arena;
    gate->result_arena = access & UMI_WRITES ? location->arena : gate->result_arena;
    return UM_OK;
}

/* One with no bytes is left out. */
static inline void add_operand(umi_gate *gate, const char *name, um_rows view, const um_rows *shape,
                               size_t entry_size, umi_access access) {
    if (gate->status != UM_OK || !view.table || !view.count || !view.element_size)
        return;
    assert(gate->count < UMI_MOST_OPERANDS);
    const umi_batch *batch = entry_size && !shape ? &gate->batch : NULL;
    const uintptr_t low = shape || batch ? 0 : (uintptr_t)view.table;
    gate->operands[gate->count++] =
        (umi_operand){name,       access, view.table,
                      entry_size, shape,  view,
                      batch,      low,    low ? low + view.element_size : 0,
                      false,      false,  {0}};
}

static void add_array(umi_gate *gate, const char *name, const void *start, size_t bytes,
                      umi_access access) {
    add_operand(gate, name, um_laid_out_(UM_LAYOUT_FLAT_, start, NULL, 1, 1, bytes, UM_TYPE_OTHER),
                NULL, 0, access & UMI_THROUGH ? UMI_READS : access);
}

/* Passed as `bytes` where the size is not known, but the memory must be usable. */
#define SOME_BYTES SIZE_MAX

static um_status check_location(umi_gate *gate, const char *name, const char *part,
                                const umi_location *location, size_t bytes, umi_access access) {
    const size_t least = bytes == SOME_BYTES ? 0 : bytes;
    const char *fault = umi_location_fault(location);
    if (fault)
        return bytes ? UMI_FAIL(UM_ERROR_POINTER, "%s%s is %s", name, part, fault) : UM_OK;
    if (least > location->room)
        return UMI_FAIL(
            UM_ERROR_POINTER,
            "%s%s needs %zu bytes but its allocation has %zu; check the count and the type", name,
            part, bytes, location->room);
    gate->has_work |= bytes > 0;
    gate->bytes += least;
    return umi_gate_admit(gate, name, location, access);
}

static um_status refuse_null(const char *name, const char *part) {
    return UMI_FAIL(UM_ERROR_ARGUMENT, "%s%s is NULL; allocate it in an arena", name, part);
}

static um_status check_pointer(umi_gate *gate, const char *name, const char *part,
                               const void *pointer, size_t bytes, umi_access access) {
    if (!pointer)
        return bytes ? refuse_null(name, part) : UM_OK;
    umi_location location;
    UMI_TRY(umi_locate(pointer, &location));
    return check_location(gate, name, part, &location, bytes, access);
}

static um_status name_failure(const char *name, um_status status) {
    return status == UM_OK ? UM_OK : UMI_FAIL(status, "%s: %s", name, um_error());
}

void umi_gate_add(umi_gate *gate, const char *name, const void *pointer, size_t count, size_t size,
                  umi_access access) {
    size_t bytes = 0;
    UMI_GATE_CHECK(gate, name_failure(name, umi_bytes(count, size, &bytes)));
    UMI_GATE_CHECK(gate, check_pointer(gate, name, "", pointer, bytes, access));
    add_array(gate, name, pointer, bytes, access);
}

static size_t elements_at(const um_rows *rows, const umi_location *location) {
    if (umi_location_fault(location))
        return 0;
    return umi_min(location->room, UMI_MAX_BYTES) / rows->element_size;
}

/* Waits for the stream. While a graph is captured it cannot, and supposes offsets from one. */
static size_t read_first_offset(umi_gate *gate, const um_rows *rows) {
    um_rows readable = *rows;
    const void *offsets = rows->lengths;
    umi_gpu_scope scope = {0};
    const bool was_read =
        UMI_QUIETLY(umi_gpu_enter(gate->device_argument ? gate->device : -1, &scope)) == UM_OK &&
        UMI_QUIETLY(umi_make_readable(gate, &offsets, sizeof(uint64_t))) == UM_OK;
    umi_gpu_close(&scope);
    readable.lengths = offsets;
    return was_read ? umi_offset_at(&readable, 0) : 1;
}

/* Whether offsets on the device may be taken to count from here, with no wait to read the first.
 * A pointer before other values hardly ever meets the start of a sizeable allocation. Clones and
 * CUDA's memory hold many arrays in one, so there any place will do. */
static bool is_likely_start(const um_rows *rows, const umi_location *location) {
    const size_t few = 16;
    return elements_at(rows, location) > few &&
           (location->offset == 0 || !location->arena || location->role == UMI_CLONE);
}

/* The pointer of a view with offsets may lie before its values, in any memory or none. If it does,
 * this moves `location` from there to the first value. Offsets that are on a GPU are read only if
 * the allocations around the pointer leave a doubt. */
static um_status find_values(umi_gate *gate, um_rows *rows, umi_location *location) {
    const size_t room = elements_at(rows, location);
    const bool on_host = umi_is_on_host(rows->lengths);
    const bool is_free_to_read = gate->device_argument && gate->device < 0;
    if (on_host ? room > 0 && umi_offset_at(rows, rows->count) <= room
                : !is_free_to_read && is_likely_start(rows, location))
        return UM_OK;
    size_t first = on_host ? umi_offset_at(rows, 0) : 1;
    umi_location later;
    if (!on_host) {
        UMI_TRY(umi_locate((const char *)rows->table + rows->element_size, &later));
        if (is_free_to_read || room > 0 || !is_likely_start(rows, &later))
            first = read_first_offset(gate, rows);
    }
    if (first == 0 || first < room || first > UMI_MAX_BYTES / rows->element_size)
        return UM_OK;
    UMI_TRY(umi_locate((const char *)rows->table + first * rows->element_size, &later));
    if (elements_at(rows, &later) ||
        (!umi_location_fault(&later) && umi_location_fault(location))) {
        *location = later;
        rows->least_offset = first;
    }
    return UM_OK;
}

/* Checks a view's table or values. Its offsets have been checked. */
static um_status check_data(umi_gate *gate, const char *name, um_rows *rows, umi_access access,
                            size_t bytes) {
    if (um_has_offsets_(rows) && !rows->table)
        rows->width = 0;
    if (!um_has_offsets_(rows) || !rows->table || !rows->count)
        return check_pointer(gate, name, "", rows->table, bytes,
                             um_has_table_(rows) ? access | UMI_THROUGH : access);
    umi_location location;
    UMI_TRY(umi_locate(rows->table, &location));
    UMI_TRY(find_values(gate, rows, &location));
    if (location.room != SIZE_MAX)
        rows->width = umi_min(rows->width, rows->least_offset + elements_at(rows, &location));
    return check_location(gate, name, "", &location, SOME_BYTES, access);
}

/* Tests the lengths or offsets from row `first` on, if they are on the host. */
static um_status check_extents(const um_rows *rows, size_t first) {
    if (umi_is_even(rows) || rows->count == 0 || !umi_is_on_host(rows->lengths))
        return UM_OK;
    UMI_TRY(umi_check_length(rows, 0));
    for (size_t i = first; i < rows->count; i++)
        if (umi_length_at(rows, i) > PTRDIFF_MAX)
            return umi_check_length(rows, i);
    size_t end = um_has_offsets_(rows) ? umi_offset_at(rows, rows->count) : 0;
    if (end > rows->width)
        return UMI_FAIL(UM_ERROR_POINTER,
                        "the offsets end at element %zu, but the values' allocation has %zu; check "
                        "the offsets and the type",
                        end, rows->width);
    return UM_OK;
}

static um_status check_rows(umi_gate *gate, const char *name, um_rows *rows, umi_access access) {
    umi_view_sizes sizes;
    size_t row_bytes = 0, element_bytes = 0;
    if (access & UMI_WRITES && rows->read_only)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "%s is read-only; copy it with um_dlpack_import or um_arrow_import", name);
    UMI_TRY(name_failure(name, umi_view_measure(rows, &sizes)));
    if (um_has_offsets_(rows))
        UMI_TRY(check_pointer(gate, name, ".offsets", rows->lengths, sizes.extents, UMI_READS));
    UMI_TRY(check_data(gate, name, rows, access, sizes.data));
    if (um_has_table_(rows))
        UMI_TRY(check_pointer(gate, name, ".lengths", rows->lengths, sizes.extents, UMI_READS));
    UMI_TRY(name_failure(name, check_extents(rows, 0)));
    add_operand(gate, name, *rows, rows, um_has_table_(rows) ? sizeof(void *) : 0, access);
    add_array(gate, um_has_offsets_(rows) ? "the offsets" : "the lengths", rows->lengths,
              sizes.extents, UMI_READS);
    if (!um_has_table_(rows))
        return UM_OK;
    add_array(gate, name, rows->table, sizes.data, UMI_READS);
    UMI_TRY(name_failure(
        name, umi_bytes(umi_is_even(rows) ? rows->width : 0, rows->element_size, &row_bytes)));
    UMI_TRY(name_failure(name, umi_bytes(rows->count, row_bytes, &element_bytes)));
    gate->bytes += element_bytes;
    return UM_OK;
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
        return refuse_null(name, "");
    UMI_TRY(name_failure(name, umi_view_measure(rows, &sizes)));
    UMI_TRY(check_data(gate, name, rows, access, sizes.data));
    like->width = rows->width;
    like->least_offset = rows->least_offset = umi_max(like->least_offset, rows->least_offset);
    add_operand(gate, name, *rows, like, 0, access);
    return name_failure(name, check_extents(rows, rows->count));
}

um_rows umi_gate_add_rows_like(umi_gate *gate, const char *name, const void *data, bool flat,
                               um_rows *like, um_type type, umi_access access) {
    um_rows rows = um_laid_out_(like->layout, data, like->lengths, like->count, like->width,
                                umi_traits_of(type).size, type);
    if (flat) {
        rows.stride = like->stride;
        UMI_GATE_CHECK(gate, check_flat_like(gate, name, &rows, like, access));
        return rows;
    }
    rows.least_offset = like->least_offset;
    umi_gate_add(gate, name, data, like->count, sizeof(void *), access | UMI_THROUGH);
    add_operand(gate, name, rows, like, sizeof(void *), access);
    return um_rows_view(data, NULL, like->count, 0, rows.element_size, type);
}

static bool has_lengths_on_host(const um_rows *rows) {
    return umi_is_even(rows) || umi_is_on_host(rows->lengths);
}

/* Lengths that are on the device are compared by the kernel. */
static um_status check_room(const char *name, const um_rows *out, const um_rows *in) {
    if (in->count && in->table && um_has_offsets_(out) && !out->table)
        return refuse_null(name, "");
    if (!has_lengths_on_host(out) || !has_lengths_on_host(in) ||
        (!umi_is_even(in) && in->lengths == out->lengths && in->layout == out->layout))
        return UM_OK;
    size_t count = umi_min(in->count, umi_is_even(out) && umi_is_even(in) ? 1 : SIZE_MAX);
    for (size_t i = 0; i < count; i++)
        if (umi_length_at(out, i) < umi_length_at(in, i))
            return UMI_FAIL(
                UM_ERROR_ARGUMENT,
                "row %zu of %s has %zu elements but needs %zu; give it the input's lengths", i,
                name, umi_length_at(out, i), umi_length_at(in, i));
    return UM_OK;
}

void umi_gate_add_output(umi_gate *gate, const char *name, um_rows *out, const um_rows *in) {
    UMI_GATE_REQUIRE(gate, out->count == in->count,
                     "%s has %zu rows but must have %zu, as the input does", name, out->count,
                     in->count);
    umi_gate_add_rows(gate, name, out, UMI_WRITES);
    UMI_GATE_CHECK(gate, check_room(name, out, in));
}

void umi_gate_add_matrix(umi_gate *gate, const char *name, um_rows *matrix, size_t count,
                         size_t width, const um_rows *like, umi_access access) {
    const bool is_alike = matrix->type == like->type && matrix->element_size == like->element_size;
    UMI_GATE_REQUIRE(gate, umi_is_even(matrix),
                     "%s is ragged; view a matrix with UM_ROWS or UM_FLAT_ROWS", name);
    UMI_GATE_REQUIRE(gate, is_alike && like->element_size,
                     "%s has another element type; use one type for all", name);
    UMI_GATE_REQUIRE(gate, matrix->count == count && matrix->width == width,
                     "%s is %zu x %zu but must be %zu x %zu", name, matrix->count, matrix->width,
                     count, width);
    UMI_GATE_REQUIRE(
        gate, !matrix->stride || matrix->stride >= width,
        "%s has a stride of %zu, less than its width; use 0 if rows are not evenly spaced", name,
        matrix->stride);
    umi_gate_add_rows(gate, name, matrix, access);
    if (access & UMI_WRITES)
        gate->has_work = count && width;
}

void umi_gate_add_batch(umi_gate *gate, const umi_batch *batch) {
    const char *const names[] = {"out", "a", "b"};
    const void *const arrays[] = {batch->out, batch->a, batch->b};
    const size_t count = batch->count, size = umi_traits_of(batch->type).size;
    gate->batch = *batch;
    for (size_t i = 0; i < UMI_COUNT_OF(arrays); i++) {
        const umi_access access = i == 0 ? UMI_WRITES : UMI_READS;
        umi_gate_add(gate, names[i], arrays[i], count, sizeof(um_float_matrix),
                     access | UMI_THROUGH);
        add_operand(gate, names[i], um_rows_view(arrays[i], NULL, count, 0, size, batch->type),
                    NULL, sizeof(um_float_matrix), access);
    }
}

/* A graph would not repeat what the CPU does. CUDA is left alone in a program that needs none. */
static um_status prepare_cpu(umi_gate *gate) {
    bool capturing = false;
    if ((gate->stream || gate->has_shared) &&
        umi_gpu_capturing(gate->stream, &capturing) == UM_OK && capturing)
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "%s is in an arena of the host kind, and a graph cannot capture the CPU's "
                        "work; use another kind, or call after the capture",
                        gate->device_argument);
    if (!gate->has_shared)
        return UM_OK;
    umi_gpu_spare_captures(&gate->scope);
    return umi_gpu_wait_stream(gate->stream);
}

/* Without a table the rows are in order, unless offsets fall, which fails the call anyway. */
static void find_range(const umi_gate *gate, umi_operand *operand) {
    const um_rows *view = &operand->view;
    if (view->width == 0 || (um_has_offsets_(view) &&
                             (gate->on_cpu ? gate->has_cut_rows : !umi_is_on_host(view->lengths))))
        return;
    const um_row_ last = um_row_at_(view, view->count - 1);
    operand->low = (uintptr_t)um_row_at_(view, 0).start;
    operand->high = (uintptr_t)last.start + last.length * view->element_size;
}

static um_status inspect(umi_gate *gate) {
    const bool had_shared = gate->has_shared;
    bool is_uneven = false;
    for (umi_operand *operand = gate->operands; operand < gate->operands + gate->count; operand++) {
        const um_rows *shape = operand->shape;
        is_uneven |= !umi_is_even(&operand->view);
        /* The CPU versions cut bad rows as the GPU's do, and leave the alarm to the gate. */
        if (gate->on_cpu && shape && shape->table == operand->data && !has_lengths_on_host(shape))
            gate->has_cut_rows |= umi_measure_rows(shape).has_cut;
        if (operand->entry_size)
            UMI_TRY(umi_inspect_table(gate, operand));
        else if (shape)
            find_range(gate, operand);
    }
    UMI_TRY(umi_check_overlap(gate));
    if (gate->on_cpu && gate->has_shared && !had_shared)
        UMI_TRY(prepare_cpu(gate));
    um_arena *told = gate->result_arena ? gate->result_arena : gate->first_arena;
    gate->alarm.call = gate->kernel;
    return is_uneven && told ? umi_arena_alarm(told, &gate->alarm.word) : UM_OK;
}

static um_status pass(umi_gate *gate) {
    /* If no argument fixes the device, the current one does the work. */
    if (!gate->device_argument && gate->has_shared)
        UMI_TRY(umi_gpu_current(&gate->device));
    if (gate->device_argument || gate->has_shared)
        UMI_TRY(umi_gpu_enter(gate->device, &gate->scope));
    gate->on_cpu = gate->device < 0;
    if (gate->on_cpu) {
        umi_strict_admit(true);
        UMI_TRY(prepare_cpu(gate));
    } else if (gate->has_work && umi_is_legacy(gate->stream)) {
        UMI_TRY(umi_gpu_refuse_capture(gate->stream, "a kernel on the NULL stream"));
    }
    UMI_TRY(inspect(gate));
    gate->gpu = (umi_gpu){gate->stream, gate->alarm, &gate->scope, .device = gate->device};
    if (UMNEST_CUDA && gate->has_work && !gate->on_cpu)
        UMI_TRY(umi_gpu_describe(&gate->gpu));
    UMI_TRY(umi_use_send(&gate->reader.use, gate->stream));
    /* The rest had to wait until the arenas are on the device. */
    if (gate->has_cut_rows)
        um_raise_(gate->alarm);
    for (const umi_operand *table = gate->operands; table < gate->operands + gate->count; table++)
        if (table->was_read && !gate->on_cpu)
            UMI_TRY(umi_arena_note_leads(umi_arena_holding(table->data), table->data,
                                         table->view.count * table->entry_size, &table->leads));
    return UM_OK;
}

um_status umi_gate_begin(umi_gate *gate) {
    umi_trace_begin(gate->kernel, umi_arena_name(gate->first_arena), gate->bytes);
    UMI_GATE_CHECK(gate, pass(gate));
    for (size_t i = 0; i < gate->count; i++)
        if (gate->operands[i].leads.items)
            UMI_FREE_ITEMS(&gate->operands[i].leads, items);
    return gate->status == UM_OK ? UM_OK : umi_gate_end(gate, gate->status);
}

um_status umi_gate_end(umi_gate *gate, um_status status) {
    if (gate->on_cpu)
        umi_strict_admit(false);
    if (status != UM_OK)
        umi_use_undo(&gate->reader.use, gate->stream);
    umi_reader_end(&gate->reader, UM_OK);
    umi_gpu_close(&gate->scope);
    umi_trace_end();
    return name_failure(gate->kernel, status);
}
