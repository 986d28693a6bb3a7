/* Option structs start with their size, so that they can grow from release to release. */
#ifndef UMNEST_SRC_OPTIONS_H
#define UMNEST_SRC_OPTIONS_H

#include "base/sizes.h"

#include <string.h>

/* Copies the caller's struct, which may be NULL, older or newer, into a zeroed one of today's
 * `size`. `first_size` is what the struct had in its first release, and a size of 0 stands for it.
 */
static inline um_status umi_read_options(const void *given, const char *type, size_t first_size,
                                         void *options, size_t size) {
    const size_t implausible = 4096;
    if (!given)
        return UM_OK;
    size_t claimed = *(const size_t *)given ? *(const size_t *)given : first_size;
    if (claimed < first_size || claimed > implausible)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "options.size is %zu; set it to sizeof(%s)", claimed,
                        type);
    for (size_t i = size; i < claimed; i++)
        if (((const char *)given)[i])
            return UMI_FAIL(UM_ERROR_UNAVAILABLE,
                            "the options use a field newer than umnest %s; update the library",
                            um_version());
    memcpy(options, given, umi_min(claimed, size));
    return UM_OK;
}

#endif
