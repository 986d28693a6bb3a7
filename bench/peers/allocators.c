#include "allocators.h"

#include <stdlib.h>

static bench_allocator allocators[3] = {{"malloc", malloc, realloc, free}};

#ifdef BENCH_MIMALLOC
#include <dlfcn.h>
#include <err.h>
#include <mimalloc.h>

#define FIND(library, function) (__extension__(__typeof__(function) *) dlsym(library, #function))

/* Linked, it would take the place of malloc for every other peer too. */
static bench_allocator load_mimalloc(void) {
    void *library = dlopen(BENCH_MIMALLOC, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        errx(EXIT_FAILURE, "%s", dlerror());
    FIND(library, mi_option_disable)(mi_option_allow_decommit); /* it keeps its pages, as we do */
    return (bench_allocator){"mimalloc", FIND(library, mi_malloc), FIND(library, mi_realloc),
                             FIND(library, mi_free)};
}
#endif

const bench_allocator *bench_allocators(void) {
#ifdef BENCH_MIMALLOC
    if (!allocators[1].name)
        allocators[1] = load_mimalloc();
#endif
    return allocators;
}
