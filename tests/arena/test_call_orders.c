/* Random sequences of the calls that a loop makes, against a plain copy of what the arena should
 * hold. They meet each call in each stage of a move, on one stream and on several. */
#include "arenas.h"

enum { BLOCKS = 6, STREAMS = 3, STEPS = 600, PART_BITS = 14 };

typedef struct model {
    um_arena *arena;
    char *host_ends[2]; /* for copies: ordinary memory, and a block of another arena */
    um_direction direction;
    um_stream streams[STREAMS];
    um_stream stream; /* the one in use */
    bool on_device;
    char *blocks[BLOCKS], *expected[BLOCKS];
    size_t sizes[BLOCKS];
} model;

/* Some bytes of one block. */
typedef struct part {
    char *start, *expected;
    size_t bytes;
} part;

static part any_part(const model *m) {
    size_t block = test_below(BLOCKS), offset = test_below(m->sizes[block]);
    return (part){m->blocks[block] + offset, m->expected[block] + offset,
                  1 + random_size(PART_BITS) % (m->sizes[block] - offset)};
}

static void replace_block(model *m, size_t i) {
    REQUIRE_OK(um_free(m->arena, m->blocks[i]));
    free(m->expected[i]);
    m->sizes[i] = 1 + random_size(22);
    m->blocks[i] = filled_block(m->arena, m->sizes[i], i);
    REQUIRE((m->expected[i] = malloc(m->sizes[i])));
    fill(m->expected[i], m->sizes[i], i);
}

static void send(model *m) {
    REQUIRE_OK(um_to_device(m->arena, m->stream));
    for (size_t i = 0; !m->on_device && m->direction == UM_DIRECTION_OUTPUT && i < BLOCKS; i++)
        memset(m->expected[i], 0, m->sizes[i]);
    m->on_device = true;
}

static void bring_back(model *m) {
    REQUIRE_OK(um_to_host(m->arena, m->streams[test_below(STREAMS)]));
    m->on_device = false;
    for (size_t i = 0; i < BLOCKS; i++)
        REQUIRE(memcmp(m->blocks[i], m->expected[i], m->sizes[i]) == 0);
    replace_block(m, test_below(BLOCKS));
}

static void start_back(model *m) {
    REQUIRE_OK(um_start_to_host(m->arena, m->stream));
}

static void run_kernel(model *m) {
    send(m);
    if (m->direction == UM_DIRECTION_INPUT)
        return;
    part p = any_part(m);
    int value = (int)test_below(256);
    device_set(m->arena, p.start, value, p.bytes, m->stream);
    memset(p.expected, value, p.bytes);
}

static void read_part(model *m) {
    part p = any_part(m);
    char *seen = m->host_ends[test_below(2)];
    REQUIRE_OK(um_read(m->arena, seen, p.start, p.bytes, m->stream));
    REQUIRE(memcmp(seen, p.expected, p.bytes) == 0);
}

static void write_part(model *m) {
    part p = any_part(m);
    char *source = m->host_ends[test_below(2)];
    if (m->direction == UM_DIRECTION_OUTPUT && !m->on_device) {
        REQUIRE_FAILS(um_write(m->arena, p.start, source, p.bytes, m->stream), UM_ERROR_ARGUMENT,
                      "output-only");
        return;
    }
    fill(source, p.bytes, test_below(100));
    memcpy(p.expected, source, p.bytes);
    REQUIRE_OK(um_write(m->arena, p.start, source, p.bytes, m->stream));
    memset(source, 0, p.bytes);
}

static void check(model *m) {
    part p = any_part(m);
    REQUIRE_OK(um_check(p.start, p.bytes, 1, NULL, NULL));
}

static void trim(model *m) {
    REQUIRE(um_arena_trim(m->arena) == UM_OK && umi_arena_verify(m->arena) == UM_OK);
}

/* Work on two streams has no order, so the first is waited for. */
static void change_stream(model *m) {
    REQUIRE_OK(um_read(m->arena, NULL, NULL, 0, m->stream));
    m->stream = m->streams[test_below(STREAMS)];
}

static void reset(model *m) {
    REQUIRE_OK(um_arena_reset(m->arena));
    m->on_device = false;
    for (size_t i = 0; i < BLOCKS; i++) {
        m->blocks[i] = NULL;
        replace_block(m, i);
    }
}

static void wander(um_direction direction) {
    static void (*const steps[])(model *) = {
        send,      bring_back, start_back, start_back, run_kernel, run_kernel,   read_part,
        read_part, write_part, write_part, check,      trim,       change_stream};
    static char ordinary[1 << PART_BITS];
    model m = {.arena = ARENA(.direction = direction),
               .host_ends = {ordinary, filled_block(test_arena(NULL), sizeof ordinary, 0)},
               .direction = direction};
    for (size_t i = 1; i < STREAMS; i++)
        m.streams[i] = stream_create(m.arena);
    for (size_t step = 0; step < STEPS; step++) {
        (step % 100 ? steps[test_below(COUNT_OF(steps))] : reset)(&m);
        REQUIRE(stats_of(m.arena).on_device == m.on_device);
    }
    bring_back(&m);
    for (size_t i = 0; i < BLOCKS; i++)
        free(m.expected[i]);
    for (size_t i = 1; i < STREAMS; i++)
        stream_destroy(m.streams[i]);
}

static void no_order_of_calls_loses_data(void) {
    for (um_direction direction = 0; direction <= UM_DIRECTION_CHANGES; direction++)
        wander(direction);
}

int main(int argc, char **argv) {
    const CU_TestInfo tests[] = {TEST(no_order_of_calls_loses_data)};
    return checked_exit(test_every_kind(argc, argv, tests, COUNT_OF(tests)));
}
