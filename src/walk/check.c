/* um_check: a walk that judges every pointer before anything reads through it.
 *
 * Shapes follow plain pointers, so each arena that the walk enters is shown to the host until the
 * walk ends. One that is on the device is then put back as it was. */
#include "walker.h"

#include <stdlib.h>
#include <umnest/heap.h>

typedef struct checker {
    umi_inspector inspector;
    umi_use use;
    size_t near_piece;
    bool root_on_gpu, meets_output_arena;
    const char *fault_if_used; /* the latest pointer is good only as the end of something */
    uintptr_t safe_start;      /* the host may read from here... */
    size_t safe_bytes;         /* ...this far */
} checker;

/* A clone holds many pieces, and a heap many nodes, in one allocation. */
static void narrow(checker *self, umi_location *location, uintptr_t address) {
    const umi_origin_table *table = location->role == UMI_CLONE ? location->tag : NULL;
    const um_heap *heap =
        location->role == UMI_NODES ? umi_heap_holding(location->arena, (void *)address) : NULL;
    size_t room = SIZE_MAX;
    if (table && table->piece_count) {
        size_t offset = address - (uintptr_t)table->base;
        self->near_piece = umi_piece_before_offset(table, offset, self->near_piece);
        umi_piece piece = umi_piece_at(&table->pieces, self->near_piece);
        room = piece.offset + piece.bytes - offset;
        location->where = offset - piece.offset <= piece.bytes ? UMI_IN_ARENA : UMI_IN_PADDING;
    } else if (heap) {
        size_t offset = address - (uintptr_t)heap->base;
        room = heap->needed - offset;
        location->where = offset <= heap->needed ? UMI_IN_ARENA : UMI_IN_FREED;
    }
    location->room = umi_min(location->room, room);
}

static um_status locate(checker *self, uintptr_t address, umi_location *location) {
    um_status status = umi_use_owner(&self->use, (const void *)address, UMI_NEED_READABLE);
    if (status == UM_OK)
        status = umi_locate((const void *)address, location);
    if (status != UM_OK)
        return UMI_FAIL(status, "cannot be checked: %s", um_error());
    if (location->arena && umi_arena_direction(location->arena) == UM_DIRECTION_OUTPUT)
        self->meets_output_arena = true;
    if (location->where == UMI_IN_ARENA)
        narrow(self, location, address);
    return UM_OK;
}

static um_status inspect_field(umi_inspector *inspector, const umi_site *site, uintptr_t address,
                               size_t before) {
    (void)site, (void)before;
    checker *self = (checker *)inspector;
    if (umi_holds_field(self->safe_start, self->safe_bytes, address))
        return UM_OK;
    umi_location location;
    UMI_TRY(locate(self, address, &location));
    if (location.where == UMI_IN_DEVICE)
        return UMI_FAIL(UM_ERROR_POINTER, "is stored in device memory, which the host cannot "
                                          "read; look inside an array only if its macro is true");
    if (umi_location_fault(&location) || location.room < sizeof(void *))
        return UMI_FAIL(UM_ERROR_POINTER,
                        "is stored outside anything named; give the macro "
                        "the member itself, not a copy, and keep within the array's count");
    self->safe_start = address;
    self->safe_bytes = location.room == SIZE_MAX ? sizeof(void *) : location.room;
    return UM_OK;
}

static um_status judge_device(checker *self, bool is_root, const umi_location *location) {
    if (is_root)
        self->root_on_gpu = location->device >= 0;
    if (self->root_on_gpu && location->arena && location->device < 0)
        return UMI_FAIL(UM_ERROR_POINTER,
                        "is in arena \"%s\", whose kind is host, which a "
                        "kernel cannot reach; allocate it with the root",
                        umi_arena_name(location->arena));
    int current = location->device;
    if (location->device_only && umi_gpu_current(&current) != UM_OK)
        return UMI_FAIL(um_error_status(), "cannot be checked: %s", um_error());
    if (current != location->device)
        return UMI_FAIL(UM_ERROR_POINTER,
                        "is another GPU's memory: it is on device %d and "
                        "device %d is current; allocate it there, or call cudaSetDevice",
                        location->device, current);
    return UM_OK;
}

static um_status judge_alignment(const umi_site *site, uintptr_t start) {
    if (!site->alignment || start % site->alignment == 0)
        return UM_OK;
    return UMI_FAIL(UM_ERROR_POINTER,
                    "is misaligned: its type needs a multiple of %u, and %p is %zu past one, which "
                    "stops a kernel; round the offset that made it up",
                    site->alignment, (void *)start, start % site->alignment);
}

static um_status inspect_pointer(umi_inspector *inspector, const umi_site *site, uintptr_t start) {
    checker *self = (checker *)inspector;
    const bool is_root = !site->text;
    umi_location location, before = {.where = UMI_IN_NOTHING};
    UMI_TRY(locate(self, start, &location));
    self->fault_if_used = umi_location_fault(&location);
    if (self->fault_if_used && !is_root)
        UMI_TRY(locate(self, start - 1, &before));
    if (self->fault_if_used && (umi_location_fault(&before) || before.room != 1))
        return UMI_FAIL(UM_ERROR_POINTER, "is %s", self->fault_if_used);
    /* A count may read through the pointer, so it is asked for only where a read cannot crash. */
    inspector->readable = location.arena || location.where == UMI_IN_SHARED;
    inspector->room = self->fault_if_used ? 0 : location.room;
    UMI_TRY(judge_device(self, is_root, self->fault_if_used ? &before : &location));
    bool has_no_count = !inspector->readable || site->kind == UM_FIELD_LINK_;
    return has_no_count && inspector->room ? judge_alignment(site, start) : UM_OK;
}

static um_status inspect_extent(umi_inspector *inspector, const umi_site *site, uintptr_t start,
                                size_t bytes) {
    const checker *self = (const checker *)inspector;
    if (bytes <= inspector->room) /* no kernel reads an empty array, wherever that lies */
        return bytes ? judge_alignment(site, start) : UM_OK;
    if (self->fault_if_used)
        return UMI_FAIL(UM_ERROR_POINTER, "is %s", self->fault_if_used);
    if (site->kind == UM_FIELD_STRING_)
        return UMI_FAIL(UM_ERROR_POINTER,
                        "has no terminating NUL in its allocation; allocate one byte more for it");
    return UMI_FAIL(UM_ERROR_POINTER,
                    "has a count larger than its allocation: it needs %zu "
                    "bytes and has %zu; lower the count or allocate more",
                    bytes, inspector->room);
}

/* A pointer that is good now is of no use if the move that precedes a kernel zeroes it. */
static um_status judge_storage(const umi_graph *graph, size_t field) {
    const void *address = (const void *)graph->fields.items[field].address;
    if (!umi_would_be_zeroed(address))
        return UM_OK;
    return umi_fail_at(graph, field, UM_ERROR_POINTER,
                       "is stored in output arena \"%s\", where um_to_device will zero it; put its "
                       "struct in another arena, or copy it in with um_clone",
                       umi_arena_name(umi_arena_holding(address)));
}

/* Judges each field that is not NULL by where its arenas are and what their moves will do. An arena
 * that is only shown to the host still counts as on the device. */
static um_status judge_moves(const checker *self, const umi_graph *graph,
                             const um_arena *root_arena) {
    const bool is_sent = root_arena && !umi_arena_is_on_host(root_arena);
    if (!is_sent && !self->meets_output_arena)
        return UM_OK;
    for (size_t field = 0, next = 1; field < graph->fields.count; field++) {
        const umi_site *site = umi_site_of(graph, field);
        const umi_target *target =
            next < graph->targets.count && graph->targets.items[next].field == field
                ? &graph->targets.items[next++]
                : NULL;
        /* Nothing has tested where a dropped or kept field outside its object is stored. */
        if (site->kind == UM_FIELD_DROP_ || (site->kind == UM_FIELD_KEEP_ && site->loose) ||
            umi_keeps_number(site->kind, site->alignment))
            continue;
        const uintptr_t value = umi_load_pointer((const void *)graph->fields.items[field].address);
        if (!value)
            continue;
        UMI_TRY(judge_storage(graph, field));
        if (!is_sent || (target && !target->bytes && site->kind != UM_FIELD_LINK_))
            continue;
        const um_arena *arena = umi_arena_holding((const void *)(target ? target->start : value));
        if (arena && umi_arena_is_on_host(arena))
            return umi_fail_at(graph, field, UM_ERROR_POINTER,
                               "leads into arena \"%s\", which is on the host while the root is on "
                               "the device; call um_to_device on that arena too",
                               umi_arena_name(arena));
    }
    return UM_OK;
}

um_status umi_check(const umi_root *root, umi_check_filter *filter, umi_graph *graph) {
    checker self = {.inspector = {.field = inspect_field,
                                  .pointer = inspect_pointer,
                                  .extent = inspect_extent}};
    const um_arena *arena = umi_arena_holding(root->start);
    graph->lists_objects = true;
    if (filter)
        filter->check = &self.inspector;
    umi_trace_begin("check", umi_arena_name(arena), root->count * root->size);
    um_status status =
        umi_walk_inspected(root, filter ? &filter->inspector : &self.inspector, graph);
    if (filter)
        filter->check = NULL;
    if (status == UM_OK)
        status = judge_moves(&self, graph, arena);
    if (status == UM_OK)
        status = umi_audit(graph, UMI_AUDIT_FOR_KERNELS);
    status = umi_use_end(&self.use, status);
    umi_trace_end();
    return status;
}

um_status um_check(const void *root, size_t count, size_t size, um_shape *shape,
                   const void *context) {
    umi_graph graph = {0};
    um_status status = umi_check(&(umi_root){root, count, size, shape, context}, NULL, &graph);
    umi_graph_free(&graph);
    return status;
}
