/* One job for each library kernel, large enough to take the paths that need scratch memory. */
#ifndef UMNEST_TESTS_ENGINE_EVERY_CALL_H
#define UMNEST_TESTS_ENGINE_EVERY_CALL_H

#include "harness.h"

typedef struct workshop {
    um_arena *inputs, *outputs;
    um_rows ragged, scanned, square, product; /* the first and the third are inputs */
    int32_t **ids;
    size_t **counts, *runs;
    float *sums;
    int64_t *positions;
    um_float_matrix *pairs;
    um_map *map;
    uint32_t *keys, *values;
} workshop;

typedef struct kernel_call {
    const char *name;
    um_status (*make)(const workshop *shop, um_stream stream);
} kernel_call;

/* The list ends with an empty entry. Later calls use what earlier ones wrote. */
extern const kernel_call every_call[];

/* In two new arenas of the kind under test, which workshop_close destroys. */
workshop workshop_open(void);
void workshop_close(const workshop *shop);

/* Of the inputs and of all results whose bits are promised. The arenas must be on the host. */
uint64_t workshop_digest(const workshop *shop);

#endif
