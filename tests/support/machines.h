/* For tests that choose the double's machine and look at its pages. */
#ifndef UMNEST_TESTS_MACHINES_H
#define UMNEST_TESTS_MACHINES_H

#include "arenas.h"

#define GPU(id) um_at(UM_PLACE_GPU, id)
#define HOST um_at(UM_PLACE_HOST, 0)
#define ITS_GPU um_at(UM_PLACE_DEFAULT, 0)

/* Runs the tests on the hwloc machine in this file, taken for the real one. */
int run_on(const char *machine_file, const CU_TestInfo *tests, size_t count);

/* Both first require that the last machine ended with no violation and no leak. */
void play(cuda_double_machine machine);
void play_gpus(const cuda_double_gpu *gpus, int count);

bool is_at(cuda_double_place place, cuda_double_place_kind kind, int id);

/* Every page of the range was last prefetched there. */
bool was_sent(const void *start, size_t bytes, cuda_double_place_kind kind, int id);

void wait_for_gpu(void);

#endif
