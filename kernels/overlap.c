/* Refuses a call that would write a byte which it also reads, or writes, as another row.
 *
 * The operands' ranges nearly always settle that. Only operands whose ranges meet, or whose own
 * rows are out of order, have their rows sorted by address. */
#include "gate.h"

typedef struct piece {
    uintptr_t start;
    size_t bytes;
    const umi_operand *operand;
} piece;

typedef UMI_ARRAY_OF(piece) pieces;

static bool is_written(const umi_operand *operand) {
    return operand->access & UMI_WRITES;
}

static um_status fail(const umi_gate *gate, const umi_operand *written, const umi_operand *other) {
    if (written == other)
        return UMI_FAIL(
            UM_ERROR_ARGUMENT,
            "two rows of %s overlap, but the call writes them; give each its own memory",
            written->name);
    return UMI_FAIL(UM_ERROR_ARGUMENT,
                    "%s overlaps %s, but the call %s; give it an output of its own", written->name,
                    other->name,
                    gate->in_place ? "works in place only row on row" : "cannot work in place");
}

static bool may_be_in_place(const umi_gate *gate, const umi_operand *out, const umi_operand *in) {
    return gate->in_place && is_written(out) && !is_written(in) && !out->shape == !in->shape &&
           out->view.count == in->view.count && out->view.element_size == in->view.element_size;
}

static bool have_same_rows(const umi_operand *a, const umi_operand *b) {
    return a->data == b->data && a->view.layout == b->view.layout &&
           a->view.lengths == b->view.lengths && a->view.stride == b->view.stride &&
           a->view.width == b->view.width;
}

/* What shows without reading a row: tables that share entries, or the same values and offsets. */
static bool share_rows(const umi_operand *a, const umi_operand *b) {
    const uintptr_t at = (uintptr_t)a->data, other = (uintptr_t)b->data;
    if (!a->entry_size || !b->entry_size)
        return at == other && um_has_offsets_(&a->view) && a->view.lengths == b->view.lengths;
    if (a->view.lengths || b->view.lengths)
        return at == other;
    return (a->batch || (a->view.width && b->view.width)) &&
           at < other + b->view.count * b->entry_size && other < at + a->view.count * a->entry_size;
}

/* Two bands of columns in one flat matrix. */
static bool lie_side_by_side(const umi_operand *a, const umi_operand *b) {
    const size_t pitch = a->view.stride * a->view.element_size;
    if (a->entry_size || b->entry_size || !pitch || pitch != b->view.stride * b->view.element_size)
        return false;
    const size_t shift = (b->low % pitch + pitch - a->low % pitch) % pitch;
    return shift >= a->view.width * a->view.element_size &&
           shift + b->view.width * b->view.element_size <= pitch;
}

/* Whether a row that is only read may meet one that is written, other than its own result. */
static bool is_at_risk(const umi_gate *gate, const umi_operand *in, size_t i, piece row) {
    bool at_risk = false;
    for (const umi_operand *out = gate->operands; out < gate->operands + gate->count; out++)
        at_risk |= is_written(out) && row.start < out->high && out->low < row.start + row.bytes &&
                   !(may_be_in_place(gate, out, in) &&
                     (uintptr_t)umi_operand_row(out, i).start == row.start);
    return at_risk;
}

static um_status list_rows(const umi_gate *gate, const umi_operand *operand, pieces *list) {
    for (size_t i = 0; i < operand->view.count; i++) {
        const um_row_ found = umi_operand_row(operand, i);
        const piece row = {(uintptr_t)found.start, found.length * operand->view.element_size,
                           operand};
        piece *last = list->count ? &list->items[list->count - 1] : NULL;
        if (!row.bytes || !(is_written(operand) || is_at_risk(gate, operand, i, row)))
            continue;
        if (last && last->operand == operand && last->start + last->bytes == row.start)
            last->bytes += row.bytes;
        else
            UMI_TRY(UMI_APPEND(list, row));
    }
    return UM_OK;
}

static um_status sweep(const umi_gate *gate, const pieces *list, umi_sort_entries *order) {
    UMI_TRY(umi_sort_by_address((umi_sort_input){list->items, list->count, sizeof(piece), false},
                                order));
    piece written = {0}, read = {0}; /* that reach farthest */
    for (size_t i = 0; i < order->count; i++) {
        const piece next = list->items[order->items[i].index];
        piece *alike = is_written(next.operand) ? &written : &read;
        if (written.operand && next.start < written.start + written.bytes)
            return fail(gate, written.operand, next.operand);
        if (read.operand && alike == &written && next.start < read.start + read.bytes)
            return fail(gate, next.operand, read.operand);
        if (next.start + next.bytes > alike->start + alike->bytes)
            *alike = next;
    }
    return UM_OK;
}

um_status umi_check_overlap(const umi_gate *gate) {
    unsigned doubted = 0; /* a bit for each operand */
    for (size_t w = 0; w < gate->count; w++) {
        const umi_operand *out = &gate->operands[w];
        doubted |= (unsigned)(is_written(out) && out->may_overlap) << w;
        for (size_t r = 0; is_written(out) && r < gate->count; r++) {
            const umi_operand *other = &gate->operands[r];
            const bool in_place = may_be_in_place(gate, out, other);
            if (r == w || (in_place && have_same_rows(out, other)))
                continue;
            if (share_rows(out, other) && !(in_place && out->data == other->data))
                return fail(gate, out, other);
            if (out->low < other->high && other->low < out->high && !lie_side_by_side(out, other))
                doubted |= 1U << w | 1U << r;
        }
    }
    if (!doubted)
        return UM_OK;
    pieces list = {0};
    umi_sort_entries order = {0};
    um_status status = UM_OK;
    for (size_t i = 0; status == UM_OK && i < gate->count; i++)
        status = doubted >> i & 1 ? list_rows(gate, &gate->operands[i], &list) : UM_OK;
    if (status == UM_OK && list.count > 1)
        status = sweep(gate, &list, &order);
    UMI_FREE_ITEMS(&list, items);
    UMI_FREE_ITEMS(&order, items);
    return status;
}
