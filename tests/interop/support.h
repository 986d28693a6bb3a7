/* Rows to export, and the tensors and arrays that another library might bring. */
#ifndef UMNEST_TESTS_INTEROP_SUPPORT_H
#define UMNEST_TESTS_INTEROP_SUPPORT_H

/* One header comes before the library's and one after, since either order must work. */
#include <dlpack/dlpack.h>

#include <umnest/interop.h>

#include <arrow/abi.h>

#include "arenas.h"

typedef DLManagedTensorVersioned tensor;

/* 0, 1, 2 and so on. */
int *counted(int *values, size_t count);
int **counted_matrix(um_arena *arena, size_t rows, size_t columns);

/* Its rows hold 2, 0, 3 and 1 of those numbers. */
enum { RAGGED_ROWS = 4, RAGGED_VALUES = 6 };
um_rows counted_ragged(um_arena *arena);

/* Whether the view's rows, which the host can read, are as in "0 1||2". */
bool rows_are(um_rows rows, const char *text);

/* Of int32 on the CPU. `strides` may be NULL. */
tensor int_tensor(void *data, int rank, int64_t *shape, int64_t *strides);

/* An Arrow array with its schema, and room for all that a hand-made one points at. */
typedef struct column {
    struct ArrowSchema schema, child_schema, *child_schemas[1];
    struct ArrowDeviceArray array;
    struct ArrowArray child, *children[1];
    const void *buffers[3], *child_buffers[2];
} column;

/* On the CPU, with no nulls. A list has int32 values; a fixed-size one has NULL offsets. */
void make_numbers(column *c, const int *values, int64_t count);
void make_list(column *c, const char *format, int64_t count, const void *offsets, const int *values,
               int64_t value_count);
void make_text(column *c, const char *format, int64_t count, const void *offsets, const char *text);

um_status export_column(um_rows rows, const char *type, column *c);
um_status view_column(const column *c, um_rows *rows);
void *import_column(um_arena *arena, const column *c, um_rows *rows);
char **import_strings(um_arena *arena, const column *c);

/* Requires that both structs then say that they are released. */
void release_column(column *c);

#endif
