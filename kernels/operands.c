/* Tests every row behind a table, and finds the memory that the rows lie in.
 *
 * Nearly all rows are sound, and lie in the same arena as the row before. So threads first follow
 * stretches of such rows, with no lock. The caller then admits each stretch's arena once, and looks
 * closely only at a row that would begin no stretch.
 *
 * A table on the device is read only if an arena that it led to has come back, or does not suit. */
#include "gate.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    CHUNK_ROWS = 1 << 16,
    BYTES_PER_ROW = 32, /* copying as many takes as long as testing a row */
    NAME_BYTES = 64
};

/* Live bytes that rows may lie in. */
typedef struct place {
    uintptr_t start, end;
    um_arena *arena; /* NULL in CUDA's memory */
    umi_role role;
} place;

/* The rows from `begin` up to `end`, all sound, and in one arena and role. */
typedef struct stretch {
    size_t begin, end;
    place last;
    uintptr_t low, high; /* 0 while all are empty */
    bool out_of_order;
} stretch;

typedef struct inspection {
    umi_gate *gate;
    umi_operand *operand;
    char name[NAME_BYTES];       /* of any one row */
    size_t stride, misalignment; /* in bytes, and the bits that no row's address may have */
    umi_array array;
    stretch *chunks; /* the first stretch of each */
    void *foreign;   /* a tree of the places in CUDA's memory that are admitted already */
} inspection;

/* Places that overlap are equal. */
static int compare_places(const void *left, const void *right) {
    const place *a = left, *b = right;
    return (a->start >= b->end) - (b->start >= a->end);
}

/* False unless the row starts in live bytes that are known without asking CUDA. */
static bool find_place(const inspection *all, const char *row, place *found) {
    umi_allocation allocation;
    *found = (place){(uintptr_t)row, (uintptr_t)row + 1, umi_arena_holding(row), UMI_FREE};
    if (!found->arena) {
        place *const *known = tfind(found, &all->foreign, compare_places);
        return known && (*found = **known, true);
    }
    if (!umi_allocation_find(found->arena, row, &allocation))
        return false;
    const uintptr_t start = (uintptr_t)allocation.start;
    *found = (place){start, start + allocation.bytes, found->arena, allocation.role};
    return (uintptr_t)row < found->end;
}

static uintptr_t entry_at(const inspection *all, size_t i) {
    return (uintptr_t)((void *const *)all->operand->view.table)[i];
}

/* Kernels go by a stride where one is stated, so the table must bear it out. */
static bool keeps_stride(const inspection *all, size_t i) {
    return !all->stride || entry_at(all, i) == entry_at(all, 0) + i * all->stride;
}

static bool reaches_next(const inspection *all, size_t i, size_t bytes) {
    return !all->operand->batch && i + 1 < all->operand->view.count &&
           entry_at(all, i + 1) - entry_at(all, i) - 1 < bytes - 1;
}

static void extend(stretch *rows, uintptr_t low, uintptr_t high) {
    rows->out_of_order |= low < rows->high;
    rows->low = rows->high ? umi_min(rows->low, low) : low;
    rows->high = umi_max(rows->high, high);
}

static stretch follow(const inspection *all, size_t begin, size_t limit) {
    const umi_operand operand = *all->operand;
    stretch rows = {.begin = begin};
    place at = {0};
    for (rows.end = begin; rows.end < limit; rows.end++) {
        const um_row_ row = umi_operand_row(&operand, rows.end);
        const uintptr_t start = (uintptr_t)row.start;
        size_t bytes = 0;
        if (row.length == 0)
            continue;
        if (start - at.start >= at.end - at.start &&
            (!find_place(all, row.start, &at) ||
             (rows.high && (at.arena != rows.last.arena || at.role != rows.last.role))))
            break;
        if (__builtin_mul_overflow(row.length, operand.view.element_size, &bytes) ||
            bytes > at.end - start || start & all->misalignment || !keeps_stride(all, rows.end) ||
            reaches_next(all, rows.end, bytes))
            break;
        rows.last = at;
        extend(&rows, start, start + bytes);
    }
    return rows;
}

static size_t end_of_chunk(const inspection *all, size_t chunk) {
    return umi_min((chunk + 1) * CHUNK_ROWS, all->operand->view.count);
}

static void follow_chunks(void *job, size_t begin, size_t end) {
    const inspection *all = job;
    for (size_t chunk = begin; chunk < end; chunk++)
        all->chunks[chunk] = follow(all, chunk * CHUNK_ROWS, end_of_chunk(all, chunk));
}

static um_status admit_arena(inspection *all, um_arena *arena, umi_role role) {
    const umi_location location = {
        .where = UMI_IN_ARENA, .arena = arena, .device = um_arena_device(arena), .role = role};
    return umi_gate_admit(all->gate, all->name, &location, all->operand->access);
}

static um_status admit_stretch(inspection *all, const stretch *rows, stretch *whole) {
    umi_operand *operand = all->operand;
    um_arena *arena = rows->last.arena;
    if (!rows->high)
        return UM_OK;
    extend(whole, rows->low, rows->high);
    whole->out_of_order |= rows->out_of_order;
    if (!arena)
        return UM_OK;
    UMI_TRY(admit_arena(all, arena, rows->last.role));
    if (arena == umi_arena_holding(operand->data))
        return UM_OK;
    const umi_lead lead = {(uintptr_t)operand->data + rows->begin * operand->entry_size,
                           (uintptr_t)operand->data + rows->end * operand->entry_size,
                           (const void *)rows->last.start};
    for (size_t i = operand->leads.count; i-- > 0;)
        if (umi_arena_holding(operand->leads.items[i].row) == arena) {
            operand->leads.items[i].to = lead.to;
            return UM_OK;
        }
    return UMI_APPEND(&operand->leads, lead);
}

/* So that CUDA is asked about each of its allocations, and not about each row. */
static um_status remember_foreign(inspection *all, uintptr_t row, const umi_location *location) {
    if (location->arena || location->room == SIZE_MAX)
        return UM_OK;
    place *known = malloc(sizeof *known), **node = NULL;
    if (known) {
        *known = (place){row - location->offset, row + location->room, NULL, UMI_FREE};
        node = tsearch(known, &all->foreign, compare_places);
    }
    if (!node || *node != known)
        free(known);
    return node ? UM_OK : UMI_FAIL_HOST_MEMORY();
}

/* The message lacks its subject. */
static um_status judge_row(inspection *all, size_t i, um_row_ row, size_t bytes, place *at) {
    const umi_operand *operand = all->operand;
    const uintptr_t start = (uintptr_t)row.start;
    if (!row.start)
        return UMI_FAIL(UM_ERROR_POINTER, "is NULL but not empty; allocate it");
    if (!find_place(all, row.start, at)) {
        umi_location location;
        UMI_TRY(umi_locate(row.start, &location));
        if (umi_location_fault(&location))
            return UMI_FAIL(UM_ERROR_POINTER, "is %s", umi_location_fault(&location));
        um_status status = umi_gate_admit(all->gate, "it", &location, operand->access);
        if (status != UM_OK)
            return UMI_FAIL(status, "does not suit: %s", um_error());
        UMI_TRY(remember_foreign(all, start, &location));
        *at = (place){start, start + umi_min(location.room, UMI_MAX_BYTES), location.arena,
                      location.role};
    }
    const umi_wanted_rows wanted = {operand->name, &operand->view, operand->view.table,
                                    operand->view.element_size, operand->access != UMI_READS};
    const size_t room = at->end - start;
    UMI_TRY(umi_require_room(bytes,
                             operand->batch ? room : umi_row_room(&wanted, &all->array, i, room)));
    if (start & all->misalignment)
        return UMI_FAIL(UM_ERROR_POINTER, "is not aligned to %zu bytes; check the cast",
                        all->misalignment + 1);
    if (!keeps_stride(all, i))
        return UMI_FAIL(UM_ERROR_ARGUMENT,
                        "is not where a stride of %zu puts it; use a stride of 0 for rows that "
                        "are swapped or scattered",
                        operand->view.stride);
    return UM_OK;
}

/* Makes a stretch of one row that `follow` doubts, or says what is wrong with it. */
static um_status look_closely(inspection *all, size_t i, stretch *rows) {
    const umi_operand *operand = all->operand;
    const um_row_ row = umi_operand_row(operand, i);
    size_t bytes = 0;
    if (umi_bytes(row.length, operand->view.element_size, &bytes) != UM_OK)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "row %zu of %s: %s", i, operand->name, um_error());
    *rows = (stretch){.begin = i, .end = i + 1};
    extend(rows, (uintptr_t)row.start, (uintptr_t)row.start + bytes);
    um_status status = judge_row(all, i, row, bytes, &rows->last);
    if (status == UM_OK)
        return UM_OK;
    return operand->batch ? UMI_FAIL(status, "%s[%zu].elements %s", operand->name, i, um_error())
                          : UMI_FAIL(status, "row %zu of %s %s", i, operand->name, um_error());
}

static um_status test_every_row(inspection *all) {
    umi_operand *operand = all->operand;
    const size_t chunks = (operand->view.count - 1) / CHUNK_ROWS + 1;
    const size_t threads = umi_threads_for(operand->view.count * BYTES_PER_ROW);
    stretch whole = {0};
    if (threads > 1 && !(all->chunks = malloc(chunks * sizeof *all->chunks)))
        return UMI_FAIL_HOST_MEMORY();
    if (all->chunks)
        umi_parallel(threads, chunks, 1, follow_chunks, all);
    for (size_t chunk = 0; chunk < chunks; chunk++) {
        const size_t first = chunk * CHUNK_ROWS, limit = end_of_chunk(all, chunk);
        for (size_t i = first; i < limit;) {
            stretch rows = all->chunks && i == first ? all->chunks[chunk] : follow(all, i, limit);
            if (rows.end == i)
                UMI_TRY(look_closely(all, i, &rows));
            UMI_TRY(admit_stretch(all, &rows, &whole));
            i = rows.end;
        }
    }
    operand->low = whole.low;
    operand->high = whole.high;
    operand->may_overlap = whole.out_of_order;
    return UM_OK;
}

um_status umi_make_readable(umi_gate *gate, const void **array, size_t bytes) {
    if (gate->on_cpu || bytes == 0 || umi_is_on_host(*array))
        return UM_OK;
    for (size_t i = 0; i < gate->reader.copies.count; i++) {
        const umi_reader_copied copy = gate->reader.copies.items[i];
        if ((copy.of == *array || copy.start == *array) && copy.bytes >= bytes) {
            *array = copy.start;
            return UM_OK;
        }
    }
    um_arena *arena = umi_arena_holding(*array);
    if (!arena || um_arena_device(arena) >= 0) /* the host kind needs no driver */
        UMI_TRY(umi_gpu_refuse_capture(gate->stream, "a move to the device"));
    if (!arena)
        umi_gpu_spare_captures(&gate->scope);
    return umi_reader_copy(&gate->reader, array, bytes);
}

static um_status read_table(inspection *all) {
    umi_gate *gate = all->gate;
    um_rows *view = &all->operand->view;
    const size_t bytes = view->count * all->operand->entry_size;
    const void *lengths = view->lengths,
               **pairs[] = {&gate->batch.out, &gate->batch.a, &gate->batch.b};
    UMI_TRY(umi_make_readable(gate, &view->table, bytes));
    for (size_t i = 0; all->operand->batch && i < UMI_COUNT_OF(pairs); i++)
        UMI_TRY(umi_make_readable(gate, pairs[i], bytes));
    UMI_TRY(umi_make_readable(gate, &lengths, umi_extents_bytes(view)));
    view->lengths = lengths;
    if (view->table != all->operand->data)
        all->array.lengths = NULL; /* they lie behind the table, on the device */
    all->operand->was_read = true;
    return test_every_row(all);
}

/* True if every arena that a table on the device led to is there still, and suits the call. */
static bool leads_hold(inspection *all, umi_leads *leads) {
    bool hold = true;
    place at;
    for (size_t i = 0; hold && i < leads->count; i++)
        hold = !umi_is_on_host(leads->items[i].row) && find_place(all, leads->items[i].row, &at) &&
               UMI_QUIETLY(admit_arena(all, at.arena, at.role)) == UM_OK;
    leads->count = 0;
    return hold;
}

um_status umi_inspect_table(umi_gate *gate, umi_operand *operand) {
    const um_rows *view = &operand->view;
    const size_t number_size = umi_traits_of(view->type).size;
    inspection all = {.gate = gate,
                      .operand = operand,
                      .stride = um_has_table_(view) ? view->stride * view->element_size : 0,
                      .misalignment = number_size ? number_size - 1 : 0};
    um_arena *arena = umi_arena_holding(operand->data);
    const umi_wanted_rows wanted = {operand->name, operand->shape, operand->data,
                                    view->element_size, false};
    if (!operand->batch)
        UMI_TRY(umi_array_of(&wanted, &all.array));
    if (!gate->on_cpu && !umi_is_on_host(operand->data)) {
        if (arena)
            UMI_TRY(umi_arena_recall_leads(arena, operand->data, view->count * operand->entry_size,
                                           &operand->leads));
        if (leads_hold(&all, &operand->leads))
            return umi_check_array_sizes(&wanted, &all.array, gate->stream);
    }
    snprintf(all.name, sizeof all.name, "a row of %s", operand->name);
    const um_status status = read_table(&all);
    free(all.chunks);
    tdestroy(all.foreign, free);
    return status;
}
