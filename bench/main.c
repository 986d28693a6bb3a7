/* umnest-bench: chooses the cases and prints their figures. */
#include "bench.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if UMNEST_CUDA
#define ON_GPU(function) function
#else
#define ON_GPU(function) NULL
#endif

static const bench_case gpu_cases[] = {
    {"move/1g", ON_GPU(bench_move), UM_DIRECTION_BOTH},
    {"move/input", ON_GPU(bench_move), UM_DIRECTION_INPUT},
    {"move/output", ON_GPU(bench_move), UM_DIRECTION_OUTPUT},
    {"trip/22", ON_GPU(bench_trip), 22},
    {"trip/256", ON_GPU(bench_trip), 256},
    {"sum/22", ON_GPU(bench_sum), 22},
    {"sum/256", ON_GPU(bench_sum), 256},
    {"sum/4096", ON_GPU(bench_sum), 4096},
    {"sum/4m", ON_GPU(bench_sum), 1 << 22},
    {"sum/powerlaw", ON_GPU(bench_sum), 0},
    {"sum/grown", ON_GPU(bench_sum_grown), 0},
    {"sort/22", ON_GPU(bench_sort), 22},
    {"sort/256", ON_GPU(bench_sort), 256},
    {"sort/4096", ON_GPU(bench_sort), 4096},
    {"sort/4m", ON_GPU(bench_sort), 1 << 22},
    {"sort/powerlaw", ON_GPU(bench_sort), 0},
    {"sort/one-row", ON_GPU(bench_sort), 1 << 28},
    {"batch/4", ON_GPU(bench_batch), 4},
    {"batch/8", ON_GPU(bench_batch), 8},
    {"batch/16", ON_GPU(bench_batch), 16},
    {"batch/32", ON_GPU(bench_batch), 32},
    {"batch/64", ON_GPU(bench_batch), 64},
    {"batch/mixed", ON_GPU(bench_batch), 0},
    {"matmul/4096", ON_GPU(bench_matmul), 4096},
    {"heap/64", ON_GPU(bench_heap), 64},
    {"map/count", ON_GPU(bench_map), 1 << 22},
    {"map/count-8m", ON_GPU(bench_map), 1 << 23},
    {0},
};

enum { MOST_CASES = 512 };
static bench_case cases[MOST_CASES];
static size_t case_count, host_case_count;

static void add_cases(const bench_case *list) {
    for (; list->name; list++)
        cases[case_count++] = *list;
}

static bool csv;
static size_t scale = 1;

size_t bench_scale(void) {
    return scale;
}

void bench_report(const bench_case *self, double ours_ms, const char *peer, double peer_ms) {
    if (csv)
        printf("%s,%.5f,%s,%.5f\n", self->name, ours_ms, peer, peer_ms);
    else
        printf("%-21s %10.3f  %-16s %10.3f %9.2f\n", self->name, ours_ms, peer, peer_ms,
               peer_ms / ours_ms);
    fflush(stdout);
}

static void usage(FILE *out) {
    fputs("usage: umnest-bench [--csv] [--scale N] [PREFIX...]\n"
          "Times the cases whose names start with a prefix, or all of them, beside their peers.\n"
          "  --csv      print case,ours_ms,peer,peer_ms\n"
          "  --scale N  make the host cases N times as large, up to 100\n"
          "UMNEST_MEMORY chooses the memory kind. The cases:\n",
          out);
    for (size_t i = 0; i < case_count; i++)
        fprintf(out, "  %s\n", cases[i].name);
}

static bool choose(const char *prefix, bool *chosen) {
    bool any = false;
    for (size_t i = 0; i < case_count; i++)
        if (strncmp(cases[i].name, prefix, strlen(prefix)) == 0)
            any = chosen[i] = true;
    return any;
}

static bool read_arguments(int argc, char **argv, bool *chosen) {
    bool named = false;
    for (int i = 1; i < argc; i++) {
        char *end = NULL;
        if (strcmp(argv[i], "--csv") == 0) {
            csv = true;
        } else if (strcmp(argv[i], "--scale") == 0) {
            scale = ++i < argc ? strtoul(argv[i], &end, 10) : 0;
            if (scale < 1 || scale > 100 || *end)
                return fputs("umnest-bench: --scale takes a number from 1 to 100\n", stderr), false;
        } else if (!(named = choose(argv[i], chosen))) {
            return fprintf(stderr, "umnest-bench: no case or option is called \"%s\"\n", argv[i]),
                   false;
        }
    }
    return named || choose("", chosen);
}

static bool has_gpu(void) {
    um_arena *arena = um_arena_create(NULL);
    MUST(arena);
    int device = um_arena_device(arena);
    if (device >= 0)
        fprintf(stderr, "GPU cases run on device %d with %s memory\n", device,
                um_memory_name(um_arena_memory(arena)));
    else
        fputs("GPU cases are skipped: the memory kind is host (umnest-info says why)\n", stderr);
    um_arena_destroy(arena);
    return device >= 0;
}

int main(int argc, char **argv) {
    bool chosen[MOST_CASES] = {false};
    add_cases(bench_alloc_cases);
    add_cases(bench_clone_cases);
    host_case_count = case_count;
    add_cases(gpu_cases);
    if (argc > 1 && (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0))
        return usage(stdout), EXIT_SUCCESS;
    if (!read_arguments(argc, argv, chosen))
        return usage(stderr), 2;
    bool gpu = memchr(chosen + host_case_count, true, case_count - host_case_count) && has_gpu();
    /* Our arenas keep their pages between runs, so the peers' malloc keeps its own. */
    mallopt(M_TRIM_THRESHOLD, -1);
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    if (csv)
        puts("case,ours_ms,peer,peer_ms");
    else
        printf("%-21s %10s  %-16s %10s %9s\n", "case", "ours, ms", "peer", "peer, ms", "peer/ours");
    for (size_t i = 0; i < case_count; i++) {
        bench_reseed();
        if (chosen[i] && (i < host_case_count || gpu))
            cases[i].run(&cases[i]);
    }
    return fflush(stdout) == 0 && !ferror(stdout) ? EXIT_SUCCESS : EXIT_FAILURE;
}
