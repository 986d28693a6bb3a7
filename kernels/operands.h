/* The gate's own record of a call's arguments, and what its files share. */
#ifndef UMNEST_KERNELS_OPERANDS_H
#define UMNEST_KERNELS_OPERANDS_H

#include "batch/batch.h"
#include "rows/rows.h"

/* What a kernel does with an argument's own bytes and, for a table, with what it points at. */
typedef enum umi_access {
    UMI_READS,
    UMI_WRITES,
    UMI_READS_THROUGH,
    UMI_WRITES_THROUGH,
    UMI_UPDATES_THROUGH
} umi_access;

/* Rows that a kernel reads or writes. A plain array is one row, and so is a table itself. */
typedef struct umi_operand {
    const char *name;
    umi_access access;    /* to the rows: UMI_READS, UMI_WRITES or UMI_UPDATES_THROUGH */
    const void *data;     /* the values, the table, or a batch's matrices */
    size_t entry_size;    /* of a table or a batch; 0 if `data` is the values */
    const um_rows *shape; /* whose lengths the rows have; NULL for a plain array or a batch */
    /* `data` with those lengths. Both are replaced by copies where the host needs them. */
    um_rows view;
    const umi_batch *batch; /* likewise */
    /* Where the rows lie. The range is empty if the host cannot tell. */
    uintptr_t low, high;
    bool may_overlap; /* each other, since they are out of order */
    bool has_cut_rows, was_read;
    umi_leads leads; /* of a table that was read */
} umi_operand;

/* With the length that the kernel will go by. A pair that does not fit is skipped, so is empty. */
static inline um_row_ umi_operand_row(const umi_operand *operand, size_t i) {
    const umi_batch *batch = operand->batch;
    if (batch) {
        const um_float_matrix own = umi_matrix_at(operand->view.table, i),
                              out = umi_matrix_at(batch->out, i), a = umi_matrix_at(batch->a, i),
                              b = umi_matrix_at(batch->b, i);
        const size_t length = UMI_PAIR_FITS(out, a, b) ? (size_t)own.width * (size_t)own.height : 0;
        return (um_row_){(char *)own.elements, length, false};
    }
    um_row_ row = um_row_at_(&operand->view, i);
    if (operand->entry_size)
        row.start = ((char *const *)operand->view.table)[i];
    return row;
}

struct umi_gate;

/* gate.c: takes memory into the call, if its direction and its device suit. */
um_status umi_gate_admit(struct umi_gate *gate, const char *name, const umi_location *location,
                         umi_access access);

/* operands.c: where the host cannot read an array, points at a copy instead, which waits for the
 * stream. */
um_status umi_make_readable(struct umi_gate *gate, const void **array, size_t bytes);

/* operands.c: tests every row that the host can read, admits its memory, and sets the operand's
 * range. */
um_status umi_inspect_rows(struct umi_gate *gate, umi_operand *operand);

/* overlap.c: fails if a row that is written shares a byte with any other. */
um_status umi_check_overlap(const struct umi_gate *gate);

#endif
