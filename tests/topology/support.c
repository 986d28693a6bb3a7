#include "support.h"

#include <CUnit/Basic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void clear_environment(void) {
    static const char *const variables[] = {"HWLOC_XMLFILE",
                                            "HWLOC_THISSYSTEM",
                                            "UMNEST_DEVICE",
                                            "UMNEST_MEMORY",
                                            "OMPI_COMM_WORLD_LOCAL_RANK",
                                            "MPI_LOCALRANKID",
                                            "SLURM_LOCALID",
                                            "LOCAL_RANK",
                                            "FLUX_TASK_LOCAL_ID",
                                            "PALS_LOCAL_RANKID",
                                            "MV2_COMM_WORLD_LOCAL_RANK"};
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++)
        unsetenv(variables[i]);
}

static int run(const machine_suite *suite) {
    clear_environment();
    if (suite->file) {
        setenv("HWLOC_XMLFILE", suite->file, 1);
        setenv("CUDA_VISIBLE_DEVICES", "", 1);
    }
    if ((suite->file && access(suite->file, R_OK) != 0) || (suite->prepare && !suite->prepare()))
        return SKIPPED;
    if (CU_initialize_registry() != CUE_SUCCESS)
        return EXIT_FAILURE;
    CU_pSuite added = CU_add_suite(suite->name, NULL, NULL);
    for (const CU_TestInfo *test = suite->tests; test->pName; test++)
        CU_add_test(added, test->pName, test->pTestFunc);
    CU_basic_set_mode(CU_BRM_VERBOSE);
    CU_basic_run_tests();
    bool passed = CU_get_number_of_asserts() > 0 && CU_get_number_of_failures() == 0;
    CU_cleanup_registry();
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}

int run_machine_suite(const machine_suite *suites, size_t count, const char *name) {
    for (size_t i = 0; name && i < count; i++)
        if (strcmp(name, suites[i].name) == 0)
            return run(&suites[i]);
    fputs("name one suite:\n", stderr);
    for (size_t i = 0; i < count; i++)
        fprintf(stderr, "  %s\n", suites[i].name);
    return EXIT_FAILURE;
}

um_topology *probe(void) {
    um_topology *topology = um_topology_probe();
    if (!topology)
        fprintf(stderr, "%s\n", um_error());
    CU_ASSERT_PTR_NOT_NULL_FATAL(topology);
    return topology;
}

bool ids_are(const int *ids, size_t count, const char *expected) {
    for (size_t i = 0; i < count; i++) {
        char *rest = NULL;
        if (!*expected || strtol(expected, &rest, 10) != ids[i])
            return false;
        expected = rest;
    }
    return !*expected;
}
