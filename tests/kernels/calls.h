/* The table of the library's kernel calls, which the differential test, the failure sweep and the
 * test of graphs all read. */
#ifndef UMNEST_TESTS_KERNELS_CALLS_H
#define UMNEST_TESTS_KERNELS_CALLS_H

#include "jobs.h"

/* Arguments for every call, large enough to take the paths that need scratch memory. */
typedef struct fixed_data {
    um_arena *inputs, *outputs;
    um_rows ragged, scanned, square, product; /* the first and the third are inputs */
    int32_t **ids;
    size_t **counts, *runs;
    float *sums;
    int64_t *positions;
    um_float_matrix *pairs;
    um_map *map;
    uint32_t *keys, *values;
} fixed_data;

typedef struct kernel_call {
    const char *name;
    um_status (*on_fixed_data)(const fixed_data *data, um_stream stream);
    job_maker *make_job; /* NULL if the job of the row above makes this call too */
    bool takes_lengths;
    size_t cases;
    size_t (*elements)(size_t case_number);
} kernel_call;

/* The list ends with an empty entry. Later calls use what earlier ones wrote. */
extern const kernel_call every_call[];

/* In two new arenas of the kind under test, which fixed_data_close destroys. */
fixed_data fixed_data_open(void);
void fixed_data_close(const fixed_data *data);

/* Of the inputs and of all results whose bits are promised. The arenas must be on the host. */
uint64_t fixed_data_digest(const fixed_data *data);

#endif
