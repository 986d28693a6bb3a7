/* A program for umnest-profile's tests. Each arena has one habit, and only the first is good. */
#include <err.h>
#include <stdlib.h>
#include <umnest/umnest.h>

enum { STEPS = 12, READS = 2000, VALUES = 1 << 20 };

static void require(bool succeeded) {
    if (!succeeded)
        errx(EXIT_FAILURE, "%s", um_error());
}

static um_arena *create(const char *name, int **values) {
    um_arena_options options = UM_INIT(um_arena_options);
    options.name = name;
    um_arena *arena = um_arena_create(&options);
    require(arena && (*values = um_calloc(arena, VALUES, sizeof **values)));
    return arena;
}

/* Makes `trips` trips, and reads `reads` values during each. */
static void live(const char *name, int trips, int reads) {
    int *values = NULL;
    um_arena *arena = create(name, &values);
    for (int i = 0; i < reads; i++)
        values[i] = i;
    for (int trip = 0; trip < trips; trip++) {
        require(um_to_device(arena, NULL) == UM_OK);
        for (int i = 0; i < reads; i++) {
            int value = -1;
            require(um_read(arena, &value, &values[i], sizeof value, NULL) == UM_OK);
            if (value != i)
                errx(EXIT_FAILURE, "%s: value %d is wrong", name, i);
        }
        require(um_to_host(arena, NULL) == UM_OK);
    }
    um_arena_destroy(arena);
}

/* An argument is the exit status. */
int main(int argc, char **argv) {
    live("kept", 1, STEPS);
    live("restless", STEPS, 0);
    for (int step = 0; step < STEPS; step++)
        live("scratch", 1, 0);
    live("pecked", 1, READS);
    return argc > 1 ? (int)strtol(argv[1], NULL, 10) : EXIT_SUCCESS;
}
