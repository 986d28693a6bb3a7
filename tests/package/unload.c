/* unload KERNELS_LIBRARY: uses the libraries as a plugin host does. It opens them, gives them work
 * large enough for several threads, closes them and goes on. Nothing of theirs may outlive that. */
#include <dirent.h>
#include <dlfcn.h>
#include <err.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <umnest/umnest.h>
#include <unistd.h>

enum { ROWS = 64, WIDTH = 1 << 18, ROUNDS = 2, PATIENCE_MS = 5000 };

#define CALL(library, function) (__extension__(__typeof__(function) *) find(library, #function))

static void *find(void *library, const char *name) {
    void *function = dlsym(library, name);
    if (!function)
        errx(EXIT_FAILURE, "%s", dlerror());
    return function;
}

static size_t count_threads(void) {
    DIR *tasks = opendir("/proc/self/task");
    if (!tasks)
        err(EXIT_FAILURE, "cannot list the threads");
    size_t count = 0;
    for (const struct dirent *task; (task = readdir(tasks));)
        count += task->d_name[0] != '.';
    closedir(tasks);
    return count;
}

/* A thread stays listed for a moment after it has been joined. */
static void require_threads(size_t most) {
    for (int waited = 0; count_threads() > most; waited++, usleep(1000))
        if (waited == PATIENCE_MS)
            errx(EXIT_FAILURE, "a call left threads behind");
}

static int refuse_openmp(struct dl_phdr_info *library, size_t size, void *unused) {
    (void)size, (void)unused;
    const char *name = basename(library->dlpi_name);
    if (strstr(name, "libgomp") || strstr(name, "libomp") || strstr(name, "libiomp"))
        errx(EXIT_FAILURE, "%s is loaded, and its threads outlive their calls", name);
    return 0;
}

static void sum_rows(void *library, um_arena *arena) {
    float *values = CALL(library, um_calloc)(arena, (size_t)ROWS * WIDTH, sizeof *values);
    float **rows = CALL(library, um_calloc)(arena, ROWS, sizeof *rows);
    float *sums = CALL(library, um_calloc)(arena, ROWS, sizeof *sums);
    if (!values || !rows || !sums)
        errx(EXIT_FAILURE, "%s", CALL(library, um_error)());
    for (size_t i = 0; i < ROWS; i++) {
        rows[i] = values + i * WIDTH;
        rows[i][WIDTH - 1] = (float)i;
    }
    um_rows view = {.table = rows,
                    .count = ROWS,
                    .width = WIDTH,
                    .element_size = sizeof **rows,
                    .type = UM_TYPE_FLOAT};
    if (CALL(library, um_reduce_rows)(view, UM_REDUCE_SUM, sums, NULL) != UM_OK ||
        CALL(library, um_to_host)(arena, NULL) != UM_OK)
        errx(EXIT_FAILURE, "%s", CALL(library, um_error)());
    for (size_t i = 0; i < ROWS; i++)
        if (sums[i] != (float)i)
            errx(EXIT_FAILURE, "row %zu sums to %g", i, (double)sums[i]);
}

static void *use_and_close(void *path) {
    void *library = dlopen(path, RTLD_NOW);
    if (!library)
        errx(EXIT_FAILURE, "%s", dlerror());
    dl_iterate_phdr(refuse_openmp, NULL);
    um_arena_options options = {.size = sizeof options, .memory = UM_MEMORY_HOST};
    um_arena *arena = CALL(library, um_arena_create)(&options);
    if (!arena)
        errx(EXIT_FAILURE, "%s", CALL(library, um_error)());
    size_t threads = count_threads(); /* by this point, a CUDA driver has started its own */
    sum_rows(library, arena);
    require_threads(threads);
    CALL(library, um_arena_destroy)(arena);
    if (dlclose(library) != 0)
        errx(EXIT_FAILURE, "%s", dlerror());
    return NULL;
}

int main(int argc, char **argv) {
    if (argc != 2)
        errx(2, "usage: unload KERNELS_LIBRARY");
    /* A thread's end and a fork each run handlers that a closed library may have left. */
    for (int round = 0; round < ROUNDS; round++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, use_and_close, argv[1]) || pthread_join(thread, NULL))
            errx(EXIT_FAILURE, "cannot run a thread");
    }
    pid_t child = fork();
    if (child == 0)
        _exit(EXIT_SUCCESS);
    int status = -1;
    return waitpid(child, &status, 0) == child && status == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
