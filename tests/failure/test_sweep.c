/* Fails each host allocation and each CUDA call of each public call in turn. */
#include "scene.h"

#include <stdio.h>

/* Returns how many faults fired. *nth ends at 0, or past a failure that the call absorbed. */
static size_t fail_until_done(const call *c, fault source, size_t *nth) {
    static scene s;
    scene_create(&s);
    if (test_kind() == UM_MEMORY_MIRRORED && strstr(c->name, "check"))
        REQUIRE(cudaSetDevice(SCENE_GPU) == cudaSuccess); /* no other GPU reaches a mirror */
    uint64_t digest = scene_digest(&s);
    size_t failures = 0, most_bookkeeping = stats_of(s.arena).bookkeeping_bytes;
    for (size_t at = *nth;; at++) {
        REQUIRE(!um_malloc(NULL, 0)); /* so that a stale message cannot pass */
        fault_arm(source, at);
        um_status status = c->make(&s);
        bool fired = fault_disarm(source);
        failures += fired;
        if (status == UM_OK) {
            *nth = fired ? (at > *nth ? at : *nth) + 1 : 0;
            break;
        }
        REQUIRE(fired && status == UM_ERROR_MEMORY && test_failed_with(status, "memory"));
        REQUIRE(scene_digest(&s) == digest && cudaGetLastError() == cudaSuccess);
        /* A slab or a run that the failed call leaves for later shortens the next attempt. */
        if (stats_of(s.arena).bookkeeping_bytes > most_bookkeeping) {
            most_bookkeeping = stats_of(s.arena).bookkeeping_bytes;
            at = 0;
        }
    }
    REQUIRE(um_to_device(s.arena, NULL) == UM_OK && um_to_host(s.arena, NULL) == UM_OK);
    REQUIRE_OK(umi_arena_verify(s.arena));
    um_arena_destroy(s.arena);
    return failures;
}

static void sweep(const call *calls) {
    for (const call *c = calls; c->name; c++) {
        size_t blocks = host_blocks(), failures = 0;
        printf("%s ", c->name);
        for (fault source = 0; source < FAULTS; source++)
            for (size_t nth = 1; nth;)
                failures += fail_until_done(c, source, &nth);
        REQUIRE(host_blocks() == blocks && checked_exit(EXIT_SUCCESS) == EXIT_SUCCESS);
        REQUIRE(failures || test_kind() != UM_MEMORY_MANAGED);
    }
}

static void each_step_of_each_call_may_fail(void) {
    sweep(arena_calls);
    sweep(container_calls);
    sweep(clone_calls);
    sweep(image_calls);
    sweep(interop_calls);
}

static void a_slab_that_the_host_cannot_give_is_tried_smaller(void) {
    um_arena *arena = test_arena(NULL);
    while (stats_of(arena).slab_bytes < 6 * MIB)
        REQUIRE(um_malloc(arena, MIB / 2));
    fault_arm(HOST_FAULT, 1);
    void *block = um_malloc(arena, 4 * MIB - KIB);
    REQUIRE(fault_disarm(HOST_FAULT) && block && stats_of(arena).slab_bytes == 10 * MIB);
}

static void lengths_on_the_device_may_fail_to_come(void) {
    if (test_kind() == UM_MEMORY_HOST) {
        test_skip("a host arena takes a failing CUDA for an absent one");
        return;
    }
    const size_t lengths[] = {3, 4};
    void *on_device = NULL;
    um_arena *arena = test_arena(NULL);
    REQUIRE(cudaMalloc(&on_device, sizeof lengths) == cudaSuccess);
    REQUIRE(cudaMemcpy(on_device, lengths, sizeof lengths, cudaMemcpyDefault) == cudaSuccess);
    for (fault source = 0; source < FAULTS; source++)
        for (size_t nth = 1, fired = true; fired; nth++) {
            fault_arm(source, nth);
            char **r = UM_RAGGED(arena, char, 2, on_device);
            fired = fault_disarm(source);
            REQUIRE(r ? r[1] == r[0] + 3 : fired && um_error_status() == UM_ERROR_MEMORY);
            REQUIRE(um_free(arena, r) == UM_OK && stats_of(arena).allocations == 0);
        }
    REQUIRE(cudaFree(on_device) == cudaSuccess);
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {TEST(each_step_of_each_call_may_fail),
                                 TEST(a_slab_that_the_host_cannot_give_is_tried_smaller),
                                 TEST(lengths_on_the_device_may_fail_to_come)};
    return checked_exit(test_every_kind(argc, argv, tests, COUNT_OF(tests)));
}
