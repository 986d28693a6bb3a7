/* The shared library leaves nothing behind that runs after dlclose. This program does not link it.
 */
#include <dlfcn.h>
#include <err.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <umnest/arena.h>
#include <unistd.h>

#define LOOK_UP(library, name)                                                                     \
    __typeof__(name) *call_##name = NULL;                                                          \
    memcpy(&call_##name, &(void *){dlsym(library, #name)}, sizeof call_##name)

static void use_strictly(void *library) {
    LOOK_UP(library, um_arena_create);
    LOOK_UP(library, um_calloc);
    LOOK_UP(library, um_to_device);
    LOOK_UP(library, um_arena_destroy);
    um_arena *arena = call_um_arena_create(&(um_arena_options){.memory = UM_MEMORY_HOST});
    if (!call_um_calloc(arena, 1, 8) || !call_um_calloc(arena, 16, 1 << 20) ||
        call_um_to_device(arena, NULL) != UM_OK)
        errx(EXIT_FAILURE, "the library does not work");
    call_um_arena_destroy(arena);
}

int main(int argc, char **argv) {
    struct sigaction before, after;
    setenv("UMNEST_STRICT", "1", 1);
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
    sigaction(SIGSEGV, NULL, &before);
    for (int round = 0; round < 2; round++) {
        void *library = argc == 2 ? dlopen(argv[1], RTLD_NOW) : NULL;
        if (!library)
            errx(EXIT_FAILURE, "name the shared library");
        use_strictly(library);
        dlclose(library);
    }
    sigaction(SIGSEGV, NULL, &after);
    if (after.sa_handler != before.sa_handler)
        errx(EXIT_FAILURE, "the signal handler outlived its code");
    int status = -1;
    if (fork() == 0) /* a handler for forks that was left behind would crash here */
        _exit(EXIT_SUCCESS);
    return wait(&status) > 0 && status == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
