/** @file
 * Nested arrays of any element type.
 *
 * Each call that makes an array returns its row table, or NULL. um_free() of that table frees
 * the whole array.
 *
 * Where an argument, or a row of one, lies in an arena, a call refuses it if it is freed, too
 * short or on the device, and writes nothing.
 *
 * A row of a matrix or a ragged array ends where the next begins, but a view of one row may cover
 * the flat array. A typed destination must have the source's type; `void *` and `char *` suit
 * any. */
#ifndef UMNEST_ARRAYS_H
#define UMNEST_ARRAYS_H

#include <umnest/arena.h>
#include <umnest/detail/typed.h>
#include <umnest/rows.h>

/** Makes a zeroed `T **` with even rows. The rows adjoin, so `m[0]` is also the flat array. */
#define UM_MATRIX(arena, T, rows, cols)                                                            \
    ((T **)um_matrix(arena, sizeof(T), (size_t)(rows), (size_t)(cols)))

/** Makes a zeroed `T **` whose row i has `lengths[i]` elements.
 *
 * The rows adjoin. `lengths` is an array of `size_t` in any host memory, and is copied. */
#define UM_RAGGED(arena, T, rows, lengths)                                                         \
    ((T **)um_ragged(arena, sizeof(T), (size_t)(rows), lengths))

/** UM_MATRIX() for an element size that is known only at run time. */
UM_API void *um_matrix(um_arena *arena, size_t element_size, size_t rows, size_t cols);

/** UM_RAGGED() for an element size that is known only at run time. */
UM_API void *um_ragged(um_arena *arena, size_t element_size, size_t rows, const size_t *lengths);

/** Makes a zeroed `T ***` for rank 3, and so on from rank 2 to 32.
 *
 * `extents` has one entry for each level. The elements adjoin. */
UM_API void *um_ndarray(um_arena *arena, size_t element_size, size_t rank, const size_t *extents);

/** Copies `count` strings, and ends the table with a NULL as in `argv`. NULL entries stay NULL. */
UM_API char **um_strings(um_arena *arena, size_t count, const char *const *strings);

/** A ragged array's own lengths, which kernels can read. Swap them when you swap rows. */
UM_API size_t *um_row_lengths(um_arena *arena, const void *table);

/** Copies any view into the arena. Even rows make a matrix, and the others a ragged array. */
UM_API void *um_import(um_arena *arena, um_rows source);

/** Copies the rows into `destination`, a `T **` of the same T whose rows are long enough. */
UM_API um_status um_export(um_rows source, const void *destination);

/** Makes a ragged array whose row i is a copy of `values[offsets[i]]` up to `values[offsets[i +
 * 1]]`. */
UM_API void *um_import_offsets(um_arena *arena, size_t element_size, size_t rows,
                               const size_t *offsets, const void *values);

/** Writes a view as compressed rows: `count + 1` offsets, and `offsets[count]` values.
 *
 * With NULL `values` it writes only the offsets, which tells you how much room the values need. */
UM_API um_status um_export_offsets(um_rows source, size_t *offsets, void *values);

/** @cond */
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
/** @endcond */

#endif
