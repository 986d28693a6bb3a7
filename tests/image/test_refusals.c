/* Each kind of bad image gets its own message, and leaves the arena as it was. */
#include "support.h"

typedef struct reader {
    size_t size;
    um_shape *shape;
    const void *context;
} reader;

static const reader as_atlas = {sizeof(atlas), atlas_shape, NULL};

/* As a buffer, and as a file. */
static void require_refused(um_arena *arena, image bad, reader r, const char *words) {
    const um_arena_stats before = stats_of(arena);
    size_t count = 77;
    REQUIRE_NULL(um_unpack(arena, bad.start, bad.bytes, &count, r.size, r.shape, r.context),
                 UM_ERROR_FILE, words);
    write_file("bad", bad.start, bad.bytes);
    REQUIRE_NULL(um_load(arena, "bad", &count, r.size, r.shape, r.context), UM_ERROR_FILE, words);
    const um_arena_stats after = stats_of(arena);
    REQUIRE(strncmp(um_error(), "\"bad\" ", 6) == 0 && count == 77);
    REQUIRE(after.allocations == before.allocations && after.live_bytes == before.live_bytes &&
            after.slab_bytes == before.slab_bytes);
}

/* So that each of many refusals need not make a slab. */
static um_arena *standing_arena(void) {
    um_arena *arena = test_arena(NULL);
    REQUIRE(um_malloc(arena, 1));
    return arena;
}

static void empty_foreign_and_newer_files(void) {
    um_arena *arena = test_arena(NULL);
    image good = pack_atlas();
    char text[300] = "x,y\n1,2\n", png[] = "\x89PNG\r\n\x1a\n";
    require_refused(arena, (image){text, 0}, as_atlas, "is empty");
    require_refused(arena, (image){text, 1}, as_atlas, "is not an umnest image");
    require_refused(arena, (image){text, sizeof text}, as_atlas, "is not an umnest image");
    require_refused(arena, (image){png, sizeof png}, as_atlas, "is not an umnest image");
    require_refused(arena, good, (reader){88, atlas_shape, NULL},
                    "has a different root size: 80 bytes, not 88");
    good.start[VERSION_AT] = 3;
    require_refused(arena, good, as_atlas, "has format version 3, which is newer");
    require_refused(arena, (image){good.start, 12}, as_atlas, "newer");
    memmove(good.start + 4, good.start + 5, --good.bytes - 4);
    require_refused(arena, good, as_atlas, "line ends");
    free(good.start);
}

static void every_truncation_and_an_extra_byte(void) {
    um_arena *arena = ARENA(.limit = 2 * MIB); /* which a believed header would pass */
    image good = read_file(VERSION_1 "atlas.umi");
    for (size_t bytes = 1; bytes < good.bytes; bytes++)
        require_refused(arena, (image){good.start, bytes}, as_atlas, "is truncated");
    good.start[good.bytes] = '\n';
    require_refused(arena, (image){good.start, good.bytes + 1}, as_atlas, "is too long");
    set_word_at(good.start, DATA_BYTES_AT, (uint64_t)1 << 40);
    repair_checksums(good.start, good.bytes);
    require_refused(arena, good, as_atlas, "is truncated");
    free(good.start);
}

static void a_flipped_bit_in_any_byte(void) {
    um_arena *arena = standing_arena();
    image good = pack_atlas();
    for (size_t at = ALIGNMENT_AT; at < good.bytes; at++) {
        const char before = good.start[at];
        good.start[at] = (char)(before ^ 1 << at % 8);
        require_refused(arena, good, as_atlas,
                        at < HEADER_BYTES ? "damaged: its header does not"
                                          : "damaged: its contents do not");
        good.start[at] = before;
    }
    free(good.start);
}

static void a_slab_that_was_added_goes_back(void) {
    const size_t bytes = 5 * MIB, chunk = 256 * KIB;
    char *values = calloc(bytes, 1);
    REQUIRE(values);
    values[0] = 1;
    image swapped = pack(values, bytes, 1, NULL, NULL);
    REQUIRE_NULL(
        um_unpack(ARENA(.limit = 4 * MIB), swapped.start, swapped.bytes, NULL, 1, NULL, NULL),
        UM_ERROR_MEMORY, "limit");
    swapped.start[HEADER_BYTES] = 0;
    swapped.start[HEADER_BYTES + chunk] = 1;
    require_refused(test_arena(NULL), swapped, (reader){.size = 1}, "is damaged");
    require_refused(standing_arena(), swapped, (reader){.size = 1}, "is damaged");
    free(swapped.start);
    free(values);
}

/* Changes one word of an atlas's image, and repairs the checksums. */
static void require_forgery_refused(size_t at, uint64_t value, const char *words) {
    image forged = pack_atlas();
    set_word_at(forged.start, at, value);
    repair_checksums(forged.start, forged.bytes);
    require_refused(test_arena(NULL), forged, as_atlas, words);
    free(forged.start);
}

static void headers_that_contradict_themselves(void) {
    const uint64_t forgeries[][2] = {
        {VERSION_AT, UINT64_C(16) << 32},
        {VERSION_AT, UINT64_C(24) << 32 | 2},
        {VERSION_AT, UINT64_C(1) << 62 | 2},
        {ROOT_SIZE_AT, 0},
        {ROOT_COUNT_AT, 0},
        {ROOT_COUNT_AT, UINT64_C(1) << 61},
        {ROOT_OFFSET_AT, 4},
        {ROOT_OFFSET_AT, UINT64_MAX - 7},
        {DATA_BYTES_AT, UINT64_MAX},
        {TABLE_BYTES_AT, UINT64_MAX},
        {MARGIN_AT, UINT64_MAX / 2},
        {VERSION_AT, UINT64_C(16) << 32 | 1}, /* which has no fingerprint */
        {UNUSED_AT, 1}};
    for (size_t i = 0; i < COUNT_OF(forgeries); i++)
        require_forgery_refused(forgeries[i][0], forgeries[i][1], "contradicts itself");
}

#define MEMBER(name) (HEADER_BYTES + offsetof(atlas, name))

static void offsets_that_lead_astray(void) {
    image good = pack_atlas();
    const size_t end = word_at(good.start, DATA_BYTES_AT), table = HEADER_BYTES + end;
    const uint64_t towns = word_at(good.start, MEMBER(towns));
    const uint64_t title = word_at(good.start, MEMBER(title));
    require_forgery_refused(table, 0x7fff, "lists a pointer outside");
    require_forgery_refused(table, UINT64_MAX, "lists a pointer outside");
    require_forgery_refused(MEMBER(towns), end + 9, "an offset that leads outside");
    require_forgery_refused(MEMBER(towns), (uint64_t)-9, "an offset that leads outside");
    require_forgery_refused(MEMBER(towns), (uint64_t)-8, "[0].towns is no pointer into the image");
    require_forgery_refused(MEMBER(towns), end, "[0].towns has a count of 1, but there is room");
    require_forgery_refused(MEMBER(towns), towns + 4, "[0].towns is misaligned");
    require_forgery_refused(HEADER_BYTES + title + 1, end, "[0].title has no terminating NUL");
    require_forgery_refused(MEMBER(log), 1, "[0].log is dropped or kept");
    require_forgery_refused(MEMBER(texture), (uintptr_t)&good, "[0].texture is dropped or kept");
    require_forgery_refused(MEMBER(dimensions), UINT32_MAX, "[0].towns.position has a count of -1");
    free(good.start);
}

static void stray_shape(um_walk *walk, const void *object, const void *context) {
    float *copy = *(float *const *)object;
    (void)context;
    UM_ARRAY(walk, copy, 1);
}

static void shapes_that_do_not_fit(void) {
    um_arena *arena = test_arena(NULL);
    image rows = read_file(VERSION_1 "rows.umi");
    require_refused(arena, rows, (reader){sizeof(float *), row_shape, &(size_t){4}},
                    "does not fit the shape: [1] has a count of 4, but there is room for only 3");
    require_refused(arena, rows, (reader){sizeof(float *), row_shape, &(size_t){2}},
                    "does not fit the shape: it was saved with pointers to 24 bytes");
    require_refused(arena, rows, (reader){sizeof(float *), stray_shape, NULL},
                    "is stored outside the image");
    float value = 1, *unnamed = &value;
    image raw = pack(&unnamed, 1, sizeof unnamed, NULL, NULL);
    require_refused(arena, raw, (reader){sizeof(float *), row_shape, &(size_t){1}},
                    "does not fit the shape: [0] is no pointer into the image");
    free(raw.start);
    free(rows.start);
}

static void contrary_shape(um_walk *walk, const void *object, const void *context) {
    row_shape(walk, object, context);
    UM_DROP(walk, *(float *const *)object);
}

static void what_could_not_be_loaded_is_not_saved(void) {
    void *start = NULL;
    size_t bytes = 0, width = 1;
    float values[2] = {0}, *row = values;
    REQUIRE_FAILS(um_pack(&start, &bytes, &row, 1, sizeof row, contrary_shape, &width),
                  UM_ERROR_POINTER, "named in another way");
    row = (float *)((uintptr_t)values + 1);
    REQUIRE_FAILS(um_pack(&start, &bytes, &row, 1, sizeof row, row_shape, &width), UM_ERROR_POINTER,
                  "[0] is misaligned");
    REQUIRE(!start && bytes == 0);
}

static void stale_and_freed_rows_are_not_saved(void) {
    um_arena *arena = standing_arena();
    size_t width = 3;
    float *row = um_calloc(arena, width, sizeof *row);
    REQUIRE_OK(um_save("row", &row, 1, sizeof row, row_shape, &width));
    REQUIRE_OK(um_to_device(arena, NULL));
    REQUIRE_FAILS(um_save("row", &row, 1, sizeof row, row_shape, &width), UM_ERROR_ON_DEVICE,
                  "um_to_host");
    REQUIRE_OK(um_to_host(arena, NULL));
    REQUIRE_FAILS(um_save("row", &row, 1, sizeof row, row_shape, &(size_t){4}), UM_ERROR_POINTER,
                  "[0] needs 16 bytes but its allocation has 12");
    REQUIRE_OK(um_free(arena, row));
    REQUIRE_FAILS(um_save("row", &row, 1, sizeof row, row_shape, &width), UM_ERROR_POINTER,
                  "[0] is freed memory");
    REQUIRE(um_load(arena, "row", NULL, sizeof row, row_shape, &width));
}

static void wrong_arguments(void) {
    um_arena *arena = test_arena(NULL);
    void *start = NULL;
    size_t bytes = 0;
    REQUIRE_FAILS(um_pack(NULL, &bytes, "a", 1, 1, NULL, NULL), UM_ERROR_ARGUMENT, "`image`");
    REQUIRE_FAILS(um_pack(&start, NULL, "a", 1, 1, NULL, NULL), UM_ERROR_ARGUMENT, "`bytes`");
    REQUIRE_FAILS(um_pack(&start, &bytes, NULL, 1, 1, NULL, NULL), UM_ERROR_ARGUMENT, "root");
    REQUIRE_FAILS(um_save(NULL, "a", 1, 1, NULL, NULL), UM_ERROR_ARGUMENT, "path");
    REQUIRE_NULL(um_load(arena, NULL, NULL, 1, NULL, NULL), UM_ERROR_ARGUMENT, "path");
    REQUIRE_NULL(um_load(NULL, "a", NULL, 1, NULL, NULL), UM_ERROR_ARGUMENT, "arena");
    REQUIRE_NULL(um_load(arena, "a", NULL, 0, NULL, NULL), UM_ERROR_ARGUMENT, "size is 0");
    REQUIRE_NULL(um_unpack(arena, NULL, 9, NULL, 1, NULL, NULL), UM_ERROR_ARGUMENT, "is NULL");
    REQUIRE_NULL(um_unpack(arena, um_malloc(arena, 8), 9, NULL, 1, NULL, NULL), UM_ERROR_POINTER,
                 "its allocation has 8");
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {TEST(empty_foreign_and_newer_files),
                                 TEST(every_truncation_and_an_extra_byte),
                                 TEST(a_flipped_bit_in_any_byte),
                                 TEST(a_slab_that_was_added_goes_back),
                                 TEST(headers_that_contradict_themselves),
                                 TEST(offsets_that_lead_astray),
                                 TEST(shapes_that_do_not_fit),
                                 TEST(what_could_not_be_loaded_is_not_saved),
                                 TEST(stale_and_freed_rows_are_not_saved),
                                 TEST(wrong_arguments)};
    return test_in_new_folder(argc, argv, tests, COUNT_OF(tests));
}
