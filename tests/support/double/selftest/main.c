/* Runs the tests that plant mistakes and see the double catch them. */
#include "selftest.h"

#include <CUnit/Basic.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TRAPPED = 42 };

static size_t violations_expected;

bool caught(int result, const char *words) {
    bool counted = cuda_double_violations() == violations_expected + 1;
    violations_expected = cuda_double_violations();
    return result != 0 && counted && strstr(cuda_double_last_violation(), words);
}

static void exit_trapped(int number) {
    (void)number;
    _exit(TRAPPED);
}

static void read_byte(void *address) {
    (void)*(volatile char *)address;
}

static bool traps(void *address, bool in_kernel, cudaStream_t stream) {
    pid_t child = fork();
    if (child == 0) {
        signal(SIGSEGV, exit_trapped);
        if (!in_kernel)
            read_byte(address);
        else if (cuda_double_launch(read_byte, address, stream) || cudaDeviceSynchronize())
            _exit(1);
        _exit(0);
    }
    int status = -1;
    waitpid(child, &status, 0);
    bool trapped = WIFEXITED(status) && WEXITSTATUS(status) == TRAPPED;
    CU_ASSERT(trapped || status == 0);
    return trapped;
}

bool host_traps(void *address) {
    return traps(address, false, NULL);
}

bool kernel_traps(void *address, cudaStream_t stream) {
    return traps(address, true, stream);
}

void increment(void *byte) {
    ++*(unsigned char *)byte;
}

cudaStream_t new_stream(unsigned flags) {
    cudaStream_t stream = NULL;
    OK(cudaStreamCreateWithFlags(&stream, flags));
    return stream;
}

unsigned char *new_managed(size_t bytes, unsigned flags) {
    void *memory = NULL;
    OK(cudaMallocManaged(&memory, bytes, flags));
    return memory;
}

unsigned char *new_device(size_t bytes) {
    void *memory = NULL;
    OK(cudaMalloc(&memory, bytes));
    return memory;
}

unsigned char *new_pinned(size_t bytes) {
    void *memory = NULL;
    OK(cudaHostAlloc(&memory, bytes, cudaHostAllocMapped));
    return memory;
}

size_t free_bytes(void) {
    size_t available = 0, total = 0;
    OK(cudaMemGetInfo(&available, &total));
    return available;
}

static void start_test(void) {
    cuda_double_reset(CUDA_DOUBLE_DISCRETE);
    violations_expected = 0;
}

static size_t false_alarms;

static void end_test(void) {
    if (cuda_double_violations() == violations_expected)
        return;
    printf("\nunexpected violation: %s\n", cuda_double_last_violation());
    false_alarms++;
}

/* Runs first: only the first call reads the variable. */
static void the_environment_names_the_first_machine(void) {
    int count = 0;
    OK(setenv("CUDA_DOUBLE_MACHINE", "multi-gpu", 1) || cudaGetDeviceCount(&count));
    CU_ASSERT_EQUAL(count, 4);
}

int main(void) {
    CU_TestInfo first[] = {TEST(the_environment_names_the_first_machine), CU_TEST_INFO_NULL};
    CU_SuiteInfo suites[] = {{"start", NULL, NULL, NULL, NULL, first},
                             {"machines", NULL, NULL, start_test, end_test, machine_tests},
                             {"managed", NULL, NULL, start_test, end_test, managed_tests},
                             {"streams", NULL, NULL, start_test, end_test, stream_tests},
                             {"vmm", NULL, NULL, start_test, end_test, vmm_tests},
                             CU_SUITE_INFO_NULL};
    if (CU_initialize_registry() || CU_register_suites(suites) || CU_basic_run_tests())
        return 1;
    bool failed = CU_get_number_of_failures() > 0 || false_alarms > 0;
    CU_cleanup_registry();
    return failed;
}
