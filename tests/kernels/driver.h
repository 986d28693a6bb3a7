/* The differential driver. A job runs in an arena of the kind under test, and is held against its
 * call's definition. On a GPU it must also give the bytes that its twin gives on the CPU. */
#ifndef UMNEST_TESTS_KERNELS_DRIVER_H
#define UMNEST_TESTS_KERNELS_DRIVER_H

#include "jobs.h"

typedef struct trial {
    uint64_t seed;
    job tested, twin; /* there is no twin if the CPU is under test, or the job lists no outputs */
    bool owns_arena;
} trial;

/* Makes the job in `arena`, or in an arena of its own if that is NULL. */
trial start_trial(job_maker *make, const job_shape *shape, um_arena *arena);
void end_trial(const trial *one);

/* Runs the trial, checks it, and ends it. */
void require_right(trial one);
void require_right_on_rows(job_maker *make, row_lengths lengths);

enum { CALLERS = 4 };

typedef um_status caller_work(const void *shared, size_t caller, um_stream stream);

/* Each caller gets a thread and, unless the CPU does the work, a stream. Requires that all succeed,
 * and waits for the streams. */
void call_at_once(caller_work *work, const void *shared);

/* require_right for CALLERS * turns trials. Each caller queues its own before it waits for any. */
void require_right_at_once(const trial *trials, size_t turns);

/* Rounds in which each caller has a job on random rows, all in one arena. */
void require_right_in_one_arena(job_maker *make, size_t elements);

#endif
