/* A suite that passes, skips and fails, from which outcomes.sh picks its cases. */
#include "harness.h"

static void passes(void) {
    REQUIRE(um_version());
}

static void skips(void) {
    test_skip("on purpose");
}

static void fails(void) {
    REQUIRE(!um_version());
}

static void gives_up_late(void) {
    CU_FAIL("on purpose");
    test_skip("after a failure");
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {TEST(passes), TEST(skips), TEST(fails), TEST(gives_up_late)};
    return test_every_kind(argc, argv, tests, COUNT_OF(tests));
}
