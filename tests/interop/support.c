#include "support.h"

#include <stdio.h>
#include <umnest/detail/layout.h>

int *counted(int *values, size_t count) {
    REQUIRE(values);
    for (size_t i = 0; i < count; i++)
        values[i] = (int)i;
    return values;
}

int **counted_matrix(um_arena *arena, size_t rows, size_t columns) {
    int **matrix = UM_MATRIX(arena, int, rows, columns);
    REQUIRE(matrix);
    counted(matrix[0], rows * columns);
    return matrix;
}

um_rows counted_ragged(um_arena *arena) {
    const size_t lengths[RAGGED_ROWS] = {2, 0, 3, 1};
    int **table = UM_RAGGED(arena, int, RAGGED_ROWS, lengths);
    REQUIRE(table);
    counted(table[0], RAGGED_VALUES);
    return UM_RAGGED_ROWS(table, RAGGED_ROWS, um_row_lengths(arena, table));
}

bool rows_are(um_rows rows, const char *text) {
    char seen[256] = "", *end = seen;
    REQUIRE(rows.type == UM_TYPE_INT32 && rows.element_size == sizeof(int));
    for (size_t i = 0; i < rows.count; i++) {
        um_row_ row = um_row_at_(&rows, i);
        end = stpcpy(end, i ? "|" : "");
        for (size_t j = 0; j < row.length; j++) {
            REQUIRE(end < seen + sizeof seen / 2);
            end += sprintf(end, j ? " %d" : "%d", ((const int *)(void *)row.start)[j]);
        }
    }
    if (strcmp(seen, text) != 0)
        printf("the rows are \"%s\" ", seen);
    return strcmp(seen, text) == 0;
}

tensor int_tensor(void *data, int rank, int64_t *shape, int64_t *strides) {
    return (tensor){.version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION},
                    .dl_tensor = {data, {kDLCPU, 0}, rank, {kDLInt, 32, 1}, shape, strides, 0}};
}

static void mark_schema_released(struct ArrowSchema *schema) {
    schema->release = NULL;
}

static void mark_array_released(struct ArrowArray *array) {
    array->release = NULL;
}

static void make_column(column *c, const char *format, int64_t count, int buffers) {
    *c = (column){.schema = {.format = format, .release = mark_schema_released},
                  .array = {.array = {.length = count,
                                      .n_buffers = buffers,
                                      .buffers = c->buffers,
                                      .release = mark_array_released},
                            .device_id = -1,
                            .device_type = ARROW_DEVICE_CPU}};
}

void make_numbers(column *c, const int *values, int64_t count) {
    make_column(c, "i", count, 2);
    c->buffers[1] = values;
}

void make_list(column *c, const char *format, int64_t count, const void *offsets, const int *values,
               int64_t value_count) {
    column items;
    make_numbers(&items, values, value_count);
    make_column(c, format, count, format[1] == 'w' ? 1 : 2);
    c->buffers[1] = offsets;
    c->child_schema = items.schema;
    c->child = items.array.array;
    c->child.buffers = c->child_buffers;
    c->child_buffers[1] = values;
    c->child_schemas[0] = &c->child_schema;
    c->children[0] = &c->child;
    c->schema.n_children = c->array.array.n_children = 1;
    c->schema.children = c->child_schemas;
    c->array.array.children = c->children;
}

void make_text(column *c, const char *format, int64_t count, const void *offsets,
               const char *text) {
    make_column(c, format, count, 3);
    c->buffers[1] = offsets;
    c->buffers[2] = text;
}

um_status export_column(um_rows rows, const char *type, column *c) {
    return um_arrow_export(rows, type, &c->schema, &c->array, NULL);
}

um_status view_column(const column *c, um_rows *rows) {
    return um_arrow_view(&c->schema, &c->array, NULL, rows, NULL);
}

void *import_column(um_arena *arena, const column *c, um_rows *rows) {
    return um_arrow_import(arena, &c->schema, &c->array, NULL, rows, NULL);
}

char **import_strings(um_arena *arena, const column *c) {
    return um_arrow_import_strings(arena, &c->schema, &c->array, NULL);
}

void release_column(column *c) {
    c->schema.release(&c->schema);
    c->array.array.release(&c->array.array);
    REQUIRE(!c->schema.release && !c->array.array.release);
}
