/* Runs a sequence of steps in one kernel, where each step is a number of tasks that blocks can do
 * side by side, and what comes next is decided on the device.
 *
 * The tasks of all steps are numbered in one sequence, and a block takes the next number, a ticket,
 * whenever it is free. A block whose ticket lies beyond the current step waits. The block that
 * finishes a step plans the next, and announces it. So a block only ever waits for lower tickets,
 * which running blocks hold: unlike a barrier across the grid, this cannot hang if some blocks have
 * yet to start, and needs no cooperative launch. For the same reason a task may wait for earlier
 * tasks of its own step. */
#ifndef UMNEST_KERNELS_SORT_STEPS_CUH
#define UMNEST_KERNELS_SORT_STEPS_CUH

#include "sort/job.cuh"

namespace umi_sort {

template <typename Plan>
struct Step {
    Counter first_ticket, end_ticket; /* they are equal once all is done */
    Plan plan;
};

/* For one thread, once its block has done `done` tasks of `step` and drawn a later ticket. */
template <typename Plan, typename Advance>
__device__ __forceinline__ void await_step(Counters *counters, Step<Plan> *announcement,
                                           Step<Plan> &step, Counter ticket, unsigned done,
                                           Advance advance) {
    constexpr Counter EVERY_TICKET = ~Counter(0);
    constexpr unsigned PAUSE_NANOSECONDS = 100;
    volatile Counter *announced = &counters->announced;
    fence();
    if (done && atomicAdd(&counters->finished, (Counter)done) + done == step.end_ticket) {
        fence();
        const unsigned tasks = advance(step.plan);
        step.first_ticket = step.end_ticket;
        step.end_ticket += tasks;
        *announcement = step;
        fence();
        *announced = tasks ? step.end_ticket : EVERY_TICKET;
    }
    while (*announced <= ticket)
        __nanosleep(PAUSE_NANOSECONDS);
    fence();
    /* It cannot be replaced meanwhile, since its step cannot end without this ticket. */
    step = *announcement;
}

/* The first step has one task, and a plan of zeros. All threads of a block call run(plan, task),
 * which may change the plan only in a step of one task. One thread calls advance(plan), which
 * returns the next step's number of tasks, or 0 at the end. It sees all that earlier steps wrote.
 * Returns true to one thread of the last block to leave. */
template <typename Plan, typename Run, typename Advance>
__device__ __forceinline__ bool run_steps(Counters *counters, Step<Plan> *announcement, Run run,
                                          Advance advance) {
    __shared__ Step<Plan> step;
    __shared__ unsigned task, done;
    if (threadIdx.x == 0) {
        step = {0, 1, {}};
        done = 0;
    }
    for (;;) {
        if (threadIdx.x == 0) {
            const Counter ticket = atomicAdd(&counters->tickets, Counter(1));
            if (ticket >= step.end_ticket) {
                await_step(counters, announcement, step, ticket, done, advance);
                done = 0;
            }
            task = (unsigned)(ticket - step.first_ticket);
            done++;
        }
        __syncthreads();
        if (step.first_ticket == step.end_ticket)
            break;
        run(step.plan, task);
        __syncthreads();
    }
    if (!is_last_to_leave(counters))
        return false;
    counters->tickets = counters->finished = counters->announced = 0;
    return true;
}

} // namespace umi_sort

#endif
