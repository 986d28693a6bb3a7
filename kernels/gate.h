/* What every library kernel does around its work: check the arguments, and send their arenas.
 * An operation's CPU or GPU version runs only after that, with the right device current. */
#ifndef UMNEST_KERNELS_GATE_H
#define UMNEST_KERNELS_GATE_H

#include "operations.h"
#include "rows/rows.h"

/* What a kernel does with an argument. The gate adds UMI_THROUGH for a table, where that is done to
 * the rows. */
typedef enum umi_access {
    UMI_READS = 1,
    UMI_WRITES = 2,
    UMI_UPDATES = UMI_READS | UMI_WRITES,
    UMI_THROUGH = 4
} umi_access;

/* Rows that a kernel reads or writes. A plain array is one row, and so is a table itself. */
typedef struct umi_operand {
    const char *name;
    umi_access access;
    const void *data;     /* the values, the table, or a batch's matrices */
    size_t entry_size;    /* of a table or a batch; 0 if `data` is the values */
    const um_rows *shape; /* whose lengths the rows have; NULL for a plain array or a batch */
    /* `data` with those lengths. Both are replaced by copies where the host needs them. */
    um_rows view;
    const umi_batch *batch; /* likewise */
    /* Where the rows lie. The range is empty if the host cannot tell. */
    uintptr_t low, high;
    bool may_overlap; /* each other, since they are out of order */
    bool was_read;
    umi_leads leads; /* of a table that was read */
} umi_operand;

enum { UMI_MOST_OPERANDS = 8 };

/* Start it, add the arguments, and then begin or UMI_RUN it, whatever has failed. */
typedef struct umi_gate {
    const char *kernel;
    um_stream stream;
    /* Its use lasts from the first look at each arena until the work is queued. */
    umi_reader reader;
    bool in_place;    /* a row of the output may be the same row of an input */
    um_status status; /* the first failure */
    bool has_work;
    bool on_cpu;       /* and admitted to the arenas that strict mode guards */
    bool has_shared;   /* CUDA memory that earlier work on the stream may be writing */
    bool has_cut_rows; /* that the CPU will meet */
    int device;
    umi_gpu_scope scope;
    const char *device_argument; /* the first whose memory fixed the device */
    size_t bytes;
    um_arena *first_arena;  /* which names the call in a profile */
    um_arena *result_arena; /* which gets the alarm */
    um_alarm_ alarm;        /* set by umi_gate_begin, if any rows have lengths or offsets */
    size_t count;
    /* The rest is written only where it is used, since clearing it would slow every call. */
    umi_operand operands[UMI_MOST_OPERANDS];
    umi_batch batch; /* as the host can read it */
    umi_gpu gpu;     /* set by umi_gate_begin, if a GPU has work */
} umi_gate;

enum { UMI_APART = false, UMI_IN_PLACE = true };
void umi_gate_start(umi_gate *gate, const char *kernel, um_stream stream, bool in_place);

/* These two check the arguments further, unless a check has failed already. */
#define UMI_GATE_CHECK(gate, check)                                                                \
    ((void)((gate)->status = (gate)->status == UM_OK ? (check) : (gate)->status))
#define UMI_GATE_REQUIRE(gate, condition, ...)                                                     \
    UMI_GATE_CHECK(gate, (condition) ? UM_OK : UMI_FAIL(UM_ERROR_ARGUMENT, __VA_ARGS__))

/* Of a type in UMI_NUMBER_TYPES. */
void umi_gate_require_numbers(umi_gate *gate, const um_rows *rows);

void umi_gate_add(umi_gate *gate, const char *name, const void *pointer, size_t count, size_t size,
                  umi_access access);

/* A view with offsets gets the bounds of its values' allocation, which kernels then keep within. */
void umi_gate_add_rows(umi_gate *gate, const char *name, um_rows *rows, umi_access access);

/* An output with no view of its own, whose rows are as long as those of `like`, which has been
 * added. `data` is a table or, if `flat`, values laid out as those of `like`. Returns a view that
 * finds the rows' starts. The bounds of `like` may be narrowed again. */
um_rows umi_gate_add_rows_like(umi_gate *gate, const char *name, const void *data, bool flat,
                               um_rows *like, um_type type, umi_access access);

/* An output with a row for each of `in`, which has been added, and at least as long. */
void umi_gate_add_output(umi_gate *gate, const char *name, um_rows *out, const um_rows *in);

/* A matrix that must be `count` x `width`, with the elements of `like`. */
void umi_gate_add_matrix(umi_gate *gate, const char *name, um_rows *matrix, size_t count,
                         size_t width, const um_rows *like, umi_access access);

/* The three arrays of a batch, and their matrices' elements. */
void umi_gate_add_batch(umi_gate *gate, const umi_batch *batch);

/* Tests the rows of all the views, which must still exist, sends the arenas, and makes the device
 * current. After success, umi_gate_end must follow. */
um_status umi_gate_begin(umi_gate *gate);

/* Returns `status`; after a failure the arenas are back where they were. */
um_status umi_gate_end(umi_gate *gate, um_status status);

/* Makes one of two calls between those two. */
#define UMI_RUN(gate, cpu_call, gpu_call)                                                          \
    (umi_gate_begin(gate) != UM_OK ? (gate)->status                                                \
     : !(gate)->has_work                                                                           \
         ? umi_gate_end(gate, UM_OK)                                                               \
         : umi_gate_end(gate, UMNEST_CUDA && !(gate)->on_cpu ? (gpu_call) : (cpu_call)))

/* The rest is for the gate's own files. */

/* With the length that the kernel will go by. A pair that does not fit is skipped, so is empty. */
static inline um_row_ umi_operand_row(const umi_operand *operand, size_t i) {
    if (operand->batch) {
        const um_float_matrix own = umi_matrix_at(operand->view.table, i);
        const size_t length = (size_t)own.width * (size_t)own.height;
        return (um_row_){(char *)own.elements, umi_pair_fits(operand->batch, i) ? length : 0,
                         false};
    }
    um_row_ row = um_row_at_(&operand->view, i);
    if (operand->entry_size)
        row.start = ((char *const *)operand->view.table)[i];
    return row;
}

/* gate.c: takes memory into the call, if its direction and its device suit. */
um_status umi_gate_admit(umi_gate *gate, const char *name, const umi_location *location,
                         umi_access access);

/* operands.c: where the host cannot read an array, points at a copy instead, which waits for the
 * stream. */
um_status umi_make_readable(umi_gate *gate, const void **array, size_t bytes);

/* operands.c: tests every row of a table that the host can read, admits its memory, and sets the
 * operand's range. */
um_status umi_inspect_table(umi_gate *gate, umi_operand *operand);

/* overlap.c: fails if a row that is written shares a byte with any other. */
um_status umi_check_overlap(const umi_gate *gate);

#endif
