/* Timing and test data. */
#include "bench.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static double now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return 1e3 * (double)now.tv_sec + 1e-6 * (double)now.tv_nsec;
}

bool bench_record(bench_runs *runs, double ms, double enough_ms) {
    runs->total_ms += runs->count ? ms : 0;
    runs->ms[runs->count++] = ms;
    return runs->count <= BENCH_LEAST_RUNS ||
           (runs->count <= BENCH_MOST_RUNS && runs->total_ms < enough_ms);
}

static int compare_times(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double bench_median(bench_runs *runs) {
    qsort(runs->ms + 1, runs->count - 1, sizeof *runs->ms, compare_times);
    return (runs->ms[runs->count / 2] + runs->ms[(runs->count + 1) / 2]) / 2;
}

double bench_time(bench_step *prepare, bench_step *work, void *state) {
    bench_runs runs = {0};
    double start = 0;
    do {
        if (prepare)
            prepare(state);
        start = now_ms();
        work(state);
    } while (bench_record(&runs, now_ms() - start, BENCH_ENOUGH_HOST_MS));
    return bench_median(&runs);
}

bool bench_name_has(const bench_case *self, const char *text) {
    return strstr(self->name, text) != NULL;
}

void bench_stop(const char *text, const char *file, int line) {
    fprintf(stderr, "umnest-bench: %s:%d: this does not hold: %s\n%s\n", file, line, text,
            um_error());
    exit(EXIT_FAILURE);
}

void *bench_malloc(size_t bytes) {
    void *memory = malloc(bytes);
    MUST(memory);
    return memory;
}

static uint64_t bits;

void bench_reseed(void) {
    bits = 1;
}

uint64_t bench_random(void) {
    bits ^= bits << 13;
    bits ^= bits >> 7;
    bits ^= bits << 17;
    return bits * UINT64_C(0x9e3779b97f4a7c15) >> 11;
}

float **bench_make_rows(size_t count, size_t width) {
    float **rows = bench_malloc(count * sizeof *rows);
    for (size_t i = 0; i < count; i++) {
        rows[i] = bench_malloc(width * sizeof **rows);
        for (size_t j = 0; j < width; j++)
            rows[i][j] = (float)(bench_random() % 65536); /* whole, so that adding 1 is exact */
    }
    return rows;
}

void bench_free_rows(float **rows, size_t count) {
    for (size_t i = 0; i < count; i++)
        free(rows[i]);
    free(rows);
}

void bench_row_shape(um_walk *walk, const void *object, const void *context) {
    float *const *row = object;
    UM_ARRAY(walk, *row, *(const size_t *)context);
}

um_arena *bench_host_arena(void) {
    um_arena *arena = um_arena_create(
        &(um_arena_options){.size = sizeof(um_arena_options), .memory = UM_MEMORY_HOST});
    MUST(arena);
    return arena;
}
