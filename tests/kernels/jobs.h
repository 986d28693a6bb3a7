/* Random jobs for the differential driver. The same seed makes the same job in an arena of any
 * kind. */
#ifndef UMNEST_TESTS_KERNELS_JOBS_H
#define UMNEST_TESTS_KERNELS_JOBS_H

#include "fixture.h"
#include "jobs/map_model.h"

typedef enum id_style { NO_IDS, TABLE_IDS, FLAT_IDS } id_style;

typedef struct job_shape {
    row_lengths lengths; /* for a call on rows */
    size_t elements;     /* for any other: no matrix, or side of a batch, has many more */
    size_t element_size; /* of a copy; 0 for any */

    um_type type; /* if it is set, a sort or a batch takes the rest from here and not at random */
    id_style ids; /* flat ids become table ids if the layout has a table */
    layout how;
    size_t pairs;
    int side;
} job_shape;

enum { REDUCTIONS = 3, MOST_OUTPUTS = 2 * REDUCTIONS + 1 };

typedef struct job job;
struct job {
    um_arena *arena;
    /* It may run while the arena is on the device, so it reads nothing there. */
    um_status (*run)(const job *self, um_stream stream);
    /* Holds the results against the call's definition, and may overwrite them. */
    void (*check)(const job *self);

    /* What must have the same bytes as after the CPU version, guard bytes included. */
    struct job_output {
        const char *start;
        size_t bytes;
    } outputs[MOST_OUTPUTS];
    size_t output_count;
    bool zeros_are_equal; /* whatever their signs */

    um_type type;
    union {
        struct {
            fixture to, from;
        } copy;
        struct {
            fixture in, scanned;
            void *reduced[REDUCTIONS];
            int64_t *positions[REDUCTIONS];
        } reduce;
        struct {
            fixture keys, ids;
            id_style style;
        } sort;
        struct {
            fixture in;
            struct run_output {
                char *flat; /* laid out as the input is, or NULL if scattered behind the table */
                fixture table;
            } values, counts;
            size_t *runs, *made_runs;
        } runs;
        struct {
            fixture out, a, b;
        } matrix;
        struct {
            um_float_matrix *pairs; /* `count` results, left factors, then right factors */
            size_t count;
            int64_t *first_misfit, expected_misfit;
        } batch;
        map_entries map;
    };
};

static inline void add_output(job *self, const void *start, size_t bytes) {
    REQUIRE(self->output_count < MOST_OUTPUTS);
    self->outputs[self->output_count++] = (struct job_output){start, bytes};
}

typedef job job_maker(um_arena *arena, const job_shape *shape);
job_maker copy_job, reduce_job, sort_job, runs_job, transpose_job, add_job, multiply_job, batch_job,
    map_job;

/* From 1 to `most`, and as often short as long. */
size_t random_side(size_t most);

/* They are small, so that a product is exact in any order of adding. */
void fill_whole_numbers(um_type type, void *array, size_t count);

#endif
