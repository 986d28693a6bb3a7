/* The user brings their own copy of this header; an install has none. */
#include "dlpack/dlpack.h"

#include <err.h>
#include <umnest/interop.h>
#include <umnest/umnest.h>

int main(void) {
    um_arena *arena = um_arena_create(NULL);
    float **m = arena ? UM_MATRIX(arena, float, 2, 3) : NULL;
    DLManagedTensorVersioned *tensor = m ? um_dlpack_export(UM_ROWS(m, 2, 3), NULL, NULL) : NULL;
    if (!tensor)
        errx(1, "%s", um_error());
    if (tensor->dl_tensor.data != m[0] || tensor->dl_tensor.shape[1] != 3)
        errx(1, "the tensor is not the matrix");
    tensor->deleter(tensor);
    um_arena_destroy(arena);
    return 0;
}
