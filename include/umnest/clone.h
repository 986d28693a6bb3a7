/** @file
 * Structures that you already have: clone them, copy them back, and check them.
 *
 * A shape is a function that names the pointers of one struct, with the macros of this header.
 * Their `field` is the pointer itself, stored in the object or in an array that the shape has
 * named. The macros that have a value are true when the target may be read. For a NULL field
 * they are false, and the count is not evaluated.
 *
 * Two objects are the same if their address, size and shape are. Originals that overlap or touch
 * become one piece of a clone, and so do two with a link on their border, which could mean either.
 * A structure has fewer than 2^32 pointers and 65,536 shapes, and `first` fits 32 bits. A walk does
 * not recurse, and its time is near linear in the pointers and bytes.
 *
 * A message's path counts an index into an array member from the first element that the shape
 * names. It loses its middle after eight steps, and adds `(byte 24)` where a name could mean two
 * members. */
#ifndef UMNEST_CLONE_H
#define UMNEST_CLONE_H

#include <umnest/arena.h>

/** A walk over a structure, which a shape hands to each macro. */
typedef struct um_walk um_walk;

/** Names the pointers of one object.
 *
 * It runs later than the macro that named the object, so `context` must last until the call that
 * began the walk returns, and while a clone is pulled or pushed. An object that is named with
 * several contexts gets a run for each, and the call fails if those would take more than linear
 * time.
 *
 * That limit is about 16 million pointers, and 128 for each in the structure; a run counts as about
 * 20. The clone holds all that any run named, and the runs must agree on what is dropped or
 * kept. */
typedef void um_shape(um_walk *walk, const void *object, const void *context);

/** Copies `count` objects of `size` bytes, and all that they lead to, into the arena.
 *
 * `shape` runs on each of those objects, with `context`. Sharing, cycles and overlaps survive.
 * The result is the copy of `root`, or NULL. um_clone_free() frees it. Originals that lie in
 * arenas must be allocated, long enough and on the host.
 *
 * A piece keeps its address modulo 16, or 256 from 4 KiB up, and follows a gap of at most as many
 * bytes. The call needs about 100 bytes of host memory for each pointer. It keeps at most 24, and
 * up to 6 more each if members are named out of order and if contexts differ. */
UM_API void *um_clone(um_arena *arena, const void *root, size_t count, size_t size, um_shape *shape,
                      const void *context);

/** Options for um_clone_with(). Start from UM_INIT(); zero is the default in every field. */
typedef struct um_clone_options {
    size_t size;        /**< `sizeof(um_clone_options)`. */
    uint64_t one_way;   /**< Nonzero: packed depth first, with no tables and so no pull or push. */
    const void *borrow; /**< An earlier clone, in any arena, that is not one-way. What it holds is
                           pointed at and not copied, and it cannot be freed before this one. */
    uint64_t parallel;  /**< Nonzero: shapes may run on several threads at once, and more than once
                           on an object, here and in pulls and pushes. The clone is the same. */
} um_clone_options;

/** um_clone() with options, which may be NULL.
 *
 * A one-way clone has its pieces in the order of the macros, and keeps no host memory that grows
 * with it. If gaps would be over 4% of it, the pieces are grouped by alignment. Structs with a
 * shape are separated even if they touch, unless one macro names them all or a link lies between
 * them; a link that always leads to the node that named it does not count. An array of values keeps
 * its alignment up to 16 if its size is a multiple of that or at least 1 KiB, and up to 256 from 16
 * KiB.
 *
 * A borrower knows originals by address, always copies its root, and runs no shape on what it
 * borrows. So the lender's context must have named all that it needs. A chain has at most 64
 * borrowers. A link on the border of a borrowed original and another is refused. The lender's arena
 * cannot be reset while another borrows from it.
 *
 * A parallel shape has a stack of 2 MiB and its own thread-local variables. This call runs shapes
 * on one thread if it borrows, if the originals lie in arenas, and in strict mode. A pull or a push
 * runs them on several only on its fast path, and only if no member is kept, none is named twice or
 * out of order, and no array of structs is shared in part. */
UM_API void *um_clone_with(um_arena *arena, const void *root, size_t count, size_t size,
                           um_shape *shape, const void *context, const um_clone_options *options);

/** Sets `*bytes` to the room that um_clone() would take in an arena. */
UM_API um_status um_clone_bytes(const void *root, size_t count, size_t size, um_shape *shape,
                                const void *context, size_t *bytes);

/** Copies the clone to its originals, and translates the named pointers.
 *
 * It runs the shapes again, on both sides, and writes only what the originals lead to. It fails and
 * writes nothing if a count or a string has outgrown its room, a union has changed its member, or a
 * pointer leads outside the structure or to an original that the host has let go of. No other
 * thread may be using either side.
 *
 * A shape must not depend on its object's address. It may read through dropped and borrowed
 * pointers. An original that equals its copy is not written, so it may be read-only.
 *
 * Its fast path, which is several times faster, is for pointers and counts that are as they were
 * cloned. Where nothing is shared or linked to, arrays of values may also have shrunk or changed
 * places. A clone that borrows, or that shares an object among contexts, has no fast path. */
UM_API um_status um_clone_pull(um_arena *arena, void *clone);

/** Copies the originals to their clone, under the rules of um_clone_pull(). */
UM_API um_status um_clone_push(um_arena *arena, void *clone);

/** um_clone_pull() for a range of one original, on whichever side the arena is.
 *
 * Shapes run on the objects in the range. It comes after the stream's earlier work, and waits for
 * that.
 *
 * The range lies in one piece, and cuts no named pointer in two. Its pointers are translated, but
 * not followed. After swapping rows, pull the table before the lengths. Plain values are written
 * whole, even if they are unchanged. Counts among them, or that only other objects' shapes read,
 * are tested only by a whole pull or push.
 *
 * A clone's first part takes time in proportion to the clone, to index its objects. The index takes
 * 48 bytes for each UM_SIZED(), and wherever the shape or the context changes. */
UM_API um_status um_clone_pull_part(um_arena *arena, void *clone, void *original, size_t bytes,
                                    um_stream stream);

/** um_clone_push() for a range of one original, on whichever side the arena is.
 *
 * It comes after the stream's earlier work. `original` may be changed as soon as the call
 * returns.
 *
 * It waits for the stream if the range has a dropped pointer, or has pointers and the clone
 * borrows. */
UM_API um_status um_clone_push_part(um_arena *arena, void *clone, const void *original,
                                    size_t bytes, um_stream stream);

/** Where the clone has the byte at `original`, or NULL if it has none.
 *
 * It reads no arena memory, so it works on either side.
 *
 * um_read() and um_write() keep within one piece, and translate nothing. They refuse to read
 * pointers into their originals, or to write half a pointer or one that no kernel can follow. */
UM_API void *um_clone_find(um_arena *arena, const void *clone, const void *original);

/** Frees a clone. NULL is ignored. It fails while another clone borrows from this one. */
UM_API um_status um_clone_free(um_arena *arena, void *clone);

/** Tests that a kernel on the current device can follow every pointer.
 *
 * If not, um_error() gives the path to one that it cannot. That includes a member that the shape
 * forgot, a pointer that an output arena's move would zero, and one that leads into an arena on the
 * host while the root's is on the device. For an arena that is on the device, the call waits for
 * the GPU and leaves the arena there. No other thread may launch work on that arena meanwhile.
 *
 * Host memory is refused even where the GPU could read it. Memory from `cudaMalloc` is accepted and
 * not read, so its macro is false. The check cannot see memory that was freed and allocated again,
 * or borders within a heap or a one-way clone. It tests alignment, except for the root, empty
 * arrays and, with a C compiler other than GCC, UM_SIZED() and UM_LINK(). */
UM_API um_status um_check(const void *root, size_t count, size_t size, um_shape *shape,
                          const void *context);

/** Looks for a pointer that the shapes forgot, more warily than um_check() and um_save() do.
 *
 * It fails, with the path and the byte offset, if any one struct or table of pointers has a word
 * that was not named and holds the address of host memory or code. A number can look like such an
 * address, so this is a test to run while developing.
 *
 * A check or a save excuses a member if any object of its shape has a number or a named pointer
 * there. It also takes addresses below 4 GiB for numbers, passes over what looks like a count with
 * half an old pointer in its padding, and trusts generated shapes. This call does none of that.
 *
 * Both read arrays of pointers or structs that have no shape, but after 16 MiB only the first 16
 * elements of each. Neither looks in arrays of numbers, or in a root or a UM_SIZED() without a
 * shape. An unnamed address in an arena or in CUDA's memory fails a save, and passes here. */
UM_API um_status um_audit(const void *root, size_t count, size_t size, um_shape *shape,
                          const void *context);

/** Writes a picture of a structure to the file `path`, in Graphviz's language.
 *
 * Each member has one box, with its count, its bytes and where they lie. What um_check() would
 * refuse is drawn in red, and the call succeeds. Ordinary host memory is read, as by um_clone(). */
UM_API um_status um_draw(const char *path, const void *root, size_t count, size_t size,
                         um_shape *shape, const void *context);

/** Names a pointer at `count` values. */
#define UM_ARRAY(walk, field, count) UM_WALK_(walk, field, #field, 0, count, NULL, NULL)

/** Names a pointer at `count` structs. `shape` will run on each, with `context`. */
#define UM_STRUCTS(walk, field, count, shape, context)                                             \
    UM_WALK_(walk, field, #field, 0, count, shape, context)

/** UM_ARRAY() where the valid indices start at `first`, which is 1 for a one-based array. */
#define UM_ARRAY_FROM(walk, field, first, count)                                                   \
    UM_WALK_(walk, field, #field, first, count, NULL, NULL)

/** UM_STRUCTS() where the valid indices start at `first`. */
#define UM_STRUCTS_FROM(walk, field, first, count, shape, context)                                 \
    UM_WALK_(walk, field, #field, first, count, shape, context)

/** Names a pointer at one object of `bytes`, such as a struct with a flexible array member.
 *
 * `shape` may be NULL. */
#define UM_SIZED(walk, field, bytes, shape, context)                                               \
    um_walk_result_(UM_NAME_(walk, field, #field, UM_FIELD_SIZED_, UM_TRAITS_(field)) &&           \
                    um_walk_target_(walk, (int64_t)(bytes), shape, context))

/** Names a pointer at a string. */
#define UM_STRING(walk, field) UM_NAME_(walk, field, #field, UM_FIELD_STRING_, 1)

/** Names a pointer into, or just past, something that is named elsewhere. It has no value. */
#define UM_LINK(walk, field)                                                                       \
    ((void)UM_NAME_(walk, field, #field, UM_FIELD_LINK_, UM_TRAITS_(field)))

/** Names a pointer of which each side has its own. It has no value.
 *
 * The pointer is NULL in a new clone, and neither a pull nor a push changes it. */
#define UM_DROP(walk, field) ((void)UM_NAME_(walk, field, #field, UM_FIELD_DROP_, 1))

/** Names an address that the GPU can already use, or a number of eight bytes. It has no value.
 *
 * It is copied as it is, and audits accept it. An image holds a kept number, and a save refuses a
 * kept pointer that is not NULL. */
#define UM_KEEP(walk, field)                                                                       \
    ((void)UM_NAME_(walk, field, #field, UM_FIELD_KEEP_, UM_IS_NUMBER_(field) ? 8 : 1))

/** @cond */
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

/* Element types, by the numbers that images store. `char` and `void` stand for any type. */
enum { UM_ELEMENT_UNKNOWN_ = 0, UM_ELEMENT_OTHER_ = 1 };
/* clang-format off */
#define UM_ELEMENTS_(X, E)                                                                         \
    X(E, char, 0) X(E, float, 2) X(E, double, 3) X(E, bool, 4) X(E, signed char, 5)                \
    X(E, unsigned char, 6) X(E, short, 7) X(E, unsigned short, 8) X(E, int, 9) X(E, unsigned, 10)  \
    X(E, long, 11) X(E, long long, 11) X(E, unsigned long, 12) X(E, unsigned long long, 12)
/* clang-format on */

/* What a pull or a push expects of a macro. A call for each would take most of its time, so the
 * macro compares itself. Other walks have a forecast that never comes true. */
typedef struct um_forecast_ {
    uintptr_t field;
    uintptr_t value; /* the start of its target */
    size_t bytes;
    uint32_t piece;
    uint32_t kind; /* of macro */
} um_forecast_;

/* A walk starts with its two steps, which depend on what it is for. `traits` has the alignment of
 * the type pointed at, above 32 bits its number, and above 40 the kind of macro. */
typedef struct um_walk_steps_ {
    bool (*name_field)(um_walk *walk, const void *field, const char *text, int64_t first,
                       size_t element_size, uint64_t traits);
    bool (*name_target)(um_walk *walk, int64_t count, um_shape *shape, const void *context);
    const um_forecast_ *next;
    size_t element_size; /* of the latest field */
} um_walk_steps_;

static inline bool um_walk_field_(um_walk *walk, const void *field, const char *text,
                                  um_field_kind_ kind, int64_t first, size_t element_size,
                                  uint64_t traits) {
    um_walk_steps_ *steps = (um_walk_steps_ *)(void *)walk;
    const um_forecast_ *next = steps->next;
    if (first || kind == UM_FIELD_STRING_ || kind >= UM_FIELD_DROP_ ||
        next->kind != (uint32_t)kind || next->field != (uintptr_t)field ||
        __builtin_memcmp(field, &next->value, sizeof(void *)) != 0)
        return steps->name_field(walk, field, text, first, element_size,
                                 (uint64_t)kind << 40 | traits);
    steps->next = next + 1;
    steps->element_size = element_size;
    return next->value != 0;
}

static inline bool um_walk_target_(um_walk *walk, int64_t count, um_shape *shape,
                                   const void *context) {
    um_walk_steps_ *steps = (um_walk_steps_ *)(void *)walk;
    return (!shape && !(((size_t)count | steps->element_size) >> 32) &&
            (size_t)count * steps->element_size == steps->next[-1].bytes) ||
           steps->name_target(walk, count, shape, context);
}

/* A generated shape says that it names every pointer of its struct, and so needs no audit. */
UM_API void um_walk_complete_(um_walk *walk, um_shape *shape);
/* It asks this before a condition reads through a pointer that is not yet named. */
UM_API bool um_walk_can_read_(um_walk *walk, const void *start, size_t bytes);
/* It fails the walk if the line for `member` would read a NULL context. The result is 0. */
UM_API int um_walk_lacks_context_(um_walk *walk, const char *member, const char *type);
/* It fails the walk if more elements of `member` are in use than it has room for. */
UM_API bool um_walk_fits_room_(um_walk *walk, const char *member, int64_t count, int64_t room);

/* These are the compilers' classes of integers, enumerations and real numbers. */
#define UM_IS_NUMBER_(field) ((1 << 1 | 1 << 3 | 1 << 8) >> __builtin_classify_type(field) & 1)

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
template <typename T, bool = __is_enum(T)> struct um_element_ { enum { code = UM_ELEMENT_OTHER_ }; };
template <typename T> struct um_element_<T, true> : um_element_<__underlying_type(T)> {};
template <typename T, size_t N> struct um_element_<T[N], false> : um_element_<T> {};
template <typename T, size_t N, size_t M> struct um_element_<T[N][M], false> : um_element_<T *> {};
#define UM_NUMBER_(E, T, number) template <> struct um_element_<T> { enum { code = (number) }; };
UM_ELEMENTS_(UM_NUMBER_, ) UM_NUMBER_(, void, 0) UM_NUMBER_(, char16_t, 8)
UM_NUMBER_(, char32_t, 10) UM_NUMBER_(, wchar_t, WCHAR_MIN ? 9 : 10)
template <typename T> char (&um_element_of_(const volatile T *pointer))[um_element_<T>::code + 1];
char (&um_element_of_(...))[UM_ELEMENT_OTHER_ + 1];
}
#define UM_ELEMENT_(field) (sizeof(um_element_of_(field)) - 1)
#define UM_ADDRESS_(field) um_address_of_pointer_(&(field))
#define UM_ALIGNMENT_(field) sizeof(um_alignment_of_(field))
#else
/* Clang's _Generic does not know a const enum for an integer, and GCC before 10 has no `*pointer`
 * of an incomplete type. */
#ifdef __clang__
/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define UM_NUMBER_(E, T, number)                                                                   \
    (number - 1) * (__builtin_types_compatible_p(E, T) | __builtin_types_compatible_p(E, T[])) +
#define UM_ELEMENT_(field)                                                                         \
    (UM_ELEMENTS_(UM_NUMBER_, __typeof__(*(field))) UM_ELEMENT_OTHER_ -                            \
     __builtin_types_compatible_p(__typeof__(*(field)), void))
#else
#define UM_NUMBER_(E, T, number)                                                                   \
    T *: number, const T *: number, volatile T *: number, const volatile T *: number,              \
    T (*)[]: number, const T (*)[]: number,
#define UM_ELEMENT_(field)                                                                         \
    (__extension__ _Generic((field), UM_ELEMENTS_(UM_NUMBER_, ) void *: 0, const void *: 0,        \
                            volatile void *: 0, default: UM_ELEMENT_OTHER_))
#endif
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

#define UM_TRAITS_(field) ((uint64_t)UM_ELEMENT_(field) << 32 | UM_ALIGNMENT_(field))

#define UM_NAME_(walk, field, text, kind, traits)                                                  \
    um_walk_field_(walk, UM_ADDRESS_(field), text, kind, 0, 1, traits)

#define UM_ARRAY_TRAITS_(field)                                                                    \
    ((uint64_t)UM_ELEMENT_(field) << 32 | __extension__ __alignof__(*(field)))

#define UM_WALK_(walk, field, text, first, count, shape, context)                                  \
    um_walk_result_(um_walk_field_(walk, UM_ADDRESS_(field), text, UM_FIELD_ARRAY_,                \
                                   (int64_t)(first), sizeof *(field), UM_ARRAY_TRAITS_(field)) &&  \
                    um_walk_target_(walk, (int64_t)(count), shape, context))
/** @endcond */

#endif
