/* Shapes on several threads give what one thread gives: the same bytes, copies and messages. */
#include "structures.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>

enum { PARTS = 40000, ROWS = 50000 };

/* It has a pointer of every kind, named out of order. */
typedef struct part {
    struct part *child[2], *link;
    char *name;
    double *from_one;
    span *rare;
    void *dropped, *kept;
    int64_t count;
} part;

static pthread_t caller;
static atomic_bool ran_elsewhere;

static void part_shape(um_walk *walk, const void *object, const void *context) {
    const part *p = object;
    if (!pthread_equal(pthread_self(), caller))
        ran_elsewhere = true;
    UM_STRING(walk, p->name);
    UM_STRUCTS(walk, p->child[0], 1, part_shape, context);
    UM_SIZED(walk, p->child[1], sizeof(part), part_shape, context);
    UM_LINK(walk, p->link);
    UM_ARRAY_FROM(walk, p->from_one, 1, p->count);
    if (p->rare)
        UM_STRUCTS(walk, p->rare, 1, span_shape, NULL);
    UM_DROP(walk, p->dropped);
    UM_KEEP(walk, p->kept);
}

/* A tree, but that leaves may lead back into it. Neighbouring parts touch now and then. */
static part **make_parts(void) {
    part **all = ordinary(PARTS, sizeof(void *)), *unused = ordinary(PARTS, 2 * sizeof(part));
    double *values = ordinary(PARTS, 4 * sizeof *values);
    for (size_t i = 0; i < PARTS; i++, unused += 1 + test_below(2))
        all[i] = unused;
    for (size_t i = 0; i < PARTS; i++) {
        *all[i] = (part){.link = all[test_below(PARTS)],
                         .name = i % 3 ? NULL : "name",
                         .from_one = values + 4 * i,
                         .count = (int64_t)test_below(4),
                         .dropped = values};
        for (size_t side = 0, child = 2 * i + 1; side < 2; side++, child++)
            all[i]->child[side] = child < PARTS    ? all[child]
                                  : test_below(50) ? NULL
                                                   : all[test_below(PARTS)];
    }
    *(all[PARTS - 3000]->rare = ordinary(1, sizeof(span))) = (span){1, ordinary(1, sizeof(double))};
    return all;
}

static void *clone_parts(um_arena *arena, const part *root, bool one_way, bool parallel) {
    caller = pthread_self();
    return um_clone_with(arena, root, 1, sizeof *root, part_shape, NULL,
                         &(um_clone_options){.one_way = one_way, .parallel = parallel});
}

/* A reset arena gives the second clone the first one's address, so even the pointers are equal. */
static void require_equal_clones(const part *root, bool one_way) {
    um_arena *arena = test_arena(NULL);
    const char *serial = clone_parts(arena, root, one_way, false);
    REQUIRE(serial);
    const size_t bytes = stats_of(arena).live_bytes;
    const char *expected = memcpy(ordinary(bytes, 1), serial, bytes);
    REQUIRE_OK(um_arena_reset(arena));
    REQUIRE(clone_parts(arena, root, one_way, true) == serial);
    REQUIRE(stats_of(arena).live_bytes == bytes && !memcmp(serial, expected, bytes));
}

static void the_bytes_are_those_of_one_thread(void) {
    part **all = make_parts();
    require_equal_clones(all[0], false);
    require_equal_clones(all[0], true);
    all[PARTS - 100]->from_one = um_calloc(test_arena(NULL), 4, sizeof(double));
    require_equal_clones(all[0], false);
}

static void shapes_leave_the_caller_only_when_asked_to(void) {
    part **all = make_parts();
    um_arena *arena = test_arena(NULL);
    ran_elsewhere = false;
    void *clone = clone_parts(arena, all[0], false, false);
    REQUIRE(clone && um_clone_pull(arena, clone) == UM_OK && !ran_elsewhere);
    cpu_set_t cpus;
    if (sched_getaffinity(0, sizeof cpus, &cpus) || CPU_COUNT(&cpus) < 2 ||
        getenv("OMP_NUM_THREADS"))
        return;
    /* On a busy machine the caller may do all the work of a call. */
    for (int i = 0; i < 200 && !ran_elsewhere; i++)
        REQUIRE_OK(um_clone_free(arena, clone_parts(arena, all[0], false, true)));
    REQUIRE(ran_elsewhere);
}

static void the_first_failure_is_the_one_reported(void) {
    part **all = make_parts();
    um_arena *arena = test_arena(NULL);
    for (size_t i = PARTS - 1; i > PARTS / 2; i -= 4999) {
        all[i]->count = -(int64_t)i;
        char expected[1024];
        REQUIRE_NULL(clone_parts(arena, all[0], false, false), UM_ERROR_ARGUMENT, "negative count");
        snprintf(expected, sizeof expected, "%s", um_error());
        REQUIRE(!clone_parts(arena, all[0], false, true) && !strcmp(um_error(), expected));
    }
    REQUIRE(stats_of(arena).allocations == 0);
}

static void a_graph_is_pulled_and_pushed(void) {
    part **all = make_parts();
    um_arena *arena = test_arena(NULL);
    part *clone = clone_parts(arena, all[0], false, true);
    REQUIRE(clone);
    for (size_t i = 0; i < PARTS; i++)
        all[i]->link = all[i / 2];
    REQUIRE_OK(um_clone_push(arena, clone));
    for (size_t i = 0; i < PARTS; i++) {
        part *copy = um_clone_find(arena, clone, all[i]);
        REQUIRE(copy->link == um_clone_find(arena, clone, all[i / 2]));
        copy->link = copy;
    }
    REQUIRE_OK(um_clone_pull(arena, clone));
    for (size_t i = 0; i < PARTS; i++)
        REQUIRE(all[i]->link == all[i]);
}

static void changes_among_many_rows_are_all_seen(void) {
    um_arena *arena = test_arena(NULL);
    span *rows = ordinary(ROWS, sizeof *rows);
    double *values = ordinary(ROWS, 4 * sizeof *values);
    for (size_t i = 0; i < ROWS; i++)
        rows[i] = i % 7000 > 5000 ? (span){0} : (span){2, values + 4 * i};
    span *clone = um_clone_with(arena, rows, ROWS, sizeof *rows, span_shape, NULL,
                                &(um_clone_options){.parallel = 1});
    REQUIRE(clone);
    for (size_t i = 0; i < ROWS; i++)
        if (clone[i].values)
            clone[i].values[1] = (double)i;
    clone[30000].count = 3;
    REQUIRE_FAILS(um_clone_pull(arena, clone), UM_ERROR_POINTER, "[30000].values has outgrown");
    clone[30000].count = 2;
    rows[44000].count = 1;
    REQUIRE_FAILS(um_clone_pull(arena, clone), UM_ERROR_POINTER,
                  "[44000].values leads in the clone");
    REQUIRE(rows[1].values[1] == 0);
    rows[44000].count = 2;
    const span swapped = clone[100];
    clone[100] = clone[45000];
    clone[45000] = swapped;
    REQUIRE_OK(um_clone_pull(arena, clone));
    for (size_t i = 0; i < ROWS; i++)
        REQUIRE(!rows[i].values || rows[i].values[1] == (double)(i == 100     ? 45000
                                                                 : i == 45000 ? 100
                                                                              : i));

    /* What the originals have let go of is left alone. */
    double *unlinked = rows[21000].values;
    rows[21000] = (span){0};
    unlinked[1] = rows[21001].values[1] = -1;
    REQUIRE(um_clone_push(arena, clone) == UM_OK && um_clone_pull(arena, clone) == UM_OK);
    REQUIRE(!clone[21000].values && clone[21001].values[1] == -1);
    REQUIRE(unlinked[1] == -1 && ((double *)um_clone_find(arena, clone, unlinked))[1] == 21000);
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {
        TEST(the_bytes_are_those_of_one_thread),
        TEST(shapes_leave_the_caller_only_when_asked_to),
        TEST(the_first_failure_is_the_one_reported),
        TEST(a_graph_is_pulled_and_pushed),
        TEST(changes_among_many_rows_are_all_seen),
    };
    return test_every_kind(argc, argv, tests, COUNT_OF(tests));
}
