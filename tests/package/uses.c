/* Compiled as C and as C++ by headers.sh. */
#ifdef __cplusplus
extern "C" {
#endif
#include <umnest/umnest.h>
#ifdef __cplusplus
}
#endif

typedef struct record {
    float *__restrict values;
    const char *const label;
    void *payload;
    void (*callback)(void);
    char name[8];
} record;

void record_shape(um_walk *walk, const void *object, const void *context);
um_status append_and_sort(um_arena *arena, um_lists *lists, const void *unknown, float value);

void record_shape(um_walk *walk, const void *object, const void *context) {
    const record *r = (const record *)object;
    UM_ARRAY(walk, r->values, 4);
    UM_STRING(walk, r->label);
    UM_SIZED(walk, r->payload, 16, NULL, context);
    UM_DROP(walk, r->callback);
#ifdef NAME_AN_ARRAY
    UM_STRING(walk, r->name);
#endif
}

um_status append_and_sort(um_arena *arena, um_lists *lists, const void *unknown, float value) {
    if (um_lists_push(arena, lists, 0, &value) || um_lists_push(arena, lists, 0, unknown))
        return um_error_status();
    return um_sort_rows(UM_RAGGED_ROWS((float **)lists->rows, 1, lists->lengths), NULL, NULL);
}

/* The calls that are macros too take every spelling that the functions take. */
um_status pass_anything(um_arena *arena, um_vector *vector, um_map *map, float **m, float *next);
um_status pass_anything(um_arena *arena, um_vector *vector, um_map *map, float **m, float *next) {
    um_status (*reduce)(um_rows, um_reduction, void *, um_stream) = &um_reduce_rows;
    um_rows rows = UM_ROWS(m, 2, 3);
    const float point[3] = {1, 2, 3};
    size_t offsets[3] = {0, 1, 2};
    bool failed = reduce(rows, UM_REDUCE_SUM, next, NULL) || um_export(rows, m++) ||
                  um_vector_push(arena, vector, point) || um_vector_push(arena, vector, &rows) ||
                  um_vector_push(arena, vector, next++) || um_vector_push(arena, vector, "abc") ||
                  um_reduce_rows(rows, UM_REDUCE_MIN, (void *)next, NULL) ||
                  um_count_runs(rows, m, NULL, offsets, NULL) || um_sort_rows(rows, 0, NULL) ||
                  um_count_runs(UM_FLAT_ROWS(next, 1, 3), next, offsets, offsets, NULL) ||
                  um_sort_rows(UM_OFFSET_ROWS(next, 2, offsets), (int32_t *)vector->data, NULL) ||
                  um_sort_rows(rows, (int32_t **)vector->data, NULL) ||
                  um_export_offsets(rows, offsets, NULL) || um_map_add_all(map, offsets, 0, 3, 0) ||
                  um_map_insert_all(map, offsets, point, 3, NULL) ||
                  um_map_find_all(map, offsets, next, NULL, 3, NULL) ||
                  um_export(rows, um_import_offsets(arena, sizeof *point, 2, offsets, point));
#ifdef __cplusplus
    struct {
        operator float *() const {
            return nullptr;
        }
    } converts;
    failed = failed || ::um_reduce_rows(rows, UM_REDUCE_SUM, converts, {}) ||
             ::um_export({m, nullptr, 2, 3, 0, 4, UM_TYPE_FLOAT, {}, false, 0}, m) ||
             um_export_offsets(rows, offsets, nullptr) ||
             um_vector_push(arena, vector, [&] { return next; }());
#else
    failed = failed || um_export((um_rows){.table = m, .count = 0}, (float *[]){next, next}) ||
             um_reduce_rows((um_rows){.table = m, .count = 0}, UM_REDUCE_SUM, next, NULL) ||
             um_vector_push(arena, vector, (float[]){1, 2, 3});
#endif
    return failed ? um_error_status() : UM_OK;
}
