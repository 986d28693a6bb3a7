/** @file
 * Status codes, messages and the version. */
#ifndef UMNEST_BASE_H
#define UMNEST_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/** The first number of the headers' version. um_version() gives the library's. */
#define UM_VERSION_MAJOR 0

/** The second number of the headers' version. */
#define UM_VERSION_MINOR 3

/** The third number of the headers' version. */
#define UM_VERSION_PATCH 0

/** @cond */
#ifdef __cplusplus
#define UM_API extern "C" __attribute__((visibility("default")))
#else
#define UM_API __attribute__((visibility("default")))
#endif

#ifdef __cplusplus
extern "C++" {
template <typename Struct>
inline Struct um_sized_() {
    Struct defaults = Struct();
    defaults.size = sizeof(Struct);
    return defaults;
}
}
#define UM_INIT_(type) um_sized_<type>()
#else
/* clang-format off */
#define UM_INIT_(type) {.size = sizeof(type)}
/* clang-format on */
#endif
/** @endcond */

/** Initializes a struct that begins with its `size`: sets that, and zeroes the other fields.
 *
 * It compiles without warnings in C and in C++:
 * `um_arena_options options = UM_INIT(um_arena_options);` */
#define UM_INIT(type) UM_INIT_(type)

/** A `cudaStream_t`. NULL is the legacy default stream, however your own code is compiled. */
typedef struct CUstream_st *um_stream;

/** What a call returns. One that returns a pointer gives NULL when it fails.
 *
 * A failed call changes nothing, unless its description or its header's says what may have
 * changed. */
typedef enum um_status {
    UM_OK = 0,                /**< The call succeeded. */
    UM_ERROR_ARGUMENT = 1,    /**< An argument, an option or a shape is wrong. */
    UM_ERROR_MEMORY = 2,      /**< The host, the GPU or the arena's limit ran out. */
    UM_ERROR_ON_DEVICE = 3,   /**< The arena is between um_to_device() and um_to_host(). */
    UM_ERROR_POINTER = 4,     /**< A pointer leads where it must not. */
    UM_ERROR_UNAVAILABLE = 5, /**< This machine or this build cannot do it. */
    UM_ERROR_CUDA = 6,        /**< CUDA or cuBLAS failed. */
    UM_ERROR_FILE = 7         /**< A file cannot be read or written, or an image is refused. */
} um_status;

/** The cause and cure of this thread's last failure, or "" if there was none. */
UM_API const char *um_error(void);

/** The status of this thread's last failure, for the calls that return NULL. */
UM_API um_status um_error_status(void);

/** The linked library's version, as "major.minor.patch". */
UM_API const char *um_version(void);

#endif
