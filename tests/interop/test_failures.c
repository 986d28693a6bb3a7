/* Fails each host allocation and CUDA call of an exchange with an arena that is on the device. The
 * sweep in tests/failure does the same on the host. */
#include "faults.h"
#include "support.h"

static um_status by_dlpack(um_rows rows, um_arena *copies) {
    tensor *t = um_dlpack_export(UM_ROWS((int **)rows.table, 1, 2), NULL, NULL);
    if (!t)
        return um_error_status();
    bool imported = um_dlpack_import(copies, t, NULL, &rows, NULL);
    t->deleter(t);
    REQUIRE(!imported || rows_are(rows, "0 1"));
    return imported ? UM_OK : um_error_status();
}

static um_status by_arrow(um_rows rows, um_arena *copies) {
    column c;
    um_status status = export_column(rows, NULL, &c);
    if (status != UM_OK)
        return status;
    status = import_column(copies, &c, &rows) ? UM_OK : um_error_status();
    release_column(&c);
    REQUIRE(status != UM_OK || rows_are(rows, "0 1||2 3 4|5"));
    return status;
}

static bool fail_once(um_status (*exchange)(um_rows, um_arena *), fault source, size_t nth) {
    const um_arena_options options = {.memory = test_kind()};
    um_arena *arena = um_arena_create(&options), *copies = um_arena_create(&options);
    um_rows rows = counted_ragged(arena);
    REQUIRE_OK(um_to_device(arena, NULL));
    fault_arm(source, nth);
    um_status status = exchange(rows, copies);
    bool fired = fault_disarm(source);
    REQUIRE(status == UM_OK || (fired && test_failed_with(UM_ERROR_MEMORY, "memory")));
    REQUIRE(status == UM_OK || stats_of(copies).allocations == 0);
    REQUIRE(um_to_host(arena, NULL) == UM_OK && rows_are(rows, "0 1||2 3 4|5"));
    um_arena_destroy(arena);
    um_arena_destroy(copies);
    return fired;
}

static void each_step_may_fail(void) {
    (void)fail_once(by_arrow, HOST_FAULT, 0); /* so that what lasts for the process is made first */
    size_t blocks = host_blocks(), failures = 0;
    for (fault source = 0; source < FAULTS; source++) {
        for (size_t nth = 1; fail_once(by_dlpack, source, nth); nth++)
            failures++;
        for (size_t nth = 1; fail_once(by_arrow, source, nth); nth++)
            failures++;
    }
    REQUIRE(failures > 10 && host_blocks() == blocks);
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {TEST(each_step_may_fail)};
    return checked_exit(test_every_kind(argc, argv, tests, COUNT_OF(tests)));
}
