/** @file
 * Rows to and from other libraries: DLPack for NumPy, PyTorch, CuPy and JAX, and the Arrow C data
 * and device interfaces. `<umnest/umnest.h>` leaves this header out.
 *
 * The structs are only named here. To look inside them, include your own copy of dlpack.h (1.0 or
 * later) or of Arrow's abi.h, before or after this header.
 *
 * `type` names the elements as NumPy does: "int8" to "int64", "uint8" to "uint64", "float16" to
 * "float64"; for DLPack also "bfloat16", "bool", "complex64" and "complex128"; for Arrow also
 * "utf8" and "binary", which make each row of bytes one string. An export may pass NULL for float,
 * double, and integers of 32 or 64 bits. A view or an import refuses other elements, or for NULL
 * takes any.
 *
 * An export lends the rows where they are. They must lie in one allocation of an arena. It is
 * labelled as CPU memory if the arena is on the host, and as CUDA memory if it is on a GPU; there
 * the call waits for `stream`, so the consumer may use any. Until the consumer releases it, from
 * any thread, the arena refuses to change sides, to be reset, and to free, resize or grow that
 * allocation, and um_arena_destroy() is put off.
 *
 * A view or an import only reads its source, which the caller still has to release.
 *
 * Sizes, offsets and formats are tested. Neither interface gives a buffer's size, so a producer
 * that misstates its data can make a call read out of bounds. */
#ifndef UMNEST_INTEROP_H
#define UMNEST_INTEROP_H

#include <umnest/arena.h>
#include <umnest/rows.h>

struct DLManagedTensorVersioned;
struct DLManagedTensor;
struct ArrowSchema;
struct ArrowDeviceArray;
struct ArrowArrayStream;

/** Even, evenly spaced rows as a tensor of count x width, which its deleter releases. It is marked
 * read-only if the view is, or if it is on the device in an input arena. */
UM_API struct DLManagedTensorVersioned *um_dlpack_export(um_rows rows, const char *type,
                                                         um_stream stream);

/** The same tensor for a consumer that predates DLPack 1.0. On success the result owns `tensor`.
 * The old struct cannot say "read-only", so such a tensor is refused. */
UM_API struct DLManagedTensor *um_dlpack_legacy(struct DLManagedTensorVersioned *tensor);

/** A view of the tensor where it is, valid while the tensor lives. The last dimension makes a row,
 * and the others are counted through in C's order. Each row must be contiguous, and the rows evenly
 * spaced. It reads no element and waits for nothing. It is read-only if the tensor is. */
UM_API um_status um_dlpack_view(const struct DLManagedTensorVersioned *tensor, const char *type,
                                um_rows *rows);

/** Copies the same rows, with any strides, into a matrix: a `T **` that um_free() frees. A tensor
 * on a GPU is read after the work on `stream`. `rows` may be NULL, and else gets a view of the
 * copy. */
UM_API void *um_dlpack_import(um_arena *arena, const struct DLManagedTensorVersioned *tensor,
                              const char *type, um_rows *rows, um_stream stream);

/** Rows that adjoin, as a fixed-size list if they are even, and otherwise as a list or strings. The
 * values are lent, and the offsets are the export's own: of 32 bits if they fit. Both structs are
 * filled in, to be released apart. From the host, `array->array` suits the plain C data interface.
 *
 * cuDF takes no other offsets on the device. There they take a slab of at least 2 MiB, and
 * releasing them waits for the GPU. Text is tested to be UTF-8 unless it is on a GPU. */
UM_API um_status um_arrow_export(um_rows rows, const char *type, struct ArrowSchema *schema,
                                 struct ArrowDeviceArray *array, um_stream stream);

/** C strings in UTF-8, which the host can read, with a null for each NULL. Arrow leaves no room for
 * their closing zeros, so this export is a copy, and binds no arena. */
UM_API um_status um_arrow_export_strings(size_t count, const char *const *strings,
                                         struct ArrowSchema *schema,
                                         struct ArrowDeviceArray *array);

/** A read-only view of the array where it is, valid until its release. It may be a list, large list
 * or fixed-size list of numbers, strings or binary, or plain numbers, which make one row. A list's
 * items may be fixed-size lists, such as points: each is one element, and `type` names its numbers.
 * The array may be a slice, but may hold no null. If it is on a GPU, a view or an import waits for
 * its event, and reads it after the work on `stream`.
 *
 * A fixed-shape tensor is a row, unless it is stored transposed. That is refused, as are
 * dictionaries, structs, lists of uneven lists, string views, booleans and times. */
UM_API um_status um_arrow_view(const struct ArrowSchema *schema,
                               const struct ArrowDeviceArray *array, const char *type,
                               um_rows *rows, um_stream stream);

/** Copies the same rows, or those of a list view, into a matrix or a ragged array, as
 * um_dlpack_import() does. */
UM_API void *um_arrow_import(um_arena *arena, const struct ArrowSchema *schema,
                             const struct ArrowDeviceArray *array, const char *type, um_rows *rows,
                             um_stream stream);

/** Reads a stream to its end, and copies the rows of all its chunks into one such array. Plain
 * numbers make one row in all. `column` names a column of a stream of record batches, and is NULL
 * for any other. A wrong column, type or arena is refused before a chunk is taken. */
UM_API void *um_arrow_import_stream(um_arena *arena, struct ArrowArrayStream *source,
                                    const char *column, const char *type, um_rows *rows);

/** Copies strings into what um_strings() would return, with a NULL for each null. */
UM_API char **um_arrow_import_strings(um_arena *arena, const struct ArrowSchema *schema,
                                      const struct ArrowDeviceArray *array, um_stream stream);

#endif
