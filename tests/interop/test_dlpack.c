/* Tensors that the library makes, and tensors that it is given. */
#include "support.h"

static void require_tensor(um_rows rows, const void *data, int64_t count, int64_t width,
                           int64_t stride) {
    tensor *t = um_dlpack_export(rows, NULL, NULL);
    REQUIRE(t && t->version.major == 1 && t->flags == 0);
    const DLTensor *d = &t->dl_tensor;
    REQUIRE(d->data == data && d->byte_offset == 0 && d->ndim == 2);
    REQUIRE(d->shape[0] == count && d->shape[1] == width);
    REQUIRE(d->strides[0] == stride && d->strides[1] == 1);
    REQUIRE(d->dtype.code == kDLInt && d->dtype.bits == 32 && d->dtype.lanes == 1);
    t->deleter(t);
}

static void even_views_are_lent_from_either_side(void) {
    um_arena *arena = test_arena(NULL);
    int **m = counted_matrix(arena, 4, 3), *flat = m[0], *outside[] = {m[1] + 1, m[3] + 1};
    um_rows spaced = UM_FLAT_ROWS(flat + 1, 4, 2);
    spaced.stride = 3;
    for (int side = 0; side < 2; side++) {
        require_tensor(UM_ROWS(m, 4, 3), flat, 4, 3, 3);
        require_tensor(UM_ROWS(m + 1, 3, 2), flat + 3, 3, 2, 3);
        require_tensor(UM_ROWS(m + 3, 1, 2), flat + 9, 1, 2, 2);
        require_tensor(UM_ROWS(outside, 2, 2), flat + 4, 2, 2, 6);
        require_tensor(UM_FLAT_ROWS(flat, 2, 6), flat, 2, 6, 6);
        require_tensor(spaced, flat + 1, 4, 2, 3);
        require_tensor(UM_ROWS(m, 0, 3), NULL, 0, 3, 3);
        require_tensor(UM_ROWS(m, 4, 0), NULL, 4, 0, 0);
        REQUIRE_OK(um_to_device(arena, NULL));
    }
}

static void the_label_follows_the_side(void) {
    um_arena *arena = test_arena(NULL);
    um_stream stream = stream_create(arena), consumer = stream_create(arena);
    int **m = counted_matrix(arena, 500, 500), *flat = m[0], last = 0;
    tensor *t = um_dlpack_export(UM_ROWS(m, 500, 500), NULL, NULL);
    REQUIRE(t && t->dl_tensor.device.device_type == kDLCPU && t->dl_tensor.device.device_id == 0);
    t->deleter(t);

    REQUIRE_OK(um_to_device(arena, stream));
    device_set(arena, flat, 1, 500 * 500 * sizeof(int), stream);
    t = um_dlpack_export(UM_FLAT_ROWS(flat, 500, 500), NULL, stream);
    int gpu = um_arena_device(arena);
    REQUIRE(t && t->dl_tensor.device.device_type == (gpu < 0 ? kDLCPU : kDLCUDA));
    REQUIRE(t->dl_tensor.device.device_id == (gpu < 0 ? 0 : gpu));
    device_read(arena, &last, flat + 500 * 500 - 1, sizeof last, consumer);
    REQUIRE(last == 0x01010101);
    device_set(arena, flat, 2, sizeof(int), consumer);
    t->deleter(t);
    REQUIRE_OK(um_to_host(arena, stream)); /* it must wait for the consumer's stream too */
    REQUIRE(flat[0] == 0x02020202);
    stream_destroy(stream);
    stream_destroy(consumer);
}

static void a_view_stays_as_read_only_as_its_source(void) {
    um_arena *arena = test_arena(NULL);
    int *values = counted(um_calloc(arena, 4, sizeof(int)), 4);
    tensor source = int_tensor(values, 2, (int64_t[]){2, 2}, NULL);
    um_rows rows;
    column c;
    REQUIRE(um_dlpack_view(&source, NULL, &rows) == UM_OK && !rows.read_only);
    source.flags = DLPACK_FLAG_BITMASK_READ_ONLY;
    REQUIRE(um_dlpack_import(arena, &source, NULL, &rows, NULL) && !rows.read_only);
    REQUIRE(um_dlpack_view(&source, NULL, &rows) == UM_OK && rows.read_only);
    tensor *t = um_dlpack_export(rows, NULL, NULL);
    REQUIRE(t && t->flags == DLPACK_FLAG_BITMASK_READ_ONLY);
    t->deleter(t);
    make_numbers(&c, values, 4);
    REQUIRE(view_column(&c, &rows) == UM_OK && rows.read_only);
    REQUIRE(import_column(arena, &c, &rows) && !rows.read_only);
}

static void an_input_arena_lends_for_reading_only(void) {
    um_arena *arena = ARENA(.direction = UM_DIRECTION_INPUT);
    um_rows rows = UM_ROWS(counted_matrix(arena, 2, 2), 2, 2);
    REQUIRE_OK(um_to_device(arena, NULL));
    tensor *t = um_dlpack_export(rows, NULL, NULL);
    REQUIRE(t && t->flags == DLPACK_FLAG_BITMASK_READ_ONLY);
    REQUIRE_NULL(um_dlpack_legacy(t), UM_ERROR_ARGUMENT, "read-only");
    t->flags = 0;
    DLManagedTensor *old = um_dlpack_legacy(t);
    REQUIRE(old && old->dl_tensor.data == t->dl_tensor.data && old->dl_tensor.shape[1] == 2);
    REQUIRE_FAILS(um_to_host(arena, NULL), UM_ERROR_ARGUMENT, "exported");
    old->deleter(old);
    REQUIRE_OK(um_to_host(arena, NULL));
    REQUIRE_NULL(um_dlpack_legacy(NULL), UM_ERROR_ARGUMENT, "NULL");
}

#define REFUSED(rows, type, status, words)                                                         \
    REQUIRE_NULL(um_dlpack_export(rows, type, NULL), status, words)

static void rows_that_make_no_tensor_are_refused(void) {
    um_arena *arena = test_arena(NULL);
    int **m = counted_matrix(arena, 3, 4), ordinary[4] = {0}, *freed = um_malloc(arena, 100);
    int *swapped[] = {m[1], m[0]}, *uneven[] = {m[0], m[1], m[2] + 1}, *same[] = {m[0], m[0]};
    int *alone[] = {um_malloc(arena, 20000), um_malloc(arena, 20000)};
    um_rows ragged = counted_ragged(arena);
    REQUIRE_OK(um_free(arena, freed));
    REFUSED(UM_ROWS(swapped, 2, 4), NULL, UM_ERROR_ARGUMENT, "um_import");
    REFUSED(UM_ROWS(same, 2, 4), NULL, UM_ERROR_ARGUMENT, "at row 1");
    REFUSED(UM_ROWS(uneven, 3, 2), NULL, UM_ERROR_ARGUMENT, "at row 2");
    REQUIRE(!um_dlpack_export(UM_ROWS(alone, 2, 4), NULL, NULL) && strstr(um_error(), "um_import"));
    REFUSED(ragged, NULL, UM_ERROR_ARGUMENT, "um_arrow_export");
    REFUSED(UM_FLAT_ROWS(ordinary, 2, 2), NULL, UM_ERROR_POINTER, "in no arena");
    REFUSED(UM_FLAT_ROWS(freed, 2, 2), NULL, UM_ERROR_POINTER, "freed");
    REFUSED(UM_FLAT_ROWS(m[0], 13, 1), NULL, UM_ERROR_POINTER, "52 bytes");
    REFUSED(UM_ROWS(m, 4, 4), NULL, UM_ERROR_POINTER, "the row table takes 32 bytes");
    REFUSED(UM_ROWS((int **)NULL, 4, 4), NULL, UM_ERROR_ARGUMENT, "NULL");
    REFUSED(UM_ROWS(m, -1, 4), NULL, UM_ERROR_ARGUMENT, "negative");
    REQUIRE_OK(um_to_device(arena, NULL)); /* so no refusal has left a loan behind */
}

static void a_type_must_suit_the_view(void) {
    um_arena *arena = test_arena(NULL);
    uint16_t *halves = um_calloc(arena, 4, sizeof *halves);
    um_rows ints = UM_ROWS(counted_matrix(arena, 2, 2), 2, 2), other = UM_FLAT_ROWS(halves, 2, 2);
    REFUSED(other, NULL, UM_ERROR_ARGUMENT, "name their type");
    REFUSED(other, "half", UM_ERROR_ARGUMENT, "\"half\" is not a type");
    REFUSED(other, "uint8", UM_ERROR_ARGUMENT, "have 2 bytes");
    REFUSED(ints, "float32", UM_ERROR_ARGUMENT, "hold int32, not float32");
    REFUSED(UM_FLAT_ROWS((char *)halves, 2, 2), "utf8", UM_ERROR_ARGUMENT, "no strings");
    tensor *t = um_dlpack_export(other, "bfloat16", NULL);
    REQUIRE(t && t->dl_tensor.dtype.code == kDLBfloat && t->dl_tensor.dtype.bits == 16);
    REQUIRE_FAILS(um_dlpack_view(t, "float16", &other), UM_ERROR_ARGUMENT, "holds bfloat16");
    REQUIRE_OK(um_dlpack_view(t, "bfloat16", &other));
    t->deleter(t);
}

static void require_rows(um_arena *arena, tensor t, bool has_view, const char *text) {
    um_rows view, copy;
    um_status status = um_dlpack_view(&t, "int32", &view);
    REQUIRE(has_view ? status == UM_OK && rows_are(view, text)
                     : test_failed_with(status, "um_dlpack_import"));
    void *table = um_dlpack_import(arena, &t, "int32", &copy, NULL);
    REQUIRE(table && copy.table == table && rows_are(copy, text));
    REQUIRE_OK(um_free(arena, table));
}

#define OF(...) ((int64_t[]){__VA_ARGS__})

static void any_strides_are_imported(void) {
    um_arena *arena = test_arena(NULL);
    int storage[12], *v = counted(storage, 12);
    require_rows(arena, int_tensor(v + 7, 0, NULL, NULL), true, "7");
    require_rows(arena, int_tensor(v, 1, OF(3), NULL), true, "0 1 2");
    require_rows(arena, int_tensor(v, 2, OF(2, 2), OF(5, 1)), true, "0 1|5 6");
    require_rows(arena, int_tensor(v, 2, OF(2, 1), OF(3, INT64_MIN)), true, "0|3");
    require_rows(arena, int_tensor(v, 3, OF(2, 2, 2), NULL), true, "0 1|2 3|4 5|6 7");
    require_rows(arena, int_tensor(v, 4, OF(2, 1, 2, 1), OF(6, 99, 3, 1)), true, "0|3|6|9");
    require_rows(arena, int_tensor(NULL, 2, OF(3, 0), OF(7, 7)), true, "||");
    require_rows(arena, int_tensor(NULL, 3, OF(2, 0, 3), NULL), true, "");
    require_rows(arena, int_tensor(v, 2, OF(3, 2), OF(1, 3)), false, "0 3|1 4|2 5");
    require_rows(arena, int_tensor(v + 5, 2, OF(2, 3), OF(-3, -1)), false, "5 4 3|2 1 0");
    require_rows(arena, int_tensor(v, 2, OF(2, 2), OF(0, 1)), false, "0 1|0 1");
    require_rows(arena, int_tensor(v, 3, OF(2, 2, 2), OF(8, 2, 1)), false, "0 1|2 3|8 9|10 11");
    require_rows(arena, int_tensor(v, 4, OF(2, 2, 2, 1), OF(7, 2, 1, 1)), false,
                 "0|1|2|3|7|8|9|10");
    require_rows(arena, int_tensor(v + 3, 3, OF(2, 2, 1), OF(-2, -1, 1)), false, "3|2|1|0");
    require_rows(arena, int_tensor(v, 3, OF(2, 2, 2), OF(0, 0, 1)), false, "0 1|0 1|0 1|0 1");
    tensor shifted = int_tensor(v, 1, OF(2), NULL);
    shifted.dl_tensor.byte_offset = 8;
    require_rows(arena, shifted, true, "2 3");
    REQUIRE(stats_of(arena).allocations == 0);
}

static void an_export_is_imported_from_the_device(void) {
    um_arena *source = test_arena(NULL), *arena = test_arena(NULL);
    um_rows rows = UM_ROWS(counted_matrix(source, 2, 3), 2, 2);
    REQUIRE_OK(um_to_device(source, NULL));
    tensor *t = um_dlpack_export(rows, NULL, NULL);
    REQUIRE(um_dlpack_import(arena, t, NULL, &rows, NULL) && rows_are(rows, "0 1|3 4"));
    REQUIRE_NULL(um_dlpack_import(source, t, NULL, NULL, NULL), UM_ERROR_ON_DEVICE, "um_to_host");
    t->deleter(t);
}

#define SPOILED(change, status, words)                                                             \
    do {                                                                                           \
        tensor t = int_tensor(v, 2, OF(2, 2), OF(2, 1));                                           \
        change;                                                                                    \
        REQUIRE_FAILS(um_dlpack_view(&t, NULL, &rows), status, words);                             \
        REQUIRE_NULL(um_dlpack_import(arena, &t, NULL, &rows, NULL), status, words);               \
    } while (0)

static void bad_tensors_are_refused(void) {
    um_arena *arena = test_arena(NULL);
    int v[4] = {0};
    um_rows rows = {0};
    SPOILED(t.version.major = 2, UM_ERROR_UNAVAILABLE, "version is 2");
    SPOILED(t.dl_tensor.ndim = -1, UM_ERROR_ARGUMENT, "dimensions");
    SPOILED(t.dl_tensor.shape = NULL, UM_ERROR_ARGUMENT, "no shape");
    SPOILED(t.dl_tensor.shape[0] = -2, UM_ERROR_ARGUMENT, "negative");
    SPOILED(t.dl_tensor.shape[0] = INT64_MAX, UM_ERROR_ARGUMENT, "overflows");
    SPOILED(t.dl_tensor.strides[0] = INT64_MAX, UM_ERROR_ARGUMENT, "overflows");
    SPOILED(t.dl_tensor.data = NULL, UM_ERROR_ARGUMENT, "data is NULL");
    SPOILED(t.dl_tensor.dtype.lanes = 4, UM_ERROR_UNAVAILABLE, "4 lanes");
    SPOILED(t.dl_tensor.dtype.bits = 4, UM_ERROR_UNAVAILABLE, "4 bits");
    SPOILED(t.dl_tensor.device.device_type = kDLROCM, UM_ERROR_UNAVAILABLE, "type 10");
    SPOILED((t.dl_tensor.device = (DLDevice){kDLCUDA, 99}), UM_ERROR_UNAVAILABLE, "device 99");
    REQUIRE_FAILS(um_dlpack_view(NULL, NULL, &rows), UM_ERROR_ARGUMENT, "tensor is NULL");
    REQUIRE(!rows.table && stats_of(arena).allocations == 0);
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {TEST(even_views_are_lent_from_either_side),
                                 TEST(the_label_follows_the_side),
                                 TEST(an_input_arena_lends_for_reading_only),
                                 TEST(a_view_stays_as_read_only_as_its_source),
                                 TEST(rows_that_make_no_tensor_are_refused),
                                 TEST(a_type_must_suit_the_view),
                                 TEST(any_strides_are_imported),
                                 TEST(an_export_is_imported_from_the_device),
                                 TEST(bad_tensors_are_refused)};
    return checked_exit(test_every_kind(argc, argv, tests, COUNT_OF(tests)));
}
