#include <err.h>
#include <umnest/rows.cuh>
#include <umnest/umnest.h>

int main() {
    um_arena *arena = um_arena_create(nullptr);
    float **m = arena ? UM_MATRIX(arena, float, 2, 3) : nullptr;
    if (!m)
        errx(1, "%s", um_error());
    um_status status = um_for_each_element<float>(
        UM_ROWS(m, 2, 3), nullptr,
        [] __device__(size_t row, size_t index, float &element) { element = 40 * row + index; });
    if (um_arena_device(arena) < 0) {
        if (status != UM_ERROR_UNAVAILABLE)
            errx(1, "a device function was not refused on the host");
    } else if (status != UM_OK || um_to_host(arena, nullptr) != UM_OK) {
        errx(1, "%s", um_error());
    } else if (m[1][2] != 42) {
        errx(1, "the element is %g, not 42", m[1][2]);
    }
    um_arena_destroy(arena);
    return 0;
}
