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

/* The same by any clock: `timed` runs the work once and returns its milliseconds. */
double bench_median(double (*timed)(bench_step *work, void *state), bench_step *prepare,
                    bench_step *work, void *state);

double bench_wall_clock(bench_step *work, void *state);

void bench_report(const bench_case *self, double ours_ms, const char *peer, double peer_ms);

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
extern const bench_case bench_alloc_cases[], bench_clone_cases[];

/* These need a GPU. A length of 0 is the power law, and a side of 0 is mixed. */
void bench_move(const bench_case *direction);
void bench_trip(const bench_case *width);
void bench_sum(const bench_case *length);
void bench_sum_grown(const bench_case *self);
void bench_sort(const bench_case *length);
void bench_batch(const bench_case *side);
void bench_matmul(const bench_case *side);
void bench_heap(const bench_case *bytes);
void bench_map(const bench_case *distinct_keys);

#ifdef __cplusplus
}
#endif

#endif
