/* load/rows and load/tree: the structures of clone.c, from a cached file into a standing arena. The
 * peer `read` only reads that file's bytes, into the same arena. */
#include "peers/cereal.h"
#include "tree.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct job {
    um_arena *arena;
    char path[PATH_MAX];
    const void *original;
    size_t count, size;
    um_shape *shape;
    const void *context;
    void *loaded;
    size_t file_bytes;
} job;

static void empty_arena(void *state) {
    MUST(um_arena_reset(((job *)state)->arena) == UM_OK);
}

static void load(void *state) {
    job *j = state;
    size_t count = 0;
    j->loaded = um_load(j->arena, j->path, &count, j->size, j->shape, j->context);
    MUST(j->loaded && count == j->count);
}

static double time_load(job *j) {
    const char *folder = getenv("TMPDIR");
    snprintf(j->path, sizeof j->path, "%s/umnest-bench-XXXXXX", folder ? folder : P_tmpdir);
    MUST(close(mkstemp(j->path)) == 0);
    MUST(um_save(j->path, j->original, j->count, j->size, j->shape, j->context) == UM_OK);
    j->arena = bench_host_arena();
    return bench_time(empty_arena, load, j);
}

static void read_bytes(void *state) {
    job *j = state;
    int file = open(j->path, O_RDONLY);
    MUST(file >= 0);
    for (size_t done = 0; done < j->file_bytes;) {
        ssize_t got = read(file, (char *)j->loaded + done, j->file_bytes - done);
        MUST(got > 0);
        done += (size_t)got;
    }
    close(file);
}

static double time_read(job *j) {
    struct stat about;
    MUST(stat(j->path, &about) == 0);
    j->file_bytes = (size_t)about.st_size;
    empty_arena(j);
    MUST(j->loaded = um_malloc(j->arena, j->file_bytes));
    double ms = bench_time(NULL, read_bytes, j);
    MUST(um_unpack(j->arena, j->loaded, j->file_bytes, NULL, j->size, j->shape, j->context));
    um_arena_destroy(j->arena);
    return ms;
}

static void bench_load_rows(const bench_case *self) {
    const size_t count = 1000000 * bench_scale(), width = 64;
    float **rows = bench_make_rows(count, width);
    job j = {.original = rows,
             .count = count,
             .size = sizeof *rows,
             .shape = bench_row_shape,
             .context = &width};
    double ours = time_load(&j);
    for (size_t i = 0; i < count; i++)
        MUST(!memcmp(((char **)j.loaded)[i], (char *)rows[i], width * sizeof **rows));
    bench_report(self, ours, "read", time_read(&j));
#ifdef BENCH_HAS_CEREAL
    bench_report(self, ours, "cereal", bench_cereal_rows(j.path, rows, count, width));
#endif
    unlink(j.path);
    bench_free_rows(rows, count);
}

static void bench_load_tree(const bench_case *self) {
    bench_node *root = bench_make_tree(1000000 * bench_scale());
    job j = {.original = root, .count = 1, .size = sizeof *root, .shape = bench_node_shape};
    double ours = time_load(&j);
    MUST(bench_is_copy(root, j.loaded));
    bench_report(self, ours, "read", time_read(&j));
#ifdef BENCH_HAS_CEREAL
    bench_report(self, ours, "cereal", bench_cereal_tree(j.path, root));
#endif
    unlink(j.path);
    bench_free_tree(root);
}

const bench_case bench_load_cases[] = {
    {"load/rows", bench_load_rows, 0},
    {"load/tree", bench_load_tree, 0},
    {0},
};
