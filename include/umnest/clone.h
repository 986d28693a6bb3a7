/* Structures that you already have: clone them, copy them back, check them. */
#ifndef UMNEST_CLONE_H
#define UMNEST_CLONE_H

#include <umnest/arena.h>

typedef struct um_walk um_walk;

/* Names the pointers of one object with the macros below. It runs once per object, later than the
 * macro that named the object, so `context` must last until the clone or check returns. */
typedef void um_shape(um_walk *walk, const void *object, const void *context);

/* Copies `count` objects and all that they lead to. Sharing, cycles and overlaps survive. */
UM_API void *um_clone(um_arena *arena, const void *root, size_t count, size_t size, um_shape *shape,
                      const void *context);

/* Zero means default in every field. */
typedef struct um_clone_options {
    size_t size;        /* sizeof(um_clone_options) */
    uint64_t one_way;   /* nonzero: no pull or push; packed depth first, and no tables are kept */
    const void *borrow; /* an earlier clone, in any arena, that is not one-way: what it holds is
                           pointed at, not copied, and it cannot be freed before this one */
} um_clone_options;

/* um_clone with options, which may be NULL. */
UM_API void *um_clone_with(um_arena *arena, const void *root, size_t count, size_t size,
                           um_shape *shape, const void *context, const um_clone_options *options);

/* The bytes of arena that um_clone would take. */
UM_API um_status um_clone_bytes(const void *root, size_t count, size_t size, um_shape *shape,
                                const void *context, size_t *bytes);

/* Clone to originals, and originals to clone. Both use the extents recorded at cloning, translate
 * the named pointers, and need the originals alive and no other thread using either side. If a
 * pointer that they read leads outside the structure, they fail and write nothing. */
UM_API um_status um_clone_pull(um_arena *arena, void *clone);
UM_API um_status um_clone_push(um_arena *arena, void *clone);

/* The same for a range of one original, in stream order, on whichever side the arena is. A pull
 * waits for the stream. After a push, `original` may be changed at once. */
UM_API um_status um_clone_pull_part(um_arena *arena, void *clone, void *original, size_t bytes,
                                    um_stream stream);
UM_API um_status um_clone_push_part(um_arena *arena, void *clone, const void *original,
                                    size_t bytes, um_stream stream);

/* Where the clone has the byte at `original`, or NULL if it has none. Reads no arena memory, so
 * it works on either side. */
UM_API void *um_clone_find(um_arena *arena, const void *clone, const void *original);

/* NULL is ignored. Fails while another clone borrows from this one. */
UM_API um_status um_clone_free(um_arena *arena, void *clone);

/* Can a kernel on the current device follow every pointer? If not, um_error names the path. For an
 * arena that is on the device it waits for the GPU, and leaves the arena there; no other thread
 * may launch work on that arena meanwhile. */
UM_API um_status um_check(const void *root, size_t count, size_t size, um_shape *shape,
                          const void *context);

/* Did the shapes forget a pointer? Fails, with the path and the byte offset, if an object that a
 * shape ran on has a word that was not named and holds the address of host memory or code. A
 * number can look like such an address, so this is a test to run while developing. */
UM_API um_status um_audit(const void *root, size_t count, size_t size, um_shape *shape,
                          const void *context);

/* `field` is a pointer stored in the object, or in an array that the shape has named. The first
 * six macros are true when the target may be read; for a NULL field they are false and the count
 * is not evaluated. */

/* At `count` values, or at `count` structs each described by `shape`. */
#define UM_ARRAY(walk, field, count) UM_WALK_(walk, field, #field, 0, count, NULL, NULL)
#define UM_STRUCTS(walk, field, count, shape, context)                                             \
    UM_WALK_(walk, field, #field, 0, count, shape, context)

/* The same where the valid indices start at `first`: 1 for a one-based array. */
#define UM_ARRAY_FROM(walk, field, first, count)                                                   \
    UM_WALK_(walk, field, #field, first, count, NULL, NULL)
#define UM_STRUCTS_FROM(walk, field, first, count, shape, context)                                 \
    UM_WALK_(walk, field, #field, first, count, shape, context)

/* At one object of `bytes`: flexible arrays, headers, tagged targets. `shape` may be NULL. */
#define UM_SIZED(walk, field, bytes, shape, context)                                               \
    um_walk_result_(UM_NAME_(walk, field, #field, UM_FIELD_SIZED_, UM_ALIGNMENT_(field)) &&        \
                    um_walk_target_(walk, (int64_t)(bytes), shape, context))

#define UM_STRING(walk, field) UM_NAME_(walk, field, #field, UM_FIELD_STRING_, 1)

/* Into, or just past, something named elsewhere. */
#define UM_LINK(walk, field)                                                                       \
    ((void)UM_NAME_(walk, field, #field, UM_FIELD_LINK_, UM_ALIGNMENT_(field)))

/* Each side has its own value: NULL in a new clone, and left alone by a pull and by a push. */
#define UM_DROP(walk, field) ((void)UM_NAME_(walk, field, #field, UM_FIELD_DROP_, 1))

/* Copied as it is, on purpose: an address that the GPU can already use. um_audit accepts it. */
#define UM_KEEP(walk, field) ((void)UM_NAME_(walk, field, #field, UM_FIELD_KEEP_, 1))

/* What the macros expand to. There are two steps so that um_check can test a pointer before a
 * count, such as a search for a sentinel, reads through it. */
typedef enum um_field_kind_ {
    UM_FIELD_ARRAY_ = 0,
    UM_FIELD_SIZED_ = 1,
    UM_FIELD_STRING_ = 2,
    UM_FIELD_LINK_ = 3,
    UM_FIELD_DROP_ = 4,
    UM_FIELD_KEEP_ = 5
} um_field_kind_;

UM_API bool um_walk_aligned_field_(um_walk *walk, const void *field, const char *text,
                                   um_field_kind_ kind, int64_t first, size_t element_size,
                                   size_t alignment);
UM_API bool um_walk_target_(um_walk *walk, int64_t count, um_shape *shape, const void *context);

/* The first step of programs that were compiled with release 0.1, which give no alignment. */
UM_API bool um_walk_field_(um_walk *walk, const void *field, const char *text, um_field_kind_ kind,
                           int64_t first, size_t element_size);

/* UM_ADDRESS_ refuses an array inside the object, whose contents would be read as a pointer.
 * UM_ALIGNMENT_ is that of the type pointed at, or 1 if the type is void or incomplete. C cannot
 * ask whether it is: GCC looks through the cast to a complete type, and other compilers say 1. */
/* clang-format off */
#ifdef __cplusplus
extern "C++" {
template <typename T> const void *um_address_of_pointer_(T *field) { return (const void *)field; }
template <typename T, size_t N> const void *um_address_of_pointer_(T (*array)[N]) = delete;
template <typename T> const void *um_address_of_pointer_(T (*array)[]) = delete;
template <typename T, size_t = sizeof(T)> char (&um_alignment_of_(T *pointer))[alignof(T)];
char (&um_alignment_of_(...))[1];
}
#define UM_ADDRESS_(field) um_address_of_pointer_(&(field))
#define UM_ALIGNMENT_(field) sizeof(um_alignment_of_(field))
#else
#define UM_ADDRESS_(field)                                                                         \
    ((void)sizeof(struct {                                                                         \
         _Static_assert(__builtin_types_compatible_p(__typeof__(field), __typeof__((void)0, field)),    \
                        "name only pointers: an array inside the struct is copied with it");       \
         char unused;                                                                              \
     }), (const void *)&(field))
#define UM_ALIGNMENT_(field) (__extension__ __alignof__(*(const volatile char *)(field)))
#endif
/* clang-format on */

/* A call, so that a macro used as a statement draws no unused-value warning. */
static inline bool um_walk_result_(bool readable) {
    return readable;
}

#define UM_NAME_(walk, field, text, kind, alignment)                                               \
    um_walk_aligned_field_(walk, UM_ADDRESS_(field), text, kind, 0, 1, alignment)

#define UM_WALK_(walk, field, text, first, count, shape, context)                                  \
    um_walk_result_(um_walk_aligned_field_(walk, UM_ADDRESS_(field), text, UM_FIELD_ARRAY_,        \
                                           (int64_t)(first), sizeof *(field),                      \
                                           __extension__ __alignof__(*(field))) &&                 \
                    um_walk_target_(walk, (int64_t)(count), shape, context))

#endif
