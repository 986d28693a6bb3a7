/* What the benchmark cases share. A case times ours and its peers, checks the results, and reports.
 */
#ifndef UMNEST_BENCH_H
#define UMNEST_BENCH_H

#include <umnest/umnest.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct bench_case {
    const char *name;
    void (*run)(const struct bench_case *self);
    size_t parameter;
} bench_case;

typedef void bench_step(void *state);

/* The median milliseconds of `work`, after a warm-up. `prepare` may be NULL, and is not timed. */
double bench_time(bench_step *prepare, bench_step *work, void *state);

/* The times of one side's runs; start it zeroed. The first run warms up and does not count. */
enum { BENCH_LEAST_RUNS = 5, BENCH_MOST_RUNS = 31, BENCH_ENOUGH_HOST_MS = 500 };
typedef struct bench_runs {
    double ms[1 + BENCH_MOST_RUNS], total_ms;
    size_t count;
} bench_runs;

/* Records a run, and says whether to make another. Short work is noisier and cheap, so it is
 * repeated until it has taken `enough_ms`. */
bool bench_record(bench_runs *runs, double ms, double enough_ms);
double bench_median(bench_runs *runs);

/* `peer` is NULL when only ours was timed. */
void bench_report(const bench_case *self, double ours_ms, const char *peer, double peer_ms);

/* False under --ours. */
bool bench_wants_peers(void);

/* Prints the failure. The run goes on, and fails at its end. */
void bench_fail(const char *name, const char *side, const char *why);

/* Does the case's name contain this, such as "f64"? */
bool bench_name_has(const bench_case *self, const char *text);

__attribute__((noreturn)) void bench_stop(const char *text, const char *file, int line);
#define MUST(condition) ((condition) ? (void)0 : bench_stop(#condition, __FILE__, __LINE__))

/* malloc that ends the program if it fails. */
void *bench_malloc(size_t bytes);

um_arena *bench_host_arena(void);

/* 53 random bits. Each case starts from the same seed. */
uint64_t bench_random(void);
void bench_reseed(void);

/* The factor on the host cases' sizes. */
size_t bench_scale(void);

/* `count` malloc'ed rows of random floats, and a shape for them whose context is the width. */
float **bench_make_rows(size_t count, size_t width);
void bench_free_rows(float **rows, size_t count);
um_shape bench_row_shape;

/* The cases that need no GPU. Each list ends with an empty entry. */
extern const bench_case bench_alloc_cases[], bench_clone_cases[], bench_load_cases[];

void bench_clone_octree(const bench_case *self);

/* These need a GPU. The parameter is the number that ends the name, or 0 if a word ends it. */
typedef void bench_gpu_case(const bench_case *self);
bench_gpu_case bench_move, bench_changes, bench_trip, bench_standing, bench_step_read,
    bench_step_part, bench_search, bench_sum_pointers, bench_sum_grown, bench_sum_scattered,
    bench_sum, bench_sum_calls, bench_scan, bench_spmv, bench_each, bench_sort_pointers, bench_sort,
    bench_sort_calls, bench_count_runs, bench_batch, bench_matmul, bench_transpose, bench_add,
    bench_heap, bench_map, bench_map_count, bench_copy, bench_scatter;

/* Runs one of them. A failure ends only that case, unless it leaves CUDA unusable. */
void bench_run_on_gpu(const bench_case *self);

#ifdef __cplusplus
}
#endif

#endif
