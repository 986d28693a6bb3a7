/* What every library kernel does around its work: check the arguments, and send their arenas.
 * An operation's CPU or GPU version runs only after that, with the right device current. */
#ifndef UMNEST_KERNELS_GATE_H
#define UMNEST_KERNELS_GATE_H

#include "operands.h"

#include <umnest/kernels.h>

enum { UMI_MOST_OPERANDS = 8 };

/* Of an array that is on the device. */
typedef struct umi_gate_copy {
    const void *of;
    void *start;
    size_t bytes;
} umi_gate_copy;

/* Start with the kernel's name and the stream, add the arguments, then begin, whatever has failed.
 */
typedef struct umi_gate {
    const char *kernel;
    um_stream stream;
    bool in_place;    /* a row of the output may be the same row of an input */
    um_status status; /* the first failure while adding */
    bool has_work;
    bool on_cpu;
    bool admitted;   /* to the arenas that strict mode guards */
    bool has_shared; /* CUDA memory that earlier work on the stream may be writing */
    int device;
    umi_gpu_scope scope;
    const char *device_argument; /* the first whose memory fixed the device */
    size_t bytes;
    umi_use use;            /* from the first look at each arena until the work is queued */
    um_arena *first_arena;  /* which names the call in a profile */
    um_arena *result_arena; /* which gets the alarm */
    um_alarm_ alarm;        /* set by umi_gate_begin, if any rows have lengths or offsets */
    size_t count, copy_count;
    umi_operand operands[UMI_MOST_OPERANDS];
    umi_gate_copy copies[UMI_MOST_OPERANDS];
    umi_batch batch; /* as the host can read it */
} umi_gate;

void umi_gate_add(umi_gate *gate, const char *name, const void *pointer, size_t count, size_t size,
                  umi_access access);

/* `access` is one of the three that go through a table, whatever the layout. A view with offsets
 * gets the bounds of its values' allocation, which kernels then keep within. */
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

/* Tests the rows of all the views, which must still exist, and sends the arenas. Makes the device
 * current, and lets the kernel allocate while another stream is captured. After success,
 * umi_gate_end must follow. */
um_status umi_gate_begin(umi_gate *gate);

/* Returns `status`; after a failure the arenas are back where they were. */
um_status umi_gate_end(umi_gate *gate, um_status status);

/* Runs a further check of the arguments, unless one has failed already. */
#define UMI_GATE_CHECK(gate, check)                                                                \
    ((void)((gate)->status = (gate)->status == UM_OK ? (check) : (gate)->status))

/* Runs one of two calls, then umi_gate_end. */
#if UMNEST_CUDA
#define UMI_RUN(gate, cpu_call, gpu_call)                                                          \
    umi_gate_end(gate, !(gate)->has_work ? UM_OK : (gate)->on_cpu ? (cpu_call) : (gpu_call))
#else
#define UMI_RUN(gate, cpu_call, gpu_call) umi_gate_end(gate, (gate)->has_work ? (cpu_call) : UM_OK)
#endif

/* Fails unless the rows hold numbers of a type in UMI_NUMBER_TYPES. */
um_status umi_require_numbers(const char *kernel, const um_rows *rows);

#endif
