/* A library that is linked as nvcc does by default, and so has a CUDA runtime of its own. */
#include <umnest/arena.h>

static __global__ void do_nothing() {}

/* No GPU takes so many threads, and a machine without one takes none. */
UM_API void fail_a_launch(void) {
    do_nothing<<<1, 4096>>>();
}
