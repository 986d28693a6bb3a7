/* What is saved or packed comes back whole, in an arena of any kind. */
#include "support.h"

static atlas *load_atlas(um_arena *arena, const char *path) {
    size_t count = 0;
    atlas *a = um_load(arena, path, &count, sizeof *a, atlas_shape, NULL);
    REQUIRE(a && count == 1 && atlas_is_whole(a) && !a->log && !a->texture);
    return a;
}

static void a_loaded_structure_is_a_one_way_clone(void) {
    um_arena *arena = test_arena(NULL);
    atlas *a = atlas_create();
    REQUIRE_OK(um_save("atlas", a, 1, sizeof *a, atlas_shape, NULL));
    atlas_free(a);
    a = load_atlas(arena, "atlas");
    REQUIRE_OK(um_check(a, 1, sizeof *a, atlas_shape, NULL));
    REQUIRE_FAILS(um_clone_pull(arena, a), UM_ERROR_ARGUMENT, "one-way");

    const double *position = a->towns->position;
    double seen[2];
    REQUIRE_OK(um_to_device(arena, NULL));
    device_read(arena, seen, position, sizeof seen, NULL);
    REQUIRE(seen[1] == -1);
    REQUIRE_NULL(um_load(arena, "atlas", NULL, sizeof *a, atlas_shape, NULL), UM_ERROR_ON_DEVICE,
                 "um_to_host");
    REQUIRE_FAILS(um_save("atlas", a, 1, sizeof *a, atlas_shape, NULL), UM_ERROR_ON_DEVICE,
                  "um_to_host");
    REQUIRE(um_to_host(arena, NULL) == UM_OK && atlas_is_whole(a));
    REQUIRE(um_clone_free(arena, a) == UM_OK && stats_of(arena).allocations == 0);
}

static void a_file_and_a_buffer_hold_the_same_bytes(void) {
    atlas *a = atlas_create();
    REQUIRE_OK(um_save("atlas", a, 1, sizeof *a, atlas_shape, NULL));
    image saved = read_file("atlas"), packed = pack(a, 1, sizeof *a, atlas_shape, NULL);
    REQUIRE(saved.bytes == packed.bytes && memcmp(saved.start, packed.start, saved.bytes) == 0);
    atlas_free(a);
    memmove(saved.start + 1, saved.start, saved.bytes);
    a = um_unpack(test_arena(NULL), saved.start + 1, saved.bytes, NULL, sizeof *a, atlas_shape,
                  NULL);
    free(saved.start);
    free(packed.start);
    REQUIRE(a && atlas_is_whole(a));
}

static void an_output_arena_keeps_what_is_loaded(void) {
    um_arena *arena = ARENA(.direction = UM_DIRECTION_OUTPUT);
    atlas *a = load_atlas(arena, VERSION_1 "atlas.umi");
    REQUIRE(um_to_device(arena, NULL) == UM_OK && um_to_host(arena, NULL) == UM_OK);
    REQUIRE(atlas_is_whole(a));
}

/* These files were written by release 0.2, and are never to be made again. */
static void images_of_version_1_open(void) {
    um_arena *arena = test_arena(NULL);
    size_t count = 9, width = 3;
    load_atlas(arena, VERSION_1 "atlas.umi");
    REQUIRE(um_load(arena, VERSION_1 "nothing.umi", &count, sizeof(int), NULL, NULL) && count == 0);
    float **rows = um_load(arena, VERSION_1 "rows.umi", &count, sizeof *rows, row_shape, &width);
    REQUIRE(rows && count == 2 && rows[0][0] == 1 && rows[0][2] == 3 && rows[1][2] == 6);
}

/* So an image has no address, and nothing that its buffer held before. */
static void equal_structures_give_equal_images(void) {
    const size_t width = 5001, step = width * sizeof(float) + 100;
    char *memory = calloc(4, step);
    REQUIRE(memory);
    image first = {0};
    for (size_t shift = 0; shift < 256; shift += sizeof(float)) {
        float *rows[] = {(float *)(memory + 2 * step + shift), (float *)(memory + shift)};
        free(memset(malloc(3 * step), (int)shift + 1, 3 * step));
        image next = pack(rows, 2, sizeof *rows, row_shape, &width);
        first = shift ? first : next;
        REQUIRE(next.bytes == first.bytes && memcmp(next.start, first.start, next.bytes) == 0);
        if (shift)
            free(next.start);
    }
    size_t rows_at = HEADER_BYTES + 2 * sizeof(float *);
    REQUIRE(all_bytes_are(first.start + rows_at,
                          HEADER_BYTES + word_at(first.start, DATA_BYTES_AT) - rows_at, 0));
    float **rows = um_unpack(test_arena(NULL), first.start, first.bytes, NULL, sizeof *rows,
                             row_shape, &width);
    REQUIRE(rows && (uintptr_t)rows[0] % 256 == 0 && (uintptr_t)rows[1] % 256 == 0);
    free(first.start);
    free(memory);

    atlas *a = atlas_create();
    image original = pack(a, 1, sizeof *a, atlas_shape, NULL), twin = pack_atlas();
    REQUIRE(twin.bytes == original.bytes && memcmp(twin.start, original.start, twin.bytes) == 0);
    free(original.start);
    free(twin.start);
    atlas_free(a);
}

typedef struct series {
    _Alignas(64) double *values; /* indexed by year */
} series;

static void series_shape(um_walk *walk, const void *object, const void *context) {
    UM_ARRAY_FROM(walk, ((const series *)object)->values, *(const int *)context, 2);
}

/* At one of these, the pointer's offset is 0, which must not be taken for NULL. */
static void indices_may_start_far_from_zero(void) {
    const int firsts[] = {2000, -2000, sizeof(series) / sizeof(double), INT32_MAX};
    const double values[] = {7, 8};
    for (const int *first = firsts; first < firsts + COUNT_OF(firsts); first++) {
        size_t shift = (size_t)*first * sizeof(double);
        static series s; /* old addresses in its padding would fail the audit */
        s.values = (double *)((uintptr_t)values - shift);
        image packed = pack(&s, 1, sizeof s, series_shape, first);
        series *back = um_unpack(test_arena(NULL), packed.start, packed.bytes, NULL, sizeof s,
                                 series_shape, first);
        free(packed.start);
        REQUIRE(back && (uintptr_t)back % 64 == 0);
        REQUIRE(((const double *)((uintptr_t)back->values + shift))[1] == 8);
    }
}

typedef struct vertex {
    struct vertex *neighbours;
    int64_t count;
} vertex;

static void vertex_shape(um_walk *walk, const void *object, const void *context) {
    const vertex *v = object;
    ++*(size_t *)context;
    UM_STRUCTS(walk, v->neighbours, v->count, vertex_shape, context);
}

static void overlapping_arrays_keep_their_places_and_are_walked_once(void) {
    enum { VERTICES = 20000 };
    static vertex all[VERTICES];
    for (size_t i = 0; i < VERTICES; i++) {
        size_t first = test_below(VERTICES);
        all[i] = (vertex){all + first, (int64_t)test_below(i % 2 ? 2 : VERTICES - first)};
    }
    size_t saved = 0, loaded = 0, count = 0;
    image packed = pack(all, VERTICES, sizeof *all, vertex_shape, &saved);
    vertex *back = um_unpack(test_arena(NULL), packed.start, packed.bytes, &count, sizeof *all,
                             vertex_shape, &loaded);
    free(packed.start);
    REQUIRE(back && count == VERTICES && saved == VERTICES && loaded == VERTICES);
    for (size_t i = 0; i < VERTICES; i++)
        REQUIRE(back[i].count == all[i].count &&
                back[i].neighbours - back == all[i].neighbours - all);
}

typedef struct record {
    struct record *next;
    size_t next_bytes;
} record;

static void record_shape(um_walk *walk, const void *object, const void *context) {
    const record *r = object;
    ++*(size_t *)context;
    UM_SIZED(walk, r->next, r->next_bytes, record_shape, context);
}

static void a_ring_of_many_sizes_is_walked_once(void) {
    enum { RECORDS = 30 };
    static record all[RECORDS][RECORDS + 1];
    for (size_t i = 0; i < RECORDS; i++) {
        size_t next = i + 1 < RECORDS ? i + 1 : RECORDS / 2;
        all[i][0] = (record){all[next], (next + 1) * sizeof(record)};
    }
    size_t saved = 0, loaded = 0;
    image packed = pack(all, 1, sizeof(record), record_shape, &saved);
    const record *r = um_unpack(test_arena(NULL), packed.start, packed.bytes, NULL, sizeof *r,
                                record_shape, &loaded);
    free(packed.start);
    REQUIRE(r && saved == RECORDS && loaded == RECORDS);
    for (size_t i = 0; i < RECORDS; i++, r = r->next)
        REQUIRE(r->next_bytes == all[i][0].next_bytes);
}

static void several_threads_read_a_file_of_many_chunks(void) {
    um_arena *arena = test_arena(NULL);
    size_t width = 3, count = 0;
    const size_t rows = 300000; /* which makes the table longer than a chunk too */
    float **matrix = UM_MATRIX(arena, float, rows, width);
    REQUIRE(matrix);
    fill(matrix[0], rows * width * sizeof(float), 1);
    REQUIRE_OK(um_save("rows", matrix, rows, sizeof *matrix, row_shape, &width));
    float **back = um_load(arena, "rows", &count, sizeof *back, row_shape, &width);
    REQUIRE(back && count == rows && back[rows - 1] == back[0] + (rows - 1) * width);
    REQUIRE(holds(back[0], rows * width * sizeof(float), 1));

    image saved = read_file("rows");
    uint64_t checksum = word_at(saved.start, HEADER_CHECKSUM_AT);
    repair_checksums(saved.start, saved.bytes);
    REQUIRE(word_at(saved.start, HEADER_CHECKSUM_AT) == checksum);
    free(saved.start);
}

static void plain_values_and_nothing_need_no_shape(void) {
    um_arena *arena = test_arena(NULL);
    for (size_t count = 0; count <= 3; count++) {
        size_t seen = 9;
        image packed = pack(count ? "abc" : NULL, count, 1, NULL, NULL);
        char *back = um_unpack(arena, packed.start, packed.bytes, &seen, 1, NULL, NULL);
        free(packed.start);
        REQUIRE(back && seen == count && memcmp(back, "abc", count) == 0);
        REQUIRE_OK(um_clone_free(arena, back));
    }
    image packed = pack(NULL, 0, sizeof(atlas), atlas_shape, NULL);
    REQUIRE(um_unpack(arena, packed.start, packed.bytes, NULL, sizeof(atlas), atlas_shape, NULL));
    free(packed.start);
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {TEST(a_loaded_structure_is_a_one_way_clone),
                                 TEST(a_file_and_a_buffer_hold_the_same_bytes),
                                 TEST(an_output_arena_keeps_what_is_loaded),
                                 TEST(images_of_version_1_open),
                                 TEST(equal_structures_give_equal_images),
                                 TEST(indices_may_start_far_from_zero),
                                 TEST(overlapping_arrays_keep_their_places_and_are_walked_once),
                                 TEST(a_ring_of_many_sizes_is_walked_once),
                                 TEST(several_threads_read_a_file_of_many_chunks),
                                 TEST(plain_values_and_nothing_need_no_shape)};
    return test_in_new_folder(argc, argv, tests, COUNT_OF(tests));
}
