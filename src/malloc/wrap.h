/* The linker's --wrap=NAME sends calls of NAME to __wrap_NAME, and gives the original as
 * __real_NAME. CMakeLists.txt lists the names.
 *
 * This library ends up inside programs, and reaches the core through <umnest/malloc.h> alone. */
#ifndef UMNEST_SRC_WRAP_H
#define UMNEST_SRC_WRAP_H

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <umnest/malloc.h>

#ifndef UMI_REAL_PREFIX
#define UMI_REAL_PREFIX "__real_"
#endif

/* Declare umi_wrap_NAME and real_NAME, each with the type of NAME. */
#define UMI_WRAP(name) __typeof__(name) umi_wrap_##name __asm__("__wrap_" #name)
#define UMI_REAL(name) __typeof__(name) real_##name __asm__(UMI_REAL_PREFIX #name)

/* Gives a wrapper a second name, such as one that the C library's headers turn the first into. */
#define UMI_WRAP_ALIAS(other, name)                                                                \
    __typeof__(name) umi_alias_##other __asm__("__wrap_" #other)                                   \
        __attribute__((alias("__wrap_" #name)))

UMI_WRAP(malloc);
UMI_WRAP(realloc);
UMI_WRAP(free);

__attribute__((visibility("hidden"))) bool umi_is_redirected(void);

#endif
