#include "readers.h"

#include <stdlib.h>
#include <string.h>

static void expect_reading(renderer *render, reading test) {
    char data[256] = "";
    FILE *rendering = fmemopen(data, sizeof data, "w");
    line_reader reader = open_bytes(test.text, strlen(test.text));
    render(&reader, rendering);
    lines_close(&reader);
    fclose(rendering);
    bool refusal = strncmp(test.expected, "line ", 5) == 0;
    bool passed = refusal ? strncmp(reader.error, test.expected, strlen(test.expected)) == 0
                          : !reader.error[0] && strcmp(data, test.expected) == 0;
    if (!passed)
        printf("\n%s\nexpected: %s\ngot: %s%s\n", test.text, test.expected, data, reader.error);
    CU_ASSERT(passed);
}

void expect_readings(renderer *render, const reading *cases, size_t count) {
    for (size_t i = 0; i < count; i++)
        expect_reading(render, cases[i]);
}

int main(void) {
    CU_SuiteInfo suites[] = {{.pName = "lines", .pTests = line_tests},
                             {.pName = "Matrix Market", .pTests = market_tests},
                             {.pName = "tables", .pTests = table_tests},
                             CU_SUITE_INFO_NULL};
    if (CU_initialize_registry() != CUE_SUCCESS || CU_register_suites(suites) != CUE_SUCCESS)
        return EXIT_FAILURE;
    bool passed = CU_basic_run_tests() == CUE_SUCCESS && CU_get_number_of_failures() == 0;
    CU_cleanup_registry();
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
