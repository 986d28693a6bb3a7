/* Pointers that a shape forgot, found by um_audit, by checks and saves, and by strict mode. */
#include "structures.h"

#include <sys/mman.h>
#include <umnest/image.h>

typedef struct material {
    double density;
    double *table, *added_later;
    void (*callback)(void *);
    void *kept;
} material;

typedef struct library {
    int64_t count;
    material *materials;
    void *log;
} library;

static void material_shape(um_walk *walk, const void *object, const void *context) {
    const material *m = object;
    UM_ARRAY(walk, m->table, 1);
    UM_KEEP(walk, m->kept);
    (void)context;
}

static void library_shape(um_walk *walk, const void *object, const void *context) {
    const library *l = object;
    UM_DROP(walk, l->log);
    UM_STRUCTS(walk, l->materials, l->count, material_shape, context);
}

static library *make_library(void) {
    library *l = ordinary(1, sizeof *l);
    *l = (library){300, ordinary(300, sizeof(material)), l};
    for (int i = 0; i < l->count; i++)
        l->materials[i] = (material){i * 0.37, ordinary(1, sizeof(double)), .kept = l};
    return l;
}

static um_status audit(const library *l) {
    return um_audit(l, 1, sizeof *l, library_shape, NULL);
}

static void forgotten_pointer_has_a_path_and_an_offset(void) {
    static double global;
    library *l = make_library();
    REQUIRE_OK(audit(l));
    double local = 0, *places[] = {&global, &local, ordinary(1, 1), (double *)(void *)"literal"};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        l->materials[217].added_later = places[i];
        REQUIRE(audit(l) == UM_ERROR_POINTER);
        REQUIRE(error_starts(UM_ERROR_POINTER, "[0].materials[217] has at byte 16 the address"));
    }
    l->materials[5].callback = free;
    REQUIRE_FAILS(audit(l), UM_ERROR_POINTER, "[5] has at byte 24 the address of host code");
    REQUIRE(um_audit(l->materials + 5, 1, sizeof(material), material_shape, NULL) != UM_OK);
    REQUIRE(error_starts(UM_ERROR_POINTER, "[0] has at byte 24"));
}

static void what_a_kernel_can_use_or_is_no_address_passes(void) {
    library *l = make_library();
    l->materials[0].added_later = um_malloc(test_arena(NULL), 8);
    l->materials[1].added_later = (double *)4096;
    l->materials[2].added_later = (double *)UINTPTR_MAX;
    memcpy(l->materials[3].table, &l, sizeof l); /* no shape runs on a plain array */
    REQUIRE_OK(audit(l));
    REQUIRE_OK(um_audit(&l, 1, sizeof l, NULL, NULL));
    REQUIRE_OK(um_audit(make_tree(0, 100, NULL), 1, sizeof(tree), tree_shape, NULL));
    REQUIRE_OK(um_audit(make_ragged(100), 1, sizeof(ragged), ragged_shape, NULL));
}

typedef struct __attribute__((packed)) squeezed {
    char tag;
    char *name, *forgotten;
} squeezed;

static void squeezed_shape(um_walk *walk, const void *object, const void *context) {
    UM_STRING(walk, ((const squeezed *)object)->name);
    (void)context;
}

static void pointer_in_a_packed_struct(void) {
    squeezed all[] = {{1, "first", NULL}, {2, "second", NULL}};
    REQUIRE_OK(um_audit(all, 2, sizeof *all, squeezed_shape, NULL));
    all[1].forgotten = "third";
    REQUIRE_FAILS(um_audit(all, 2, sizeof *all, squeezed_shape, NULL), UM_ERROR_POINTER,
                  "[1] has at byte 9");
}

static void kept_pointer_is_copied_both_ways(void) {
    um_arena *arena = test_arena(NULL);
    library *l = make_library(),
            *clone = checked_clone(arena, l, 1, sizeof *l, library_shape, NULL);
    REQUIRE(clone->materials[7].kept == l);
    clone->materials[7].kept = arena;
    REQUIRE(um_clone_pull(arena, clone) == UM_OK && l->materials[7].kept == arena);
    l->materials[7].kept = &l;
    REQUIRE(um_clone_push(arena, clone) == UM_OK && clone->materials[7].kept == &l);
}

static void strict_mode_audits_clones_and_checks(void) {
    library *l = make_library();
    l->materials[9].added_later = ordinary(1, 1);
    library *careless = um_clone(test_arena(NULL), l, 1, sizeof *l, library_shape, NULL);
    um_arena *arena = strict_arena(NULL);
    REQUIRE_NULL(um_clone(arena, l, 1, sizeof *l, library_shape, NULL), UM_ERROR_POINTER,
                 "[0].materials[9] has at byte 16");
    REQUIRE(stats_of(arena).allocations == 0);
    REQUIRE_FAILS(um_check(careless, 1, sizeof *l, library_shape, NULL), UM_ERROR_POINTER,
                  "[0].materials[9] has at byte 16");
    l->materials[9].added_later = NULL;
    checked_clone(arena, l, 1, sizeof *l, library_shape, NULL);
}

/* Gives the status of a save, whose image must then load. */
static um_status saved(const void *root, size_t count, size_t size, um_shape *shape,
                       void **loaded) {
    void *image = NULL;
    size_t bytes = 0;
    um_status status = um_pack(&image, &bytes, root, count, size, shape, NULL);
    if (status == UM_OK)
        REQUIRE(*loaded = um_unpack(test_arena(NULL), image, bytes, NULL, size, shape, NULL));
    free(image);
    return status;
}

/* A check of a clone and a save must agree: both pass if `words` is NULL, and else say them. */
static void require_verdict(const void *root, size_t count, size_t size, um_shape *shape,
                            const char *words) {
    void *clone = um_clone(test_arena(NULL), root, count, size, shape, NULL), *loaded = NULL;
    REQUIRE(clone);
    if (words) {
        REQUIRE_FAILS(um_check(clone, count, size, shape, NULL), UM_ERROR_POINTER, words);
        REQUIRE_FAILS(saved(root, count, size, shape, &loaded), UM_ERROR_POINTER, words);
    } else {
        REQUIRE_OK(um_check(clone, count, size, shape, NULL));
        REQUIRE_OK(saved(root, count, size, shape, &loaded));
    }
}

static library *library_without_kept_pointers(void) {
    library *l = make_library();
    for (int i = 0; i < l->count; i++)
        l->materials[i].kept = NULL;
    return l;
}

static void checks_and_saves_judge_a_member_by_all_objects(void) {
    library *l = library_without_kept_pointers();
    require_verdict(l, 1, sizeof *l, library_shape, NULL);
    memcpy(&l->materials[1].density, &l, sizeof(void *));
    require_verdict(l, 1, sizeof *l, library_shape, NULL);
    REQUIRE_FAILS(audit(l), UM_ERROR_POINTER, "[1] has at byte 0");
    l->materials[299].added_later = ordinary(1, 1);
    require_verdict(l, 1, sizeof *l, library_shape, "[0].materials[299] has at byte 16");
    l->materials[298].callback = free;
    require_verdict(l, 1, sizeof *l, library_shape,
                    "[298] has at byte 24 the address of host code");
    squeezed all[] = {{1, "first", NULL}, {2, "second", "third"}};
    require_verdict(all, 2, sizeof *all, squeezed_shape, "[1] has at byte 9");
}

typedef struct shelf {
    int64_t used;
    const char *slots[100], *label;
} shelf;

static void shelf_shape(um_walk *walk, const void *object, const void *context) {
    const shelf *s = object;
    for (int64_t i = 0; i < s->used; i++)
        UM_STRING(walk, s->slots[i]);
    (void)context;
}

static void a_member_that_is_named_in_any_object_is_known(void) {
    shelf *two = ordinary(2, sizeof *two);
    two[1].used = 100;
    for (int i = 0; i < 100; i++)
        two[0].slots[i] = two[1].slots[i] = "left over";
    require_verdict(two, 2, sizeof *two, shelf_shape, NULL);
    two[1].label = "forgotten";
    require_verdict(two, 2, sizeof *two, shelf_shape, "[1] has at byte 808");
}

static void a_save_refuses_what_only_a_kernel_could_use(void) {
    library *l = library_without_kept_pointers();
    void *loaded = NULL;
    l->materials[4].added_later = um_malloc(test_arena(NULL), 8);
    checked_clone(test_arena(NULL), l, 1, sizeof *l, library_shape, NULL);
    REQUIRE_FAILS(saved(l, 1, sizeof *l, library_shape, &loaded), UM_ERROR_POINTER,
                  "[4] has at byte 16 the address of memory in an arena");
    l->materials[6].kept = l->materials[4].added_later;
    l->materials[4].added_later = NULL;
    REQUIRE_FAILS(saved(l, 1, sizeof *l, library_shape, &loaded), UM_ERROR_POINTER,
                  "[0].materials[6].kept is kept");
}

static void an_unnamed_pointer_may_not_lead_to_the_other_side(void) {
    um_arena *arena = test_arena(NULL), *other = test_arena(NULL);
    material *m = um_calloc(arena, 1, sizeof *m);
    m->added_later = um_malloc(other, 8);
    REQUIRE_OK(um_to_device(arena, NULL));
    REQUIRE_FAILS(um_check(m, 1, sizeof *m, material_shape, NULL), UM_ERROR_POINTER,
                  "at byte 16 the address of an arena that was left on the host");
    REQUIRE_OK(um_to_device(other, NULL));
    REQUIRE_OK(um_check(m, 1, sizeof *m, material_shape, NULL));
}

static void rowless_shape(um_walk *walk, const void *object, const void *context) {
    UM_ARRAY(walk, ((const ragged *)object)->lengths, ((const ragged *)object)->count);
    UM_ARRAY(walk, ((const ragged *)object)->rows, ((const ragged *)object)->count);
    (void)context;
}

static void shallow_shape(um_walk *walk, const void *object, const void *context) {
    UM_DROP(walk, ((const library *)object)->log);
    UM_ARRAY(walk, ((const library *)object)->materials, ((const library *)object)->count);
    (void)context;
}

static void pointers_in_an_array_with_no_shape(void) {
    ragged *r = make_ragged(20);
    r->rows[0] = NULL;
    require_verdict(r, 1, sizeof *r, ragged_shape, NULL);
    require_verdict(r, 1, sizeof *r, rowless_shape, "[0].rows[1] has at byte 0");
    library *l = library_without_kept_pointers();
    require_verdict(l, 1, sizeof *l, shallow_shape, "[0].materials[0] has at byte 8");
}

typedef struct generator {
    uint64_t seed;
    double scale;
} generator;

static void generator_shape(um_walk *walk, const void *object, const void *context) {
    UM_KEEP(walk, ((const generator *)object)->seed);
    UM_KEEP(walk, ((const generator *)object)->scale);
    (void)context;
}

static void a_kept_number_is_saved(void) {
    generator g = {(uintptr_t)ordinary(1, 1), 2.5};
    void *loaded = NULL;
    require_verdict(&g, 1, sizeof g, generator_shape, NULL);
    REQUIRE_OK(saved(&g, 1, sizeof g, generator_shape, &loaded));
    REQUIRE(((generator *)loaded)->seed == g.seed && ((generator *)loaded)->scale == 2.5);
}

static void names_nothing(um_walk *walk, const void *object, const void *context) {
    (void)walk, (void)object, (void)context;
}

/* The word is an `int` of 1,000, and padding that a pointer into a large array has been in. */
static void a_count_beside_stale_padding_is_no_address(void) {
    const size_t bytes = (size_t)5 << 30;
    char *large = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    uintptr_t *words = um_calloc(test_arena(NULL), 2, sizeof *words);
    REQUIRE(large != MAP_FAILED && words);
    words[0] = ((uintptr_t)large | UINT32_MAX) + 1 + 1000;
    REQUIRE_OK(um_check(words, 2, sizeof *words, names_nothing, NULL));
    REQUIRE_FAILS(um_audit(words, 2, sizeof *words, names_nothing, NULL), UM_ERROR_POINTER, "[0]");
    words[1] = words[0] + (64 << 20);
    REQUIRE_FAILS(um_check(words, 2, sizeof *words, names_nothing, NULL), UM_ERROR_POINTER, "[1]");
    REQUIRE(munmap(large, bytes) == 0);
#ifdef __SANITIZE_ADDRESS__ /* a 0 beside such padding is the very start of one of its regions */
    words[0] = (uintptr_t)ordinary(1, 1) & ~(uintptr_t)UINT32_MAX;
    REQUIRE_OK(um_check(words, 1, sizeof *words, names_nothing, NULL));
#endif
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {
        TEST(forgotten_pointer_has_a_path_and_an_offset),
        TEST(what_a_kernel_can_use_or_is_no_address_passes),
        TEST(pointer_in_a_packed_struct),
        TEST(kept_pointer_is_copied_both_ways),
        TEST(checks_and_saves_judge_a_member_by_all_objects),
        TEST(a_member_that_is_named_in_any_object_is_known),
        TEST(a_save_refuses_what_only_a_kernel_could_use),
        TEST(an_unnamed_pointer_may_not_lead_to_the_other_side),
        TEST(pointers_in_an_array_with_no_shape),
        TEST(a_kept_number_is_saved),
        TEST(a_count_beside_stale_padding_is_no_address),
        TEST(strict_mode_audits_clones_and_checks),
    };
    return test_every_kind(argc, argv, tests, COUNT_OF(tests));
}
