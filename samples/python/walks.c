/* A C library whose result walks.py reads in place: random walks, summed on the GPU if there is
 * one. */
#include <stdlib.h>
#include <umnest/interop.h>
#include <umnest/umnest.h>

/* Row i holds where walker i is after each step. NULL after a failure: see um_error. */
__attribute__((visibility("default"))) struct DLManagedTensorVersioned *walk(size_t walkers,
                                                                             size_t steps);

struct DLManagedTensorVersioned *walk(size_t walkers, size_t steps) {
    struct DLManagedTensorVersioned *tensor = NULL;
    um_arena *arena = um_arena_create(NULL);
    float **places = arena ? UM_MATRIX(arena, float, walkers, steps) : NULL;
    if (places) {
        for (size_t i = 0; i < walkers; i++)
            for (size_t j = 0; j < steps; j++)
                places[i][j] = rand() % 2 ? 1 : -1;
        um_rows rows = UM_ROWS(places, walkers, steps);
        /* Without um_to_host, the tensor would be a CUDA one, for PyTorch or CuPy. */
        if (um_scan_rows(rows, rows, NULL) == UM_OK && um_to_host(arena, NULL) == UM_OK)
            tensor = um_dlpack_export(rows, NULL, NULL);
    }
    um_arena_destroy(arena); /* the memory lasts until the tensor is released */
    return tensor;
}
