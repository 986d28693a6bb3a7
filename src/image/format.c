/* The bytes of an image: checksums, the header, and the table of pointers. */
#include "image.h"

#include <assert.h>
#include <errno.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>
#include <xxhash.h>

/* Where xxHash has this header, it makes each call pick the CPU's widest vectors. With those that
 * every x86 has, hashing takes half as long as reading. */
#if defined(__x86_64__) && __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h>
#endif

#define FAIL_DAMAGED(what)                                                                         \
    UMI_FAIL(UM_ERROR_FILE, "is damaged: " what "; get a good copy, or save it again")

/* ---- Checksums ----
 *
 * A part is cut into chunks, and its checksum is the sum of their hashes. So threads can take the
 * chunks in any order, and each is hashed while the cache still has it from being read. */

enum {
    CHUNK = 256 << 10, /* fixed by the format */
    ENDED_EARLY = -1   /* in place of an errno */
};

_Static_assert(UMI_HUGE_PAGE % CHUNK == 0, "a thread's share must be whole chunks");

typedef struct part {
    const umi_image_source *source; /* NULL if the bytes are in place already */
    size_t offset;
    char *bytes;
    _Atomic uint64_t checksum;
    atomic_int error;
} part;

static int read_chunk(const umi_image_source *source, size_t offset, char *to, size_t bytes) {
    if (source->buffer) {
        memcpy(to, source->buffer + offset, bytes);
        return 0;
    }
    for (size_t done = 0; done < bytes;) {
        ssize_t got = pread(source->file, to + done, bytes - done, (off_t)(offset + done));
        if (got == 0 || (got < 0 && errno != EINTR))
            return got ? errno : ENDED_EARLY;
        done += got > 0 ? (size_t)got : 0;
    }
    return 0;
}

/* The seed ties a chunk to its place, so that two which were swapped give another sum. */
static void take_chunks(void *job, size_t begin, size_t end) {
    part *self = job;
    for (size_t at = begin; at < end && !self->error; at += CHUNK) {
        size_t bytes = umi_min(CHUNK, end - at), offset = self->offset + at;
        int error = self->source ? read_chunk(self->source, offset, self->bytes + at, bytes) : 0;
        if (error)
            self->error = error;
        else
            self->checksum += XXH3_64bits_withSeed(self->bytes + at, bytes, offset);
    }
}

/* Copies a part that lies within the source, unless that is NULL, and adds its checksum to
 * *checksum. `offset` counts from the start of the image. */
static um_status read_part(const umi_image_source *source, size_t offset, size_t bytes, void *to,
                           uint64_t *checksum) {
    part self = {.source = source, .offset = offset, .bytes = to};
    umi_parallel(umi_threads_for(bytes), bytes, UMI_HUGE_PAGE, take_chunks, &self);
    if (self.error == ENDED_EARLY)
        return UMI_FAIL(UM_ERROR_FILE, "was truncated while it was read; load it again");
    if (self.error)
        return UMI_FAIL(UM_ERROR_FILE, "cannot be read: %s", strerror(self.error));
    *checksum += self.checksum;
    return UM_OK;
}

/* The body is the data and the table, and its checksum is the sum of theirs. */
static um_status read_body(const umi_image_source *source, const umi_image_header *header,
                           char *data, unsigned char *table, uint64_t *checksum) {
    UMI_TRY(read_part(source, sizeof *header, header->data_bytes, data, checksum));
    return read_part(source, sizeof *header + header->data_bytes, header->table_bytes, table,
                     checksum);
}

/* ---- The header ----
 *
 * It has a checksum of its own, so that a damaged size is not taken for a truncated file. */

/* As in PNG, the bytes around the name are those that a transfer as text would change. */
static const char signature[8] = {'\x89', 'U', 'M', 'N', '\r', '\n', '\x1a', '\n'};
enum { NAME_END = 4 };

static uint64_t header_checksum(const umi_image_header *header) {
    return XXH3_64bits(header, offsetof(umi_image_header, header_checksum)); /* one chunk, at 0 */
}

static um_status check_signature(const umi_image_header *header, size_t bytes) {
    if (bytes == 0)
        return UMI_FAIL(UM_ERROR_FILE, "is empty; give what um_save or um_pack made");
    if (memcmp(header->signature, signature, umi_min(bytes, NAME_END)) != 0)
        return UMI_FAIL(UM_ERROR_FILE, "is not an umnest image; give what um_save or um_pack made, "
                                       "and expand it first if it was compressed or encoded");
    if (memcmp(header->signature, signature, umi_min(bytes, sizeof signature)) != 0)
        return FAIL_DAMAGED("its signature has changed, as when line ends are converted");
    return UM_OK;
}

static bool is_consistent(const umi_image_header *h) {
    static const umi_fingerprint none;
    if (h->version == 0 || h->unused ||
        (h->version == 1 && memcmp(&h->fingerprint, &none, sizeof none) != 0) ||
        __builtin_popcount(h->alignment) != 1 || h->alignment < sizeof(void *) ||
        h->alignment > UMI_IMAGE_MOST_ALIGNMENT || h->data_bytes > UMI_MAX_BYTES ||
        h->table_bytes > h->data_bytes || h->margin > UMI_MAX_BYTES || h->root_size == 0)
        return false;
    if (h->root_count == 0)
        return h->data_bytes == 0 && h->root_offset == 0;
    return h->root_offset <= h->data_bytes &&
           h->root_count <= (h->data_bytes - h->root_offset) / h->root_size &&
           h->root_offset % umi_root_alignment(h->root_size) == 0;
}

um_status umi_image_read_header(const umi_image_source *source, umi_image_header *header) {
    uint64_t unused = 0;
    *header = (umi_image_header){0};
    UMI_TRY(read_part(source, 0, umi_min(source->bytes, sizeof *header), header, &unused));
    UMI_TRY(check_signature(header, source->bytes));
    /* Nothing after the version need be laid out alike in a later one. */
    if (header->version > UMI_IMAGE_VERSION)
        return UMI_FAIL(UM_ERROR_FILE,
                        "has format version %" PRIu32
                        ", which is newer than the %d that umnest %s reads; update the library",
                        header->version, UMI_IMAGE_VERSION, um_version());
    if (source->bytes < sizeof *header)
        return UMI_FAIL(UM_ERROR_FILE,
                        "is truncated: its %zu bytes end within the header; get the whole of it",
                        source->bytes);
    if (header->header_checksum != header_checksum(header))
        return FAIL_DAMAGED("its header does not match its checksum");
    if (!is_consistent(header))
        return FAIL_DAMAGED("its header contradicts itself");
    const size_t wanted = sizeof *header + header->data_bytes + header->table_bytes;
    if (source->bytes == wanted)
        return UM_OK;
    return UMI_FAIL(UM_ERROR_FILE,
                    source->bytes < wanted
                        ? "is truncated: it has %zu of its %zu bytes; get the whole of it"
                        : "is too long: it has %zu bytes, but its image ends after %zu; give the "
                          "image alone",
                    source->bytes, wanted);
}

/* ---- The table of pointers ----
 *
 * For each pointer, from the first to the last, it has the gap since the end of the one before as
 * a varint: seven bits to a byte, low bits first, with the high bit set if more follow. So most
 * pointers cost one byte, they may lie at any byte, and no table can make two overlap. */

enum { DIGIT_BITS = 7, MORE = 1 << DIGIT_BITS, MOST_DIGITS = 7, WORD_BITS = 64 };

/* A save finds their order with a map: a bit for each byte of the data, set where a pointer that is
 * not NULL starts. */
static size_t words_for(const umi_layout *layout) {
    return (layout->graph.fields.count ? layout->bytes / WORD_BITS : 0) + 1;
}

static bool is_marked(const uint64_t *map, size_t offset) {
    return map[offset / WORD_BITS] >> offset % WORD_BITS & 1;
}

/* Shapes that disagree about a member, as two might about a union, would make an image that they
 * could not load. Only a misaligned pointer can straddle another, and one that is left out may not
 * even coincide with one. */
static bool has_conflict(const umi_layout *layout, const uint64_t *map, size_t field) {
    const size_t offset = umi_field_offset(layout, field), size = sizeof(void *);
    const bool is_left_out = umi_is_left_out(layout, field);
    if (is_left_out || offset % size)
        for (size_t at = offset - umi_min(offset, size - 1); at < offset + size; at++)
            if (is_marked(map, at) && (is_left_out || at != offset))
                return true;
    return false;
}

static um_status map_pointers(const umi_layout *layout, uint64_t *map) {
    const umi_graph *graph = &layout->graph;
    for (size_t i = 1; i < graph->targets.count; i++) {
        size_t offset = umi_field_offset(layout, graph->targets.items[i].field);
        map[offset / WORD_BITS] |= UINT64_C(1) << offset % WORD_BITS;
    }
    for (size_t field = 0; field < graph->fields.count; field++)
        if (has_conflict(layout, map, field))
            return umi_fail_at(graph, field, UM_ERROR_POINTER,
                               "shares its bytes with a pointer that is named in another way; "
                               "name each member once");
    return UM_OK;
}

/* Returns the table's size: at most a byte for each pointer, and one for each MORE bytes of gap. */
static size_t write_table(const uint64_t *map, size_t words, unsigned char *table) {
    size_t bytes = 0, end = 0;
    for (size_t i = 0; i < words; i++)
        for (uint64_t word = map[i]; word; word &= word - 1) {
            size_t offset = i * WORD_BITS + (size_t)__builtin_ctzll(word), gap = offset - end;
            for (; gap >= MORE; gap /= MORE)
                table[bytes++] = (unsigned char)(gap % MORE | MORE);
            table[bytes++] = (unsigned char)gap;
            end = offset + sizeof(void *);
        }
    return bytes;
}

static inline bool read_gap(const unsigned char **next, const unsigned char *end, size_t *gap) {
    *gap = 0;
    for (unsigned digit = 0; digit < MOST_DIGITS && *next < end; digit++) {
        size_t byte = *(*next)++;
        *gap |= byte % MORE << digit * DIGIT_BITS;
        if (byte < MORE)
            return true;
    }
    return false;
}

/* Tests each offset that the table lists, and makes it an address. */
static um_status apply_table(const umi_image_header *header, const unsigned char *table,
                             char *data) {
    const size_t bytes = header->data_bytes, margin = header->margin;
    const unsigned char *end = table + header->table_bytes;
    for (size_t at = 0, gap = 0; table < end; at += gap + sizeof(void *)) {
        if (!read_gap(&table, end, &gap) || gap + sizeof(void *) > bytes - at)
            return FAIL_DAMAGED("its table lists a pointer outside its data");
        uintptr_t offset = umi_load_pointer(data + at + gap);
        if (offset + margin > bytes + 2 * margin) /* a negative offset wraps round to a small one */
            return FAIL_DAMAGED("it has an offset that leads outside its data");
        umi_store_pointer(data + at + gap, (uintptr_t)data + offset);
    }
    return UM_OK;
}

/* ---- Whole images ---- */

um_status umi_image_read_data(const umi_image_source *source, const umi_image_header *header,
                              char *data) {
    uint64_t checksum = 0;
    unsigned char *table = umi_buffer_create(header->table_bytes);
    um_status status = table ? read_body(source, header, data, table, &checksum) : UM_ERROR_MEMORY;
    if (status == UM_OK)
        status = checksum == header->body_checksum
                     ? apply_table(header, table, data)
                     : FAIL_DAMAGED("its contents do not match their checksum");
    umi_buffer_free(table, header->table_bytes);
    return status;
}

static um_status assemble(const umi_layout *layout, const uint64_t *map, umi_image_header *header,
                          void **image, size_t *bytes) {
    const size_t pointers = layout->graph.targets.count - 1,
                 table_at = sizeof *header + layout->bytes;
    const size_t most = table_at + (pointers ? pointers + layout->bytes / MORE : 0);
    char *buffer = malloc(most);
    if (!buffer)
        return UMI_FAIL(UM_ERROR_MEMORY,
                        "the host has no memory for an image of %zu bytes; free some, or check the "
                        "shape's counts",
                        most);
    unsigned char *table = (unsigned char *)buffer + table_at;
    umi_fill(layout, buffer + sizeof *header, 0);
    header->table_bytes = write_table(map, words_for(layout), table);
    (void)read_body(NULL, header, buffer + sizeof *header, table, &header->body_checksum);
    memcpy(header->signature, signature, sizeof signature);
    header->version = UMI_IMAGE_VERSION;
    header->header_checksum = header_checksum(header);
    assert(is_consistent(header) && table_at + header->table_bytes <= most);
    *image = memcpy(buffer, header, sizeof *header);
    *bytes = table_at + header->table_bytes;
    return UM_OK;
}

um_status umi_image_write(const umi_layout *layout, umi_image_header *header, void **image,
                          size_t *bytes) {
    assert(layout->for_image && header->data_bytes == layout->bytes);
    uint64_t *map = calloc(words_for(layout), sizeof *map);
    um_status status = map ? map_pointers(layout, map) : UMI_FAIL_HOST_MEMORY();
    if (status == UM_OK)
        status = assemble(layout, map, header, image, bytes);
    free(map);
    return status;
}
