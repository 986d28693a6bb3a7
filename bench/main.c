/* umnest-bench: reads the options, runs the chosen cases and prints their figures. */
#include "cases.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>

static bool csv, ours_only;
static size_t scale = 1, failures;

size_t bench_scale(void) {
    return scale;
}

bool bench_wants_peers(void) {
    return !ours_only;
}

void bench_report(const bench_case *self, double ours_ms, const char *peer, double peer_ms) {
    printf(csv ? "%s,%.6f" : "%-24s %10.4f", self->name, ours_ms);
    if (!peer)
        puts(csv ? ",," : "");
    else if (csv)
        printf(",%s,%.6f\n", peer, peer_ms);
    else
        printf("  %-20s %10.4f %9.2f\n", peer, peer_ms, peer_ms / ours_ms);
    fflush(stdout);
}

void bench_fail(const char *name, const char *side, const char *why) {
    fprintf(stderr, "umnest-bench: FAILED %s, %s: %s\n", name, side, why);
    failures++;
}

static void usage(void) {
    puts("usage: umnest-bench [--csv] [--ours] [--scale N] [NAME...]\n"
         "Times the named cases, or all of them, beside their peers. The start of a name chooses\n"
         "every listed case that starts so.\n"
         "  --csv      print case,ours_ms,peer,peer_ms\n"
         "  --ours     leave out the peers of the GPU cases; results are still checked\n"
         "  --scale N  make the host cases N times as large, up to 100\n"
         "UMNEST_MEMORY chooses the memory kind.\n"
         "The cases, where N is any size, such as 47, 5k (5,000) or 2m (2 * 2^20):");
    bench_print_cases(stdout);
}

static bool read_arguments(int argc, char **argv, bench_choices *choices) {
    for (int i = 1; i < argc; i++) {
        char *end = NULL;
        if (strcmp(argv[i], "--help") == 0 || strcmp(argv[i], "-h") == 0) {
            usage();
            exit(EXIT_SUCCESS);
        } else if (strcmp(argv[i], "--csv") == 0) {
            csv = true;
        } else if (strcmp(argv[i], "--ours") == 0) {
            ours_only = true;
        } else if (strcmp(argv[i], "--scale") == 0) {
            scale = ++i < argc ? strtoul(argv[i], &end, 10) : 0;
            if (scale < 1 || scale > 100 || *end)
                return fputs("umnest-bench: --scale takes a number from 1 to 100\n", stderr), false;
        } else if (!bench_choose(choices, argv[i])) {
            return false;
        }
    }
    return choices->count || bench_choose(choices, "");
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

static void run(const bench_choice *choice) {
    bench_case self = {choice->name, choice->run, choice->parameter};
    bench_reseed();
#if UMNEST_CUDA
    if (choice->on_gpu) {
        bench_run_on_gpu(&self);
        return;
    }
#endif
    self.run(&self);
}

int main(int argc, char **argv) {
    static bench_choices choices;
    if (!read_arguments(argc, argv, &choices))
        return 2;
    bool wants_gpu = false;
    for (size_t i = 0; i < choices.count; i++)
        wants_gpu |= choices.items[i].on_gpu;
    bool gpu = wants_gpu && has_gpu();
    /* Our arenas keep their pages between runs, so the peers' malloc keeps its own. */
    mallopt(M_TRIM_THRESHOLD, -1);
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    if (csv)
        puts("case,ours_ms,peer,peer_ms");
    else
        printf("%-24s %10s  %-20s %10s %9s\n", "case", "ours, ms", "peer", "peer, ms", "peer/ours");
    for (size_t i = 0; i < choices.count; i++)
        if (gpu || !choices.items[i].on_gpu)
            run(&choices.items[i]);
    if (failures)
        fprintf(stderr, "umnest-bench: the run failed; failures above: %zu\n", failures);
    return !failures && fflush(stdout) == 0 && !ferror(stdout) ? EXIT_SUCCESS : EXIT_FAILURE;
}
