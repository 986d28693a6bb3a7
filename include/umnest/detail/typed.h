/* Lets the calls that take a `void *` see what the caller passed. Nothing here is public.
 *
 * Such a call is also a macro of the same name, which hands the library what the compiler knows
 * about the pointer: the kind of number that it leads to, and the size of the object. Each argument
 * is evaluated once. The name alone, or in parentheses, is the plain function. */
#ifndef UMNEST_DETAIL_TYPED_H
#define UMNEST_DETAIL_TYPED_H

#include <umnest/base.h>

/* A kernel sets this bit in a container's `refused` or `needed` for a call that no room would cure.
 */
#define UM_MISUSED_ ((size_t)1 << 63)

/* What a pointer leads to: the size of a number, plus UM_REAL_ unless it is an integer. Void,
 * characters and structs say nothing, and count as bytes. */
typedef unsigned um_pointee_;
#define UM_BYTES_ 1u
#define UM_REAL_ 256u

static inline size_t um_pointee_size_(um_pointee_ pointee) {
    return pointee % UM_REAL_;
}

/* clang-format off */
#define UM_NUMBERS_(X)                                                                             \
    X(short, 0u) X(unsigned short, 0u) X(int, 0u) X(unsigned, 0u) X(long, 0u) X(unsigned long, 0u) \
    X(long long, 0u) X(unsigned long long, 0u) X(float, UM_REAL_) X(double, UM_REAL_)

/* UM_POINTEE_ looks through one level of pointers, and UM_ROW_POINTEE_ through two.
 * UM_NUMBERS_POINTEE_ is UM_POINTEE_, but compiles only for numbers, their tables, void and 0. */
#ifdef __cplusplus
extern "C++" {
template <typename T> inline const T *um_as_pointer_(const T *pointer) { return pointer; }
inline const void *um_as_pointer_(const void *pointer) { return pointer; }
#define UM_OVERLOADS_(T, real)                                                                     \
    inline um_pointee_ um_pointee_of_(const T *) { return sizeof(T) + real; }                      \
    inline um_pointee_ um_row_pointee_of_(const T *const *) { return sizeof(T) + real; }
UM_NUMBERS_(UM_OVERLOADS_)
inline um_pointee_ um_pointee_of_(const void *) { return UM_BYTES_; }
inline um_pointee_ um_row_pointee_of_(const void *) { return UM_BYTES_; }
#define UM_ALLOWED_(T, real)                                                                       \
    inline um_pointee_ um_must_be_numbers_(const T *) { return sizeof(T) + real; }                 \
    inline um_pointee_ um_must_be_numbers_(const T *const *) { return UM_BYTES_; }
UM_NUMBERS_(UM_ALLOWED_)
template <typename T> struct um_if_void_ {};
template <> struct um_if_void_<void> { typedef um_pointee_ type; };
template <typename T>
inline typename um_if_void_<T>::type um_must_be_numbers_(const T *) { return UM_BYTES_; }
}
/* A branch that is never taken, since decltype would reject an argument with a lambda in it. */
#define UM_POINTEE_(pointer) um_pointee_of_(false ? um_as_pointer_(pointer) : NULL)
#define UM_ROW_POINTEE_(table) um_row_pointee_of_(false ? um_as_pointer_(table) : NULL)
#define UM_NUMBERS_POINTEE_(pointer) um_must_be_numbers_(false ? um_as_pointer_(pointer) : NULL)
#else
#define UM_ARRAY_CASE_(T, real) T *: sizeof(T) + real, const T *: sizeof(T) + real,
#define UM_TABLE_CASE_(T, real) T **: sizeof(T) + real, T *const *: sizeof(T) + real,
/* Only the type goes in, or clang would warn of an argument's side effects. */
#define UM_SELECT_(pointer, cases)                                                                 \
    ((um_pointee_)_Generic((__typeof__((void)0, pointer))0, UM_NUMBERS_(cases) default: UM_BYTES_))
#define UM_POINTEE_(pointer) UM_SELECT_(pointer, UM_ARRAY_CASE_)
#define UM_ROW_POINTEE_(table) UM_SELECT_(table, UM_TABLE_CASE_)
#define UM_EITHER_CASE_(T, real) UM_ARRAY_CASE_(T, real) T **: UM_BYTES_, T *const *: UM_BYTES_,
#define UM_NUMBERS_POINTEE_(pointer)                                                               \
    ((um_pointee_)_Generic((__typeof__((void)0, pointer))0, UM_NUMBERS_(UM_EITHER_CASE_)           \
                           void *: UM_BYTES_, const void *: UM_BYTES_, int: UM_BYTES_))
#endif
/* clang-format on */

/* The most bytes that can lie at `pointer`, or SIZE_MAX. gcc does not measure a compound literal
 * here, so a number spelled as `&(T){...}` is recognised by its text. */
#define UM_EXTENT_(pointer)                                                                        \
    um_extent_(__builtin_object_size(pointer, 0), UM_POINTEE_(pointer), #pointer, sizeof #pointer)

static inline size_t um_extent_(size_t measured, um_pointee_ pointee, const char *text,
                                size_t text_size) {
    return pointee != UM_BYTES_ && text[0] == '&' && text[1] == '(' && text[text_size - 2] == '}'
               ? um_pointee_size_(pointee)
               : measured;
}

/* Within an inline function, the optimizer may know more than the macro did. */
#define UM_LESSER_EXTENT_(pointer, extent)                                                         \
    (__builtin_object_size(pointer, 0) < (extent) ? __builtin_object_size(pointer, 0) : (extent))

/* Calls `typed` if the preprocessor sees exactly `count` arguments, and otherwise `plain`. It also
 * splits arguments at the commas of compound literals and templates, and then which piece is the
 * pointer is not known. With the right count, the piece after the last is UM_EXACT_, whose comma
 * shifts `typed` into second place. */
#define UM_CALL_(count, typed, plain, ...)                                                         \
    UM_CHOOSE_(UM_AFTER_##count##_(__VA_ARGS__, UM_EXACT_, ~, ~, ~, ~, ~, ~)(typed), plain, ~)     \
    (__VA_ARGS__)
#define UM_EXACT_(typed) ~, typed
#define UM_CHOOSE_(...) UM_SECOND_(__VA_ARGS__)
#define UM_SECOND_(a, b, ...) b
#define UM_AFTER_2_(a, b, next, ...) next
#define UM_AFTER_3_(a, b, c, next, ...) next
#define UM_AFTER_4_(a, b, c, d, next, ...) next
#define UM_AFTER_5_(a, b, c, d, e, next, ...) next
#define UM_AFTER_6_(a, b, c, d, e, f, next, ...) next

#endif
