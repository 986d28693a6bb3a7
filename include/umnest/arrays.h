/* Nested arrays of any element type. um_free of the row table frees the whole array.
 *
 * Where an argument, or a row of one, lies in an arena, a call refuses it if it is freed, too short
 * or on the device, and writes nothing. */
#ifndef UMNEST_ARRAYS_H
#define UMNEST_ARRAYS_H

#include <umnest/arena.h>
#include <umnest/detail/typed.h>
#include <umnest/rows.h>

/* T **, zeroed. Rows adjoin, so m[0] is also the flat array. */
#define UM_MATRIX(arena, T, rows, cols)                                                            \
    ((T **)um_matrix(arena, sizeof(T), (size_t)(rows), (size_t)(cols)))

/* T **, zeroed, rows adjoining. `lengths` may be in any memory, and is copied. */
#define UM_RAGGED(arena, T, rows, lengths)                                                         \
    ((T **)um_ragged(arena, sizeof(T), (size_t)(rows), lengths))

UM_API void *um_matrix(um_arena *arena, size_t element_size, size_t rows, size_t cols);
UM_API void *um_ragged(um_arena *arena, size_t element_size, size_t rows, const size_t *lengths);

/* T *** for rank 3, and so on from rank 2 to 32. Zeroed; the elements adjoin. */
UM_API void *um_ndarray(um_arena *arena, size_t element_size, size_t rank, const size_t *extents);

/* A copy of `count` strings, then a NULL as in argv. NULL entries stay NULL. */
UM_API char **um_strings(um_arena *arena, size_t count, const char *const *strings);

/* A ragged array's own lengths, which kernels can read. Swap them when you swap rows. */
UM_API size_t *um_row_lengths(um_arena *arena, const void *table);

/* Copies any view in: even rows make a matrix, and the others a ragged array. */
UM_API void *um_import(um_arena *arena, um_rows source);

/* Copies the rows into `destination`, a T ** of the same T whose rows are long enough. */
UM_API um_status um_export(um_rows source, const void *destination);

/* A ragged array whose row i is values[offsets[i]] up to values[offsets[i + 1]]. */
UM_API void *um_import_offsets(um_arena *arena, size_t element_size, size_t rows,
                               const size_t *offsets, const void *values);

/* Writes count + 1 offsets and, unless `values` is NULL, the offsets[count] values. */
UM_API um_status um_export_offsets(um_rows source, size_t *offsets, void *values);

/* The rest is not public: see <umnest/detail/typed.h>. */
UM_API um_status um_export_typed_(um_rows source, const void *destination, um_pointee_ pointee);
UM_API void *um_import_offsets_typed_(um_arena *arena, size_t element_size, size_t rows,
                                      const size_t *offsets, const void *values,
                                      um_pointee_ pointee, size_t extent);
UM_API um_status um_export_offsets_typed_(um_rows source, size_t *offsets, void *values,
                                          um_pointee_ pointee, size_t extent);

#define um_export(...) UM_CALL_(2, UM_EXPORT_, um_export, __VA_ARGS__)
#define UM_EXPORT_(source, destination)                                                            \
    um_export_typed_(source, destination, UM_ROW_POINTEE_(destination))
#define um_import_offsets(...) UM_CALL_(5, UM_IMPORT_OFFSETS_, um_import_offsets, __VA_ARGS__)
#define UM_IMPORT_OFFSETS_(arena, element_size, rows, offsets, values)                             \
    um_import_offsets_typed_(arena, element_size, rows, offsets, values, UM_POINTEE_(values),      \
                             UM_EXTENT_(values))
#define um_export_offsets(...) UM_CALL_(3, UM_EXPORT_OFFSETS_, um_export_offsets, __VA_ARGS__)
#define UM_EXPORT_OFFSETS_(source, offsets, values)                                                \
    um_export_offsets_typed_(source, offsets, values, UM_POINTEE_(values), UM_EXTENT_(values))

#endif
