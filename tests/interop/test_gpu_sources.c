/* Tensors, arrays and lengths in memory from cudaMalloc, on the last GPU that there is. */
#include "support.h"

typedef struct buffers {
    int32_t offsets[4];
    int values[8];
    char text[8];
    unsigned char validity[8];
} buffers;

static const buffers contents = {{0, 2, 2, 5}, {0, 1, 2, 3, 4, 5, 6, 7}, "abcde", {0x05}};

typedef struct producer {
    int gpu, previous;
    buffers *memory;
    cudaStream_t stream;
    cudaEvent_t filled;
} producer;

/* The copy is left pending, so a reader that does not wait for it sees other bytes. */
static producer produce(void) {
    producer p = {0};
    REQUIRE(cudaGetDevice(&p.previous) == cudaSuccess && cudaGetDeviceCount(&p.gpu) == cudaSuccess);
    REQUIRE(cudaSetDevice(--p.gpu) == cudaSuccess);
    REQUIRE(cudaMalloc((void **)&p.memory, sizeof contents) == cudaSuccess);
    REQUIRE(cudaStreamCreateWithFlags(&p.stream, cudaStreamNonBlocking) == cudaSuccess);
    REQUIRE(cudaEventCreateWithFlags(&p.filled, cudaEventDisableTiming) == cudaSuccess);
    REQUIRE(cudaMemcpyAsync(p.memory, &contents, sizeof contents, cudaMemcpyDefault, p.stream) ==
            cudaSuccess);
    REQUIRE(cudaEventRecord(p.filled, p.stream) == cudaSuccess);
    REQUIRE(cudaSetDevice(p.previous) == cudaSuccess);
    return p;
}

static void finish(const producer *p) {
    int current = -1;
    REQUIRE(cudaGetDevice(&current) == cudaSuccess && current == p->previous);
    REQUIRE(cudaEventDestroy(p->filled) == cudaSuccess && cudaFree(p->memory) == cudaSuccess);
    stream_destroy(p->stream);
}

static void put_on_gpu(column *c, producer *p) {
    c->array.device_type = ARROW_DEVICE_CUDA;
    c->array.device_id = p->gpu;
    c->array.sync_event = &p->filled;
}

static void a_tensor_is_read_after_its_stream(void) {
    um_arena *arena = test_arena(NULL);
    producer p = produce();
    um_rows rows;
    tensor t = int_tensor(p.memory->values, 2, (int64_t[]){2, 3}, NULL);
    t.dl_tensor.device = (DLDevice){kDLCUDA, p.gpu};
    REQUIRE(um_dlpack_view(&t, "int32", &rows) == UM_OK && rows.table == p.memory->values);
    t.dl_tensor.strides = (int64_t[]){1, 2};
    REQUIRE(um_dlpack_import(arena, &t, "int32", &rows, p.stream) && rows_are(rows, "0 2 4|1 3 5"));
    finish(&p);
}

/* Stands for a kernel on a GPU that can write system memory. It is left pending. */
static void count_up(void *values) {
    counted(values, 4);
}

static void count_up_later(int values[4], cudaStream_t stream) {
#ifdef TEST_ON_DOUBLE
    REQUIRE(cuda_double_launch(count_up, values, stream) == cudaSuccess);
#else
    REQUIRE(cudaLaunchHostFunc(stream, count_up, values) == cudaSuccess);
#endif
}

static void system_memory_is_read_after_its_stream(void) {
    um_arena *arena = test_arena(NULL);
    um_stream stream = stream_create(arena);
    int values[4] = {0}, offsets[4] = {0};
    um_rows rows;
    column c;
    tensor t = int_tensor(values, 2, (int64_t[]){2, 2}, NULL);
    t.dl_tensor.device = (DLDevice){kDLCUDA, um_arena_device(arena)};
    count_up_later(values, stream);
    REQUIRE(um_dlpack_import(arena, &t, "int32", &rows, stream) && rows_are(rows, "0 1|2 3"));

    rows = UM_OFFSET_ROWS((int *)um_calloc(arena, 3, sizeof(int)), 3, offsets);
    REQUIRE_OK(um_to_device(arena, stream));
    count_up_later(offsets, stream);
    REQUIRE_OK(um_arrow_export(rows, NULL, &c.schema, &c.array, stream));
    REQUIRE(c.array.array.children[0]->length == 3);
    release_column(&c);
    REQUIRE_OK(um_to_host(arena, stream));
    stream_destroy(stream);
}

static void an_array_is_read_after_its_event(void) {
    um_arena *arena = test_arena(NULL);
    producer p = produce();
    um_rows rows;
    column c;
    make_list(&c, "+l", 3, p.memory->offsets, p.memory->values, 8);
    put_on_gpu(&c, &p);
    REQUIRE(import_column(arena, &c, &rows) && rows_are(rows, "0 1||2 3 4"));
    REQUIRE(view_column(&c, &rows) == UM_OK && rows.table == p.memory->values);
    c.array.array.null_count = -1;
    c.buffers[0] = p.memory->validity;
    REQUIRE_FAILS(view_column(&c, &rows), UM_ERROR_ARGUMENT, "row 1 is null");

    make_text(&c, "u", 3, p.memory->offsets, p.memory->text);
    put_on_gpu(&c, &p);
    c.array.array.null_count = 1;
    c.buffers[0] = p.memory->validity;
    char **words = import_strings(arena, &c);
    REQUIRE(words && !strcmp(words[0], "ab") && !words[1] && !strcmp(words[2], "cde"));
    finish(&p);
}

static void only_an_arenas_values_are_lent(void) {
    um_arena *arena = test_arena(NULL);
    int *values = counted(um_calloc(arena, 5, sizeof(int)), 5);
    producer p = produce();
    um_rows rows;
    column c;
    REQUIRE(cudaStreamSynchronize(p.stream) == cudaSuccess);
    REQUIRE_OK(export_column(UM_OFFSET_ROWS(values, 3, p.memory->offsets), NULL, &c));
    REQUIRE(view_column(&c, &rows) == UM_OK && rows_are(rows, "0 1||2 3 4"));
    release_column(&c);
    REQUIRE_NULL(um_dlpack_export(UM_FLAT_ROWS(p.memory->values, 2, 2), NULL, NULL),
                 UM_ERROR_POINTER, "in no arena");
    finish(&p);
}

/* To the host it looks like `values - 1`: bytes that it cannot read, just before a slab. Only the
 * double can be told where to put an allocation, and only the mirror's slabs are reservations. */
#ifdef TEST_ON_DOUBLE
static void a_tensor_may_end_where_a_slab_begins(void) {
    um_arena *arena = test_arena(&(um_arena_options){.memory = UM_MEMORY_MIRRORED});
    int *slab = um_malloc(arena, sizeof *slab), *last = slab - 4;
    void *page = cuda_double_allocate_before(slab);
    REQUIRE(cudaMemcpyAsync(last, contents.values, 4 * sizeof *last, cudaMemcpyDefault, NULL) ==
            cudaSuccess);
    um_rows rows;
    tensor t = int_tensor(last, 2, (int64_t[]){2, 2}, NULL);
    REQUIRE_NULL(um_dlpack_import(arena, &t, "int32", &rows, NULL), UM_ERROR_POINTER, "before");
    t.dl_tensor.device = (DLDevice){kDLCUDA, um_arena_device(arena)};
    REQUIRE(um_dlpack_import(arena, &t, "int32", &rows, NULL) && rows_are(rows, "0 1|2 3"));
    REQUIRE(cudaFree(page) == cudaSuccess);
}
#endif

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {
#ifdef TEST_ON_DOUBLE
        TEST(a_tensor_may_end_where_a_slab_begins),
#endif
        TEST(a_tensor_is_read_after_its_stream), TEST(system_memory_is_read_after_its_stream),
        TEST(an_array_is_read_after_its_event), TEST(only_an_arenas_values_are_lent)};
    return checked_exit(test_gpu_kinds(argc, argv, tests, COUNT_OF(tests)));
}
