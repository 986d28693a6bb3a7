#include "machines.h"

int run_on(const char *machine_file, const CU_TestInfo *tests, size_t count) {
    const char *only = getenv("UMNEST_TEST_ONLY");
    clearenv(); /* a launcher's or a user's variables would change the choices */
    if (only)
        setenv("UMNEST_TEST_ONLY", only, 1);
    setenv("HWLOC_XMLFILE", machine_file, 1);
    setenv("HWLOC_THISSYSTEM", "1", 1);
    return checked_exit(test_once(tests, count));
}

void play(cuda_double_machine machine) {
    CU_ASSERT_EQUAL(checked_exit(EXIT_SUCCESS), EXIT_SUCCESS);
    cuda_double_reset(machine);
}

void play_gpus(const cuda_double_gpu *gpus, int count) {
    play(CUDA_DOUBLE_DISCRETE);
    cuda_double_reset_gpus(gpus, count);
}

bool is_at(cuda_double_place place, cuda_double_place_kind kind, int id) {
    return place.kind == kind && place.id == id;
}

bool was_sent(const void *start, size_t bytes, cuda_double_place_kind kind, int id) {
    const char *first = start;
    for (size_t at = 0; at < bytes; at += 4 * KIB)
        if (!is_at(cuda_double_page_at(first + at).sent, kind, id))
            return false;
    return is_at(cuda_double_page_at(first + bytes - 1).sent, kind, id);
}

void wait_for_gpu(void) {
    REQUIRE(cudaDeviceSynchronize() == cudaSuccess);
}
