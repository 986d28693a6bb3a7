#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <umnest/malloc.h>
#include <umnest/umnest.h>

static void word_shape(um_walk *walk, const void *object, const void *context) {
    (void)context;
    UM_STRING(walk, *(char *const *)object);
}

int main(void) {
    um_arena *arena = um_arena_create(NULL);
    if (!arena)
        errx(1, "%s", um_error());
    um_redirect_malloc(arena);
    char **words = malloc(sizeof *words);
    if (!words)
        err(1, "malloc");
    words[0] = strdup("nested");
    um_redirect_malloc(NULL);
    if (um_check(words, 1, sizeof *words, word_shape, NULL) != UM_OK)
        errx(1, "%s", um_error());
    free(words[0]);
    free(words);
    um_arena_destroy(arena);
    return 0;
}
