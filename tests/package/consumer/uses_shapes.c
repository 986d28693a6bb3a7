#include "series_shapes.h"

#include <err.h>

int main(void) {
    double items[] = {1, 2, 3};
    Series series = {"rain", {.count = 3, .items = items}};
    um_arena *arena = um_arena_create(NULL);
    Series *clone = arena ? um_clone(arena, &series, 1, sizeof series, Series_shape, NULL) : NULL;
    if (!clone || um_check(clone, 1, sizeof series, Series_shape, NULL) != UM_OK)
        errx(1, "%s", um_error());
    if (clone->values.items == items || clone->values.items[2] != 3)
        errx(1, "the values were not cloned");
    um_arena_destroy(arena);
    return 0;
}
