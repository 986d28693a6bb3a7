#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <umnest/image.h>
#include <umnest/umnest.h>

static void name_shape(um_walk *walk, const void *object, const void *context) {
    (void)context;
    UM_STRING(walk, *(const char *const *)object);
}

int main(void) {
    const char *names[] = {"rain", "snow"};
    void *image = NULL;
    size_t bytes = 0, count = 0;
    um_arena *arena = um_arena_create(NULL);
    if (!arena || um_pack(&image, &bytes, names, 2, sizeof *names, name_shape, NULL) != UM_OK)
        errx(1, "%s", um_error());
    char **loaded = um_unpack(arena, image, bytes, &count, sizeof *names, name_shape, NULL);
    if (!loaded)
        errx(1, "%s", um_error());
    if (count != 2 || strcmp(loaded[1], "snow") != 0)
        errx(1, "the names did not survive their image");
    free(image);
    um_arena_destroy(arena);
    return 0;
}
