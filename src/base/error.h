/* Records a failure for um_error. */
#ifndef UMNEST_SRC_ERROR_H
#define UMNEST_SRC_ERROR_H

#include <umnest/base.h>

/* Exported for umnest::kernels alone, which is always built with the core. Not public. */
#define UMI_SHARED UM_API

/* The arguments may include um_error(), to add context to an earlier failure. */
UMI_SHARED void umi_set_error(um_status status, const char *format, ...)
    __attribute__((cold, format(printf, 2, 3)));

/* Between these, which nest, this thread's failures leave no message. For attempts that a call can
 * do without. */
void umi_errors_mute(void);
void umi_errors_unmute(void);

#define UMI_FAIL(status, ...) (umi_set_error(status, __VA_ARGS__), (um_status)(status))
#define UMI_FAIL_NULL(status, ...) (umi_set_error(status, __VA_ARGS__), NULL)
#define UMI_FAIL_HOST_MEMORY()                                                                     \
    UMI_FAIL(UM_ERROR_MEMORY, "the host is out of memory; free some and try again")

#define UMI_TRY(call)                                                                              \
    do {                                                                                           \
        um_status tried = (call);                                                                  \
        if (tried != UM_OK)                                                                        \
            return tried;                                                                          \
    } while (0)

#endif
