/* Arrow arrays that the library makes, and arrays that it is given. */
#include "support.h"

#include <errno.h>

static bool has_offsets(um_arena *arena, const column *c, const int32_t *expected) {
    int32_t seen[8];
    size_t bytes = (size_t)(c->array.array.length + 1) * sizeof *seen;
    REQUIRE(bytes <= sizeof seen);
    if (c->array.device_type == ARROW_DEVICE_CPU)
        memcpy(seen, c->array.array.buffers[1], bytes);
    else
        device_read(arena, seen, c->array.array.buffers[1], bytes, NULL);
    return memcmp(seen, expected, bytes) == 0;
}

/* The export must lend `values`, and read back as `text`. NULL offsets mean a fixed-size list. */
static void require_list(um_arena *arena, um_rows rows, const char *format, const int32_t *offsets,
                         const int *values, const char *text) {
    column c;
    REQUIRE_OK(export_column(rows, NULL, &c));
    int gpu = stats_of(arena).on_device ? um_arena_device(arena) : -1;
    REQUIRE(c.array.device_type == (gpu < 0 ? ARROW_DEVICE_CPU : ARROW_DEVICE_CUDA));
    REQUIRE(c.array.device_id == gpu && !c.array.sync_event && c.array.array.null_count == 0);
    REQUIRE(!strcmp(c.schema.format, format) && !strcmp(c.schema.children[0]->format, "i"));
    REQUIRE(c.array.array.children[0]->buffers[1] == values);
    REQUIRE(offsets ? has_offsets(arena, &c, offsets) : c.array.array.n_buffers == 1);
    REQUIRE(import_column(test_arena(NULL), &c, &rows) && rows_are(rows, text));
    release_column(&c);
}

#define OF(...) ((const int32_t[]){__VA_ARGS__})

static void every_view_is_lent_from_either_side(void) {
    um_arena *arena = test_arena(NULL);
    um_rows ragged = counted_ragged(arena);
    int **table = (int **)ragged.table, *v = table[0], *outside[] = {NULL, v + 1, NULL, v + 3};
    const int int_lengths[] = {0, 2, 0, 1}, none[] = {0, 0};
    const uint32_t narrow[] = {1, 1, 4};
    int64_t *wide = um_calloc(arena, 3, sizeof *wide);
    int **m = counted_matrix(arena, 2, 3), *flat = m[0];
    REQUIRE(wide);
    wide[1] = 5, wide[2] = 6;
    for (int side = 0; side < 2; side++) {
        require_list(arena, ragged, "+l", OF(0, 2, 2, 5, 6), v, "0 1||2 3 4|5");
        require_list(arena, UM_RAGGED_ROWS(outside, 4, int_lengths), "+l", OF(0, 0, 2, 2, 3), v + 1,
                     "|1 2||3");
        require_list(arena, UM_OFFSET_ROWS(v, 2, narrow), "+l", OF(0, 0, 3), v + 1, "|1 2 3");
        require_list(arena, UM_OFFSET_ROWS(v, 2, wide), "+l", OF(0, 5, 6), v, "0 1 2 3 4|5");
        require_list(arena, UM_RAGGED_ROWS(table, 2, none), "+l", OF(0, 0, 0), NULL, "|");
        require_list(arena, UM_OFFSET_ROWS(v, 0, wide), "+l", OF(0), NULL, "");
        require_list(arena, UM_ROWS(m, 2, 3), "+w:3", NULL, flat, "0 1 2|3 4 5");
        require_list(arena, UM_FLAT_ROWS(flat + 2, 2, 2), "+w:2", NULL, flat + 2, "2 3|4 5");
        REQUIRE_OK(um_to_device(arena, NULL));
    }
}

/* Such a view's own pointer lies before the first slab, or in the allocation before. */
static void one_based_rows_are_lent(void) {
    um_arena *arena = test_arena(NULL);
    int *first = um_calloc(arena, 4, sizeof(int)), *second = um_calloc(arena, 4, sizeof(int));
    REQUIRE(first && second);
    counted(first, 4);
    counted(second, 4);
    for (int side = 0; side < 2; side++) {
        require_list(arena, UM_OFFSET_ROWS(first - 1, 2, OF(1, 2, 5)), "+l", OF(0, 1, 4), first,
                     "0|1 2 3");
        require_list(arena, UM_OFFSET_ROWS(second - 1, 2, OF(1, 2, 5)), "+l", OF(0, 1, 4), second,
                     "0|1 2 3");
        for (int base = 2; base < 100000; base *= 2)
            require_list(arena, UM_OFFSET_ROWS(second - base, 1, OF(base, base + 4)), "+l",
                         OF(0, 4), second, "0 1 2 3");
        REQUIRE_OK(um_to_device(arena, NULL));
    }
    column c = {0};
    REQUIRE_FAILS(export_column(UM_OFFSET_ROWS(second - 1, 1, OF(1, 6)), NULL, &c),
                  UM_ERROR_POINTER, "20 bytes");
}

static void rows_that_start_before_their_allocation_are_refused(void) {
    const char *const words = "starts before its allocation";
    um_arena *arena = test_arena(NULL), *copies = test_arena(NULL);
    int *arrays[] = {um_calloc(arena, 4, sizeof(int)), um_calloc(arena, 4, sizeof(int))};
    for (int side = 0; side < 2; side++) {
        for (size_t i = 0; i < COUNT_OF(arrays); i++) {
            int *early = arrays[i] - 1;
            column c;
            REQUIRE_FAILS(export_column(UM_OFFSET_ROWS(early, 2, OF(0, 1, 4)), NULL, &c),
                          UM_ERROR_POINTER, words);
            make_list(&c, "+l", 2, OF(0, 1, 4), early, 4);
            REQUIRE_NULL(import_column(copies, &c, NULL), UM_ERROR_POINTER, words);
            make_text(&c, "u", 1, OF(0, 16), (char *)early);
            REQUIRE_NULL(import_strings(copies, &c), UM_ERROR_POINTER, words);
            const tensor t = int_tensor(early, 1, (int64_t[]){4}, NULL);
            REQUIRE_NULL(um_dlpack_import(copies, &t, NULL, NULL, NULL), UM_ERROR_POINTER, words);
            REQUIRE_NULL(um_dlpack_export(UM_FLAT_ROWS(early, 2, 2), NULL, NULL), UM_ERROR_POINTER,
                         words);
        }
        REQUIRE_OK(um_to_device(arena, NULL));
    }
}

static void rows_of_bytes_are_lent_as_strings(void) {
    um_arena *arena = test_arena(NULL), *copies = test_arena(NULL);
    char *text = um_malloc(arena, 8);
    REQUIRE(text);
    memcpy(text, "onefour", 8);
    REQUIRE_OK(um_to_device(arena, NULL));
    column c;
    REQUIRE_OK(export_column(UM_OFFSET_ROWS(text, 3, OF(0, 3, 3, 7)), "utf8", &c));
    REQUIRE(!strcmp(c.schema.format, "u") && c.array.array.buffers[2] == text);
    char **words = import_strings(copies, &c);
    REQUIRE(words && !strcmp(words[0], "one") && !*words[1] && !strcmp(words[2], "four"));
    REQUIRE_FAILS(um_to_host(arena, NULL), UM_ERROR_ARGUMENT, "exported");
    release_column(&c);
    REQUIRE_OK(export_column(UM_FLAT_ROWS(text, 2, 3), "binary", &c));
    REQUIRE(!strcmp(c.schema.format, "z") && has_offsets(arena, &c, OF(0, 3, 6)));
    REQUIRE_NULL(import_strings(copies, &c), UM_ERROR_ARGUMENT, "holds binary, not utf8");
    release_column(&c);
}

static void c_strings_are_copied_with_their_nulls(void) {
    um_arena *arena = test_arena(NULL);
    const char *words[] = {"a", NULL, "", "b", "c", "d", "e", "f", NULL, "\xc3\xa9t\xc3\xa9"};
    const char *const *stored = (const char *const *)um_strings(arena, COUNT_OF(words), words);
    column c, unused;
    REQUIRE_OK(um_arrow_export_strings(COUNT_OF(words), stored, &c.schema, &c.array));
    REQUIRE(c.array.array.null_count == 2 && !memcmp(c.array.array.buffers[0], "\xfd\x02", 2));
    REQUIRE_OK(um_to_device(arena, NULL));
    REQUIRE_FAILS(um_arrow_export_strings(1, stored, &unused.schema, &unused.array),
                  UM_ERROR_ON_DEVICE, "um_to_host");
    REQUIRE_OK(um_arena_reset(arena));
    for (size_t skipped = 0; skipped <= COUNT_OF(words); skipped++) {
        c.array.array.offset = (int64_t)skipped;
        c.array.array.length = (int64_t)(COUNT_OF(words) - skipped);
        char **copy = import_strings(arena, &c);
        REQUIRE(copy && !copy[c.array.array.length]);
        for (size_t i = skipped; i < COUNT_OF(words); i++)
            REQUIRE(words[i] ? !strcmp(copy[i - skipped], words[i]) : !copy[i - skipped]);
    }
    release_column(&c);
    char *unended = um_malloc(arena, 1);
    REQUIRE(unended);
    *unended = 'x';
    REQUIRE_FAILS(um_arrow_export_strings(1, (const char *[]){unended}, &c.schema, &c.array),
                  UM_ERROR_POINTER, "end it with a zero");
    make_text(&c, "u", 1, OF(0, 3), "a\0b");
    REQUIRE_NULL(import_strings(arena, &c), UM_ERROR_ARGUMENT, "zero byte");
    make_text(&c, "u", 2, OF(0, 9, 3), "abc");
    REQUIRE_NULL(import_strings(arena, &c), UM_ERROR_ARGUMENT, "must not fall");
}

static void a_child_outlives_its_list(void) {
    um_arena *arena = test_arena(NULL);
    um_rows rows = counted_ragged(arena);
    column list, items;
    REQUIRE_OK(export_column(rows, NULL, &list));
    items.schema = *list.schema.children[0];
    items.array = list.array;
    items.array.array = *list.array.array.children[0];
    list.schema.children[0]->release = NULL;
    list.array.array.children[0]->release = NULL;
    release_column(&list);
    REQUIRE_FAILS(um_free(arena, (void *)rows.table), UM_ERROR_ARGUMENT, "exported");
    um_rows view;
    REQUIRE(view_column(&items, &view) == UM_OK && rows_are(view, "0 1 2 3 4 5"));
    release_column(&items);
    REQUIRE_OK(um_free(arena, (void *)rows.table));
}

static void rows_that_make_no_list_are_refused(void) {
    um_arena *arena = test_arena(NULL);
    int **m = counted_matrix(arena, 3, 4);
    column c = {0};
    REQUIRE_FAILS(export_column(UM_ROWS(m, 3, 2), NULL, &c), UM_ERROR_ARGUMENT, "do not adjoin");
    REQUIRE_FAILS(export_column(UM_RAGGED_ROWS(m, 3, OF(4, 3, 4)), NULL, &c), UM_ERROR_ARGUMENT,
                  "at row 2; copy them with um_import");
    REQUIRE_FAILS(export_column(UM_RAGGED_ROWS(m, 2, OF(4, -1)), NULL, &c), UM_ERROR_ARGUMENT,
                  "negative length");
    REQUIRE_FAILS(export_column(UM_OFFSET_ROWS(m[0], 2, OF(0, 5, 4)), NULL, &c), UM_ERROR_ARGUMENT,
                  "must not fall");
    REQUIRE_FAILS(export_column(UM_OFFSET_ROWS(m[0], 1, OF(12, 13)), NULL, &c), UM_ERROR_POINTER,
                  "52 bytes");
    REQUIRE_FAILS(export_column(UM_FLAT_ROWS((bool *)m[0], 2, 2), "bool", &c), UM_ERROR_ARGUMENT,
                  "um_dlpack_export");
    REQUIRE_FAILS(um_arrow_export(UM_ROWS(m, 3, 4), NULL, &c.schema, NULL, NULL), UM_ERROR_ARGUMENT,
                  "NULL");
    REQUIRE(all_bytes_are(&c, sizeof c, 0) && um_to_device(arena, NULL) == UM_OK);
}

static void require_rows(um_arena *arena, const column *c, const char *text) {
    um_rows view, copy;
    REQUIRE(view_column(c, &view) == UM_OK && rows_are(view, text));
    void *table = import_column(arena, c, &copy);
    REQUIRE(table && rows_are(copy, text) && um_free(arena, table) == UM_OK);
}

static void require_refusal(um_arena *arena, const column *c, um_status status, const char *words) {
    um_rows rows;
    REQUIRE_FAILS(view_column(c, &rows), status, words);
    REQUIRE_NULL(import_column(arena, c, &rows), status, words);
}

static void slices_and_their_nulls_are_followed(void) {
    um_arena *arena = test_arena(NULL);
    int storage[12], *v = counted(storage, 12);
    const int64_t wide[] = {0, 1, 3, 3, 6};
    const char *const formats[] = {"+l", "+L", "+w:2"};
    const void *const offsets[] = {OF(0, 1, 3, 3, 6), wide, NULL};
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        column c;
        make_list(&c, formats[i], 2, offsets[i], v, 8);
        c.array.array.offset = 1;
        c.child.offset = 4;
        c.array.array.null_count = c.child.null_count = -1;
        c.buffers[0] = "\x06";
        c.child_buffers[0] = "\xe0\x03";
        require_rows(arena, &c, offsets[i] ? "5 6|" : "6 7|8 9");
        c.child_buffers[0] = "\xb0\x03";
        require_refusal(arena, &c, UM_ERROR_ARGUMENT,
                        offsets[i] ? "value 1 is null" : "value 0 is null");
        c.buffers[0] = "\x03";
        require_refusal(arena, &c, UM_ERROR_ARGUMENT, "row 1 is null");
    }
    column c;
    make_numbers(&c, v, 3);
    c.array.array.offset = 9;
    require_rows(arena, &c, "9 10 11");
    make_list(&c, "+l", 0, NULL, NULL, 0);
    require_rows(arena, &c, "");
}

static void list_views_are_imported(void) {
    um_arena *arena = test_arena(NULL);
    int storage[6], *v = counted(storage, 6);
    int32_t starts[] = {9, 3, 6, 1}, sizes[] = {9, 3, 0, 3};
    column c;
    um_rows rows;
    make_list(&c, "+vl", 3, starts, v, 6);
    c.array.array.offset = 1;
    c.array.array.n_buffers = 3;
    c.buffers[2] = sizes;
    REQUIRE(import_column(arena, &c, &rows) && rows_are(rows, "3 4 5||1 2 3"));
    REQUIRE_FAILS(view_column(&c, &rows), UM_ERROR_UNAVAILABLE, "use um_arrow_import");
    int32_t *const spoiled[] = {&starts[1], &sizes[1]};
    for (size_t i = 0; i < COUNT_OF(spoiled); i++) {
        for (*spoiled[i] = -1; *spoiled[i] <= 4; *spoiled[i] += 5)
            REQUIRE_NULL(import_column(arena, &c, NULL), UM_ERROR_ARGUMENT, "but have 6");
        *spoiled[i] = 3;
    }
}

static void a_point_is_one_element(void) {
    int storage[12], *v = counted(storage, 12);
    column list, points;
    um_rows view, copy;
    make_list(&points, "+w:3", 3, NULL, v, 12);
    points.array.array.offset = 1;
    make_list(&list, "+l", 2, OF(0, 1, 3), NULL, 0);
    list.child_schemas[0] = &points.schema;
    list.children[0] = &points.array.array;
    REQUIRE(view_column(&list, &view) == UM_OK && view.table == v + 3);
    REQUIRE(view.element_size == 3 * sizeof *v && view.type == UM_TYPE_OTHER);
    int(**rows)[3] = import_column(test_arena(NULL), &list, &copy);
    REQUIRE(rows && rows[0][0][0] == 3 && rows[1][1][2] == 11);
    REQUIRE(copy.lengths[1] == 2 && copy.element_size == view.element_size);
    points.child.length = 11;
    require_refusal(test_arena(NULL), &list, UM_ERROR_ARGUMENT, "need 12 values");
}

/* A stream of one column's chunks, each of them the same, that then ends with `code`. */
typedef struct repeater {
    column chunk;
    int left, code;
} repeater;

static int chunks_out;

static void release_chunk(struct ArrowArray *chunk) {
    chunks_out--;
    chunk->release = NULL;
}

static int give_schema(struct ArrowArrayStream *stream, struct ArrowSchema *schema) {
    *schema = ((repeater *)stream->private_data)->chunk.schema;
    return 0;
}

static int give_chunk(struct ArrowArrayStream *stream, struct ArrowArray *chunk) {
    repeater *r = stream->private_data;
    *chunk = r->chunk.array.array;
    chunk->release = r->left ? release_chunk : NULL;
    chunks_out += r->left > 0;
    return r->left-- ? 0 : r->code;
}

static const char *give_no_reason(struct ArrowArrayStream *stream) {
    (void)stream;
    return NULL;
}

static void release_stream(struct ArrowArrayStream *stream) {
    stream->release = NULL;
}

static void a_stream_is_joined_and_its_chunks_released(void) {
    um_arena *arena = test_arena(NULL);
    repeater r = {.left = 2, .code = EIO};
    struct ArrowArrayStream stream = {give_schema, give_chunk, give_no_reason, release_stream, &r};
    um_rows rows;
    make_list(&r.chunk, "+l", 2, OF(1, 2, 4), OF(0, 1, 2, 3), 4);
    REQUIRE_NULL(um_arrow_import_stream(arena, &stream, NULL, "int64", NULL), UM_ERROR_ARGUMENT,
                 "not int64");
    REQUIRE_NULL(um_arrow_import_stream(arena, &stream, "a", NULL, NULL), UM_ERROR_ARGUMENT,
                 "pass NULL");
    REQUIRE(r.left == 2);
    REQUIRE_NULL(um_arrow_import_stream(arena, &stream, NULL, NULL, NULL), UM_ERROR_FILE,
                 strerror(EIO));
    REQUIRE(chunks_out == 0 && stats_of(arena).allocations == 0);
    r.left = 2, r.code = 0;
    REQUIRE(um_arrow_import_stream(arena, &stream, NULL, "int32", &rows));
    REQUIRE(rows_are(rows, "1|2 3|1|2 3") && chunks_out == 0 && stream.release);
    stream.release(&stream);
    REQUIRE_NULL(um_arrow_import_stream(arena, &stream, NULL, NULL, NULL), UM_ERROR_ARGUMENT,
                 "released");
}

#define SPOILED(change, status, words)                                                             \
    do {                                                                                           \
        int32_t offsets[] = {0, 1, 4};                                                             \
        make_list(&c, "+l", 2, offsets, OF(1, 2, 3, 4), 4);                                        \
        change;                                                                                    \
        require_refusal(arena, &c, status, words);                                                 \
    } while (0)

static void bad_arrays_are_refused(void) {
    um_arena *arena = test_arena(NULL);
    column c;
    SPOILED(c.schema.release = NULL, UM_ERROR_ARGUMENT, "schema is NULL or released");
    SPOILED(c.child.release = NULL, UM_ERROR_ARGUMENT, "array is NULL or released");
    SPOILED(c.schema.format = "+s", UM_ERROR_UNAVAILABLE, "one of its columns");
    SPOILED(c.child_schema.format = "+s", UM_ERROR_UNAVAILABLE, "items are structs");
    SPOILED(c.schema.metadata = "\1\0\0\0\1\0\0\0k\26\0\0\0{\"permutation\":[1, 0]}",
            UM_ERROR_UNAVAILABLE, "transposed");
    SPOILED(c.schema.format = "+w:-1", UM_ERROR_UNAVAILABLE, "\"+w:-1\"");
    SPOILED(c.child_schema.format = "u", UM_ERROR_UNAVAILABLE, "items have");
    SPOILED(c.child_schema.dictionary = &c.schema, UM_ERROR_UNAVAILABLE, "decode");
    SPOILED(c.schema.format = "u", UM_ERROR_ARGUMENT, "lacks the buffers");
    SPOILED(c.array.array.length = -1, UM_ERROR_ARGUMENT, "negative");
    SPOILED(c.array.device_type = ARROW_DEVICE_METAL, UM_ERROR_UNAVAILABLE, "type 8");
    SPOILED(offsets[0] = -1, UM_ERROR_ARGUMENT, "from -1 to 4");
    SPOILED(offsets[2] = 5, UM_ERROR_ARGUMENT, "need 5 values, but have 4");
    SPOILED(c.buffers[1] = NULL, UM_ERROR_ARGUMENT, "offsets is NULL");
    SPOILED(c.buffers[1] = (char *)offsets + 1, UM_ERROR_POINTER, "not aligned");
    SPOILED(c.child_buffers[1] = NULL, UM_ERROR_ARGUMENT, "values is NULL");
    make_list(&c, "+l", 2, OF(0, 9, 4), OF(1, 2, 3, 4), 4);
    REQUIRE_NULL(import_column(arena, &c, NULL), UM_ERROR_ARGUMENT, "must not fall");
    REQUIRE_NULL(um_arrow_import(arena, &c.schema, &c.array, "int64", NULL, NULL),
                 UM_ERROR_ARGUMENT, "holds int32, not int64");
    REQUIRE(stats_of(arena).allocations == 0);
}

static void text_must_be_utf8(void) {
    const char *const good[] = {"a\xc2\x80", "\xe0\xa0\x80\xed\x9f\xbf",
                                "\xf0\x90\x80\x80\xf4\x8f\xbf\xbf"};
    const char *const bad[] = {
        "caf\xe9",         "\x80",         "\xc1\xbf",         "\xc3(",
        "\xe0\x9f\xbf",    "\xed\xa0\x80", "\xf0\x8f\xbf\xbf", "\xf4\x90\x80\x80",
        "\xf8\x88\x80\x80"};
    column c;
    REQUIRE_OK(um_arrow_export_strings(COUNT_OF(good), good, &c.schema, &c.array));
    release_column(&c);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        REQUIRE_FAILS(um_arrow_export_strings(1, &bad[i], &c.schema, &c.array), UM_ERROR_ARGUMENT,
                      "not UTF-8");
    char *text = um_malloc(test_arena(NULL), 4);
    REQUIRE(text);
    memcpy(text, good[0], 4);
    const um_rows cut = UM_FLAT_ROWS(text, 2, 2); /* within a character */
    REQUIRE_FAILS(export_column(cut, "utf8", &c), UM_ERROR_ARGUMENT, "string 0 is not UTF-8");
    REQUIRE_OK(export_column(cut, "binary", &c));
    release_column(&c);
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {TEST(every_view_is_lent_from_either_side),
                                 TEST(one_based_rows_are_lent),
                                 TEST(rows_that_start_before_their_allocation_are_refused),
                                 TEST(rows_of_bytes_are_lent_as_strings),
                                 TEST(c_strings_are_copied_with_their_nulls),
                                 TEST(a_child_outlives_its_list),
                                 TEST(rows_that_make_no_list_are_refused),
                                 TEST(slices_and_their_nulls_are_followed),
                                 TEST(list_views_are_imported),
                                 TEST(a_point_is_one_element),
                                 TEST(a_stream_is_joined_and_its_chunks_released),
                                 TEST(text_must_be_utf8),
                                 TEST(bad_arrays_are_refused)};
    return checked_exit(test_every_kind(argc, argv, tests, COUNT_OF(tests)));
}
